// Who reads a private channel.

import { useMesh } from "../../node/mesh.js";
import { form } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { offered } from "../../ui/offers.js";
import { Button } from "../../ui/parts.js";

/** Its maker is the first of `readers`.
 * @param {{channel: Mesh.Channel, readers: string[]}} props */
export function Readers({ channel, readers }) {
  const names = useMesh().people.map(({ name }) => name);
  const [others, added] = [names.filter((name) => !readers.includes(name)), readers.slice(1)];
  const actions = html`
    ${others.length > 0 && html`<${Button} label="Add" onClick=${() => add(channel, others)} />`}
    ${added.length > 0 && html`<${Button} label="Remove" onClick=${() => remove(channel, added)} />`}`;
  return html`
    <div class="readers">
      <${Icon} name="claim" />
      <p>Private to ${readers.join(", ")}</p>
      ${offered(channel, "readers") && actions}
    </div>`;
}

/** @param {string[]} names */
const choice = (names) => ({ who: { label: "Person", options: names.map((name) => [name]) } });

/** @param {Mesh.Channel} channel @param {string[]} names */
function add({ name: channel, actions }, names) {
  form({
    title: `Add a person to #${channel}`,
    about: "They and their agents can read what is posted from now on.",
    fields: choice(names),
    action: "Add them",
    submit: ({ who }, _, act) => act("channel_readers", { channel, add: [who] }, actions?.readers),
  });
}

/** @param {Mesh.Channel} channel @param {string[]} names */
function remove({ name: channel, actions }, names) {
  form({
    title: `Remove a person from #${channel}`,
    about: "They keep what they have, and can read nothing that is posted from now on.",
    fields: choice(names),
    action: "Remove them",
    dangerous: true,
    submit: ({ who }, _, act) =>
      act("channel_readers", { channel, remove: [who] }, actions?.readers),
  });
}
