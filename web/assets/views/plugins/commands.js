// The `:` line, which goes to a view, opens a plugin's panel, or runs a plugin's command.

import { act } from "../../node/act.js";
import { callSlowly, Failure } from "../../node/api.js";
import { extensions } from "../../node/extensions.js";
import { spoilAll } from "../../node/link.js";
import { Atom } from "../../ui/atom.js";
import { drawerOpen } from "../../ui/page.js";
import { go, route } from "../../ui/router.js";
import { showPane } from "../tab/shown.js";

/**
 * @typedef {object} Run
 * @property {string} line
 * @property {string} [plugin]
 * @property {() => void} [cancel] Present while it runs.
 * @property {string | null} [answer]
 * @property {unknown} [error]
 */

/** Those that are under way, and those that have had something to say since the last began. */
export const runs = new Atom(/** @type {Run[]} */ ([]));

/** @param {Run} run */
export function dismiss(run) {
  runs.value = runs.value.filter((it) => it !== run);
}

/** A line as a person types it, in its parts. @param {string} text */
export function parseLine(text) {
  const [, name = "", argument = ""] = /^[\s:]*(\S*)\s*(.*)$/s.exec(text) ?? [];
  return { name: name.toLowerCase(), argument: argument.trimEnd() };
}

const PLACES = "inbox approvals tasks claims people personas store files".split(" ");

/** The address that one of the page's own lines leads to. @param {string} name @param {string} argument */
function builtInAddress(name, argument) {
  // Of `project/name`, only the project may have capitals.
  const agent = argument.replace(/[^/]*$/, (it) => it.toLowerCase());
  if (argument) return name === "agent" && ["agents", agent];
  return name === "overview" ? [] : PLACES.includes(name) && [name];
}

/** It acts on the agent that is in view. @param {string} text */
export async function runLine(text) {
  const { name, argument } = parseLine(text);
  // On a phone it would cover the outcome.
  drawerOpen.value = false;
  const address = builtInAddress(name, argument);
  if (address) return go(...address);
  const line = `${name} ${argument}`.trim();
  const { views, commands } = extensions.value;
  const view = views.find((it) => it.name === line && it.slot !== "status");
  const agent = route.value[0] === "agents" ? route.value[1] : undefined;
  if (view?.slot === "page") return go("plugins", name);

  const controller = new AbortController();
  const plugin = (view ?? commands.find((it) => it.name === name))?.plugin;
  const run = { line, plugin, cancel: () => controller.abort() };
  runs.value = [...runs.value.filter(({ cancel }) => cancel), run];
  try {
    const answer = await (view
      ? openPanel(name, agent)
      : callSlowly("run_command", { line, agent }, controller.signal));
    if (answer) runs.value = [...runs.value, { line, plugin, answer }];
  } catch (error) {
    runs.value = [...runs.value, { line, plugin, error }];
  }
  dismiss(run);
  spoilAll();
}

/** @param {string} view @param {string | undefined} agent */
async function openPanel(view, agent) {
  if (!agent) {
    const message = `${view} is a panel, which opens in an agent's tab`;
    throw new Failure({ code: "usage", message, hint: "Go to an agent first" });
  }
  showPane(agent, (await act("open", { agent, view })).pane);
  if (route.value[2]) go("agents", agent);
  return null;
}
