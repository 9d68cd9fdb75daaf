// A scrolling list of messages. At its end it holds the latest page and follows it. Anywhere else
// it stands still, so nothing moves under the reader or counts as read unseen.

import { Fragment } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call } from "../../node/api.js";
import { useQuery } from "../../node/query.js";
import { Atom, useAtom } from "../../ui/atom.js";
import { hidden, useResize } from "../../ui/hooks.js";
import { html } from "../../ui/html.js";
import { Button, Trouble } from "../../ui/parts.js";
import { complain } from "../../ui/toast.js";
import { useAmendments } from "./amendments.js";

export const PAGE = 50;
/** Pixels from the end that still count as being there. */
const SLACK = 48;

/** Set when the person writes, which takes them to the end. */
export const wrote = new Atom({});

/**
 * @typedef {object} Props
 * @property {"log" | "conversation"} op
 * @property {{thread?: string}} fields
 * @property {import("../../node/query.js").Concern} concerns
 * @property {(page: Mesh.Message[], isLatest: boolean) => void} seen Called with each page that
 *   the reader has reached the end of, or asked for.
 * @property {(message: Mesh.Message,
 *   all: Mesh.Message[]) => import("../../ui/html.js").Children} draw
 * @property {{id: string, label: string}} [start] The message at which it opens, if not the last.
 * @property {import("../../ui/html.js").Children} [empty]
 */

/** @typedef {{messages: Mesh.Message[], hasEarlier: boolean, hasLater: boolean}} Stretch */

/** A page also ends early once it holds some megabytes. @param {Mesh.Message[]} page */
function isFull(page) {
  return page.length >= PAGE || page.reduce((sum, it) => sum + it.body.length, 0) > 2 ** 21;
}

/** @param {Props} props */
export function Transcript({ op, fields, concerns, seen, draw, empty, ...props }) {
  const scroller = useRef(/** @type {HTMLElement | null} */ (null));
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  // The first unread post moves as the reader reads, and its line must not.
  const [start] = useState(props.start);
  const [atEnd, setAtEnd] = useState(!start);
  const [still, setStill] = useState(/** @type {Stretch | null} */ (null));
  const isPaused = useAtom(hidden) || !atEnd;
  const query = useQuery(op, { ...fields, last: PAGE }, concerns, isPaused);
  const { value: latest, error, behind } = query;
  const shown = still ?? {
    messages: latest ?? [],
    hasEarlier: isFull(latest ?? []),
    hasLater: false,
  };
  const messages = useAmendments(shown.messages, isPaused);

  const scrollToEnd = () => scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  const toEnd = () => {
    setAtEnd(true);
    scrollToEnd();
  };
  const stayAtEnd = () => atEnd && scrollToEnd();
  useResize(list, stayAtEnd);
  useResize(scroller, stayAtEnd);
  useLayoutEffect(() => wrote.watch(toEnd), []);
  useLayoutEffect(() => {
    if (!latest) return;
    setStill(null);
    stayAtEnd();
    seen(latest, true);
  }, [latest]);

  /** Where to scroll once the next stretch is drawn. */
  const place = useRef(/** @type {((it: HTMLElement) => void) | null} */ (null));
  useLayoutEffect(() => {
    if (scroller.current) place.current?.(scroller.current);
    place.current = null;
    stayAtEnd();
  }, [still]);
  /** @param {HTMLElement} it */
  const below = (it) => it.scrollHeight - it.clientHeight - it.scrollTop;
  /** @param {object} where */
  const read = (where) => call(op, { ...fields, last: PAGE, peek: true, ...where });

  const openAt = async (/** @type {string} */ id) => {
    const [earlier, later] = await Promise.all([read({ before: id }), read({ from: id })]);
    const hasLater = isFull(later);
    place.current = (it) => {
      it.querySelector(".start")?.scrollIntoView();
      it.scrollBy(0, below(it) > 0 ? -SLACK : 0);
      if (below(it) <= SLACK && !hasLater) toEnd();
    };
    setStill({ messages: [...earlier, ...later], hasEarlier: isFull(earlier), hasLater });
  };
  useLayoutEffect(() => void (start && openAt(start.id).catch(() => setAtEnd(true))), []);

  const showEarlier = async () => {
    setAtEnd(false);
    const page = await read({ before: shown.messages[0].id });
    const kept = scroller.current ? below(scroller.current) : 0;
    place.current = (it) => it.scrollBy(0, below(it) - kept);
    const longer = { ...shown, messages: [...page, ...shown.messages], hasEarlier: isFull(page) };
    setStill((now) => (now === still ? longer : now));
    seen(page, false);
  };
  const showLater = async () => {
    const page = await read({ from: shown.messages.at(-1)?.id, last: PAGE + 1 });
    const added = page.slice(1);
    const longer = { ...shown, messages: [...shown.messages, ...added], hasLater: isFull(added) };
    place.current = (it) => below(it) <= SLACK && !longer.hasLater && toEnd();
    setStill((now) => (now === still ? longer : now));
    seen(shown.messages, false);
  };

  const top = useRef(0);
  /** @param {{currentTarget: HTMLElement}} event */
  const onScroll = ({ currentTarget: it }) => {
    if (below(it) > SLACK && it.scrollTop < top.current) setAtEnd(false);
    if (below(it) <= SLACK && !atEnd && !shown.hasLater) toEnd();
    top.current = it.scrollTop;
  };

  /** @param {string} label @param {() => Promise<void>} show */
  const pager = (label, show) => html`
    <div class="earlier"><${Button} label=${label} onClick=${() => show().catch(complain)} /></div>`;
  /** @param {Mesh.Message} message */
  const entry = (message) => html`
    <${Fragment} key=${message.id}>
      ${message.id === start?.id && html`<p class="start">${start.label}</p>`}
      ${draw(message, messages)}
    <//>`;
  const jump = html`
    <${Button} look=${behind ? "jump primary" : "jump"} icon="down"
      label=${behind ? "New messages" : "Latest"} onClick=${toEnd} />`;
  return html`
    <div class="transcript">
      <div class="scroll" ref=${scroller} onScroll=${onScroll} tabindex="0" role="log"
        aria-label="Messages">
        <div class="messages" ref=${list}>
          ${error && html`<${Trouble} error=${error} />`}
          ${shown.hasEarlier && !fields.thread && pager("Show earlier messages", showEarlier)}
          ${messages.map(entry)}
          ${shown.hasLater && !atEnd && pager("Show later messages", showLater)}
          ${latest?.length === 0 && empty}
        </div>
      </div>
      ${!atEnd && messages.length > 0 && jump}
    </div>`;
}
