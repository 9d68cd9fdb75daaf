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
/**
 * @typedef {object} Shown
 * @property {string} label
 * @property {Children} body
 * @property {symbol} key
 * @property {() => void} [cancelled]
 * @property {() => boolean} [isEdited]
 * @property {() => void} [opened]
 */

export const dialog = new Atom(/** @type {Shown | null} */ (null));

/** Those that came while the person was typing in another. @type {Shown[]} */
const queue = [];

guardExit(() => !!dialog.value?.isEdited?.());

/** @param {Shown} shown */
function show(shown) {
  if (dialog.value?.isEdited?.()) queue.push(shown);
  else dialog.value = shown;
}

/** @param {string} label @param {Children} body */
export function openDialog(label, body) {
  show({ label, body, key: Symbol() });
}

export function closeDialog() {
  dialog.value = queue.shift() ?? null;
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
  const typedIn = useRef(/** @type {EventTarget | null} */ (null));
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
  /** @param {Event} event */
  const onInput = ({ target }) => {
    typedIn.current = target;
    setAsking(false);
  };
  const keepEditing = () => {
    setAsking(false);
    const box = typedIn.current ?? ref.current?.querySelector("[autofocus]");
    if (box instanceof HTMLElement) box.focus();
  };
  const question = html`
    <div class="discard" role="alert">
      <p>Discard what you wrote?</p>
      <${Button} label="Keep editing" onClick=${keepEditing} />
      <${Button} look="danger" label="Discard" onClick=${cancel} />
    </div>`;
  return html`
    <dialog ref=${ref} aria-label=${shown.label} onCancel=${onCancel} onClose=${onClose}
      onInput=${onInput}>${shown.body}${isAsking && question}</dialog>`;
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
  show(formDialog(plan, new Atom(blankDraft())));
}

/** @param {import("./form.js").Plan<any>} plan @param {Atom<Draft>} draft
 * @param {() => Promise<void>} [refresh] @returns {Shown} */
function formDialog(plan, draft, refresh) {
  const key = Symbol();
  const done = () => dialog.value?.key === key && closeDialog();
  const isTyped = (/** @type {string} */ name) => !plan.fields?.[name]?.options;
  return {
    key,
    label: plan.title,
    body: html`<${Form} ...${{ plan, draft, done, cancel, refresh }} />`,
    cancelled: plan.cancelled,
    isEdited: () => Object.keys(draft.value.changed).some(isTyped),
  };
}

/** By name. @type {Map<string, (args: any, draft: Draft) => Shown>} */
const lasting = new Map();

dialog.watch((shown) => {
  keep("form", null);
  keep("form draft", null);
  shown?.opened?.();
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
  /** @param {Args} args @param {Draft} start @returns {Shown} */
  const make = (args, start) => {
    const [plan, draft] = [planOf(...args), new Atom(start)];
    const refresh = async () => {
      const shown = dialog.value;
      const fresh = /** @type {Args} */ (await plan.latest?.());
      const [was = {}, now = {}] = [plan.fields, planOf(...fresh).fields];
      const { changed } = draft.value;
      const contested = Object.keys(changed).filter(
        (it) => was[it] && now[it] && initial(was[it]) !== initial(now[it]),
      );
      if (dialog.value === shown)
        dialog.value = make(fresh, { ...blankDraft(), changed, contested });
    };
    const opened = () => {
      keep("form", { name, args });
      keep("form draft", start);
      draft.watch((it) => dialog.value?.opened === opened && keep("form draft", it));
    };
    return { ...formDialog(plan, draft, plan.latest && refresh), opened };
  };
  lasting.set(name, make);
  return (...args) => show(make(args, blankDraft()));
}

/** Opens the form that was open before a reload. */
export function restoreForm() {
  const [kept, draft] = [recall("form"), recall("form draft")];
  const shown = kept && draft && lasting.get(kept.name)?.(kept.args, draft);
  if (shown) show(shown);
}
