// One dialog at a time, over the page.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Atom, useAtom } from "./atom.js";
import { html } from "./html.js";
import { Button, Trouble } from "./parts.js";
import { tell } from "./toast.js";

/** @typedef {import("./html.js").Children} Children */
/** @typedef {{label: string, body: Children, key: symbol, cancelled?: () => void}} Shown */

export const dialog = new Atom(/** @type {Shown | null} */ (null));

/** @param {string} label @param {Children} body @param {() => void} [cancelled] */
export function openDialog(label, body, cancelled) {
  dialog.value = { label, body, cancelled, key: Symbol() };
}

export function closeDialog() {
  dialog.value = null;
}

function cancel() {
  dialog.value?.cancelled?.();
  closeDialog();
}

export function Dialogs() {
  const shown = useAtom(dialog);
  return shown && html`<${Modal} ...${shown} />`;
}

/** @param {Shown} props */
function Modal({ label, body }) {
  const ref = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const [element, opener] = [ref.current, document.activeElement];
    element?.showModal();
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  const warned = useRef(false);
  /** One stray key must not lose a long text. @param {Event} event */
  const onCancel = (event) => {
    const boxes = [...(ref.current?.querySelectorAll("textarea") ?? [])];
    const isWritten = boxes.some((box) => box.value !== box.defaultValue);
    if (!isWritten || warned.current || !event.cancelable) return cancel();
    event.preventDefault();
    warned.current = true;
    tell("Press Esc again to discard what you wrote");
  };
  return html`<dialog ref=${ref} aria-label=${label} onCancel=${onCancel}>${body}</dialog>`;
}

/** @param {string} title @param {Children} body */
export function inform(title, body) {
  const close = html`<${Button} label="Close" onClick=${closeDialog} />`;
  openDialog(
    title,
    html`<div class="form"><h2>${title}</h2>${body}<footer>${close}</footer></div>`,
  );
}

/**
 * With `rows` it takes several lines, and with `options` one of those values and labels.
 * @typedef {object} Field
 * @property {string} label
 * @property {string} [value]
 * @property {string} [placeholder]
 * @property {boolean} [required]
 * @property {boolean} [mono]
 * @property {boolean} [half]
 * @property {number} [rows]
 * @property {string[][]} [options]
 * @property {string[]} [suggestions]
 */

/**
 * @template {string} Name
 * @typedef {object} Plan
 * @property {string} title
 * @property {Children} [about]
 * @property {Record<Name, Field>} [fields]
 * @property {string} action
 * @property {boolean} [dangerous]
 * @property {(values: Record<Name, string>, changed: Partial<Record<Name,
 *   string>>, signal: AbortSignal) => Promise<unknown>} submit
 *   To send only what was `changed` leaves another's edit of the rest standing.
 *   The `signal` aborts if the person cancels.
 * @property {() => void} [cancelled]
 */

/** If `submit` fails, the form says why and keeps what was typed.
 * @template {string} Name @param {Plan<Name>} plan */
export function form(plan) {
  const controller = new AbortController();
  openDialog(plan.title, html`<${Form} ...${plan} signal=${controller.signal} />`, () => {
    controller.abort();
    plan.cancelled?.();
  });
}

/** @param {Plan<string> & {signal: AbortSignal}} props */
function Form({ title, about, fields = {}, action, dangerous, submit, signal }) {
  const [{ busy, error }, setState] = useState({
    busy: false,
    error: /** @type {unknown} */ (null),
  });
  const entries = Object.entries(fields);

  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const onSubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    const [data, shown] = [new FormData(event.currentTarget), dialog.value];
    setState({ busy: true, error: null });
    try {
      const values = entries.map(([name]) => [name, String(data.get(name))]);
      const changed = values.filter(([name, value]) => value !== (fields[name].value ?? ""));
      await submit(Object.fromEntries(values), Object.fromEntries(changed), signal);
      if (dialog.value === shown) closeDialog();
    } catch (error) {
      setState({ busy: false, error });
    }
  };
  /** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
  const onKeyDown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey))
      event.currentTarget.requestSubmit();
  };
  return html`
    <form class="form" onSubmit=${onSubmit} onKeyDown=${onKeyDown}>
      <h2>${title}</h2>
      ${about && html`<div class="about">${about}</div>`}
      ${entries.map(
        ([name, field], at) => html`<${Input} name=${name}
        first=${at === 0} ...${field} />`,
      )}
      ${error && html`<${Trouble} error=${error} />`}
      <footer>
        <${Button} label="Cancel" onClick=${cancel} />
        <button class="button ${dangerous ? "danger" : "primary"}"
          aria-busy=${busy}>${action}</button>
      </footer>
    </form>`;
}

/** @param {Field & {name: string, first: boolean}} props */
function Input({ label, value, mono, half, options, suggestions, first, ...rest }) {
  const shared = { ...rest, autofocus: first, class: mono ? "mono" : undefined };
  const typed = { ...shared, defaultValue: value, autocomplete: "off", autocapitalize: "off" };
  /** @param {string[]} option */
  const option = ([it, text]) =>
    html`<option value=${it} defaultSelected=${it === value}>${text ?? it}</option>`;
  const list = `${rest.name}-suggestions`;
  const line = html`
    <input ...${typed} list=${suggestions && list} spellcheck=${false} />
    ${
      suggestions &&
      html`<datalist
      id=${list}>${suggestions.map((it) => option([it]))}</datalist>`
    }`;
  const free = rest.rows ? html`<textarea ...${typed} spellcheck=${!mono} />` : line;
  return html`
    <label class=${half ? "field half" : "field"}>
      <span>${label}</span>
      ${options ? html`<select ...${shared}>${options.map(option)}</select>` : free}
    </label>`;
}
