// A plugin's dialog. It is not modal, since it may come while the person types elsewhere.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call } from "../../node/api.js";
import { isField, SETTLING_MS, useSteady } from "../../ui/hooks.js";
import { html } from "../../ui/html.js";
import { Button, Trouble } from "../../ui/parts.js";
import { keep, recall } from "../../ui/storage.js";
import { safe } from "../../ui/text.js";
import { runs } from "./commands.js";
import { Mark } from "./mark.js";

const DRAFT = "plugin dialog";

/** An id is not enough, since a restarted node may give it to another dialog.
 * @param {Mesh.PluginDialog} dialog */
export function identity(dialog) {
  return JSON.stringify(dialog);
}

/** `waiting` is how many come after it. @param {{dialog: Mesh.PluginDialog, waiting: number}} props */
export function Question({ dialog, waiting }) {
  const { id, plugin, title, text, choices } = dialog;
  const ref = useRef(/** @type {HTMLFormElement | null} */ (null));
  const [error, setError] = useState(/** @type {unknown} */ (null));
  const [draft] = useState(() => recall(DRAFT));
  const isSteady = useSteady(id, SETTLING_MS);
  const isSending = useRef(false);
  const box = () => ref.current?.querySelector("input");

  // It takes the focus only from a person who has just run this plugin's command and is not typing.
  useLayoutEffect(() => {
    const isAwaited = runs.value.some((run) => run.cancel && run.plugin === plugin);
    if (isAwaited && !isField(document.activeElement)) (box() ?? ref.current)?.focus();
    return () => keep(DRAFT, null);
  }, []);

  /** @param {string} [answer] */
  const send = async (answer) => {
    if (isSending.current) return;
    isSending.current = true;
    await call("dialog_answer", { id, answer }).catch((error) => {
      isSending.current = false;
      setError(error);
    });
  };
  /** @param {SubmitEvent} event */
  const onSubmit = (event) => {
    event.preventDefault();
    send(box()?.value);
  };
  /** @param {KeyboardEvent} event */
  const onKeyDown = ({ key }) => key === "Escape" && !box()?.value && send();
  const onInput = () => keep(DRAFT, { of: identity(dialog), text: box()?.value });

  const buttons = choices.map(
    (choice) => html`
      <${Button} label=${safe(choice)} disabled=${!isSteady} onClick=${() => send(choice)} />`,
  );
  const line = html`
    <input name="answer" aria-label=${safe(title)} autocomplete="off" autocapitalize="off"
      defaultValue=${draft?.of === identity(dialog) ? draft.text : ""} onInput=${onInput} />
    <button class="button">Answer</button>`;
  return html`
    <form class="question" role="dialog" aria-label="Plugin ${safe(plugin)} asks: ${safe(title)}"
      ref=${ref} tabindex="-1" onSubmit=${onSubmit} onKeyDown=${onKeyDown}>
      <header>
        <${Mark} plugin=${plugin} />
        ${waiting > 0 && html`<small>${waiting} more to come</small>`}
        <span class="spring" />
        <${Button} look="quiet" icon="close" label="Dismiss the question" disabled=${!isSteady}
          onClick=${() => send()} />
      </header>
      <h2>${safe(title)}</h2>
      ${text && html`<p class="verbatim">${safe(text)}</p>`}
      <div class="actions">${choices.length ? buttons : line}</div>
      ${error && html`<${Trouble} error=${error} />`}
    </form>`;
}
