// What a person does to an agent.

import { act } from "../node/act.js";
import { call } from "../node/api.js";
import { fullName, projectNames } from "../node/projects.js";
import { form, inform, lastingForm } from "../ui/dialog.js";
import { narrow } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { offered } from "../ui/offers.js";
import { Said } from "../ui/parts.js";
import { go, href, withOptions } from "../ui/router.js";
import { words } from "../ui/text.js";
import { tell } from "../ui/toast.js";

const HARNESSES = "claude codex gemini opencode grok copilot qwen pi native".split(" ");
const TREES = [
  ["", "Its folder"],
  ["own", "Its own tree"],
];

/** @param {Mesh.Launched} reply @param {string | null} [project] */
function showStarted({ name, node, notes }, project) {
  tell(`Started ${name} on ${node}`);
  // The reply names it as its own project does.
  go("agents", fullName({ name, project }));
  const said = notes.map((note) => html`<p><${Said} text=${note} /></p>`);
  if (notes.length) inform("What to expect", said);
}

/** @param {import("../node/mesh.js").Known} mesh
 * @param {{node?: string, persona?: string}} [given] */
export async function startAgent({ status, agents, tasks, claims }, given = {}) {
  const personas = await call("persona_list").catch(() => []);
  /** @param {(Mesh.Peer | Mesh.Persona)[]} items */
  const startable = (items) => items.filter((it) => offered(it, "start")).map(({ name }) => name);
  openStart(
    {
      hosts: [status.node, ...startable(status.peers).sort()],
      personas: startable(personas),
      projects: projectNames([...agents, ...tasks, ...claims, ...personas]),
    },
    { ...given, project: personas.find(({ name }) => name === given.persona)?.project ?? "" },
  );
}

/** The server splits a command into words as a shell would.
 * @param {string} command @param {string} model */
function withModel(command, model) {
  return model ? `${command} --model '${model.replaceAll("'", "'\\''")}'` : command;
}

const openStart = lastingForm(
  "start an agent",
  /** @param {{hosts: string[], personas: string[], projects: string[]}} choices
   * @param {{node?: string, persona?: string, project: string}} given */
  ({ hosts, personas, projects }, given) => {
    /** @type {(label: string, options: string[][], value?: string) => import("../ui/field.js").Field} */
    const choice = (label, options, value) => ({ label, options, value, half: true, folded: true });
    /** @type {(label: string, placeholder: string) => import("../ui/field.js").Field} */
    const line = (label, placeholder) => ({ label, placeholder, mono: true, folded: true });
    const each = (/** @type {string[]} */ names) => names.map((name) => [name]);
    return {
      title: "Start an agent",
      fields: {
        name: { label: "Name", placeholder: "reviewer", required: true, half: true },
        harness: {
          label: "Harness",
          placeholder: "claude, codex…",
          suggestions: HARNESSES,
          half: true,
        },
        model: {
          label: "Model",
          placeholder: "PROVIDER/MODEL, or else $TABMESH_MODEL",
          mono: true,
          when: (textOf) => textOf("harness").trim().toLowerCase() === "native",
        },
        on: choice("Host", each(hosts), given.node),
        project: choice("Project", [["", "Its folder's"], ...each(projects)], given.project),
        worktree: choice("Works in", TREES),
        persona: choice("Persona", [["", "None"], ...each(personas)], given.persona),
        command: line("Command", "The harness, what it last ran, or a shell"),
        cwd: line("Folder", "The project's clone, or where tabmesh web runs"),
        roles: { label: "Roles", placeholder: "None", folded: true },
      },
      action: "Start",
      submit: async (values, _, act) => {
        const { name, on, project, worktree, harness, model, persona, cwd, roles } = values;
        const started = await act("run", {
          name,
          command: withModel(values.command, model.trim()),
          // The node takes the project from the folder only if no host is named.
          on: on === hosts[0] ? null : on,
          keep_host: true,
          project: project || null,
          worktree: !!worktree,
          harness: harness.trim() || null,
          persona: persona || null,
          cwd: cwd.trim() || null,
          roles: words(roles),
        });
        // A folder may have put it in another project.
        showStarted(started, cwd.trim() ? null : project);
      },
    };
  },
);

/** With its last command, folder and conversation.
 * @param {Mesh.Agent} agent @param {Mesh.Offer} offer @param {string} [on] */
export async function resume({ name, node, project }, offer, on = node) {
  // Without its project, that of `tabmesh web`'s folder would get a new agent of this name.
  showStarted(await act("run", { name, on, project, keep_host: true }, offer), project);
}

/** A phone has no room beside the agent, and goes to the shell's own tab.
 * @param {Mesh.Agent} agent @param {Mesh.Offer} offer */
export async function openShell({ name, project }, offer) {
  const shell = fullName({ name: (await act("shell", { name }, offer)).name, project });
  location.hash = narrow.value
    ? href("agents", shell)
    : withOptions(href("agents", name), { shell });
  // If it is in sight already, nothing else would give it the keys.
  /** @type {HTMLElement | null} */ (document.querySelector(".beside textarea"))?.focus();
}

/** @param {Mesh.Agent} agent @param {Mesh.Offer} offer */
export function stop({ name }, offer) {
  form({
    title: `Stop ${name}?`,
    about: "Its program ends. It keeps its name and its mail.",
    action: "Stop it",
    dangerous: true,
    submit: (_values, _changed, act) => act("stop", { name }, offer),
  });
}

/** @param {Mesh.Agent} agent @param {Mesh.Offer} offer */
export function forget({ name }, offer) {
  form({
    title: `Forget ${name}?`,
    about: "Its name is given up. Its messages stay in the history.",
    action: "Forget it",
    dangerous: true,
    submit: (_values, _changed, act) => act("forget", { name }, offer).then(() => go()),
  });
}

/** @param {Mesh.Agent} agent @param {Mesh.Offer} offer */
export async function interrupt({ name }, offer) {
  const { interrupted } = await act("interrupt", { name }, offer);
  tell(interrupted ? `Interrupted ${name}` : `${name} was in no turn`);
}

/** @param {Mesh.Agent} agent @param {Mesh.Offer} offer */
export async function deliver({ name }, offer) {
  await act("deliver", { name }, offer);
  tell(`Released the mail of ${name}`);
}
