// Passing word of how an action went.

import { useLayoutEffect, useRef } from "preact/hooks";
import { Atom, useAtom } from "./atom.js";
import { html } from "./html.js";
import { Button, Said, Trouble, Warning } from "./parts.js";

/** @typedef {{text?: string, warning?: string, error?: unknown}} Word */

const toast = new Atom(/** @type {Word | null} */ (null));

/** @param {Word} it @param {number} ms */
function show(it, ms) {
  toast.value = it;
  setTimeout(() => {
    if (toast.value === it) toast.value = null;
  }, ms);
}

/** @param {string} text */
export function tell(text) {
  show({ text }, 3_000);
}

/** It stays until it is dismissed or replaced. @param {string | null | undefined} warning */
export function warn(warning) {
  if (warning) toast.value = { warning };
}

/** @param {unknown} error */
export function complain(error) {
  show({ error }, 12_000);
}

/** @param {string} text */
export function copy(text) {
  navigator.clipboard.writeText(text).then(() => tell("Copied"), complain);
}

export function Toast() {
  const it = useAtom(toast);
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  // Shown afresh each time, which puts it above any dialog.
  useLayoutEffect(() => {
    ref.current?.hidePopover();
    if (it) ref.current?.showPopover();
  }, [it]);
  const dismiss = () => {
    toast.value = null;
  };
  const failure = html`
    ${
      it?.warning
        ? html`<${Warning}><${Said} text=${it.warning} /><//>`
        : html`<${Trouble} error=${it?.error} />`
    }
    <${Button} look="quiet" icon="close" label="Dismiss" onClick=${dismiss} />`;
  return html`
    <div class="toast" popover="manual" role="status"
      ref=${ref}>${it && (it.text ?? failure)}</div>`;
}
