// What a person does with a message.

import { call } from "../../node/api.js";
import { spoilAll } from "../../node/link.js";
import { OPERATOR } from "../../node/mesh.js";
import { dispatch } from "../../node/outbox.js";
import { form, inform, lastingForm } from "../../ui/dialog.js";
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

/** @param {Mesh.Message} message @param {"answer" | "decline" | "reply"} action */
export function reply(message, action) {
  markRead(message);
  openReply(message, action);
}

const openReply = lastingForm(
  "reply",
  /** @param {Mesh.Message} message @param {string} action */
  (message, action) => {
    const [{ id, from, actions }, decline] = [message, action === "decline"];
    const fields = { id, decline, if_match: actions?.[action]?.if_match };
    const isLate = message.kind === "ask" && !message.owed;
    return {
      title: decline ? `Decline what ${from} asks` : `Reply to ${from}`,
      about: [quote(message), isLate && html`<p>This question has been settled already.</p>`],
      fields: { text: { label: decline ? "Why" : "Your reply", rows: 4, required: true } },
      action: decline ? "Decline it" : "Send",
      submit: ({ text }) => dispatch({ op: "reply", to: from, fields, text }),
      latest: async () => {
        const now = await call("show", { id, peek: true });
        return [now, now.actions?.[action] ? action : "reply"];
      },
    };
  },
);

/** @param {Mesh.Message} message @param {Mesh.Offer} offer */
export function resolve(message, offer) {
  form({
    title: "Settle this without an answer?",
    about: quote(message),
    action: "Resolve it",
    submit: (_values, _changed, act) => act("resolve", { id: message.id }, offer),
  });
}

export const reassign = lastingForm(
  "reassign",
  /** @param {Mesh.Message} message @param {string[]} names */
  (message, names) => {
    const suggestions = names.filter((name) => name !== message.to);
    return {
      title: "Ask another instead",
      about: quote(message),
      fields: { to: { label: "Whom", suggestions, required: true } },
      action: "Reassign it",
      submit: ({ to }, _, act) =>
        act("reassign", { id: message.id, to }, message.actions?.reassign),
    };
  },
);

/** @param {Mesh.Message} message @param {Mesh.Offer} offer */
export function retract(message, offer) {
  form({
    title: "Retract this message?",
    about: html`${quote(message)}<p>Its text and attachments are erased on every node, for good.</p>`,
    action: "Retract it",
    dangerous: true,
    submit: async (_values, _changed, act) => {
      const { out_of_reach } = await act("retract", { id: message.id }, offer);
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
