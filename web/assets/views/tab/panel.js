// A panel of a tab, in which lines can be found, selected and commented on.

import { useRef } from "preact/hooks";
import { call } from "../../node/api.js";
import { classes, html } from "../../ui/html.js";
import { Offers } from "../../ui/offers.js";
import { Button } from "../../ui/parts.js";
import { safe } from "../../ui/text.js";
import { complain, tell } from "../../ui/toast.js";
import { land } from "../work/land.js";
import { isWorkPanel } from "../work/panel.js";
import { ROW_HEIGHT, useCells } from "./cells.js";
import { comment } from "./review.js";
import { useRows } from "./rows.js";

/** The padding of `.row`, on both sides. */
const MARGIN = 20;

/** @param {{agent: Mesh.Agent, pane: Mesh.Pane}} props */
export function Panel({ agent, pane }) {
  const address = { agent: agent.name, pane: String(pane.id) };
  const scroller = useRef(/** @type {HTMLElement | null} */ (null));
  const size = useCells(scroller, MARGIN);
  const held = useRows(address, pane, size, scroller);
  const { from, total, rows, selection, onScroll } = held;
  const { anchor, cursor } = selection ?? { anchor: -1, cursor: -1 };
  const isSelected = (/** @type {number} */ at) => (at - anchor) * (at - cursor) <= 0;
  const selected = rows.filter((_, at) => isSelected(from + at));
  const canComment = selected.some((row) => row.place || row.comment !== null);

  /** @param {number} row @param {boolean} extend */
  const select = (row, extend) => {
    const [view, at] = [scroller.current, Math.max(0, Math.min(total - 1, row))];
    held.select(at, extend);
    const least = (at + 1) * ROW_HEIGHT - (view?.clientHeight ?? 0);
    view?.scrollTo(0, Math.max(least, Math.min(at * ROW_HEIGHT, view.scrollTop)));
  };
  const write = () => {
    held.markUsed();
    comment(address, selection, selected).catch(complain);
  };
  const top = () => Math.ceil((scroller.current?.scrollTop ?? 0) / ROW_HEIGHT);

  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) select(cursor < 0 ? top() : cursor + step, event.shiftKey);
    else if (event.key === "Enter" && canComment) write();
    else return;
    event.preventDefault();
  };
  /** @param {KeyboardEvent & {currentTarget: HTMLInputElement}} event */
  const find = ({ key, shiftKey: backwards, currentTarget: { value: text } }) => {
    if (key !== "Enter" || !text) return;
    const show = (/** @type {number | null} */ row) =>
      row === null ? tell("No row holds that") : select(row, false);
    call("find", {
      ...address,
      width: size?.cols,
      text,
      from: cursor < 0 ? top() : cursor,
      backwards,
    }).then(show, complain);
  };

  const lines = rows.map(({ spans, highlighted, change, comment }, index) => {
    const at = from + index;
    const look = classes(
      "row",
      highlighted && "highlighted",
      comment !== null && "remarked",
      isSelected(at) && "selected",
    );
    return html`
      <div key=${at} class=${look} data-change=${change}
        onClick=${(/** @type {MouseEvent} */ event) => select(at, event.shiftKey)}>
        ${spans.map(({ text, role }) => html`<span data-role=${role}>${text}</span>`)}
      </div>`;
  });
  const extent = { height: `${total * ROW_HEIGHT}px`, paddingTop: `${from * ROW_HEIGHT}px` };
  const landing = { land: { label: "Land", run: land.bind(null, agent.name) } };
  const title = safe(pane.title);
  return html`
    <header>
      <span class="label">${title}</span>
      ${canComment && html`<${Button} look="primary" label="Comment" onClick=${write} />`}
      ${isWorkPanel(pane) && html`<${Offers} item=${agent} buttons=${landing} />`}
      <input type="search" placeholder="Find" aria-label="Find in ${title}" onKeyDown=${find} />
      <${Button} look="quiet" icon="close" label="Close ${title}"
        onClick=${() => call("close", address).catch(complain)} />
    </header>
    <div class="rows" ref=${scroller} tabindex="0" role="region" aria-label=${title}
      onScroll=${onScroll} onKeyDown=${onKeyDown}>
      <div style=${extent}>${lines}</div>
    </div>`;
}
