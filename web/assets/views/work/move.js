// Moving an agent to another of its person's machines.

import { form } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { runJob } from "../../ui/jobs.js";
import { Said } from "../../ui/parts.js";

/** @param {Mesh.Agent} agent @param {Mesh.Offer} offer @param {string} [wanted] */
export function move({ name }, { choices = [], if_match }, wanted) {
  const describe = (/** @type {Mesh.Launched} */ { node, notes }) => html`
    <p>Moved ${name} to ${node}.</p>
    ${notes.map((note) => html`<p><${Said} text=${note} /></p>`)}`;
  const conversations = [
    ["", "Keep it"],
    ["fresh", "Start anew"],
  ];
  form({
    title: `Move ${name}`,
    about: "It goes once its turn has ended, with its work and its mail.",
    fields: {
      to: { label: "To", options: choices.map((host) => [host]), value: wanted, half: true },
      fresh: { label: "Conversation", options: conversations, half: true },
    },
    action: "Move it",
    submit: async ({ to, fresh }) =>
      void runJob(`Moving ${name}`, "move", { name, to, fresh: !!fresh, if_match }, describe),
  });
}
