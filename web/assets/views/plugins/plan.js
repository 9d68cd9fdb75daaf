// Draws a render plan on a grid of its cells.

import { useRef } from "preact/hooks";
import { classes, html } from "../../ui/html.js";
import { Trouble } from "../../ui/parts.js";
import { safe } from "../../ui/text.js";
import { useCells } from "../tab/cells.js";
import { runLine } from "./commands.js";
import { useRendering } from "./rendering.js";

/** As `.plan` has it in plugins.css. */
const ROW_HEIGHT = 24;

/** A page's or a panel's view, in all the room that it is given.
 * @param {{view: string, agent?: string, title: string, revision?: number,
 *   isInSight?: boolean}} props */
export function View({ view, agent, title, revision, isInSight = true }) {
  const room = useRef(/** @type {HTMLElement | null} */ (null));
  const cells = useCells(room, 0, ROW_HEIGHT);
  const { plan, size, error } = useRendering({ view, agent }, isInSight ? cells : null, revision);
  return html`
    <div class="plugin-view" ref=${room} tabindex="0" role="region" aria-label=${title}>
      ${plan && html`<${Plan} plan=${plan} size=${size} />`}
      ${error && html`<${Trouble} error=${error} asIs />`}
    </div>`;
}

/** @param {{plan: Mesh.Plan, size: Mesh.Size}} props */
export function Plan({ plan, size }) {
  const items = plan.items.filter(({ rect }) => rect.width > 0 && rect.height > 0);
  /** @param {Mesh.Placed} item */
  const place = (item) => {
    const { x, y, width, height } = item.rect;
    const gridArea = `${y + 1} / ${x + 1} / span ${height} / span ${width}`;
    return html`<div data-kind=${item.kind} style=${{ gridArea }}>${draw(item)}</div>`;
  };
  const grid = { "--cols": String(size.cols), "--rows": String(size.rows) };
  return html`<div class="plan" style=${grid}>${items.map(place)}</div>`;
}

/** @param {Mesh.Placed} item */
function draw(item) {
  switch (item.kind) {
    case "text":
      return item.lines
        .slice(0, item.rect.height)
        .map((line) => html`<p class=${classes(item.wrap && "wraps")}>${line.map(phrase)}</p>`);
    case "box":
      return item.title && html`<h2 class="label">${safe(item.title)}</h2>`;
    case "table":
      return table(item.header ?? [], item.rows, item.rect.height);
    case "gauge":
      return gauge(item.ratio, safe(item.label ?? ""), item.tone);
  }
}

/** @param {Mesh.Phrase} phrase */
function phrase({ text, tone }) {
  return html`<span data-tone=${tone}>${safe(text)}</span>`;
}

/** @param {string[]} header @param {Mesh.TableRow[]} rows @param {number} height */
function table(header, rows, height) {
  const shown = rows.slice(0, height - (header.length ? 1 : 0));
  const columns = Math.max(header.length, ...shown.map(({ cells }) => cells.length));
  const names = spread("th", header.map(safe), columns);
  return html`
    <table>
      ${names.length > 0 && html`<thead><tr>${names}</tr></thead>`}
      <tbody>${shown.map((it, at) => row(it, at, columns))}</tbody>
    </table>`;
}

/** The last cell of a short row takes the columns that are left.
 * @param {"th" | "td"} tag @param {unknown[]} contents @param {number} columns */
function spread(tag, contents, columns) {
  const left = columns - contents.length;
  return contents.map((content, at) => {
    const span = left > 0 && at === contents.length - 1 ? left + 1 : undefined;
    return html`<${tag} colspan=${span}>${content}<//>`;
  });
}

/** Its button is in the first cell, and reaches over the rest. The key keeps the focus from passing
 * to another command. @param {Mesh.TableRow} row @param {number} at @param {number} columns */
function row({ cells, command }, at, columns) {
  const contents = cells.map(phrase);
  if (command) {
    const label = safe(cells.map(({ text }) => text).join(" "));
    contents[0] = html`
      <button type="button" aria-label=${label} title=":${safe(command)}"
        onClick=${() => runLine(command)}>${contents[0]}</button>`;
  }
  return html`<tr key="${at} ${command}">${spread("td", contents, columns)}</tr>`;
}

/** @param {number} ratio @param {string} label @param {string} [tone] */
function gauge(ratio, label, tone) {
  const percent = Math.round(ratio * 100);
  return html`
    <div role="meter" data-tone=${tone} aria-label=${label || "Gauge"} aria-valuenow=${percent}
      style=${{ "--share": `${percent}%` }}><span class="label">${label || `${percent}%`}</span></div>`;
}
