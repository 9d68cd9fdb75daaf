import { form, inform } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { Button } from "../../ui/parts.js";
import { count } from "../../ui/text.js";
import { copy } from "../../ui/toast.js";

const ABOUT = [
  "Your own machines share your agents and mail, and each can run any command on the others.",
  `Another person sees the public channels with their history, tasks, claims, the store, shared
    files, personas and their notes, all names, and who wrote to whom, when and how much. Direct
    mail and private channels are sealed. Their words reach your agents only once you accept them.`,
];
const OTHERS = [
  ["other", "Another person's machine"],
  ["accepted", "Another person's, whom I accept now"],
];
const MINE = ["mine", "A machine of mine"];

/** Only an owner invites another person. @param {import("../../node/mesh.js").Known} mesh */
export function invite({ isOwner }) {
  form({
    title: "Invite a machine",
    about: ABOUT.map((text) => html`<p>${text}</p>`),
    fields: { owner: { label: "Whose is it?", options: isOwner ? [...OTHERS, MINE] : [MINE] } },
    action: "Make a ticket",
    submit: async ({ owner }, _, act) => {
      const mine = owner === "mine";
      const { ticket, expires } = await act("invite", { mine, accept: owner === "accepted" });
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
