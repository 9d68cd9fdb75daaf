// What a person does with a message.

import { call } from "../../node/api.js";
import { act, spoilAll } from "../../node/link.js";
import { OPERATOR } from "../../node/mesh.js";
import { dispatch } from "../../node/outbox.js";
import { form, inform } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { Prose } from "../../ui/prose.js";
import { href } from "../../ui/router.js";
import { complain } from "../../ui/toast.js";

/** @param {Mesh.Message} message */
export function isUnread({ to, kind, delivery }) {
  return to === OPERATOR && kind !== "post" && delivery !== "received";
}

/** The address of the channel or conversation that holds a message.
 * @param {Pick<Mesh.Message, "kind" | "from" | "to">} message */
export function whereIs({ kind, from, to }) {
  if (kind === "post") return href("channels", to);
  const party = from === OPERATOR || kind === "notice" ? to : from;
  return party === OPERATOR ? href("inbox") : href("agents", party, "messages");
}

/** @param {...Mesh.Message} messages */
export function markRead(...messages) {
  const unread = messages.filter(isUnread);
  if (unread.length)
    Promise.all(unread.map(({ id }) => call("show", { id }))).then(spoilAll, complain);
}

/** @param {Mesh.Message} message */
const quote = ({ prose, body }) =>
  html`<div class="quote"><${Prose} tree=${prose} text=${body} /></div>`;

/** @param {Mesh.Message} message @param {boolean} [decline] */
export function reply(message, decline = false) {
  markRead(message);
  const controller = new AbortController();
  form({
    title: decline ? `Decline what ${message.from} asks` : `Reply to ${message.from}`,
    about: quote(message),
    fields: { text: { label: decline ? "Why" : "Your reply", rows: 4, required: true } },
    action: decline ? "Decline it" : "Send",
    submit: ({ text }) =>
      dispatch("reply", { id: message.id, text, decline }, [], controller.signal),
    cancelled: () => controller.abort(),
  });
}

/** @param {Mesh.Message} message */
export function resolve(message) {
  form({
    title: "Settle this without an answer?",
    about: quote(message),
    action: "Resolve it",
    submit: () => act("resolve", { id: message.id }),
  });
}

/** @param {Mesh.Message} message @param {Mesh.Agent[]} agents */
export function reassign(message, agents) {
  const suggestions = agents.map(({ name }) => name).filter((name) => name !== message.to);
  form({
    title: "Ask another instead",
    about: quote(message),
    fields: { to: { label: "Whom", suggestions, required: true } },
    action: "Reassign it",
    submit: ({ to }) => act("reassign", { id: message.id, to }),
  });
}

/** @param {Mesh.Message} message */
export function retract(message) {
  form({
    title: "Retract this message?",
    about: html`${quote(message)}<p>Its text and attachments are erased on every node, for good.</p>`,
    action: "Retract it",
    dangerous: true,
    submit: async () => {
      const { out_of_reach } = await act("retract", { id: message.id });
      inform(
        "Erased",
        html`
          <div class="about">
            <p>tabmesh cannot erase it from:</p>
            <ul>${out_of_reach.map((place) => html`<li>${place}</li>`)}</ul>
            <p>If it held a secret, replace that.</p>
          </div>`,
      );
    },
  });
}
