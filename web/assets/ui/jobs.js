// Requests that take minutes. Each has a line above every view, which stays to say how it ended.

import { callSlowly } from "../node/api.js";
import { spoilAll } from "../node/link.js";
import { Atom, useAtom } from "./atom.js";
import { html } from "./html.js";
import { Icon } from "./icon.js";
import { Button, Trouble } from "./parts.js";
import { guardExit } from "./storage.js";

/** @typedef {import("./html.js").Children} Children */
/** @typedef {{label: string, cancel?: () => void, result?: Children, error?: unknown,
 *   retry?: (more: object) => void}} Job */

const jobs = new Atom(/** @type {Job[]} */ ([]));

// The node gives up a request whose connection closes.
guardExit(() => jobs.value.some(({ cancel }) => cancel));

/** @param {string} label */
export function isRunning(label) {
  return jobs.value.some((job) => job.label === label && job.cancel);
}

/** @param {string} label */
const without = (label) => jobs.value.filter((job) => job.label !== label);

/**
 * Does nothing while a job with this label runs.
 * @template {string} Op
 * @param {string} label
 * @param {Op} op
 * @param {object} fields
 * @param {(reply: Mesh.Reply<Op>) => Children} describe
 */
export async function runJob(label, op, fields, describe) {
  if (isRunning(label)) return;
  const controller = new AbortController();
  jobs.value = [...without(label), { label, cancel: () => controller.abort() }];
  const retry = (/** @type {object} */ more) => runJob(label, op, { ...fields, ...more }, describe);
  const end = await callSlowly(op, fields, controller.signal).then(
    (reply) => ({ result: describe(reply) }),
    (error) => ({ error, retry }),
  );
  jobs.value = jobs.value.map((job) => (job.label === label ? { label, ...end } : job));
  spoilAll();
}

export function Jobs() {
  const all = useAtom(jobs);
  const lines = all.map((job) => html`<${Line} key=${job.label} job=${job} />`);
  return all.length > 0 && html`<div class="jobs">${lines}</div>`;
}

/** @param {{job: Job}} props */
function Line({ job: { label, cancel, result, error, retry } }) {
  if (cancel) {
    return html`
      <div key="running" class="job" role="status">
        <span class="spinner" /><div>${label}…</div>
        <${Button} label="Call off" onClick=${cancel} />
      </div>`;
  }
  const dismiss = () => {
    jobs.value = without(label);
  };
  return html`
    <div key="ended" class="job" role="status">
      <${Icon} name=${error ? "alert" : "check"} />
      <div>${error ? html`<p>${label} stopped.</p><${Trouble} error=${error} asIs setting=${{ retry }} />` : result}</div>
      <${Button} look="quiet" icon="close" label="Dismiss" onClick=${dismiss} />
    </div>`;
}
