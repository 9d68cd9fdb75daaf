// What the person's agents did in a period, what is left, and what needs the person.

import { useRef } from "preact/hooks";
import { call } from "../../node/api.js";
import { useMesh } from "../../node/mesh.js";
import { on, onChanged, useLive } from "../../node/query.js";
import { html } from "../../ui/html.js";
import { Page } from "../../ui/page.js";
import { Empty, Section, Segments, Table, Time, Trouble, Warning } from "../../ui/parts.js";
import { go, href } from "../../ui/router.js";
import { count, safe } from "../../ui/text.js";
import { Needs } from "../overview/needs.js";
import { TaskState, Why } from "../tasks/state.js";
import { AgentCard } from "./agent.js";
import { Axis, Figures, TokenChart, TokenTable } from "./charts.js";

const HOUR_MS = 3_600_000;
/** In hours. */
const PERIODS = new Map([
  ["1h", 1],
  ["12h", 12],
  ["24h", 24],
  ["7d", 7 * 24],
]);
const USUAL_PERIOD = "24h";
/** Time passes with no event. */
const FRESH_MS = 60_000;

const isWorkNews = onChanged("task", "claims", "usage", "branch", "budgets");
const isAgentNews = on("agent", "peer", "settled");

/** @param {string} period */
function useReport(period) {
  const askedAt = useRef(0);
  const load = () => {
    askedAt.current = Date.now();
    return call("report", { since: askedAt.current - (PERIODS.get(period) ?? 0) * HOUR_MS });
  };
  const isOld = () => Date.now() - askedAt.current > FRESH_MS;
  return useLive(`report ${period}`, load, (it) => isWorkNews(it) || isAgentNews(it) || isOld());
}

/** @param {{parts: string[]}} props */
export function Report({ parts: [chosen = ""] }) {
  const period = PERIODS.has(chosen) ? chosen : USUAL_PERIOD;
  const { value: report, error } = useReport(period);
  const periods = html`
    <${Segments} label="Period" options=${[...PERIODS.keys()]} value=${period}
      onChange=${(/** @type {string} */ it) => go("report", it)} />`;
  const about =
    report && html`<span class="label since">Since <${Time} at=${report.since} /></span>`;
  return html`
    <${Page} title="Report" about=${about} actions=${periods}>
      ${error && html`<${Trouble} error=${error} />`}
      ${report && html`<${Body} report=${report} />`}
    <//>`;
}

/** @param {{report: Mesh.ReportInfo}} props */
function Body({ report }) {
  const { agents, used, tasks, offline } = report;
  const away = html`
    <${Warning}>Out of reach, and may have more to tell: ${offline.join(", ")}.<//>`;
  const none = html`
    <${Empty} icon="chart" title="No agent ran in this period"
      text="This shows what each of your agents finished and used, and where its time went" />`;
  const cards = agents.map(
    (it) => html`<${AgentCard} key=${it.name} agent=${it} report=${report} />`,
  );
  const chart = html`
    <${TokenChart} series=${used.series} period=${report} /><${Axis} period=${report} />
    <${TokenTable} series=${used.series} period=${report} />`;
  const untold = agents.filter((it) => it.used.input === null).map(({ name }) => name);
  const gap = html`<small class="untold">Unknown, and so not counted: ${untold.join(", ")}.</small>`;
  const work = html`
    <${Totals} report=${report} />
    <${Section} title="Tokens">
      <div class="card sheet stack">
        <${Figures} used=${used} />
        ${untold.length > 0 && gap}
        ${used.series.some(Boolean) && chart}
      </div>
    <//>
    <${Section} title="Agents" count=${agents.length}><div class="stack">${cards}</div><//>`;
  return html`
    ${offline.length > 0 && away}
    ${agents.length ? work : none}
    ${tasks.length > 0 && html`<${Unfinished} report=${report} />`}
    <${Needs} />`;
}

/** @param {{report: Mesh.ReportInfo}} props */
function Totals({ report: { agents, tasks, has_more_tasks } }) {
  const finished = agents.flatMap((it) => it.finished);
  const totals = [
    ["Tasks finished", finished.filter((it) => !it.failed).length],
    ["Ready to land", agents.flatMap((it) => it.to_land).length],
    ["Tasks not done", `${tasks.length}${has_more_tasks ? "+" : ""}`],
    ["Needs you", useMesh().needs.count],
  ];
  return html`
    <dl class="totals">
      ${totals.map(([label, value]) => html`<div class="card"><dt>${label}</dt><dd>${value}</dd></div>`)}
    </dl>`;
}

/** @param {{report: Mesh.ReportInfo}} props */
function Unfinished({ report: { tasks, has_more_tasks } }) {
  const rows = tasks.map(({ id, title, state, why }) => [
    id,
    html`<a href=${href("tasks", id)}>${safe(title)}</a>`,
    html`<${TaskState} state=${state} />`,
    html`<${Why} why=${why} />`,
  ]);
  return html`
    <${Section} title="Not done" count=${tasks.length}>
      <${Table} columns=${["Task", "State", "Why"]} rows=${rows} />
      ${has_more_tasks && html`<p class="faint">These are the latest ${count(tasks.length, "task")}.</p>`}
    <//>`;
}
