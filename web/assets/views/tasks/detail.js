// One task in full.

import { act } from "../../node/act.js";
import { useMesh } from "../../node/mesh.js";
import { on, onChanged, useQuery } from "../../node/query.js";
import { html } from "../../ui/html.js";
import { Offers, offered, Refusals } from "../../ui/offers.js";
import { Aside } from "../../ui/page.js";
import { Badge, Button, Section, Time, Trouble, Whose, who } from "../../ui/parts.js";
import { Prose } from "../../ui/prose.js";
import { href } from "../../ui/router.js";
import { safe } from "../../ui/text.js";
import { complain } from "../../ui/toast.js";
import { Attachments } from "../chat/attachments.js";
import { land } from "../work/land.js";
import { showTaskPatch } from "../work/patch.js";
import { addPrerequisite, deleteTask, editTask, finish } from "./actions.js";
import { TaskState, Why } from "./state.js";

/** What it allows also depends on the agents, the links, and leases. @type {import("../../node/query.js").Concern} */
const concerns = (it) => onChanged("task", "claims")(it) || on("agent", "peer", "poll")(it);

/** @param {{id: string}} props */
export function Detail({ id }) {
  const { value: task, error } = useQuery("task_show", { id }, concerns);
  return html`
    <${Aside} title="Task" back=${href("tasks")}>
      <div class="scroll detail">
        ${error && html`<${Trouble} error=${error} />`}
        ${task && !error && html`<${About} task=${task} /><${Prerequisites} task=${task} />`}
      </div>
    <//>`;
}

/** @param {{task: Mesh.Task}} props */
function About({ task }) {
  const { id, title, state, holder, status, role, details, prose, finished, attachments } = task;
  /** @param {string} op @param {object} [more] @returns {(offer: Mesh.Offer) => unknown} */
  const does = (op, more) => (offer) => act(op, { id, ...more }, offer);
  /** @type {import("../../ui/offers.js").Buttons} */
  const buttons = {
    diff: { label: "Read the diff", run: () => showTaskPatch(id) },
    land: { label: "Land", look: "primary", run: land.bind(null, id) },
    take: { label: "Take it", run: does("task_next") },
    take_provisionally: {
      label: "Take provisionally",
      run: does("task_next", { provisional: true }),
    },
    finish: { label: "Finish", look: "primary", run: () => finish(task) },
    release: { label: "Release", run: does("task_release") },
    reopen: { label: "Reopen", run: does("task_reopen") },
    edit: { label: "Edit", icon: "edit", look: "quiet", run: () => editTask(task) },
    delete: { label: "Delete", icon: "trash", look: "quiet", run: deleteTask.bind(null, task) },
  };
  const earlier = task.earlier ?? [];
  const history = html`
    <${Section} title="Before it was reopened"><div class="stack">${earlier.map(ending)}</div><//>`;
  return html`
    <h3>${safe(title)}</h3>
    <p class="actions">
      <${TaskState} state=${state} />
      ${status === "provisional" && html`<${Badge} is=${status} />`}
      ${holder && html`<span>held by ${who(holder)}</span>`}
      ${task.project && html`<${Badge} is="plain">${task.project}<//>`}
      ${role && html`<${Badge} is="plain">role:${role}<//>`}
      <${Whose} person=${task.person} />
      <code>${id}</code>
    </p>
    <${Why} why=${task.why} />
    ${details && html`<${Prose} tree=${prose} text=${details} />`}
    ${finished.map(ending)}
    <${Attachments} id=${id} attachments=${attachments} />
    <div class="actions"><${Offers} item=${task} buttons=${buttons} isExplained /></div>
    <${Refusals} item=${task} buttons=${buttons} />
    ${earlier.length > 0 && history}`;
}

/** @param {Mesh.Finish} finish */
function ending({ by, failed, note, commit, at }) {
  return html`
    <div class="quote">
      <p><strong>${failed ? "Failed" : "Finished"} by ${who(by)}</strong> <${Time} at=${at} /></p>
      ${note && html`<p class="verbatim">${safe(note)}</p>`}
      ${commit && html`<code>${safe(commit).slice(0, 12)}</code>`}
    </div>`;
}

/** @param {{task: Mesh.Task}} props */
function Prerequisites({ task }) {
  const { tasks } = useMesh();
  const offer = offered(task, "link");
  const linked = [...new Set([...task.after, ...task.ignored])];
  const others = tasks.filter(({ id }) => id !== task.id && !linked.includes(id));
  const rows = linked.map((after) => {
    const known = tasks.find(({ id }) => id === after);
    const unlink = () =>
      act("task_link", { id: task.id, after, remove: true }, offer).catch(complain);
    return html`
      <li key=${after}>
        <a class="label" href=${href("tasks", after)}>${safe(known?.title ?? after)}</a>
        ${known && html`<${TaskState} state=${known.state} />`}
        ${task.ignored.includes(after) && html`<${Badge} is="provisional">ignored<//>`}
        ${offer && html`<${Button} look="quiet" icon="close" label="Stop waiting for it" onClick=${unlink} />`}
      </li>`;
  });
  const run = addPrerequisite.bind(null, task, others);
  const link = { label: "Wait for another task", icon: "plus", look: "quiet", run };
  const add = html`<${Offers} item=${task} buttons=${{ link }} />`;
  const cycle = html`
    <p class="faint">
      An ignored link does not count. It closed a cycle with one that was made on another host.
    </p>`;
  return html`
    <${Section} title="Comes after" actions=${others.length > 0 && add}>
      ${rows.length ? html`<ul>${rows}</ul>` : html`<p class="faint">Nothing.</p>`}
      ${task.ignored.length > 0 && cycle}
    <//>`;
}
