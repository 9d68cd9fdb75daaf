// Landing the work of an agent or of a finished task.

import { callSlowly } from "../../node/api.js";
import { form } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { isRunning, runJob } from "../../ui/jobs.js";
import { escaped, safe } from "../../ui/text.js";
import { complain, tell } from "../../ui/toast.js";
import { Changes, Withheld } from "./changes.js";

/** Dry runs under way. A second answer would open the confirmation again. @type {Set<string>} */
const asking = new Set();

/** @param {string} name An agent's address, or a task's id. @param {Mesh.Offer} offer */
export async function land(name, offer) {
  if (asking.has(name)) return;
  asking.add(name);
  const fields = { name, if_match: offer.if_match };
  await callSlowly("land", { ...fields, dry_run: true }).then(
    (plan) => confirm(fields, plan),
    complain,
  );
  asking.delete(name);
}

/** @param {object} fields @param {Mesh.Landed} plan */
function confirm(fields, { name: subject, folder, branch, check }) {
  const label = `Landing ${subject}`;
  if (isRunning(label)) return tell(`${label} is under way`);
  form({
    title: `Land ${subject}?`,
    about: html`
      <p>Its work, committed or not, is merged into this branch${check && " if the check passes"}.</p>
      <dl class="facts">
        <dt>Folder</dt><dd class="mono">${escaped(folder)}</dd>
        <dt>Branch</dt><dd class="mono">${escaped(branch)}</dd>
        <dt>Check</dt><dd>${check ? html`<pre>${escaped(check)}</pre>` : "None"}</dd>
      </dl>`,
    action: "Land it",
    submit: async () => void runJob(label, "land", fields, describe),
  });
}

/** @param {Mesh.Landed} reply */
function describe({ name, branch, commit, landed, changes, check, withheld }) {
  const outcome = landed
    ? html`
      <p>Landed ${name} on ${safe(branch)} at <code>${commit.slice(0, 12)}</code>:${" "}
        <${Changes} changes=${changes} />. ${check ? "The check passed." : "There was no check."}</p>`
    : html`<p>${safe(branch)} has all the work of ${name} already.</p>`;
  return html`${outcome}<${Withheld} paths=${withheld} />`;
}
