// All that a device sees through the proxy until it has been paired.

import { useState } from "preact/hooks";
import { mustInstall, offeredCode, pair } from "../node/device.js";
import { useAtom } from "../ui/atom.js";
import { html } from "../ui/html.js";
import { Button, Trouble } from "../ui/parts.js";
import { copy, Toast } from "../ui/toast.js";

/** It takes a tap, so that a scanner's preview of the address does not use the code up. */
export function Pairing() {
  const code = useAtom(offeredCode);
  const [error, setError] = useState(/** @type {unknown} */ (null));
  const [isBusy, setBusy] = useState(false);
  /** @param {SubmitEvent} event */
  const onSubmit = (event) => {
    event.preventDefault();
    setError(null);
    setBusy(true);
    pair(code)
      .catch(setError)
      .finally(() => setBusy(false));
  };
  /** @param {{currentTarget: HTMLInputElement}} event */
  const onInput = (event) => {
    offeredCode.value = event.currentTarget.value;
  };
  const install = html`
    <div class="card install">
      <p><strong>For notifications, pair the installed page instead.</strong></p>
      <p>Copy the code, choose Share and then Add to Home Screen, open tabmesh from there, and
        paste it.</p>
      <${Button} icon="copy" label="Copy the code" disabled=${!code} onClick=${() => copy(code)} />
    </div>`;
  return html`
    <main class="gate pairing">
      <img src="/icon.svg" alt="" width="48" height="48" />
      <h1>Pair this device</h1>
      <p>Run <code>tabmesh web pair</code> for a code.</p>
      ${mustInstall && install}
      <form onSubmit=${onSubmit}>
        <input class="mono" name="code" aria-label="Pairing code" placeholder="XXXX-XXXX-XXXX-XXXX"
          value=${code} onInput=${onInput} required autocomplete="off" autocapitalize="characters"
          spellcheck=${false} />
        <button type="submit" class="button primary" disabled=${isBusy}>Pair</button>
      </form>
      ${error && html`<${Trouble} error=${error} />`}
    </main>
    <${Toast} />`;
}
