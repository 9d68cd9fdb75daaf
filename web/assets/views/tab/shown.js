// The pane that a phone shows, which has room for only one.

import { Atom, useAtom } from "../../ui/atom.js";

const shown = new Atom({ agent: "", pane: 0 });

/** @param {string} agent @param {number} pane */
export function showPane(agent, pane) {
  shown.value = { agent, pane };
}

/** The terminal, unless another has been asked for. @param {string} agent @param {Mesh.Pane[]} panes */
export function useShownPane(agent, panes) {
  const wanted = useAtom(shown);
  return wanted.agent === agent && panes.some(({ id }) => id === wanted.pane) ? wanted.pane : 0;
}
