// The people of the mesh, and whose words may reach this person's agents.

import { act } from "../node/act.js";
import { useMesh } from "../node/mesh.js";
import { form } from "../ui/dialog.js";
import { SETTLING_MS, useSteady } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Page } from "../ui/page.js";
import { Avatar, Badge, Button, Section, Time } from "../ui/parts.js";
import { Prose } from "../ui/prose.js";
import { count } from "../ui/text.js";
import { complain, tell } from "../ui/toast.js";
import { invite } from "./overview/invite.js";

const ACCEPTING = `Once you accept a person, their mail, mentions, tasks, personas and notes reach
  your agents, and can make them run commands.`;

/** @param {Mesh.PersonInfo} person */
function consent({ you, accepted, accepted_for }) {
  if (you) return "you";
  if (accepted) return "accepted";
  return accepted_for.length ? `accepted for ${accepted_for.join(", ")}` : "not accepted";
}

/** @param {string} who @param {{agents?: string[], undo?: boolean}} [how] */
async function accept(who, how, by = act) {
  tell(`${who} is ${consent(await by("accept", { who, ...how }))}`);
}

/** @param {string} who @param {Mesh.Agent[]} agents */
function acceptForOne(who, agents) {
  form({
    title: `Accept ${who} for one agent`,
    about: "Their words then reach it and any that you chose before, and no others.",
    fields: { agent: { label: "Agent", options: agents.map(({ name }) => [name]) } },
    action: "Accept",
    submit: ({ agent }, _, act) => accept(who, { agents: [agent] }, act),
  });
}

/** @param {string} who @param {Mesh.Agent[]} agents */
export function confirmAccepting(who, agents) {
  const own = agents.filter(({ person }) => !person).map(({ name }) => [name, `Only ${name}`]);
  form({
    title: `Accept ${who}?`,
    about: ACCEPTING,
    fields: { agent: { label: "For", options: [["", "All my agents"], ...own] } },
    action: "Accept",
    submit: ({ agent }, _, act) => accept(who, agent ? { agents: [agent] } : {}, act),
  });
}

export function People() {
  const mesh = useMesh();
  const { people, needs } = mesh;
  const requests = html`
    <${Section} title="Waiting for your consent" count=${needs.requests.length}>
      <div class="stack"><${RequestCards} /></div>
    <//>`;
  return html`
    <${Page} title="People" about=${count(people.length, "person", "people")}
      actions=${html`<${Button} look="brief" icon="host" label="Invite a machine"
        onClick=${() => invite(mesh)} />`}>
      ${needs.requests.length > 0 && requests}
      <${Section} title="In this mesh">
        <div class="stack">
          ${people.map((it) => html`<${Person} key=${it.name} person=${it} />`)}
          ${needs.requests.length === 0 && html`<p class="faint">${ACCEPTING}</p>`}
        </div>
      <//>
    <//>`;
}

/** @param {{person: Mesh.PersonInfo}} props */
function Person({ person }) {
  const { name, machines, you, owner, accepted, accepted_for, accepts_you, held } = person;
  const own = useMesh().agents.filter((agent) => !agent.person);
  const isHeard = accepted || accepted_for.length > 0;
  const facts = [
    `On ${machines.join(", ")}`,
    !you && accepts_you && "accepts you",
    held > 0 && `${count(held, "message")} held`,
  ];
  const actions = html`
    <div class="actions">
      ${
        !accepted &&
        html`<${Button} label="Accept for all agents"
          onClick=${() => accept(name).catch(complain)} />`
      }
      ${
        !accepted &&
        own.length > 0 &&
        html`<${Button} label="Accept for one…" onClick=${() => acceptForOne(name, own)} />`
      }
      ${
        isHeard &&
        html`<${Button} label="Withdraw"
          onClick=${() => accept(name, { undo: true }).catch(complain)} />`
      }
    </div>`;
  return html`
    <article class="card message person" aria-label=${name}>
      <${Avatar} name=${name} />
      <div class="content">
        <header>
          <strong>${name}</strong>
          <span class="consent" data-state=${isHeard ? "allowed" : "owed"}>${consent(person)}</span>
          ${owner && html`<${Badge} is="plain">owner<//>`}
        </header>
        <p class="faint">${facts.filter(Boolean).join(" · ")}</p>
        ${!you && actions}
      </div>
    </article>`;
}

/** `above` is how many cards stand before these. @param {{above?: number}} props */
export function RequestCards({ above = 0 }) {
  return useMesh().needs.requests.map(
    (it, at) => html`
      <${Request} key=${it.person} request=${it} place=${above + at} hasKey=${at === 0} />`,
  );
}

/** @param {{request: Mesh.ConsentRequest, place: number, hasKey: boolean}} props */
function Request({ request: { person, agents, held, first }, place, hasKey }) {
  const disabled = !useSteady(place, SETTLING_MS);
  /** @param {Parameters<typeof accept>[1]} [how] */
  const answer = (how) => () => accept(person, how).catch(complain);
  return html`
    <article class="card need message request">
      <${Avatar} name=${person} />
      <div class="content">
        <header>
          <strong>${person}</strong>
          <span>is another person, and has ${count(held, "message")} held for${" "}
            <strong>${agents.join(", ")}</strong></span>
        </header>
        <div class="quote">
          <p class="faint">${first.from} to ${first.to} <${Time} at=${first.sent_at} /></p>
          <${Prose} tree=${first.prose} text=${first.body} />
        </div>
        <p class="faint">${ACCEPTING}</p>
        <div class="actions">
          <button type="button" class="button primary" aria-label="Accept"
            aria-keyshortcuts=${hasKey ? "Shift+A" : null} disabled=${disabled} onClick=${answer()}>
            Accept${hasKey && html`<kbd>⇧A</kbd>`}
          </button>
          <${Button} label="Only for ${agents.length > 1 ? "these agents" : "this agent"}"
            disabled=${disabled} onClick=${answer({ agents })} />
          <${Button} label="Refuse" disabled=${disabled} onClick=${answer({ undo: true })} />
        </div>
      </div>
    </article>`;
}
