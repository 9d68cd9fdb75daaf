// What has been written and not sent. It outlasts a change of view, and the page asks before it
// is closed on any.

import { unsent } from "../../node/outbox.js";
import { Atom } from "../../ui/atom.js";

/** @typedef {{text: string, files: File[]}} Draft */

/** @type {Map<string, Atom<Draft>>} */
const drafts = new Map();

/** @type {Draft} */
export const BLANK = { text: "", files: [] };

/** @param {string} room */
export function draftFor(room) {
  const draft = drafts.get(room) ?? new Atom(BLANK);
  drafts.set(room, draft);
  return draft;
}

/** @param {Draft} draft */
export function isBlank({ text, files }) {
  return text.trim() === "" && files.length === 0;
}

addEventListener("beforeunload", (event) => {
  if (unsent.value > 0 || [...drafts.values()].some((it) => !isBlank(it.value)))
    event.preventDefault();
});
