// One message, wherever it is shown.

import { OPERATOR, useMesh } from "../../node/mesh.js";
import { classes, html } from "../../ui/html.js";
import { Avatar, Badge, Button, Said, Time, Whose, who } from "../../ui/parts.js";
import { Prose } from "../../ui/prose.js";
import { go } from "../../ui/router.js";
import { safe } from "../../ui/text.js";
import { copy } from "../../ui/toast.js";
import { isUnread, markRead, reassign, reply, resolve, retract, whereIs } from "./actions.js";
import { Attachments } from "./attachments.js";

/** @typedef {import("../../ui/html.js").Children} Children */

/** @type {Record<Mesh.Delivery, string>} */
const STAGES = {
  queued: "On the sender's disk",
  arrived: "On the recipient's host",
  typed: "Typed into its terminal",
  received: "Confirmed by its harness, or read",
};

/** `context` stands above it, and `children` among its actions.
 * @param {{message: Mesh.Message, look?: string, context?: Children, children?: Children}} props */
export function Message({ message, look, context, children }) {
  const { id, from, to, kind, body, prose, sent_at, owed, held, retracted, attachments } = message;
  const isDirect = kind !== "post";
  const { channels, isOwner } = useMesh();
  const mayRetract = !message.person || (!isDirect && isOwner);
  const answer = isDirect
    ? to === OPERATOR && kind !== "notice" && (() => reply(message))
    : channels.some(({ name }) => name === to) && (() => go("channels", to, message.re ?? id));
  const text = html`
    <${Prose} tree=${prose} text=${body} />
    <${Attachments} id=${id} attachments=${attachments} />`;
  const tools = html`
    <div class="tools">
      ${
        answer &&
        html`<${Button} look="quiet" icon="reply" label=${isDirect ? "Reply" : "Open its thread"}
          onClick=${answer} />`
      }
      <${Button} look="quiet" icon="copy" label="Copy its text" onClick=${() => copy(safe(body))} />
      ${
        mayRetract &&
        html`<${Button} look="quiet" icon="trash" label="Retract"
          onClick=${() => retract(message)} />`
      }
    </div>`;
  return html`
    <article class=${classes("message", look)}  tabindex="-1">
      ${context && html`<div class="context">${context}</div>`}
      <${Avatar} name=${from} />
      <div class="content">
        <header>
          <strong>${who(from)}</strong>
          <${Whose} person=${message.person} />
          ${isDirect && html`<span>to ${who(to)}</span>`}
          ${
            isDirect && kind !== "message" && html`<${Badge} is=${owed ? "owed" : kind}>${kind}<//>`
          }
          <${Time} at=${sent_at} />
          ${isDirect && to !== OPERATOR && html`<${Stage} delivery=${message.delivery} />`}
        </header>
        ${retracted ? html`<p class="faint"><em>Retracted.</em></p>` : text}
        ${held && html`<p class="held"><${Said} text="waiting: ${held}" /></p>`}
        <div class="actions">${owed && html`<${Settling} message=${message} />`}${children}</div>
      </div>
      ${!retracted && tools}
    </article>`;
}

/** A message away from its conversation. @param {{message: Mesh.Message}} props */
export function Letter({ message }) {
  const { owed, to, kind, from } = message;
  const isNeed = to === OPERATOR && (owed || kind === "notice");
  const isDismissible = isUnread(message) && !owed;
  return html`
    <${Message} message=${message} look=${classes("card", isNeed && "need")}>
      ${
        isDismissible &&
        html`<${Button} icon="check" label="Mark read" onClick=${() => markRead(message)} />`
      }
      ${
        kind !== "notice" &&
        from !== to &&
        html`<a class="button plain" href=${whereIs(message)}>Conversation</a>`
      }
    <//>`;
}

/** @param {{message: Mesh.Message}} props */
function Settling({ message }) {
  const { agents } = useMesh();
  if (message.to === OPERATOR) {
    return html`
      <${Button} look="primary" label="Answer" onClick=${() => reply(message)} />
      <${Button} label="Decline" onClick=${() => reply(message, true)} />`;
  }
  return html`
    <${Button} label="Resolve" onClick=${() => resolve(message)} />
    <${Button} label="Reassign" onClick=${() => reassign(message, agents)} />`;
}

/** @param {{delivery: Mesh.Delivery}} props */
function Stage({ delivery }) {
  const stages = Object.keys(STAGES);
  const marks = stages.map(
    (_, at) => html`<i class=${classes(at <= stages.indexOf(delivery) && "reached")} />`,
  );
  return html`
    <span class="stage" data-state=${delivery}
      title=${STAGES[delivery]}>${marks}${delivery}</span>`;
}
