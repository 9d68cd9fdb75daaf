// The tasks, as a graph or a list, and one of them beside it.

import { useState } from "preact/hooks";
import { useMesh } from "../../node/mesh.js";
import { spansProjects } from "../../node/projects.js";
import { html } from "../../ui/html.js";
import { Column, Page } from "../../ui/page.js";
import { Button, Empty, More, Segments, Table, Whose, who } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { count, safe } from "../../ui/text.js";
import { addTask } from "./actions.js";
import { Detail } from "./detail.js";
import { Graph } from "./graph.js";
import { TaskState, Why } from "./state.js";

/** @param {{parts: string[]}} props */
export function Tasks({ parts: [chosen] }) {
  const mesh = useMesh();
  const { tasks, moreTasks } = mesh;
  const [shape, setShape] = useState("Graph");
  const done = tasks.filter(({ state }) => state === "done").length;
  const shapes = html`
    <${Segments} label="Shown as" options=${["Graph", "List"]} value=${shape}
      onChange=${setShape} />`;
  const actions = html`
    ${tasks.length > 0 && shapes}
    <${Button} look="brief primary" icon="plus" label="Add a task"
      onClick=${() => addTask(mesh)} />`;
  const progress = html`<progress max=${tasks.length}
    value=${done} />${done} of ${tasks.length} done`;
  const none = html`
    <${Empty} icon="task" title="No tasks yet"
      text="Add tasks and say which wait for which. Each agent takes the next that is ready with
        \`tabmesh task next\`" />`;
  const more =
    moreTasks &&
    html`<${More} text="These are the latest ${count(tasks.length, "task")}." label="Show earlier"
      more=${moreTasks} />`;
  return html`
    <${Page} title="Tasks" about=${tasks.length > 0 && progress} actions=${actions} fills>
      ${
        tasks.length
          ? html`<${shape === "Graph" ? Graph : List} tasks=${tasks}
        chosen=${chosen}>${more}<//>`
          : none
      }
      ${chosen && html`<${Detail} id=${chosen} />`}
    <//>`;
}

/** @param {{tasks: Mesh.Task[], children: import("../../ui/html.js").Children}} props */
function List({ tasks, children }) {
  const isMixed = spansProjects(tasks);
  const columns = ["Task", ...(isMixed ? ["Project"] : []), "State", "Holder", "Role", "Why"];
  const rows = tasks.map(({ id, title, state, holder, role, person, project, why }) => [
    id,
    html`<a href=${href("tasks", id)}>${safe(title)}</a> <${Whose} person=${person} />`,
    ...(isMixed ? [project] : []),
    html`<${TaskState} state=${state} />`,
    holder && who(holder),
    role,
    why && html`<${Why} why=${why} />`,
  ]);
  return html`
    <${Column}>${children}<${Table} columns=${columns} rows=${rows} /><//>`;
}
