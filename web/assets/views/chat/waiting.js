// Messages that have not gone yet, above every view. What each shows is what will be sent.

import { Failure } from "../../node/api.js";
import { amend, discard, hold, outbox, release } from "../../node/outbox.js";
import { useAtom } from "../../ui/atom.js";
import { FIRST_TRY } from "../../ui/form.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Button, Trouble, Warning } from "../../ui/parts.js";
import { count, safe } from "../../ui/text.js";
import { warn } from "../../ui/toast.js";

const MAY_HAVE_GONE = "one attempt had no answer, so it may have gone; if it shows, retract it";

export function Waiting() {
  const all = useAtom(outbox).filter(({ isWaiting }) => isWaiting);
  const due = all.filter(({ isHeld }) => !isHeld).length;
  return (
    all.length > 0 &&
    html`
      <section class="jobs waiting" aria-label="Messages that wait">
        ${due > 0 && html`<p class="faint">${count(due, "message")} will be sent when the node answers.</p>`}
        ${all.map((it) => html`<${Line} key=${it.id} message=${it} />`)}
      </section>`
  );
}

/** @param {{message: import("../../node/outbox.js").Outgoing}} props */
function Line({ message }) {
  const { id, to, text, attachments, files, isHeld, tried, failure } = message;
  const names = [...attachments, ...files].map(({ name }) => safe(name));
  /** @param {{currentTarget: HTMLTextAreaElement}} event */
  const onInput = ({ currentTarget }) => amend(id, { text: currentTarget.value });
  const drop = () => {
    discard(id);
    if (tried !== undefined && !failure) warn(MAY_HAVE_GONE);
  };
  const setting = { retry: release.bind(null, message), mustStay: true };
  const box = html`
    <textarea rows="3" value=${text} aria-label="Your message to ${to}" onInput=${onInput} />`;
  const send = html`
    <${Button} key="send" look="primary" label=${failure?.code === "conflict" ? "Send anyway" : "Send"}
      onClick=${() => release(message)} />`;
  const edit = html`
    <${Button} key="edit" label="Edit" onClick=${() => hold(id)} />`;
  return html`
    <div class="job">
      <${Icon} name=${failure ? "alert" : "message"} />
      <div>
        <small>To ${to}${names.length > 0 && `, with ${names.join(", ")}`}</small>
        ${isHeld ? box : html`<p class="verbatim">${safe(text)}</p>`}
        ${failure && html`<${Trouble} error=${new Failure(failure)} setting=${setting} />`}
        ${failure && tried !== undefined && html`<${Warning}>${FIRST_TRY}<//>`}
      </div>
      ${isHeld ? send : edit}
      <${Button} look="quiet" icon="trash" label="Discard" onClick=${drop} />
    </div>`;
}
