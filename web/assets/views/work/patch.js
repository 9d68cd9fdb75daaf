// The diff of work that has no tab to show it in: a finished task's, or a stopped agent's.

import { useMesh } from "../../node/mesh.js";
import { fullName } from "../../node/projects.js";
import { onChanged, useQuery } from "../../node/query.js";
import { closeDialog, openDialog } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { Offers, Refusals } from "../../ui/offers.js";
import { Button, Trouble } from "../../ui/parts.js";
import { count, escaped } from "../../ui/text.js";
import { Branch, Withheld } from "./changes.js";
import { land } from "./land.js";

const MOST_LINES = 5_000;
/** @type {Record<string, string>} By the first character of a line that the node has not coloured. */
const ROLES = { "+": "added", "-": "removed", "@": "hunk", d: "heading" };

/** @typedef {{name: string, title: string}} Subject */

/** @param {Mesh.Agent} agent */
export function showAgentPatch(agent) {
  const title = `The work of ${agent.name}`;
  openDialog(title, html`<${AgentPatch} name=${fullName(agent)} title=${title} />`);
}

/** @param {string} id */
export function showTaskPatch(id) {
  const title = `The work of task ${id}`;
  openDialog(title, html`<${TaskPatch} name=${id} title=${title} />`);
}

/** @param {Subject} props */
function AgentPatch(props) {
  const agent = useMesh().agents.find((it) => fullName(it) === props.name);
  return html`<${Patch} ...${props} item=${agent} />`;
}

/** @param {Subject} props */
function TaskPatch(props) {
  const { value: task, error } = useQuery("task_show", { id: props.name }, onChanged("task"));
  return html`<${Patch} ...${props} item=${error ? undefined : task} />`;
}

/** `item` is the agent or task as it is now.
 * @param {Subject & {item?: import("../../ui/offers.js").Item}} props */
function Patch({ name, title, item = {} }) {
  const buttons = { land: { label: "Land", look: "primary", run: land.bind(null, name) } };
  const { value: diff, error } = useQuery("diff", { name, colour: true }, () => false);
  return html`
    <div class="form wide">
      <h2>${title}</h2>
      ${error && html`<${Trouble} error=${error} />`}
      ${!diff && !error && html`<span class="spinner" role="img" aria-label="Loading" />`}
      ${diff && html`<${Lines} name=${name} diff=${diff} />`}
      ${diff && html`<${Refusals} item=${item} buttons=${buttons} leave=${closeDialog} />`}
      <footer>
        <${Button} label="Close" onClick=${closeDialog} />
        ${diff && html`<${Offers} item=${item} buttons=${buttons} isExplained />`}
      </footer>
    </div>`;
}

/** @param {{name: string, diff: Mesh.Diff}} props */
function Lines({ name, diff }) {
  const lines = diff.patch.replace(/\n$/, "").split("\n");
  // A person lands what they read here, so nothing in it is hidden.
  const shown = lines.slice(0, MOST_LINES).map((line, index) => {
    const spans = diff.lines?.[index] ?? [{ text: line, role: ROLES[line[0]] }];
    const parts = spans.map(
      ({ text, role }) =>
        html`<span data-role=${role}>${text.split("\t").map(escaped).join("\t")}</span>`,
    );
    return html`<div data-change=${spans[0]?.role}>${parts}</div>`;
  });
  const rest = html`
    <p class="faint">
      <code>tabmesh diff ${name}</code> has ${count(lines.length - MOST_LINES, "more line")}.
    </p>`;
  return html`
    <${Branch} branch=${diff.branch} changes=${diff} />
    <${Withheld} paths=${diff.withheld} />
    ${diff.patch && html`<pre class="patch" tabindex="0">${shown}</pre>`}
    ${lines.length > MOST_LINES && rest}`;
}
