import { call } from "../../node/api.js";
import { form, inform } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { Button } from "../../ui/parts.js";
import { count } from "../../ui/text.js";
import { copy } from "../../ui/toast.js";

const OWNERS = [
  ["other", "Another person's machine"],
  ["mine", "A machine of mine"],
];

export function invite() {
  form({
    title: "Invite a machine",
    about: `Members share all history, direct messages too, and may message every agent. Your own
      machines also share your inbox, and each can run any command on the others.`,
    fields: { owner: { label: "Whose is it?", options: OWNERS } },
    action: "Make a ticket",
    submit: async ({ owner }) => {
      const mine = owner === "mine";
      const { ticket, expires } = await call("invite", { mine });
      const command = `tabmesh join ${mine ? "--mine " : ""}${ticket}`;
      inform(
        "Run this on the other machine",
        html`
          <p class="about">It works once, within ${count(Math.round(expires / 60), "minute")}.</p>
          <pre class="card sheet">${command}</pre>
          <p><${Button} look="primary" icon="copy" label="Copy"
            onClick=${() => copy(command)} /></p>`,
      );
    },
  });
}
