// The small things that every view is made of.

import { useContext } from "preact/hooks";
import { Failure } from "../node/api.js";
import { hostNames, MeshContext, OPERATOR } from "../node/mesh.js";
import { shortName } from "../node/projects.js";
import { classes, html } from "./html.js";
import { Icon } from "./icon.js";
import { Remedy } from "./remedy.js";
import { safe, sentence } from "./text.js";

/** @typedef {import("./html.js").Children} Children */
/** @typedef {import("./icon.js").IconName} IconName */

/**
 * A `quiet` button shows only its icon, and so does a `brief` one on a phone.
 * @param {{label: string, icon?: IconName, look?: string, onClick?: () => unknown,
 *   disabled?: boolean}} props
 */
export function Button({ label, icon, look = "", ...rest }) {
  return html`
    <button type="button" class="button ${look}" title=${icon && label}
      aria-label=${label} ...${rest}>
      ${icon && html`<${Icon} name=${icon} />`}<span>${label}</span>
    </button>`;
}

/** @param {{options: string[], value: string, label: string,
 *   onChange: (value: string) => void}} props */
export function Segments({ options, value, label, onChange }) {
  /** @param {string} option */
  const segment = (option) => html`
    <button type="button" aria-pressed=${option === value} onClick=${() => onChange(option)}>
      ${option}
    </button>`;
  return html`<div class="segments" role="group" aria-label=${label}>${options.map(segment)}</div>`;
}

/** A word for a state, which also gives it its colour. @param {{is: string,
 *   children?: Children}} props */
export function Badge({ is, children }) {
  return html`<span class="badge" data-state=${is}>${children ?? is}</span>`;
}

/** Marks what is another person's. @param {{person?: string | null}} props */
export function Whose({ person }) {
  return person && html`<${Badge} is="foreign">another person: ${person}<//>`;
}

/** @param {{state: string}} props */
export function Dot({ state }) {
  return html`
    <span class="dot" data-state=${state} role="img" aria-label=${state} title=${state} />`;
}

/** @param {string} name */
export function who(name) {
  return name === OPERATOR ? "you" : name;
}

/** @param {{name: string}} props */
export function Avatar({ name }) {
  const hue = [...name].reduce((sum, it) => (sum * 37 + it.charCodeAt(0)) % 360, 7);
  return html`
    <span class=${classes("avatar", name === OPERATOR && "own")} style=${{ "--hue": hue }}
      aria-hidden="true">
      ${name === OPERATOR ? html`<${Icon} name="persona" />` : shortName(name).slice(0, 2)}
    </span>`;
}

const CLOCK = new Intl.DateTimeFormat([], { hour: "numeric", minute: "2-digit" });
const DAY = new Intl.DateTimeFormat([], { dateStyle: "medium" });

/** The time, with the date unless that is today. @param {{at: number}} props */
export function Time({ at }) {
  const date = new Date(at);
  // It comes from another machine's clock.
  if (Number.isNaN(date.getTime())) return null;
  const day = DAY.format(date);
  const text = `${day === DAY.format() ? "" : `${day}, `}${CLOCK.format(date)}`;
  return html`<time dateTime=${date.toISOString()} title=${date.toLocaleString()}>${text}</time>`;
}

/** The node's own words, in which backticks mark a command. Those that may start with a branch's
 * name are left `asIs`. `swap` may give something to show in a command's place.
 * @param {{text: string, asIs?: boolean, swap?: (words: string) => Children}} props */
export function Said({ text, asIs, swap }) {
  const mesh = useContext(MeshContext);
  const names = mesh ? [...hostNames(mesh), ...mesh.agents.map(({ name }) => shortName(name))] : [];
  const parts = safe(asIs ? text : sentence(text, names)).split("`");
  return parts.map((part, index) =>
    index % 2 ? (swap?.(`\`${part}\``) ?? html`<code>${part}</code>`) : part,
  );
}

/** Lines after the first are a program's output.
 * @param {{error: unknown, asIs?: boolean, setting?: import("./remedy.js").Setting}} props */
export function Trouble({ error, asIs, setting = {} }) {
  const [first, ...output] = (error instanceof Error ? error.message : String(error)).split("\n");
  const failure = error instanceof Failure ? error : undefined;
  /** @param {string} words */
  const swap = (words) => {
    const remedy = failure?.remedies.find((it) => it.words === words);
    return remedy && html`<${Remedy} remedy=${remedy} setting=${setting} />`;
  };
  return html`
    <div class="trouble" role="alert">
      <strong><${Said} text=${first} asIs=${asIs} /></strong>
      ${output.length > 0 && html`<pre tabindex="0">${safe(output.join("\n"))}</pre>`}
      ${failure && html`<span><${Said} text=${failure.hint} asIs=${asIs} swap=${swap} /></span>`}
    </div>`;
}

/** @param {{children: Children}} props */
export function Warning({ children }) {
  return html`<p class="warning"><${Icon} name="alert" /><span>${children}</span></p>`;
}

/** Ends a list that leaves something out.
 * @param {{text: string, label: string, more: () => void}} props */
export function More({ text, label, more }) {
  return html`
    <p class="actions more faint">${text}<${Button} label=${label} onClick=${more} /></p>`;
}

/** @param {{icon: IconName, title: string, text: string, children?: Children}} props */
export function Empty({ icon, title, text, children }) {
  return html`
    <div class="empty">
      <span class="emblem"><${Icon} name=${icon} /></span>
      <h2>${title}</h2>
      <p><${Said} text=${text} /></p>
      ${children}
    </div>`;
}

/** @param {{title: string, count?: number, actions?: Children, children: Children}} props */
export function Section({ title, count, actions, children }) {
  return html`
    <section class="section" aria-label=${title}>
      <header>
        <h2>${title}</h2>
        ${!!count && html`<span class="count">${count}</span>`}
        <span class="spring" />
        ${actions}
      </header>
      ${children}
    </section>`;
}

/** A row's first item is its key, so that its buttons and links never pass to another row under
 * the pointer or the focus. On a phone, each row is a stack of labelled cells.
 * @param {{columns: string[], rows: Children[][]}} props */
export function Table({ columns, rows }) {
  /** @param {Children[]} row */
  const row = ([key, ...cells]) => html`
    <tr key=${key}>${cells.map((cell, at) => html`<td data-label=${columns[at]}>${cell}</td>`)}</tr>`;
  return html`
    <div class="card">
      <table class="table">
        <thead><tr>${columns.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
        <tbody>${rows.map(row)}</tbody>
      </table>
    </div>`;
}
