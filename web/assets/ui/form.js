// A form in a dialog. If it is refused, it says why and keeps what was typed.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { actWith, UNANSWERED } from "../node/act.js";
import { Failure } from "../node/api.js";
import { useAtom } from "./atom.js";
import { Input, initial } from "./field.js";
import { html } from "./html.js";
import { Button, Trouble, Warning } from "./parts.js";
import { complain } from "./toast.js";

/**
 * @template {string} Name
 * @typedef {object} Plan
 * @property {string} title
 * @property {import("./html.js").Children} [about]
 * @property {Record<Name, import("./field.js").Field>} [fields]
 * @property {string} action
 * @property {boolean} [dangerous]
 * @property {(values: Record<Name, string>, changed: Partial<Record<Name, string>>,
 *   act: import("../node/act.js").Act) => Promise<unknown>} submit
 *   To send only what was `changed` leaves another's edit of the rest standing. `act` has the
 *   form's key, and so is for one request.
 * @property {() => void} [cancelled]
 * @property {() => Promise<unknown[]>} [latest] For a lasting form that meets a conflict: the
 *   arguments with which it would open now.
 */

/**
 * @typedef {object} Draft
 * @property {string} key
 * @property {Record<string, string>} changed
 * @property {string[]} contested The changed fields that another has changed too.
 * @property {boolean} [isUnanswered] A request with this key may have taken effect.
 */

export const FIRST_TRY = `An earlier try got no answer, and may have taken effect as it stood then.
  Look before you send this too.`;

/** @returns {Draft} */
export function blankDraft() {
  return { key: crypto.randomUUID(), changed: {}, contested: [] };
}

/**
 * @typedef {object} Props
 * @property {Plan<string>} plan
 * @property {import("./atom.js").Atom<Draft>} draft
 * @property {() => void} done
 * @property {() => void} cancel
 * @property {() => Promise<void>} [refresh]
 */

/** @param {Props} props */
export function Form({ plan, draft, done, cancel, refresh }) {
  const { title, about, fields = {}, action, dangerous, submit } = plan;
  const { changed, contested, isUnanswered } = useAtom(draft);
  const [{ busy, error }, setState] = useState({
    busy: false,
    error: /** @type {unknown} */ (null),
  });
  const ref = useRef(/** @type {HTMLFormElement | null} */ (null));
  const live = useRef({ isSending: false, isOpen: true }).current;
  useLayoutEffect(() => () => void Object.assign(live, { isOpen: false }), []);
  const textOf = (/** @type {string} */ name) => draft.value.changed[name] ?? initial(fields[name]);
  const isPresent = (/** @type {string} */ name) => fields[name].when?.(textOf) ?? true;
  const names = Object.keys(fields).filter(isPresent);

  /** @param {object} [more] */
  const send = async (more) => {
    if (live.isSending) return;
    live.isSending = true;
    setState({ busy: true, error: null });
    try {
      const values = Object.fromEntries(
        Object.keys(fields).map((name) => [name, isPresent(name) ? textOf(name) : ""]),
      );
      await submit(values, draft.value.changed, actWith(draft.value.key, more));
      done();
    } catch (error) {
      if (!live.isOpen) return complain(error);
      // The key may be spent on what the form held before. The person has now been told.
      if (isConflict(error)) draft.value = { ...draft.value, key: crypto.randomUUID() };
      if (error instanceof Failure && error.code === UNANSWERED.code)
        draft.value = { ...draft.value, isUnanswered: true };
      live.isSending = false;
      setState({ busy: false, error });
    }
  };
  /** @param {SubmitEvent} event */
  const onSubmit = (event) => {
    event.preventDefault();
    send();
  };
  /** @param {KeyboardEvent} event */
  const onKeyDown = ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) ref.current?.requestSubmit();
  };

  /** @param {string} name */
  const input = (name) => {
    /** @param {(text: string) => string} change */
    const edit = (change) => {
      const now = { ...draft.value.changed, [name]: change(textOf(name)) };
      if (now[name] === initial(fields[name])) delete now[name];
      draft.value = { ...draft.value, changed: now };
    };
    return html`
      <${Input} key=${name} name=${name} field=${fields[name]} text=${textOf(name)} edit=${edit}
        isFirst=${name === names[0]} isLocked=${busy} isContested=${contested.includes(name)} />`;
  };
  const folded = names.filter((name) => fields[name].folded);
  const chosen = folded.filter(textOf).map((name) => {
    const [, label] = fields[name].options?.find(([it]) => it === textOf(name)) ?? [];
    return label ?? textOf(name);
  });
  const fold = html`
    <details class="fold">
      <summary>More options <small>${chosen.join(" · ")}</small></summary>
      <div class="form">${folded.map(input)}</div>
    </details>`;

  /** @type {import("./remedy.js").Setting} */
  const setting = {
    retry: send,
    field: (name) => fields[name] && { label: fields[name].label, run: () => reveal(name) },
    leave: done,
    mustStay: Object.keys(changed).some((name) => fields[name]?.rows),
  };
  /** @param {string} name */
  const reveal = (name) => {
    const box = ref.current?.elements.namedItem(name);
    if (!(box instanceof HTMLElement)) return;
    box.closest("details")?.setAttribute("open", "");
    box.focus();
  };
  const onward = html`
    <p><${Button} label="Keep my text, and load the latest"
      onClick=${() => refresh?.().catch((error) => setState({ busy: false, error }))} /></p>`;
  return html`
    <form class="form" ref=${ref} onSubmit=${onSubmit} onKeyDown=${onKeyDown}>
      <h2>${title}</h2>
      ${about && html`<div class="about">${about}</div>`}
      ${names.filter((name) => !fields[name].folded).map(input)}
      ${folded.length > 0 && fold}
      ${error && html`<${Trouble} error=${error} setting=${setting} />`}
      ${isUnanswered && isConflict(error) && html`<${Warning}>${FIRST_TRY}<//>`}
      ${refresh && isConflict(error) && onward}
      <footer>
        <${Button} label="Cancel" onClick=${cancel} />
        <button class="button ${dangerous ? "danger" : "primary"}"
          aria-busy=${busy}>${action}</button>
      </footer>
    </form>`;
}

/** @param {unknown} error */
function isConflict(error) {
  return error instanceof Failure && error.code === "conflict";
}
