// Tasks as a picture, each after those that it waits for.

import { Graph as Digraph, layout } from "@dagrejs/dagre";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { shortName, spansProjects } from "../../node/projects.js";
import { useAtom } from "../../ui/atom.js";
import { narrow, useResize } from "../../ui/hooks.js";
import { classes, html } from "../../ui/html.js";
import { Section, who } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { count, safe } from "../../ui/text.js";
import { TaskState, tone } from "./state.js";

/** @typedef {{x: number, y: number}} Point */

/** A larger picture would take long to lay out, and tell nothing. */
const MOST_DRAWN = 150;
const MOST_EDGES = 400;
const LEAST_ZOOM = 0.75;
/** Pixels kept free beside the picture. */
const MARGIN = 32;
const WIDE = { rankdir: "LR", ranksep: 48, nodesep: 18, width: 200, height: 84 };
const TALL = { rankdir: "TB", ranksep: 36, nodesep: 10, width: 146, height: 84 };

/** @param {string[][]} edges @param {typeof WIDE} shape */
function arrange(edges, { width, height, ...options }) {
  const graph = new Digraph().setGraph(options);
  for (const [from, to] of edges) {
    graph.setNode(from, { width, height }).setNode(to, { width, height }).setEdge(from, to, {});
  }
  layout(graph);
  return graph;
}

/** Through these points, level with the flow at each. @param {Point[]} points
 * @param {boolean} isTall */
function curve([first, ...rest], isTall) {
  const bends = rest.map(({ x, y }, at) => {
    const from = rest[at - 1] ?? first;
    const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
    return isTall
      ? `C${from.x} ${midY} ${x} ${midY} ${x} ${y}`
      : `C${midX} ${from.y} ${midX} ${y} ${x} ${y}`;
  });
  return `M${first.x} ${first.y}${bends.join("")}`;
}

/** What there is room to draw. Finished tasks give way first, and then the oldest.
 * @param {Mesh.Task[]} all */
function drawable(all) {
  const openFirst = all
    .toReversed()
    .toSorted((a, b) => Number(a.state === "done") - Number(b.state === "done"));
  const kept = new Set(openFirst.slice(0, MOST_DRAWN).map(({ id }) => id));
  const tasks = all.filter(({ id }) => kept.has(id));
  const edges = tasks.flatMap(({ id, after }) =>
    after.filter((it) => kept.has(it)).map((it) => [it, id]),
  );
  const omitted = [
    all.length > tasks.length && count(all.length - tasks.length, "finished or older task"),
    edges.length > MOST_EDGES && count(edges.length - MOST_EDGES, "older link"),
  ];
  return { tasks, edges: edges.slice(-MOST_EDGES), omitted: omitted.filter(Boolean).join(" and ") };
}

/** @param {{tasks: Mesh.Task[], chosen?: string,
 *   children: import("../../ui/html.js").Children}} props */
export function Graph({ tasks: all, chosen, children }) {
  // A project that every card would name tells nothing.
  const cards = spansProjects(all) ? all : all.map((task) => ({ ...task, project: null }));
  const { tasks, edges, omitted } = drawable(cards);
  const board = useRef(/** @type {HTMLElement | null} */ (null));
  const [room, setRoom] = useState(Number.POSITIVE_INFINITY);
  useResize(board, () => setRoom((board.current?.clientWidth ?? 0) - MARGIN));
  useLayoutEffect(() => {
    board.current
      ?.querySelector("[aria-current=true]")
      ?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [chosen, room]);

  const linked = new Set(edges.flat());
  const loose = tasks
    .filter(({ id }) => !linked.has(id))
    .map((task) => html`<${Card} key=${task.id} task=${task} chosen=${chosen} />`);
  const grid = html`<div class="loose">${loose}</div>`;
  return html`
    <div class="scroll board" ref=${board}>
      ${children}
      ${omitted && html`<p class="faint">The graph leaves out ${omitted}. See the list.</p>`}
      ${
        linked.size > 0 &&
        html`<${Picture} tasks=${tasks} edges=${edges} chosen=${chosen} room=${room} />`
      }
      ${
        loose.length > 0 &&
        (linked.size
          ? html`<${Section}
        title="On their own">${grid}<//>`
          : grid)
      }
    </div>`;
}

/** It shrinks to fit `room` pixels, for as long as it can be read, and then scrolls.
 * @param {{tasks: Mesh.Task[], edges: string[][], chosen?: string, room: number}} props */
function Picture({ tasks, edges, chosen, room }) {
  const isTall = useAtom(narrow);
  const shape = isTall ? TALL : WIDE;
  const graph = useMemo(() => arrange(edges, shape), [edges.join(), shape]);
  const done = new Set(tasks.filter(({ state }) => state === "done").map(({ id }) => id));

  /** Where edges leave (+1) or enter (-1) a task. @param {string} id @param {number} side */
  const port = (id, side) => {
    const { x, y, width, height } = graph.node(id);
    return isTall ? { x, y: y + (side * height) / 2 } : { x: x + (side * width) / 2, y };
  };
  const wires = edges.map(([from, to]) => {
    /** @type {Point[]} */
    const points = graph.edge(from, to).points;
    // Every second point lies among the tasks of a rank that the edge passes.
    const passed = points.slice(1, -1).filter((_, at) => at % 2);
    const look = classes(done.has(from) && "met", (from === chosen || to === chosen) && "chosen");
    const path = curve([port(from, 1), ...passed, port(to, -1)], isTall);
    return html`<path class=${look} d=${path} marker-end="url(#arrow)" />`;
  });
  const cards = tasks
    .filter(({ id }) => graph.hasNode(id))
    .map((task) => {
      const { x, y, width, height } = graph.node(task.id);
      const style = pixels({ left: x - width / 2, top: y - height / 2, width, height });
      return html`<${Card} key=${task.id} task=${task} chosen=${chosen} style=${style} />`;
    });
  const { width, height } = graph.graph();
  const zoom = Math.max(LEAST_ZOOM, Math.min(1, room / width));
  return html`
    <div class="graph" style=${{ ...pixels({ width, height }), zoom }}>
      <svg aria-hidden="true">
        <marker id="arrow" refX="8" refY="4" markerWidth="8" markerHeight="8"
          markerUnits="userSpaceOnUse" orient="auto">
          <polygon points="0,0 8,4 0,8" />
        </marker>
        ${wires}
      </svg>
      ${cards}
    </div>`;
}

/** @param {Record<string, number>} lengths */
function pixels(lengths) {
  return Object.fromEntries(Object.entries(lengths).map(([name, it]) => [name, `${it}px`]));
}

/** @param {{task: Mesh.Task, chosen?: string, style?: object}} props */
function Card({ task, chosen, style }) {
  const { id, title, state, holder, role, finished, person, project, ignored } = task;
  const by = holder ?? finished[0]?.by;
  const doer = by && who(by.startsWith(`${project}/`) ? shortName(by) : by);
  const facts = [
    ignored.length > 0 && count(ignored.length, "ignored link"),
    project,
    person && `from ${person}`,
    by ? doer : role && `role:${role}`,
  ];
  return html`
    <a class="task" data-state=${tone(state)} href=${href("tasks", id)} style=${style}
      aria-current=${id === chosen && "true"}>
      <strong>${safe(title)}</strong>
      <footer><${TaskState} state=${state} /><small
        class="label">${facts.filter(Boolean).join(" · ")}</small></footer>
    </a>`;
}
