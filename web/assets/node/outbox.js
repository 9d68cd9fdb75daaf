// Messages on their way to the node. They go in turn and wait out any outage, and a reload too.
// Each has a key, so one whose answer was lost is sent again and kept once.

import { Atom } from "../ui/atom.js";
import { guardExit, keep, recall } from "../ui/storage.js";
import { attempt } from "./act.js";
import { Failure, isOutage, upload } from "./api.js";
import { outage, status } from "./link.js";

const RETRY_MS = 1_000;
/** A message that takes longer than this is shown as waiting. */
const PROMPT_MS = 2_000;
/** A tunnel can die without closing. */
const PATIENCE_MS = 60_000;
const FILES_LOST = {
  code: "files_lost",
  message: "the page was reloaded before this message's files were read",
  hint: "send it without them, or discard it and write it again",
};
const WENT_FIRST = {
  code: "conflict",
  message: "it went as first written, before your edit",
  hint: "send this as another message, or discard it",
};

/**
 * @typedef {object} Outgoing
 * @property {string} id
 * @property {string} key
 * @property {"send" | "ask" | "reply"} op
 * @property {string} to For the person to read.
 * @property {object} fields
 * @property {string} text
 * @property {Mesh.Attachment[]} attachments
 * @property {File[]} files Those that are not attachments yet.
 * @property {boolean} [isWaiting] It did not go at once, so the page shows it.
 * @property {boolean} [isHeld] It goes only once the person says so.
 * @property {string} [tried] The text of an attempt that may have reached the node.
 * @property {Mesh.Failure} [failure]
 */

export const outbox = new Atom(/** @type {Outgoing[]} */ (recall("outbox") ?? []));
/** By id, those who still wait to hear how a message went.
 * @type {Map<string, {resolve: (value?: undefined) => void, reject: (error: unknown) => void}>} */
const writers = new Map();
let isFlushing = false;

outbox.watch((all) => keep("outbox", all.length ? all : null));
guardExit(() => outbox.value.length > 0);

/** Goes on with what waited before a reload. */
export function resumeOutbox() {
  for (const { id, files } of outbox.value) {
    const lost = files.length ? { files: [], isHeld: true, failure: FILES_LOST } : {};
    amend(id, { isWaiting: true, ...lost });
  }
  flush();
}

/**
 * Resolves once the message has gone, or has begun to wait. It fails if the node refuses it before
 * then. A message that is refused later stays in the outbox, with the reason.
 * @param {Pick<Outgoing, "op" | "to" | "fields" | "text"> & {files?: File[]}} message
 */
export function dispatch(message) {
  const [id, key] = [crypto.randomUUID(), crypto.randomUUID()];
  return new Promise((resolve, reject) => {
    writers.set(id, { resolve, reject });
    outbox.value = [...outbox.value, { id, key, attachments: [], files: [], ...message }];
    if (outage.value) beginWaiting();
    setTimeout(() => amend(id, { isWaiting: true }), PROMPT_MS);
    flush();
  });
}

/** @param {string} id @param {Partial<Outgoing>} change */
export function amend(id, change) {
  outbox.value = outbox.value.map((it) => (it.id === id ? { ...it, ...change } : it));
}

/** Keeps a message back, for the person to edit. @param {string} id */
export function hold(id) {
  dismissWriter(id);
  amend(id, { isHeld: true });
}

/** Lets a held message go. After a conflict, which the person has seen, it is a new request.
 * @param {Outgoing} message @param {object} [more] */
export function release({ id, fields, failure }, more) {
  const isNew = failure?.code === "conflict";
  amend(id, {
    isHeld: false,
    failure: undefined,
    fields: { ...fields, ...more, ...(isNew && { if_match: undefined }) },
    ...(isNew && { key: crypto.randomUUID(), tried: undefined }),
  });
  flush();
}

/** @param {string} id */
export function discard(id) {
  dismissWriter(id);
  outbox.value = outbox.value.filter((it) => it.id !== id);
}

/** @param {string} id */
function dismissWriter(id) {
  writers.get(id)?.resolve();
  writers.delete(id);
}

function beginWaiting() {
  for (const id of [...writers.keys()]) {
    amend(id, { isWaiting: true });
    dismissWriter(id);
  }
}

outage.watch((failure) => failure && beginWaiting());

async function flush() {
  if (isFlushing) return;
  isFlushing = true;
  for (;;) {
    const next = outbox.value.find(({ isHeld }) => !isHeld);
    if (!next) break;
    // Nothing is tried in a known outage, so what waits then can be taken back for certain.
    if (status.value && !outage.value && (await advance(next))) continue;
    beginWaiting();
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
  isFlushing = false;
}

/** Uploads one file, or else sends the message. Gives whether the node answered.
 * @param {Outgoing} message */
async function advance({ id, key, op, fields, text, attachments, files, tried }) {
  try {
    if (files.length) {
      // A file that has changed since it was chosen would fail as an outage does, for ever.
      await files[0].slice(0, 1).arrayBuffer();
      const uploaded = await upload(files[0]);
      amend(id, { attachments: [...attachments, ...uploaded], files: files.slice(1) });
      return true;
    }
    amend(id, { tried: tried ?? text });
    await attempt(key, op, { ...fields, text, attachments }, AbortSignal.timeout(PATIENCE_MS));
    const now = outbox.value.find((it) => it.id === id);
    if (now && now.text !== text)
      amend(id, { isHeld: true, tried: undefined, failure: WENT_FIRST });
    else discard(id);
  } catch (error) {
    if (isOutage(error)) return false;
    refuse(id, error, tried);
  }
  return true;
}

/** @param {string} id @param {unknown} error @param {string} [tried] */
function refuse(id, error, tried) {
  const writer = writers.get(id);
  if (writer) {
    writer.reject(error);
    return discard(id);
  }
  const unreadable = { code: "failed", hint: "discard it, and attach the file again" };
  const { code, hint, remedies } =
    error instanceof Failure ? error : { ...unreadable, remedies: [] };
  const message = error instanceof Error ? error.message : String(error);
  amend(id, { isHeld: true, tried, failure: { code, message, hint, remedies } });
}
