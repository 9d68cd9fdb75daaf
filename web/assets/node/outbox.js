// Messages on their way to the node. They go in turn, and each has a key, so one whose answer
// was lost is sent again and kept once.

import { Atom } from "../ui/atom.js";
import { warn } from "../ui/toast.js";
import { isOutage, upload } from "./api.js";
import { act } from "./link.js";

const RETRY_MS = 1_000;

/** How many have not been accepted yet. */
export const unsent = new Atom(0);
/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * Waits out any outage. It fails only if the node refuses the message, or `signal` aborts
 * before it has gone.
 * @param {"send" | "ask" | "reply"} op
 * @param {object} fields
 * @param {File[]} [files]
 * @param {AbortSignal} [signal]
 */
export function dispatch(op, fields, files = [], signal) {
  const key = crypto.randomUUID();
  const sending = queue.then(async () => {
    /** @type {Mesh.Attachment[]} */
    const attachments = [];
    for (const file of files) {
      attachments.push(...(await persist(() => checked(file).then(upload), signal)));
    }
    const sent = await persist(() => act(op, { ...fields, attachments, key }), signal);
    warn(sent.warning);
  });
  unsent.value += 1;
  queue = Promise.allSettled([sending]);
  const aborted = new Promise((resolve) => signal?.addEventListener("abort", resolve));
  Promise.race([queue, aborted]).then(() => {
    unsent.value -= 1;
  });
  return sending;
}

/** A file that has changed since it was chosen would fail as an outage does, for ever.
 * @param {File} file */
async function checked(file) {
  await file.slice(0, 1).arrayBuffer();
  return file;
}

/** @template T @param {() => Promise<T>} attempt @param {AbortSignal} [signal] */
async function persist(attempt, signal) {
  for (;;) {
    signal?.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      if (!isOutage(error)) throw error;
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}
