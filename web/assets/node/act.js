// Requests that change something. Each has an idempotency key, so a repeat has no second effect,
// and the `if_match` of the offer that it takes up, so the node refuses it once that is stale.

import { warn } from "../ui/toast.js";
import { call, Failure, isOutage } from "./api.js";
import { keepLinked, outage, spoilAll } from "./link.js";

/** A lost answer is asked for again after each of these, and no later: by then the person may
 * no longer want the effect. */
const PAUSES_MS = [0, 300, 1_000];
/** For this long after an unanswered request, the same request is a retry and not a new wish. */
const RETRY_MS = 120_000;
export const UNANSWERED = {
  code: "unanswered",
  message: "no answer came, so this may or may not have taken effect",
  hint: "try again once the page has reconnected; it takes effect only once",
};

/**
 * @typedef {<Op extends string>(op: Op, fields?: object, offer?: Mesh.Offer)
 *   => Promise<Mesh.Reply<Op>>} Act
 */

/** By request, the keys of those that are under way or unanswered.
 * @type {Map<string, {key: string, until: number}>} */
const unsettled = new Map();

/** For a button. A form's `submit` is given one that has the form's own key. @type {Act} */
export async function act(op, fields, offer) {
  const request = JSON.stringify([op, fields, offer?.if_match]);
  const earlier = unsettled.get(request);
  const key = earlier && Date.now() < earlier.until ? earlier.key : crypto.randomUUID();
  unsettled.set(request, { key, until: Number.POSITIVE_INFINITY });
  try {
    const reply = await actWith(key)(op, fields, offer);
    unsettled.delete(request);
    return reply;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const isOpen = isOutage(error) || error.code === UNANSWERED.code;
    if (isOpen) unsettled.set(request, { key, until: Date.now() + RETRY_MS });
    else unsettled.delete(request);
    if (!isOpen) error.retry = (more) => act(op, { ...fields, ...more }, offer);
    throw error;
  }
}

/** @param {string} key @param {object} [more] Fields to add. @returns {Act} */
export function actWith(key, more) {
  return async (op, fields, offer) => {
    // What is never sent has certainly had no effect.
    if (outage.value) await keepLinked();
    if (outage.value) throw new Failure(outage.value);
    for (const pause of PAUSES_MS) {
      if (pause) await new Promise((resume) => setTimeout(resume, pause));
      try {
        return await attempt(key, op, { ...fields, ...more, if_match: offer?.if_match });
      } catch (error) {
        if (!isOutage(error)) throw error;
      }
    }
    throw new Failure(UNANSWERED);
  };
}

/**
 * One try. It shows the reply's warning, if there is one.
 * @template {string} Op
 * @param {string} key
 * @param {Op} op
 * @param {object} fields
 * @param {AbortSignal} [signal]
 */
export async function attempt(key, op, fields, signal) {
  const reply = await call(op, { ...fields, idempotency_key: key }, signal).finally(spoilAll);
  warn(/** @type {{warning?: string} | null} */ (reply)?.warning);
  return reply;
}
