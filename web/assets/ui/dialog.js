// One dialog at a time, over the page.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Atom, useAtom } from "./atom.js";
import { initial } from "./field.js";
import { blankDraft, Form } from "./form.js";
import { html } from "./html.js";
import { Button } from "./parts.js";
import { guardExit, keep, recall } from "./storage.js";

/** @typedef {import("./html.js").Children} Children */
/** @typedef {import("./form.js").Draft} Draft */
/** @typedef {{label: string, body: Children, key: symbol, cancelled?: () => void,
 *   isEdited?: () => boolean}} Shown */

export const dialog = new Atom(/** @type {Shown | null} */ (null));

guardExit(() => !!dialog.value?.isEdited?.());

/** @param {string} label @param {Children} body */
export function openDialog(label, body) {
  dialog.value = { label, body, key: Symbol() };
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
  return shown && html`<${Modal} key=${shown.key} shown=${shown} />`;
}

/** @param {{shown: Shown}} props */
function Modal({ shown }) {
  const ref = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const [isAsking, setAsking] = useState(false);
  useLayoutEffect(() => {
    const [element, opener] = [ref.current, document.activeElement];
    element?.showModal();
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  /** @param {Event} event */
  const onCancel = (event) => {
    if (!shown.isEdited?.()) return cancel();
    event.preventDefault();
    setAsking(true);
  };
  // A browser closes a dialog at the second Esc, whatever the page says.
  const onClose = () => dialog.value === shown && ref.current?.showModal();
  const question = html`
    <div class="discard" role="alert">
      <p>Discard what you wrote?</p>
      <${Button} label="Keep editing" onClick=${() => setAsking(false)} />
      <${Button} look="danger" label="Discard" onClick=${cancel} />
    </div>`;
  return html`
    <dialog ref=${ref} aria-label=${shown.label} onCancel=${onCancel} onClose=${onClose}
      onInput=${() => setAsking(false)}>${shown.body}${isAsking && question}</dialog>`;
}

/** @param {string} title @param {Children} body */
export function inform(title, body) {
  const close = html`<${Button} label="Close" onClick=${closeDialog} />`;
  openDialog(
    title,
    html`<div class="form"><h2>${title}</h2>${body}<footer>${close}</footer></div>`,
  );
}

/** For a confirmation or a choice. One in which the person types is a `lastingForm`.
 * @template {string} Name @param {import("./form.js").Plan<Name>} plan */
export function form(plan) {
  showForm(plan, new Atom(blankDraft()));
}

/** @param {import("./form.js").Plan<any>} plan @param {Atom<Draft>} draft
 * @param {() => Promise<void>} [refresh] */
function showForm(plan, draft, refresh) {
  const key = Symbol();
  const done = () => dialog.value?.key === key && closeDialog();
  const isTyped = (/** @type {string} */ name) => !plan.fields?.[name]?.options;
  dialog.value = {
    key,
    label: plan.title,
    body: html`<${Form} ...${{ plan, draft, done, cancel, refresh }} />`,
    cancelled: plan.cancelled,
    isEdited: () => Object.keys(draft.value.changed).some(isTyped),
  };
}

/** By name. @type {Map<string, (args: any, draft: Draft) => void>} */
const openers = new Map();

dialog.watch(() => {
  keep("form", null);
  keep("form draft", null);
});

/**
 * Defines a form that a reload opens again, with what was typed and for the state that it was
 * first opened for. Gives the function that opens it.
 * @template {unknown[]} Args
 * @param {string} name Unique among forms.
 * @param {(...args: Args) => import("./form.js").Plan<string>} planOf Its arguments are kept as JSON.
 * @returns {(...args: Args) => void}
 */
export function lastingForm(name, planOf) {
  /** @param {Args} args @param {Draft} start */
  const open = (args, start) => {
    const [plan, draft] = [planOf(...args), new Atom(start)];
    const refresh = async () => {
      const shown = dialog.value;
      const fresh = /** @type {Args} */ (await plan.latest?.());
      const [was = {}, now = {}] = [plan.fields, planOf(...fresh).fields];
      const { changed } = draft.value;
      const contested = Object.keys(changed).filter(
        (it) => was[it] && now[it] && initial(was[it]) !== initial(now[it]),
      );
      if (dialog.value === shown) open(fresh, { ...blankDraft(), changed, contested });
    };
    showForm(plan, draft, plan.latest && refresh);
    keep("form", { name, args });
    keep("form draft", start);
    draft.watch((it) => keep("form draft", it));
  };
  openers.set(name, open);
  return (...args) => open(args, blankDraft());
}

/** Opens the form that was open before a reload. */
export function restoreForm() {
  const [kept, draft] = [recall("form"), recall("form draft")];
  if (kept && draft) openers.get(kept.name)?.(kept.args, draft);
}
