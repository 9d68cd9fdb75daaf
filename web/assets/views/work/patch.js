// The diff of work that has no tab to show it in: a finished task's, or a stopped agent's.

import { useQuery } from "../../node/query.js";
import { closeDialog, openDialog } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { Button, Trouble } from "../../ui/parts.js";
import { count, escaped } from "../../ui/text.js";
import { Branch, Withheld } from "./changes.js";
import { land } from "./land.js";

const MOST_LINES = 5_000;
/** @type {Record<string, string>} By the first character of a line that the node has not coloured. */
const ROLES = { "+": "added", "-": "removed", "@": "hunk", d: "heading" };

/** @param {string} name An agent's address, or a task's id. @param {string} subject */
export function showPatch(name, subject) {
  const title = `The work of ${subject}`;
  openDialog(title, html`<${Patch} name=${name} title=${title} />`);
}

/** @param {{name: string, title: string}} props */
function Patch({ name, title }) {
  const { value: diff, error } = useQuery("diff", { name, colour: true }, () => false);
  return html`
    <div class="form wide">
      <h2>${title}</h2>
      ${error && html`<${Trouble} error=${error} />`}
      ${!diff && !error && html`<span class="spinner" role="img" aria-label="Loading" />`}
      ${diff && html`<${Lines} name=${name} diff=${diff} />`}
      <footer>
        <${Button} label="Close" onClick=${closeDialog} />
        <${Button} look="primary" label="Land" disabled=${!diff} onClick=${() => land(name)} />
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
