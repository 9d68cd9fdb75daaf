// All that an agent has sent and been sent.

import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Empty, who } from "../../ui/parts.js";
import { opening } from "../../ui/text.js";
import { markRead } from "./actions.js";
import { Composer } from "./composer.js";
import { Message } from "./message.js";
import { Transcript } from "./transcript.js";

/** @param {{name: string}} props */
export function Direct({ name }) {
  /** @type {import("../../node/query.js").Concern} */
  const concerns = (it) => {
    if (it.type === "message") return it.from === name || it.to === name;
    if (it.type === "agent") return it.name === name;
    return ["delivery", "settled", "retracted"].includes(it.type);
  };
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
        empty=${empty} draw=${draw}
          seen=${(/** @type {Mesh.Message[]} */ page) => markRead(...page)} />
      <${Composer} room=${fields.to} manners=${manners} />
    </div>`;
}

/** @param {Mesh.Message} message @param {Mesh.Message[]} all */
function draw(message, all) {
  // What stands right above it needs no reminder.
  const cause = all.find(({ id }, at) => id === message.re && all[at + 1] !== message);
  const context =
    cause &&
    html`
    <span><${Icon} name="reply" /><span
      class="label">${who(cause.from)}: ${opening(cause.body)}</span></span>`;
  return html`<${Message} key=${message.id} message=${message} context=${context} />`;
}
