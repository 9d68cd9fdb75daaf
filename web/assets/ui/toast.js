// Passing word of how an action went.

import { Atom, useAtom } from "./atom.js";
import { html } from "./html.js";
import { Icon } from "./icon.js";
import { Button, Trouble } from "./parts.js";

const toast = new Atom(/** @type {{text?: string, error?: unknown} | null} */ (null));

/** @param {{text?: string, error?: unknown}} it @param {number} ms */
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
  const dismiss = () => {
    toast.value = null;
  };
  const failure = html`
    <${Trouble} error=${it?.error} />
    <${Button} look="quiet" icon="close" label="Dismiss" onClick=${dismiss} />`;
  const body = it?.text ? html`<${Icon} name="check" />${it.text}` : failure;
  return html`<div class="toasts" role="status">${it && html`<div class="toast">${body}</div>`}</div>`;
}
