// What a person does to an agent.

import { call } from "../node/api.js";
import { act } from "../node/link.js";
import { hostNames } from "../node/mesh.js";
import { fullName, projectNames } from "../node/projects.js";
import { form, inform } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Said } from "../ui/parts.js";
import { go } from "../ui/router.js";
import { words } from "../ui/text.js";
import { complain, tell } from "../ui/toast.js";

const HARNESSES = ["claude", "codex", "gemini", "opencode"];

/** @param {{project?: string | null, cwd?: string | null, [field: string]: unknown}} fields */
async function run(fields) {
  const { name, node, notes } = await act("run", fields);
  tell(`Started ${name} on ${node}`);
  // The reply names it as its own project does. A folder may have put it in another.
  go("agents", fullName({ name, project: fields.cwd ? null : fields.project }));
  const said = notes.map((note) => html`<p><${Said} text=${note} /></p>`);
  if (notes.length) inform("What to expect", said);
}

/** @param {import("../node/mesh.js").Known} mesh @param {{node?: string,
 *   persona?: string}} [given] */
export async function startAgent(mesh, given) {
  const personas = await call("persona_list").catch(() => []);
  const hosts = hostNames(mesh).map((name) => [name]);
  const options = [["", "None"], ...personas.map(({ name }) => [name])];
  const projects = projectNames([...mesh.agents, ...mesh.tasks, ...mesh.claims, ...personas]);
  const trees = [
    ["", "Its folder"],
    ["own", "Its own tree"],
  ];
  form({
    title: "Start an agent",
    fields: {
      name: { label: "Name", placeholder: "reviewer", required: true, half: true },
      on: { label: "Host", options: hosts, value: given?.node, half: true },
      project: {
        label: "Project",
        options: [["", "Its folder's"], ...projects.map((name) => [name])],
        value: personas.find(({ name }) => name === given?.persona)?.project ?? "",
        half: true,
      },
      worktree: { label: "Works in", options: trees, half: true },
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
        placeholder: "The project's clone, or where tabmesh web runs",
        mono: true,
      },
      roles: { label: "Roles", placeholder: "None" },
    },
    action: "Start",
    submit: ({ on, project, worktree, harness, persona, cwd, roles, ...rest }) =>
      run({
        ...rest,
        // The node takes the project from the folder only if no host is named.
        on: on === mesh.status.node ? null : on,
        project: project || null,
        worktree: !!worktree,
        harness: harness.trim() || null,
        persona: persona || null,
        cwd: cwd.trim() || null,
        roles: words(roles),
      }),
  });
}

/** With its last command, folder and conversation. @param {Mesh.Agent} agent */
export function resume({ name, node, project }) {
  // Without its project, that of `tabmesh web`'s folder would get a new agent of this name.
  run({ name, on: node, project }).catch(complain);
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
