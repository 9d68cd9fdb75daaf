// Harnesses' requests for permission, and what became of earlier ones.

import { act } from "../node/act.js";
import { useMesh } from "../node/mesh.js";
import { on, useQuery } from "../node/query.js";
import { lastingForm } from "../ui/dialog.js";
import { SETTLING_MS, useSteady } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Page } from "../ui/page.js";
import { Avatar, Badge, Button, Empty, Section, Table, Time } from "../ui/parts.js";
import { href } from "../ui/router.js";
import { count, escaped } from "../ui/text.js";
import { complain, tell } from "../ui/toast.js";

/** The node gives no more. */
const MOST_DECISIONS = 1_000;

/** @param {{parts: string[]}} props */
export function Approvals({ parts: [fingerprint] }) {
  if (!fingerprint) return html`<${AllApprovals} />`;
  return html`<${OneApproval} key=${fingerprint} fingerprint=${fingerprint} />`;
}

/** What a notification opens. A different request never takes its place.
 * @param {{fingerprint: string}} props */
function OneApproval({ fingerprint }) {
  const { approvals } = useMesh();
  const found = approvals.filter((it) => it.fingerprint === fingerprint);
  const others = approvals.length - found.length;
  const gone = html`
    <${Empty} icon="shield" title="This request is no longer open"
      text="It has been answered or withdrawn, or its host is out of reach" />`;
  return html`
    <${Page} title="Approval">
      ${found.length ? html`<${ApprovalCards} approvals=${found} />` : gone}
      <a href=${href("approvals")}>All approvals${others > 0 && ` (${others} more open)`}</a>
    <//>`;
}

function AllApprovals() {
  const { approvals, status } = useMesh();
  const decisions = useQuery("decisions", {}, on("approval_closed", "poll")).value ?? [];
  const rows = decisions
    .toReversed()
    .map((it) => [
      it.id,
      html`<code class="subject">${escaped(`${it.tool}: ${it.subject.slice(0, 300)}`)}</code>`,
      it.agent,
      html`<${Badge} is=${it.resolution} />`,
      escaped(it.by),
      html`<${Time} at=${it.decided_at} />`,
    ]);
  const none = html`
    <${Empty} icon="shield" title="Nothing to approve"
      text="When an agent's harness asks to run a command or edit a file, you can answer it here"
        />`;
  const log = html`
    <${Section} title="Decided on ${status.node}">
      <${Table} columns=${["Request", "Agent", "Outcome", "By", "When"]} rows=${rows} />
      ${rows.length >= MOST_DECISIONS && html`<p class="faint">These are the latest ${count(rows.length, "decision")}.</p>`}
    <//>`;
  return html`
    <${Page} title="Approvals">
      ${
        approvals.length
          ? html`<div class="stack"><${ApprovalCards}
        approvals=${approvals} /></div>`
          : none
      }
      ${rows.length > 0 && log}
    <//>`;
}

/** @param {{approvals: Mesh.Approval[]}} props */
export function ApprovalCards({ approvals }) {
  return approvals.map((it, place) => html`<${Card} key=${it.id} approval=${it} place=${place} />`);
}

const deny = lastingForm(
  "deny a request",
  /** @param {string} id @param {string} agent */
  (id, agent) => ({
    title: `Deny ${agent}'s request`,
    fields: { reason: { label: "Why", placeholder: "Optional. The model is told." } },
    action: "Deny it",
    dangerous: true,
    submit: ({ reason }, _, act) =>
      act("decide", { id, allow: false, reason: reason.trim() || null }),
  }),
);

/** @param {{approval: Mesh.Approval, place: number}} props */
function Card({ approval, place }) {
  const { id, agent, node, tool, subject, input, at, answerable, always_in } = approval;
  const isSteady = useSteady(place, SETTLING_MS);
  /** @param {boolean} always */
  const allow = (always) => () =>
    act("decide", { id, allow: true, always }).then(() => tell(`Allowed for ${agent}`), complain);
  const answers = html`
    <${Button} look="primary" label="Allow once" disabled=${!isSteady} onClick=${allow(false)} />
    ${always_in && html`<${Button} label="Always, in ${always_in}" disabled=${!isSteady} onClick=${allow(true)} />`}
    <${Button} label="Deny" onClick=${() => deny(id, agent)} />`;
  return html`
    <article class="card need message">
      <${Avatar} name=${agent} />
      <div class="content">
        <header>
          <strong>${agent}</strong>
          <span>on ${node} asks to use <strong>${escaped(tool)}</strong></span>
          <${Time} at=${at} />
        </header>
        <pre>${escaped(subject)}</pre>
        <details><summary>All its arguments</summary><pre>${escaped(input)}</pre></details>
        <div class="actions">
          ${
            answerable
              ? answers
              : html`<span
            class="faint">Only its own dialog can answer this.</span>`
          }
          <a class="button plain" href=${href("agents", agent)}>Open its tab</a>
        </div>
      </div>
    </article>`;
}
