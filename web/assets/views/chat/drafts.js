// What has been written and not sent. It outlasts a change of view and, but for its files, a
// reload. The page asks before it is closed on any.

import { Atom } from "../../ui/atom.js";
import { guardExit, keep, recall } from "../../ui/storage.js";

/** @typedef {{text: string, files: File[], manner?: string}} Draft */

/** @type {Map<string, Atom<Draft>>} */
const drafts = new Map();

/** @type {Draft} */
export const BLANK = { text: "", files: [] };

/** @param {string} room */
export function draftFor(room) {
  const known = drafts.get(room);
  if (known) return known;
  const name = `draft ${room}`;
  const draft = new Atom(/** @type {Draft} */ ({ ...BLANK, ...recall(name) }));
  draft.watch(({ text, manner }) => keep(name, text ? { text, manner } : null));
  drafts.set(room, draft);
  return draft;
}

/** @param {Draft} draft */
export function isBlank({ text, files }) {
  return text.trim() === "" && files.length === 0;
}

guardExit(() => [...drafts.values()].some((it) => !isBlank(it.value)));
