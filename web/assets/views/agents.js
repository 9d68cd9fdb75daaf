// What a person does to an agent.

import { call } from "../node/api.js";
import { act } from "../node/link.js";
import { hostNames } from "../node/mesh.js";
import { form, inform } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Said } from "../ui/parts.js";
import { go } from "../ui/router.js";
import { words } from "../ui/text.js";
import { complain, tell } from "../ui/toast.js";

const HARNESSES = ["claude", "codex", "gemini", "opencode"];

/** @param {object} fields */
async function run(fields) {
  const { name, node, notes } = await act("run", fields);
  tell(`Started ${name} on ${node}`);
  go("agents", name);
  const said = notes.map((note) => html`<p><${Said} text=${note} /></p>`);
  if (notes.length) inform("What to expect", said);
}

/** @param {import("../node/mesh.js").Known} mesh @param {{node?: string,
 *   persona?: string}} [given] */
export async function startAgent(mesh, given) {
  const personas = await call("persona_list").catch(() => []);
  const hosts = hostNames(mesh).map((name) => [name]);
  const options = [["", "None"], ...personas.map(({ name }) => [name])];
  form({
    title: "Start an agent",
    fields: {
      name: { label: "Name", placeholder: "reviewer", required: true, half: true },
      on: { label: "Host", options: hosts, value: given?.node, half: true },
      harness: {
        label: "Harness",
        placeholder: "claude, codex…",
        suggestions: HARNESSES,
        half: true,
      },
      persona: { label: "Persona", options, value: given?.persona, half: true },
      command: {
        label: "Command",
        placeholder: "The harness, what it last ran, or a shell",
        mono: true,
      },
      cwd: {
        label: "Folder",
        placeholder: "Where tabmesh web runs, or its clone there",
        mono: true,
      },
      roles: { label: "Roles", placeholder: "None" },
    },
    action: "Start",
    submit: ({ harness, persona, cwd, roles, ...rest }) =>
      run({
        ...rest,
        harness: harness.trim() || null,
        persona: persona || null,
        cwd: cwd.trim() || null,
        roles: words(roles),
      }),
  });
}

/** With its last command, folder and conversation. @param {Mesh.Agent} agent */
export function resume({ name, node }) {
  run({ name, on: node }).catch(complain);
}

/** @param {Mesh.Agent} agent */
export function stop({ name }) {
  form({
    title: `Stop ${name}?`,
    about: "Its program ends. It keeps its name and its mail.",
    action: "Stop it",
    dangerous: true,
    submit: () => act("stop", { name }),
  });
}

/** @param {Mesh.Agent} agent */
export function forget({ name }) {
  form({
    title: `Forget ${name}?`,
    about: "Its name is given up. Its messages stay in the history.",
    action: "Forget it",
    dangerous: true,
    submit: () => act("forget", { name }).then(() => go()),
  });
}

/** @param {Mesh.Agent} agent */
export function interrupt({ name }) {
  const report = (/** @type {{interrupted: boolean}} */ { interrupted }) =>
    tell(interrupted ? `Interrupted ${name}` : `${name} was in no turn`);
  act("interrupt", { name }).then(report, complain);
}

/** @param {Mesh.Agent} agent */
export function deliver({ name }) {
  act("deliver", { name }).then(() => tell(`Released the mail of ${name}`), complain);
}
