// A list that stands still is not read again. Its messages must still hide what has since been
// retracted, and stop offering what has since been done.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call } from "../../node/api.js";
import { news } from "../../node/link.js";

/** @param {Mesh.Message} message */
const isOpen = ({ owed, actions }) => owed || !!actions?.answer || !!actions?.resolve;

/** @param {Mesh.Message[]} messages @param {boolean} isStill */
export function useAmendments(messages, isStill) {
  // By the copy that it replaces, so that a list which is read again brings its own.
  const [amended] = useState(() => /** @type {WeakMap<object, Mesh.Message>} */ (new WeakMap()));
  const [, redraw] = useState({});
  const latest = useRef(messages);
  latest.current = messages;

  useLayoutEffect(() => {
    if (!isStill) return;
    return news.watch((it) => {
      // After an outage or an action of the person's own, no event may name the question.
      const isBroad = it.type === "stale" || it.type === "settled";
      for (const message of latest.current) {
        const isNamed = it.type === "retracted" && it.id === message.id;
        if (!isNamed && !(isBroad && isOpen(amended.get(message) ?? message))) continue;
        const amend = (/** @type {Mesh.Message} */ now) => {
          amended.set(message, now);
          redraw({});
        };
        if (isNamed) amend({ ...message, retracted: true, body: "(retracted)", actions: {} });
        else call("show", { id: message.id, peek: true }).then(amend, () => {});
      }
    });
  }, [isStill]);

  const now = messages.map((it) => amended.get(it) ?? it);
  const erased = new Set(now.filter(({ retracted }) => retracted).map(({ id }) => id));
  return now.map((it) => (it.re && erased.has(it.re) ? { ...it, quote: undefined } : it));
}
