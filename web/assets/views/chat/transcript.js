// A scrolling list of messages. At its end it holds the latest page and follows it. Scrolled
// back, it stands still, so nothing moves under the reader or counts as read unseen.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call } from "../../node/api.js";
import { news } from "../../node/link.js";
import { useQuery } from "../../node/query.js";
import { Atom, useAtom } from "../../ui/atom.js";
import { hidden, useResize } from "../../ui/hooks.js";
import { html } from "../../ui/html.js";
import { Button, Trouble } from "../../ui/parts.js";
import { complain } from "../../ui/toast.js";

export const PAGE = 50;
/** Pixels from the end that still count as being there. */
const SLACK = 48;
const RETRACTED = { retracted: true, body: "(retracted)" };

/** Set when the person writes, which takes them to the end. */
export const wrote = new Atom({});

/**
 * @typedef {object} Props
 * @property {"log" | "conversation"} op
 * @property {{thread?: string}} fields
 * @property {import("../../node/query.js").Concern} concerns
 * @property {(page: Mesh.Message[], isLatest: boolean) => void} seen Called with each page that
 *   is shown.
 * @property {(message: Mesh.Message,
 *   all: Mesh.Message[]) => import("../../ui/html.js").Children} draw
 * @property {import("../../ui/html.js").Children} [empty]
 */

/** A page that stands still is not read again, yet must hide what has since been retracted.
 * @param {Mesh.Message[]} messages */
function useRetractions(messages) {
  const [ids, setIds] = useState(/** @type {Set<string>} */ (new Set()));
  useLayoutEffect(
    () => news.watch((it) => it.type === "retracted" && setIds((was) => new Set(was).add(it.id))),
    [],
  );
  return messages.map((it) => (ids.has(it.id) ? { ...it, ...RETRACTED } : it));
}

/** @param {Props} props */
export function Transcript({ op, fields, concerns, seen, draw, empty }) {
  const scroller = useRef(/** @type {HTMLElement | null} */ (null));
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  const [atEnd, setAtEnd] = useState(true);
  const [earlier, setEarlier] = useState(/** @type {Mesh.Message[][]} */ ([]));
  const isPaused = useAtom(hidden) || !atEnd;
  const {
    value: latest,
    error,
    behind,
  } = useQuery(op, { ...fields, last: PAGE }, concerns, isPaused);
  const messages = useRetractions([...earlier.flat(), ...(latest ?? [])]);

  const toEnd = () => {
    setAtEnd(true);
    setEarlier([]);
    scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  };
  const stayAtEnd = () => atEnd && scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  useResize(list, stayAtEnd);
  useResize(scroller, stayAtEnd);
  useLayoutEffect(() => wrote.watch(toEnd), []);
  useLayoutEffect(() => {
    stayAtEnd();
    if (latest) seen(latest, true);
  }, [latest]);

  /** Pixels below the view, which stay the same when a page is put above it. */
  const below = useRef(0);
  useLayoutEffect(() => {
    const it = scroller.current;
    if (it && earlier.length) it.scrollTop = it.scrollHeight - it.clientHeight - below.current;
  }, [earlier]);

  const top = useRef(0);
  /** @param {{currentTarget: HTMLElement}} event */
  const onScroll = ({ currentTarget: it }) => {
    below.current = it.scrollHeight - it.clientHeight - it.scrollTop;
    if (below.current > SLACK && it.scrollTop < top.current) setAtEnd(false);
    if (below.current <= SLACK && !atEnd) toEnd();
    top.current = it.scrollTop;
  };
  const showEarlier = async () => {
    setAtEnd(false);
    const page = await call(op, { ...fields, last: PAGE, before: messages[0].id });
    setEarlier((now) => (now === earlier ? [page, ...earlier] : now));
    seen(page, false);
  };

  const oldest = earlier[0] ?? latest ?? [];
  // A page also ends early once it holds some megabytes.
  const isFull =
    oldest.length >= PAGE || oldest.reduce((sum, it) => sum + it.body.length, 0) > 2 ** 21;
  const more = html`
    <${Button} label="Show earlier messages" onClick=${() => showEarlier().catch(complain)} />`;
  const jump = html`
    <${Button} look=${behind ? "jump primary" : "jump"} icon="down"
      label=${behind ? "New messages" : "Latest"} onClick=${toEnd} />`;
  return html`
    <div class="transcript">
      <div class="scroll" ref=${scroller} onScroll=${onScroll} tabindex="0" role="log"
        aria-label="Messages">
        <div class="messages" ref=${list}>
          ${error && html`<${Trouble} error=${error} />`}
          ${isFull && !fields.thread && html`<div class="earlier">${more}</div>`}
          ${messages.map((message) => draw(message, messages))}
          ${latest?.length === 0 && empty}
        </div>
      </div>
      ${!atEnd && jump}
    </div>`;
}
