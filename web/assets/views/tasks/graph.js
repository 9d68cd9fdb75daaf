// Tasks as a picture, each after those that it waits for.

import { Graph as Digraph, layout } from "@dagrejs/dagre";
import { useMemo } from "preact/hooks";
import { useAtom } from "../../ui/atom.js";
import { narrow } from "../../ui/hooks.js";
import { classes, html } from "../../ui/html.js";
import { Section, who } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { safe } from "../../ui/text.js";
import { TaskState, tone } from "./state.js";

/** @typedef {{x: number, y: number}} Point */

/** A larger picture would take long to lay out, and tell nothing. */
const MOST_DRAWN = 150;
const MOST_EDGES = 400;
const WIDE = { rankdir: "LR", ranksep: 48, nodesep: 18, width: 200, height: 84 };
const TALL = { rankdir: "TB", ranksep: 36, nodesep: 12, width: 164, height: 84 };

/** @param {string[][]} edges @param {typeof WIDE} shape */
function arrange(edges, { width, height, ...options }) {
  const graph = new Digraph().setGraph(options);
  for (const [from, to] of edges) {
    graph.setNode(from, { width, height }).setNode(to, { width, height }).setEdge(from, to, {});
  }
  if (edges.length) layout(graph);
  return graph;
}

/** Through these points, level with the flow at each. @param {Point[]} points @param {boolean} isTall */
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

/** @param {{tasks: Mesh.Task[], chosen?: string}} props */
export function Graph({ tasks: all, chosen }) {
  const isTall = useAtom(narrow);
  const shape = isTall ? TALL : WIDE;
  // Finished tasks give way first.
  const kept = new Set(
    all
      .toSorted((a, b) => +(a.state === "done") - +(b.state === "done"))
      .slice(0, MOST_DRAWN)
      .map(({ id }) => id),
  );
  const tasks = all.filter(({ id }) => kept.has(id));
  const links = tasks.flatMap(({ id, after }) =>
    after.filter((it) => kept.has(it)).map((it) => [it, id]),
  );
  const edges = links.slice(0, MOST_EDGES);
  const graph = useMemo(() => arrange(edges, shape), [edges.join(), shape]);

  /** Where edges leave (+1) or enter (-1) a task. @param {string} id @param {number} side */
  const port = (id, side) => {
    const { x, y } = graph.node(id);
    return isTall
      ? { x, y: y + (side * shape.height) / 2 }
      : { x: x + (side * shape.width) / 2, y };
  };
  const wires = edges.map(([from, to]) => {
    // Every second point lies among the tasks of a rank that the edge passes.
    const passed = graph
      .edge(from, to)
      .points.slice(1, -1)
      .filter((/** @type {Point} */ _, /** @type {number} */ at) => at % 2);
    const isMet = tasks.some(({ id, state }) => id === from && state === "done");
    const look = classes(isMet && "met", (from === chosen || to === chosen) && "chosen");
    return html`<path class=${look} d=${curve([port(from, 1), ...passed, port(to, -1)], isTall)} marker-end="url(#arrow)" />`;
  });
  const placed = tasks
    .filter(({ id }) => graph.hasNode(id))
    .map((task) => {
      const { x, y, width, height } = graph.node(task.id);
      const style = pixels({ left: x - width / 2, top: y - height / 2, width, height });
      return html`<${Card} key=${task.id} task=${task} chosen=${chosen} style=${style} />`;
    });
  const loose = tasks
    .filter(({ id }) => !graph.hasNode(id))
    .map((task) => html`<${Card} key=${task.id} task=${task} chosen=${chosen} />`);

  const { width, height } = graph.graph();
  const picture = html`
    <div class="graph" style=${pixels({ width, height })}>
      <svg aria-hidden="true">
        <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto">
          <polygon points="0,0 8,4 0,8" />
        </marker>
        ${wires}
      </svg>
      ${placed}
    </div>`;
  const grid = html`<div class="loose">${loose}</div>`;
  const isCut = tasks.length < all.length || edges.length < links.length;
  return html`
    <div class="scroll board">
      ${isCut && html`<p class="faint">This is too much to draw whole. The list has the other tasks.</p>`}
      ${placed.length > 0 && picture}
      ${loose.length > 0 && (placed.length ? html`<${Section} title="On their own">${grid}<//>` : grid)}
    </div>`;
}

/** @param {Record<string, number>} lengths */
function pixels(lengths) {
  return Object.fromEntries(Object.entries(lengths).map(([name, it]) => [name, `${it}px`]));
}

/** @param {{task: Mesh.Task, chosen?: string, style?: object}} props */
function Card({ task: { id, title, state, holder, role, finished }, chosen, style }) {
  const by = holder ?? finished[0]?.by;
  return html`
    <a class="task" data-state=${tone(state)} href=${href("tasks", id)} style=${style}
      aria-current=${id === chosen && "true"}>
      <strong>${safe(title)}</strong>
      <footer><${TaskState} state=${state} /><small class="label">${by ? who(by) : role && `role:${role}`}</small></footer>
    </a>`;
}
