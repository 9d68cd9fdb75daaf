// The one stream of events, which resumes from its cursor after any break.

import { Atom } from "../ui/atom.js";
import { call, Failure, follow } from "./api.js";

/**
 * An event, or word from the page itself: `stale` spoils all that has been read, and `poll` what
 * can change without an event, such as round trips and read marks.
 * @typedef {Mesh.Event | {type: "stale" | "poll"}} News
 */

const RETRY_MS = 700;
const POLL_MS = 4_000;
/** A tunnel can die without closing, so a poll that takes this long counts as a break. */
const PATIENCE_MS = 15_000;
/** Events from before the page opened, for the list of what happened lately. */
let lookBack = 200;

export const news = new Atom(/** @type {News} */ ({ type: "stale" }));
export const status = new Atom(/** @type {Mesh.Status | null} */ (null));
/** Why the node cannot be reached. */
export const outage = new Atom(/** @type {Failure | null} */ (null));

/** @type {number | undefined} */
let cursor;
/** @type {ReturnType<typeof follow> | undefined} */
let events;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

export function spoilAll() {
  news.value = { type: "stale" };
}

export async function keepLinked() {
  clearTimeout(timer);
  try {
    const fresh = await call("status", {}, AbortSignal.timeout(PATIENCE_MS));
    status.value = fresh;
    if (events) news.value = { type: "poll" };
    else link(fresh);
    lookAgainIn(POLL_MS);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    unlink(error);
  }
}

/** Replaces the stream of events, which may have died without closing. */
export function relink() {
  events?.close();
  events = undefined;
  lookAgainIn(0);
}

/** @param {number} delay */
function lookAgainIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(keepLinked, delay);
}

/** @param {Mesh.Status} now */
function link(now) {
  // Only the first link looks back. A later one without a cursor has lost it, and starts here.
  cursor ??= Math.max(0, now.cursor - lookBack);
  lookBack = 0;
  events = follow({ op: "events", since: cursor, follow: true }, hear, unlink);
  outage.value = null;
  spoilAll();
}

/** @param {Mesh.Line<Mesh.Event>} line */
function hear({ item }) {
  if (!item) return;
  cursor = item.cursor;
  if (item.type === "peer") lookAgainIn(0);
  news.value = item;
}

/** @param {Failure} failure */
function unlink(failure) {
  events?.close();
  events = undefined;
  // The cursor is of another store, or of events that are no longer kept.
  const isLost = failure.code === "invalid" || failure.code === "not_found";
  if (isLost) cursor = undefined;
  else outage.value = failure;
  lookAgainIn(failure.code === "locked" ? POLL_MS : RETRY_MS);
}
