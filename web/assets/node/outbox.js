// Messages on their way to the node. They go in turn, and each has a key, so one whose answer
// was lost is sent again and kept once.

import { Atom } from "../ui/atom.js";
import { isOutage, upload } from "./api.js";
import { act } from "./link.js";

const RETRY_MS = 1_000;

/** How many have not been accepted yet. */
export const unsent = new Atom(0);
let queue = Promise.resolve();

/**
 * Waits out any outage. It fails only if the node refuses the message.
 * @param {"send" | "ask" | "reply"} op
 * @param {object} fields
 * @param {File[]} [files]
 */
export function dispatch(op, fields, files = []) {
  const key = crypto.randomUUID();
  const sending = queue.then(async () => {
    /** @type {Mesh.Attachment[]} */
    const attachments = [];
    for (const file of files) {
      attachments.push(...(await persist(() => checked(file).then(upload))));
    }
    await persist(() => act(op, { ...fields, attachments, key }));
  });
  unsent.value += 1;
  queue = Promise.allSettled([sending]).then(() => {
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

/** @template T @param {() => Promise<T>} attempt */
async function persist(attempt) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isOutage(error)) throw error;
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}
