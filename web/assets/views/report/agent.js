// One agent's part of the report.

import { useMesh } from "../../node/mesh.js";
import { on, onChanged, useQuery } from "../../node/query.js";
import { html } from "../../ui/html.js";
import { Offers } from "../../ui/offers.js";
import { Avatar, Badge, Time } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { count, opening, safe } from "../../ui/text.js";
import { SuspensionBadge } from "../budgets/suspension.js";
import { Changes } from "../work/changes.js";
import { land } from "../work/land.js";
import { showAgentPatch, showTaskPatch } from "../work/patch.js";
import { Axis, Figures, Split, Timeline, TokenChart, TokenTable } from "./charts.js";

/** @param {{agent: Mesh.AgentReport, report: Mesh.ReportInfo}} props */
export function AgentCard({ agent, report }) {
  const { name, project, node, state, finished, answered, to_land, used, time } = agent;
  const listed = useMesh().agents.find((it) => it.name === name);
  const facts = [project, `on ${node}`, answered > 0 && `answered ${count(answered, "question")}`];
  const hasTokens = used.series.some(Boolean);
  const unlanded = to_land.map((work) =>
    work.task
      ? html`<${TaskWork} key=${work.name} work=${work} />`
      : html`<${Work} key=${work.name} work=${work} item=${listed}
          review=${() => listed && showAgentPatch(listed)} />`,
  );
  return html`
    <article class="card sheet account" aria-label=${name}>
      <header>
        <${Avatar} name=${name} />
        <h3><a href=${href("agents", name)}>${name}</a></h3>
        <${Badge} is=${state} /><${SuspensionBadge} suspended=${listed?.suspended} />
        <small>${facts.filter(Boolean).join(" · ")}</small>
      </header>
      <${List} title="Finished" items=${finished.map(ending)} />
      <${List} title="Ready to land" items=${unlanded} />
      <div class="stack">
        <${Figures} used=${used} />
        ${hasTokens && html`<${TokenChart} series=${used.series} period=${report} />`}
        <${Timeline} agent=${agent} period=${report} />
        <${Axis} period=${report} />
        ${hasTokens && html`<${TokenTable} series=${used.series} period=${report} />`}
      </div>
      <${Split} time=${time} />
    </article>`;
}

/** @param {{title: string, items: import("../../ui/html.js").Children[]}} props */
function List({ title, items }) {
  return (
    items.length > 0 &&
    html`<section class="deeds" aria-label=${title}><h4>${title}</h4><ul>${items}</ul></section>`
  );
}

/** @param {Mesh.Finished} finished */
function ending({ task, title, failed, note, at }) {
  return html`
    <li key="${task} ${at}">
      <${Badge} is=${failed ? "failed" : "done"} />
      <a href=${href("tasks", task)}>${safe(title)}</a>
      <span class="label faint">${opening(note)}</span>
      <${Time} at=${at} />
    </li>`;
}

/** @param {{work: Mesh.Unlanded}} props */
function TaskWork({ work }) {
  const id = work.name;
  const { value } = useQuery("task_show", { id }, (it) => onChanged("task")(it) || on("peer")(it));
  return html`<${Work} work=${work} item=${value} review=${() => showTaskPatch(id)} />`;
}

/** @param {{work: Mesh.Unlanded, item?: Mesh.Agent | Mesh.Task, review: () => void}} props */
function Work({ work: { name, title, changes }, item, review }) {
  const buttons = {
    diff: { label: "Read the diff", run: review },
    land: { label: "Land", look: "primary", run: land.bind(null, name) },
  };
  return html`
    <li>
      <span>${safe(title)}</span>
      <span class="label">${changes && html`<${Changes} changes=${changes} />`}</span>
      <span class="actions">${item && html`<${Offers} item=${item} buttons=${buttons} />`}</span>
    </li>`;
}
