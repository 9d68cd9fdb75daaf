// Passing word of how an action went.

import { useLayoutEffect, useRef } from "preact/hooks";
import { Failure } from "../node/api.js";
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

/** It gives way to a warning. @param {string} text */
export function tell(text) {
  if (!toast.value?.warning) show({ text }, 3_000);
}

/** It stays until it is dismissed or replaced. @param {string | null | undefined} warning */
export function warn(warning) {
  if (warning) toast.value = { warning };
}

/** One that has remedies stays, as a warning does. @param {unknown} error */
export function complain(error) {
  if (error instanceof Failure && error.remedies.length) toast.value = { error };
  else show({ error }, 12_000);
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
  const again = it?.error instanceof Failure ? it.error.retry : undefined;
  /** @param {object} more */
  const retry = (more) => {
    dismiss();
    again?.(more).then(() => tell("Done"), complain);
  };
  const failure = html`
    ${
      it?.warning
        ? html`<${Warning}><${Said} text=${it.warning} /><//>`
        : html`<${Trouble} error=${it?.error} setting=${{ retry: again && retry, leave: dismiss }} />`
    }
    <${Button} look="quiet" icon="close" label="Dismiss" onClick=${dismiss} />`;
  return html`
    <div class="toast" popover="manual" role="status"
      ref=${ref}>${it && (it.text ?? failure)}</div>`;
}
