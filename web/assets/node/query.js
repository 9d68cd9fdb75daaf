// Replies that keep themselves current. Events say what has changed, and requests say how, so
// nothing is pieced together in the page, and nothing can be missed or shown twice.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, isOutage } from "./api.js";
import { news } from "./link.js";

/** @typedef {(news: import("./link.js").News) => boolean} Concern */

/** Between two requests for one thing, however fast it changes. */
const REST_MS = 80;

/**
 * @template {string} Op
 * @param {Op} op
 * @param {object} fields
 * @param {Concern} concerns Whether the news may have changed the reply.
 * @param {boolean} [paused] While it is, the reply stays as it was.
 * @returns {{value?: Mesh.Reply<Op>, error?: unknown, behind: boolean}} After an error,
 *   `value` is the last that there was. `behind` is whether a message has come during a pause.
 */
export function useQuery(op, fields, concerns, paused = false) {
  const request = JSON.stringify([op, fields]);
  const [held, hold] = useState({
    request: "",
    reply: /** @type {{value?: Mesh.Reply<Op>}} */ ({}),
  });
  const [behind, setBehind] = useState(false);
  const latest = useRef({ fields, concerns });
  latest.current = { fields, concerns };

  // Not after the paint: a reply that came in between would move a page that has been paused.
  useLayoutEffect(() => {
    setBehind(false);
    if (paused) {
      return news.watch((it) => {
        if (it.type === "message" && latest.current.concerns(it)) setBehind(true);
      });
    }
    let [wanted, spoilt, asking, failed] = [true, false, false, false];
    const refresh = async () => {
      spoilt = true;
      if (asking) return;
      asking = true;
      while (wanted && spoilt) {
        spoilt = false;
        const reply = await call(op, latest.current.fields).then(
          (value) => ({ value }),
          (error) => (isOutage(error) ? null : { error }),
        );
        failed = !reply || "error" in reply;
        if (wanted && reply) {
          hold((was) => {
            const value = was.request === request ? was.reply.value : undefined;
            return { request, reply: { value, ...reply } };
          });
        }
        await new Promise((resume) => setTimeout(resume, REST_MS));
      }
      asking = false;
    };
    refresh();
    const stop = news.watch((it) => {
      const isRetry = failed && it.type === "poll";
      if (it.type === "stale" || isRetry || latest.current.concerns(it)) refresh();
    });
    return () => {
      wanted = false;
      stop();
    };
  }, [op, request, paused]);

  return { ...(held.request === request ? held.reply : {}), behind };
}

/** @param {...string} types @returns {Concern} */
export const on =
  (...types) =>
  (it) =>
    types.includes(it.type);

/** @param {...string} subjects @returns {Concern} */
export const onChanged =
  (...subjects) =>
  (it) =>
    it.type === "changed" && subjects.includes(it.subject);
