// Where the page does what a remedy names.

import { fullName } from "../node/projects.js";
import { offered } from "../ui/offers.js";
import { href } from "../ui/router.js";
import { complain } from "../ui/toast.js";
import { deliver, forget, interrupt, resume, stop } from "../views/agents.js";
import { editAgentBudget, pause, unpause } from "../views/budgets/actions.js";
import { confirmAccepting } from "../views/people.js";
import { move } from "../views/work/move.js";
import { PLACES } from "./places.js";

/** @typedef {import("../ui/remedy.js").Way} Way */

/** @param {import("../node/mesh.js").Known} mesh @param {Mesh.Step} step
 * @returns {Way | undefined} */
export function wayTo(mesh, step) {
  switch (step.kind) {
    case "list": {
      // The overview has the hosts and the agents, and the sidebar the channels.
      const { path, title } = PLACES.find(({ path }) => path === step.of) ?? PLACES[0];
      return { label: step.of === "channels" ? "The sidebar" : title, href: href(path) };
    }
    case "show":
      return { label: "The message", href: href("messages", step.id) };
    case "act":
      return wayToAct(mesh, step.action, step.name, step.node ?? undefined);
  }
}

/** A link to the item, where its own button is, or for an agent or a person that button itself.
 * @param {import("../node/mesh.js").Known} mesh @param {string} action @param {string} name
 * @param {string} [node] @returns {Way} */
function wayToAct({ agents, tasks, channels }, action, name, node) {
  const verb = action === "attach" ? "Open" : action[0].toUpperCase() + action.slice(1);
  const place = node ? ` ${action === "move" ? "to" : "on"} ${node}` : "";
  const label = `${verb.replaceAll("_", " ")} ${name}${place}`;
  /** @type {(...to: string[]) => Way} */
  const link = (...to) => ({ label, href: href(...to) });
  if (action === "accept") return { ...link("people"), run: () => confirmAccepting(name, agents) };
  if (tasks.some(({ id }) => id.startsWith(name))) return link("tasks", name);
  if (["answer", "decline", "reply", "resolve", "reassign", "retract"].includes(action))
    return link("messages", name);
  if (["post", "join", "leave", "archive", "unarchive", "readers"].includes(action))
    return link("channels", name.replace(/^#/, ""));
  if (action === "release") return link("claims");
  if (action === "edit" || action === "delete")
    return link(channels.some((it) => it.name === name) ? "channels" : "personas", name);

  const agent = agents.find((it) => it.name === name || fullName(it) === name);
  const offer = agent && offered(agent, action);
  if (!agent || !offer) return link("agents", name);
  /** @type {Record<string, (agent: Mesh.Agent, offer: Mesh.Offer, node?: string) => unknown>} */
  const runs = {
    start: resume,
    move,
    stop,
    forget,
    interrupt,
    deliver,
    pause,
    resume: unpause,
    budget: editAgentBudget,
  };
  const run = () => Promise.resolve(runs[action](agent, offer, node)).catch(complain);
  return { ...link("agents", name), run: action in runs ? run : undefined };
}
