// One message, wherever it is shown.

import { OPERATOR, useMesh } from "../../node/mesh.js";
import { classes, html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Offers } from "../../ui/offers.js";
import { Avatar, Badge, Button, Said, Time, Whose, who } from "../../ui/parts.js";
import { Prose } from "../../ui/prose.js";
import { Remedy } from "../../ui/remedy.js";
import { go, withOptions } from "../../ui/router.js";
import { opening, safe } from "../../ui/text.js";
import { copy } from "../../ui/toast.js";
import { isUnread, markRead, reassign, reply, resolve, retract, whereIs } from "./actions.js";
import { Attachments } from "./attachments.js";

/** @typedef {import("../../ui/html.js").Children} Children */

/** @type {Record<Mesh.Delivery, string>} */
const STAGES = {
  queued: "On the sender's disk",
  arrived: "On the recipient's host",
  typed: "Typed into its terminal",
  received: "Confirmed by its harness, or read",
};

/** `context` stands above it, in place of what it quotes, and `children` among its actions.
 * @param {{message: Mesh.Message, look?: string, context?: Children, children?: Children}} props */
export function Message({ message, look, context, children }) {
  const { id, from, to, kind, body, prose, sent_at, owed, held, retracted, attachments } = message;
  const isDirect = kind !== "post";
  const { channels } = useMesh();
  const sort = isDirect ? kind !== "message" && kind : message.post_kind;
  const text = html`
    <${Prose} tree=${prose} text=${body} mentions=${message.mentions} />
    <${Attachments} id=${id} attachments=${attachments} />`;
  const quoted =
    message.quote &&
    html`<span><${Icon} name="reply" /><span class="label">${opening(message.quote)}</span></span>`;
  const above = context || quoted;
  const thread = html`
    <${Button} look="quiet" icon="reply" label="Open its thread"
      onClick=${() => go("channels", to, message.re ?? id)} />`;
  /** @type {import("../../ui/offers.js").Buttons} */
  const replying = {
    reply: { label: "Reply", icon: "reply", look: "quiet", run: () => reply(message, "reply") },
  };
  /** @type {import("../../ui/offers.js").Buttons} */
  const retracting = {
    retract: { label: "Retract", icon: "trash", look: "quiet", run: retract.bind(null, message) },
  };
  const tools = html`
    <div class="tools">
      ${isDirect && html`<${Offers} item=${message} buttons=${replying} />`}
      ${!isDirect && channels.some(({ name }) => name === to) && thread}
      <${Button} look="quiet" icon="copy" label="Copy its text" onClick=${() => copy(safe(body))} />
      <${Offers} item=${message} buttons=${retracting} />
    </div>`;
  return html`
    <article class=${classes("message", look)}  tabindex="-1">
      ${above && html`<div class="context">${above}</div>`}
      <${Avatar} name=${from} />
      <div class="content">
        <header>
          <strong>${who(from)}</strong>
          <${Whose} person=${message.person} />
          ${isDirect && html`<span>to ${who(to)}</span>`}
          ${sort && html`<${Badge} is=${owed ? "owed" : sort}>${sort}<//>`}
          <${Time} at=${sent_at} />
          ${isDirect && to !== OPERATOR && html`<${Stage} delivery=${message.delivery} />`}
        </header>
        ${retracted ? html`<p class="faint"><em>Retracted.</em></p>` : text}
        ${held && html`<${Held} message=${message} />`}
        <div class="actions"><${Settling} message=${message} />${children}</div>
      </div>
      ${!retracted && tools}
    </article>`;
}

/** A message away from its conversation. @param {{message: Mesh.Message}} props */
export function Letter({ message }) {
  const { id, owed, to, kind, from } = message;
  const isNeed = to === OPERATOR && (owed || kind === "notice");
  const isDismissible = isUnread(message) && !owed;
  return html`
    <${Message} message=${message} look=${classes("card", isNeed && "need")}>
      ${
        isDismissible &&
        html`<${Button} icon="check" label="Mark read" onClick=${() => markRead(message)} />`
      }
      ${
        kind !== "notice" &&
        from !== to &&
        html`<a class="button plain" href=${withOptions(whereIs(message), { at: id })}>Conversation</a>`
      }
    <//>`;
}

/** The reason comes without remedies, so the one for another person's mail is made here.
 * @param {{message: Mesh.Message}} props */
function Held({ message: { held, person } }) {
  const step = { kind: "act", action: "accept", name: person };
  /** @param {string} words */
  const swap = (words) =>
    words === `\`tabmesh accept ${person}\``
      ? html`<${Remedy} remedy=${{ words, step }} setting=${{}} />`
      : undefined;
  return html`<p class="held"><${Said} text="waiting: ${held}" swap=${swap} /></p>`;
}

/** @param {{message: Mesh.Message}} props */
function Settling({ message }) {
  const { agents } = useMesh();
  const names = agents.map(({ name }) => name);
  /** @type {import("../../ui/offers.js").Buttons} */
  const buttons = {
    answer: { label: "Answer", look: "primary", run: () => reply(message, "answer") },
    decline: { label: "Decline", run: () => reply(message, "decline") },
    resolve: { label: "Resolve", run: resolve.bind(null, message) },
    reassign: { label: "Reassign", run: () => reassign(message, names) },
  };
  return html`<${Offers} item=${message} buttons=${buttons} />`;
}

/** @param {{delivery: Mesh.Delivery}} props */
function Stage({ delivery }) {
  const stages = Object.keys(STAGES);
  const marks = stages.map(
    (_, at) => html`<i class=${classes(at <= stages.indexOf(delivery) && "reached")} />`,
  );
  return html`
    <span class="stage" data-state=${delivery}
      title=${STAGES[delivery]}>${marks}${delivery}</span>`;
}
