// What a `changed` event says, in words. Those that come with every turn are left out.

import { who } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { opening } from "../../ui/text.js";

/** @typedef {import("./activity.js").Told} Told */
/** @typedef {Extract<Mesh.Event, {type: "changed"}>} Changed */

/** By subject: its icon, its view, and whether the event's name is an address within that view.
 * @type {Partial<Record<Mesh.Subject, [Told["icon"], string, boolean]>>} */
const HOMES = {
  task: ["task", "tasks", true],
  claims: ["claim", "claims", false],
  store: ["store", "store", true],
  channel: ["channel", "channels", true],
  persona: ["persona", "personas", true],
  file: ["file", "files", true],
  people: ["people", "people", false],
  budgets: ["gauge", "budgets", false],
};

/** @param {Changed} event @returns {Told | undefined} */
export function tellChange({ subject, name, change }) {
  const home = HOMES[subject];
  const words = change && inWords(change, subject === "task" ? "" : ` ${subject} ${opening(name)}`);
  if (!home || !words) return;
  const [[icon, view, isAddress], [actor, deed]] = [home, words];
  const to = isAddress && change.what !== "deleted" ? href(view, name) : href(view);
  return { icon, actor: who(actor), deed, to, task: subject === "task" ? name : undefined };
}

/** Who did it, and what. `it` is empty for a task, whose title follows.
 * @param {Mesh.EventChange} change @param {string} it @returns {string[] | undefined} */
function inWords(change, it) {
  const held = it && "resources" in change ? ` ${opening(change.resources.join(", "))}` : "";
  switch (change.what) {
    case "added":
    case "edited":
    case "deleted":
    case "reopened":
    case "landed":
      return [change.node, `${change.what}${it}`];
    case "done":
      return [change.by, "finished"];
    case "failed":
    case "revised":
      return [change.by, `${change.what}${it}`];
    case "offered":
      return change.to ? [change.to, "was offered"] : undefined;
    case "claimed":
    case "released":
    case "lost":
      return [change.holder, `${change.what}${held}`];
    case "arbiter":
      return [change.node, "became the arbiter"];
    case "written":
      return [it.trim(), change.deleted ? "was deleted" : "was set"];
    case "people":
      return listed({ joined: change.joined, left: change.left });
    case "limits": {
      const holders = change.holders?.map((holder) => `The budget of ${holder}`) ?? [];
      const budget = change.budgets && holders.length === 0 ? ["A budget"] : holders;
      return listed({ paused: change.paused, resumed: change.resumed, changed: budget });
    }
  }
}

/** Such as `ann, bob joined; eve left`. @param {Record<string, string[]>} byVerb */
function listed(byVerb) {
  const groups = Object.entries(byVerb).filter(([, names]) => names.length > 0);
  if (groups.length === 0) return;
  const [[verb, names], ...rest] = groups;
  const others = rest.map(([verb, names]) => `${names.join(", ")} ${verb}`);
  return [names.join(", "), [verb, ...others].join("; ")];
}
