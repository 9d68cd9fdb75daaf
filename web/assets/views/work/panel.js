// The panel that shows all of an agent's work, against where it branched.

import { call, follow } from "../../node/api.js";

/** A layout says nothing of what a panel shows, so this one is known by its title. */
const TITLE = "Work since ";

/** One at a time, or a double click would find no panel twice and open two. */
let last = Promise.resolve(0);

/** @param {Mesh.Pane} pane */
export function isWorkPanel({ id, title }) {
  return id !== 0 && title.startsWith(TITLE);
}

/** Gives the pane's id. @param {string} agent @param {string} base */
export function openWorkPanel(agent, base) {
  const next = () => findOrOpen(agent, base);
  last = last.then(next, next);
  return last;
}

/** @param {string} agent @returns {Promise<Mesh.Layout>} */
function layoutOf(agent) {
  return new Promise((resolve, reject) => {
    const hear = (/** @type {Mesh.Line<Mesh.Layout>} */ { item }) => {
      if (!item) return;
      stream.close();
      resolve(item);
    };
    const stream = follow({ op: "follow_layout", agent }, hear, reject);
  });
}

/** @param {string} agent @param {string} base */
async function findOrOpen(agent, base) {
  const title = TITLE + base.slice(0, 8);
  const open = (await layoutOf(agent)).panes.filter(isWorkPanel);
  const current = open.find((pane) => pane.title === title);
  if (current) return current.id;
  // These compare with an earlier base, and so show what has landed since.
  for (const { id } of open) await call("close", { agent, pane: String(id) });
  return (await call("open", { agent, diff: base, title })).pane;
}
