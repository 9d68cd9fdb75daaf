// One field of a form.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "./html.js";
import { applyEdit, asShown } from "./line-ends.js";
import { safe } from "./text.js";

/**
 * With `rows` it takes several lines, and with `options` one of those values and labels.
 * @typedef {object} Field
 * @property {string} label
 * @property {string} [value]
 * @property {string} [placeholder]
 * @property {boolean} [required]
 * @property {boolean} [mono]
 * @property {boolean} [half]
 * @property {boolean} [folded] It is out of sight until the person asks for more.
 * @property {(textOf: (name: string) => string) => boolean} [when] Whether the form has it, given
 *   what the other fields hold. While it does not, its value is empty.
 * @property {number} [rows]
 * @property {string[][]} [options]
 * @property {string[]} [suggestions]
 */

/** What it holds until the person changes it. @param {Field} field */
export function initial({ value, options }) {
  if (!options) return value ?? "";
  return (options.find(([it]) => it === value) ?? options[0])?.[0] ?? "";
}

/** `isContested` is whether another has changed its value while the person was editing it.
 * @param {{name: string, field: Field, text: string, isFirst: boolean, isLocked: boolean,
 *   isContested: boolean, edit: (change: (text: string) => string) => void}} props */
export function Input({ name, field, text, isFirst, isLocked, isContested, edit }) {
  const { label, value = "", placeholder, required, mono, half, options, suggestions } = field;
  const [opening] = useState(() => asShown(text));
  const ref = useRef(/** @type {HTMLInputElement | null} */ (null));
  // In text that the person has begun, as before a reload, they go on at the end.
  useLayoutEffect(() => {
    if (text !== value) ref.current?.setSelectionRange(opening.length, opening.length);
  }, []);
  // A box of one line would drop the line ends.
  const rows = field.rows ?? (/[\r\n]/.test(value) ? 3 : undefined);
  /** @param {{currentTarget: HTMLInputElement}} event */
  const onInput = ({ currentTarget: box }) => edit((was) => applyEdit(was, box.value));
  const shared = { name, required, onInput, autofocus: isFirst, class: mono ? "mono" : undefined };
  const typed = {
    ...shared,
    ref,
    placeholder,
    defaultValue: opening,
    readOnly: isLocked,
    autocomplete: "off",
    autocapitalize: "off",
  };
  /** @param {string[]} option */
  const option = ([it, words]) =>
    html`<option value=${it} defaultSelected=${it === opening}>${words ?? it}</option>`;
  const list = `${name}-suggestions`;
  const line = html`
    <input ...${typed} list=${suggestions && list} spellcheck=${false} />
    ${suggestions && html`<datalist id=${list}>${suggestions.map((it) => option([it]))}</datalist>`}`;
  const free = rows ? html`<textarea ...${typed} rows=${rows} spellcheck=${!mono} />` : line;
  const theirs = html`
    <span>Saving replaces what it holds now:</span>
    <pre class="quote">${safe(value) || "Nothing"}</pre>`;
  return html`
    <label class=${half ? "field half" : "field"}>
      <span>${label}</span>
      ${options ? html`<select ...${shared} disabled=${isLocked}>${options.map(option)}</select>` : free}
      ${isContested && theirs}
    </label>`;
}
