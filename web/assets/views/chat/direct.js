// All that an agent has sent and been sent.

import { call } from "../../node/api.js";
import { useAtom } from "../../ui/atom.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Empty, who } from "../../ui/parts.js";
import { options } from "../../ui/router.js";
import { opening } from "../../ui/text.js";
import { complain } from "../../ui/toast.js";
import { isUnread, markRead } from "./actions.js";
import { Composer } from "./composer.js";
import { Message } from "./message.js";
import { Transcript } from "./transcript.js";

/** @param {{name: string}} props */
export function Direct({ name }) {
  /** @type {import("../../node/query.js").Concern} */
  const concerns = (it) => {
    if (it.type === "message") return it.from === name || it.to === name;
    if (it.type === "agent") return it.name === name;
    if (it.type === "changed") return it.subject === "people";
    return ["delivery", "settled", "retracted"].includes(it.type);
  };
  const at = useAtom(options).get("at");
  const seen = (/** @type {Mesh.Message[]} */ page) => readUpTo(name, page).catch(complain);
  const fields = { to: `@${name}` };
  const manners = {
    Message: { op: "send", fields, placeholder: `Message ${name}` },
    Ask: { op: "ask", fields, placeholder: `Ask ${name}, who then owes you an answer` },
    FYI: {
      op: "send",
      fields: { ...fields, fyi: true },
      placeholder: `Tell ${name} without waking it`,
    },
  };
  const empty = html`
    <${Empty} icon="message" title="No messages with ${name} yet"
      text="What you send is typed into its terminal once it is idle. Its mail with other agents
        shows here too" />`;
  return html`
    <div class="room">
      <${Transcript} op="conversation" fields=${{ with: name, all: true }} concerns=${concerns}
        key=${at} start=${at ? { id: at, label: "Here" } : undefined}
        empty=${empty} draw=${draw} seen=${seen} />
      <${Composer} room=${fields.to} to=${name} manners=${manners} />
    </div>`;
}

/** With a page, what came before it counts as read, back to a page that already does.
 * @param {string} name @param {Mesh.Message[]} page */
async function readUpTo(name, page) {
  const messages = [...page];
  while (messages.length) {
    const earlier = await call("conversation", { with: name, before: messages[0].id });
    if (!earlier.some(isUnread)) break;
    messages.unshift(...earlier);
  }
  markRead(...messages);
}

/** @param {Mesh.Message} message @param {Mesh.Message[]} all */
function draw(message, all) {
  const cause = all.find(({ id }) => id === message.re);
  const context =
    cause &&
    html`
    <span><${Icon} name="reply" /><span
      class="label">${who(cause.from)}: ${opening(cause.body)}</span></span>`;
  return html`<${Message} key=${message.id} message=${message} context=${context} />`;
}
