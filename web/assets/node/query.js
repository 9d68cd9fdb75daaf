// Replies that keep themselves current. Events say what has changed, and requests say how, so
// nothing is pieced together in the page, and nothing can be missed or shown twice.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, isOutage } from "./api.js";
import { news } from "./link.js";

/** @typedef {(news: import("./link.js").News) => boolean} Concern */

/** Between two requests for one thing, however fast it changes. */
const REST_MS = 80;

/**
 * After an error, `value` is the last that there was. `behind` is whether a message has come
 * during a pause.
 * @template T @typedef {{value?: T, error?: unknown, behind: boolean}} Live
 */

/**
 * @template {string} Op
 * @param {Op} op
 * @param {object} fields
 * @param {Concern} concerns Whether the news may have changed the reply.
 * @param {boolean} [paused] While it is, the reply stays as it was.
 */
export function useQuery(op, fields, concerns, paused = false) {
  return useLive(JSON.stringify([op, fields]), () => call(op, fields), concerns, { paused });
}

/**
 * The latest `last` items of a list, oldest first. While there are earlier ones, `more` adds as
 * many again.
 * @template {"search" | "notes" | "task_list" | "file_history"} Op
 * @param {Op} op
 * @param {Record<string, unknown> & {last: number}} fields
 * @param {Concern} concerns
 */
export function usePages(op, fields, concerns) {
  const request = JSON.stringify([op, fields]);
  const [wanted, want] = useState({ request, pages: 1 });
  const pages = wanted.request === request ? wanted.pages : 1;
  /** @type {(first: {id: string} | {version: string} | undefined, last: number) => Promise<any[]>} */
  const before = (first, last) =>
    call(op, { ...fields, last, before: first && ("id" in first ? first.id : first.version) });
  const load = async () => {
    let items = await before(undefined, fields.last);
    for (let page = 1; page < pages && items.length; page += 1)
      items = [...(await before(items[0], fields.last)), ...items];
    // A short page does not show that the list has ended, since a page's bytes are bounded too.
    const isCut = items.length > 0 && (await before(items[0], 1)).length > 0;
    return { items: /** @type {Mesh.Reply<Op>} */ (items), isCut, pages };
  };
  const { value, error } = useLive(request, load, concerns, { extent: pages });
  const more = value?.isCut ? () => want({ request, pages: value.pages + 1 }) : undefined;
  return { value: value?.items, error, more };
}

/**
 * @template T
 * @param {string} request Names what `load` reads.
 * @param {() => Promise<T>} load
 * @param {Concern} concerns
 * @param {{paused?: boolean, extent?: number}} [options] A new `extent` reads the same thing again.
 * @returns {Live<T>}
 */
export function useLive(request, load, concerns, { paused = false, extent = 0 } = {}) {
  const [held, hold] = useState({
    request: "",
    reply: /** @type {{value?: T}} */ ({}),
  });
  const [behind, setBehind] = useState(false);
  const latest = useRef({ load, concerns });
  latest.current = { load, concerns };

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
        const reply = await latest.current.load().then(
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
  }, [request, paused, extent]);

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
