// One task in full.

import { act } from "../../node/link.js";
import { OPERATOR, useMesh } from "../../node/mesh.js";
import { onChanged, useQuery } from "../../node/query.js";
import { html } from "../../ui/html.js";
import { Aside } from "../../ui/page.js";
import { Badge, Button, Section, Time, Trouble, Whose, who } from "../../ui/parts.js";
import { Prose } from "../../ui/prose.js";
import { href } from "../../ui/router.js";
import { safe } from "../../ui/text.js";
import { complain } from "../../ui/toast.js";
import { Attachments } from "../chat/attachments.js";
import { land } from "../work/land.js";
import { showPatch } from "../work/patch.js";
import { addPrerequisite, deleteTask, editTask, finish } from "./actions.js";
import { TaskState } from "./state.js";

/** @param {{id: string}} props */
export function Detail({ id }) {
  const { value: task, error } = useQuery("task_show", { id }, onChanged("task", "claims"));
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
  /** @param {string} label @param {string} op */
  const button = (label, op) =>
    html`<${Button} label=${label} onClick=${() => act(op, { id }).catch(complain)} />`;
  const hasWork = state === "done" && (!!task.work || attachments.some(({ code }) => code));
  const landing = html`
    <${Button} label="Read the diff" onClick=${() => showPatch(id, `task ${id}`)} />
    <${Button} look="primary" label="Land" onClick=${() => land(id)} />`;
  const ends = finished.map(
    ({ by, failed, note, commit, at }) => html`
      <div class="quote">
        <p><strong>${failed ? "Failed" : "Finished"} by ${who(by)}</strong> <${Time} at=${at} /></p>
        ${note && html`<p class="verbatim">${safe(note)}</p>`}
        ${commit && html`<code>${safe(commit).slice(0, 12)}</code>`}
      </div>`,
  );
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
    ${details && html`<${Prose} tree=${prose} text=${details} />`}
    ${ends}
    <${Attachments} id=${id} attachments=${attachments} />
    <div class="actions">
      ${hasWork && landing}
      ${state === "ready" && button("Take it", "task_next")}
      ${
        holder === OPERATOR &&
        html`<${Button} look="primary" label="Finish" onClick=${() => finish(task)} />`
      }
      ${state === "claimed" && button("Release", "task_release")}
      ${finished.length > 0 && button("Reopen", "task_reopen")}
      <${Button} look="quiet" icon="edit" label="Edit" onClick=${() => editTask(task)} />
      <${Button} look="quiet" icon="trash" label="Delete" onClick=${() => deleteTask(task)} />
    </div>`;
}

/** @param {{task: Mesh.Task}} props */
function Prerequisites({ task }) {
  const { tasks } = useMesh();
  const others = tasks.filter(({ id }) => id !== task.id && !task.after.includes(id));
  const rows = task.after.map((after) => {
    const known = tasks.find(({ id }) => id === after);
    const unlink = () => act("task_link", { id: task.id, after, remove: true }).catch(complain);
    return html`
      <li key=${after}>
        <a class="label" href=${href("tasks", after)}>${safe(known?.title ?? after)}</a>
        ${known && html`<${TaskState} state=${known.state} />`}
        <${Button} look="quiet" icon="close" label="Stop waiting for it" onClick=${unlink} />
      </li>`;
  });
  const add = html`
    <${Button} look="quiet" icon="plus" label="Wait for another task"
      onClick=${() => addPrerequisite(task, others)} />`;
  return html`
    <${Section} title="Comes after" actions=${others.length > 0 && add}>
      ${rows.length ? html`<ul>${rows}</ul>` : html`<p class="faint">Nothing.</p>`}
    <//>`;
}
