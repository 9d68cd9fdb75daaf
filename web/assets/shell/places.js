// Every view, by the first part of its address.

import { Approvals } from "../views/approvals.js";
import { Budgets, suspendedAgents } from "../views/budgets/budgets.js";
import { Channel } from "../views/chat/channel.js";
import { Found, Search } from "../views/chat/search.js";
import { Claims } from "../views/claims.js";
import { Files } from "../views/files.js";
import { Inbox } from "../views/inbox.js";
import { Overview } from "../views/overview/overview.js";
import { People } from "../views/people.js";
import { Personas } from "../views/personas.js";
import { PluginPage } from "../views/plugins/page.js";
import { Report } from "../views/report/report.js";
import { Store } from "../views/store.js";
import { Agent } from "../views/tab/agent.js";
import { Tasks } from "../views/tasks/tasks.js";

/**
 * @typedef {object} Place
 * @property {string} path
 * @property {string} title
 * @property {import("../ui/icon.js").IconName} icon
 * @property {string} key Goes there after `g`.
 * @property {import("preact").FunctionComponent<{parts: string[]}>} view
 * @property {(mesh: import("../node/mesh.js").Known) => number} [count]
 * @property {boolean} [urgent] Its count is of things that wait for a person.
 */

/** Those in the sidebar. @type {Place[]} */
export const PLACES = [
  {
    path: "",
    title: "Overview",
    icon: "mesh",
    key: "o",
    view: Overview,
    count: ({ needs }) => needs.count,
    urgent: true,
  },
  { path: "report", title: "Report", icon: "chart", key: "r", view: Report },
  {
    path: "inbox",
    title: "Inbox",
    icon: "inbox",
    key: "i",
    view: Inbox,
    count: ({ inbox: { totals } }) => totals.to_answer + totals.to_consume + totals.unread,
  },
  {
    path: "approvals",
    title: "Approvals",
    icon: "shield",
    key: "a",
    view: Approvals,
    count: ({ approvals }) => approvals.length,
    urgent: true,
  },
  {
    path: "tasks",
    title: "Tasks",
    icon: "task",
    key: "t",
    view: Tasks,
    count: ({ tasks }) => tasks.filter(({ state }) => state !== "done").length,
  },
  {
    path: "claims",
    title: "Claims",
    icon: "claim",
    key: "c",
    view: Claims,
    count: ({ claims }) => claims.length,
  },
  {
    path: "budgets",
    title: "Budgets",
    icon: "gauge",
    key: "b",
    view: Budgets,
    count: (mesh) => suspendedAgents(mesh).length,
  },
  {
    path: "people",
    title: "People",
    icon: "people",
    key: "e",
    view: People,
    count: ({ needs }) => needs.requests.length,
    urgent: true,
  },
  { path: "personas", title: "Personas", icon: "persona", key: "p", view: Personas },
  { path: "store", title: "Store", icon: "store", key: "s", view: Store },
  { path: "files", title: "Files", icon: "file", key: "f", view: Files },
];

const OTHERS = [
  { path: "agents", view: Agent },
  { path: "channels", view: Channel },
  { path: "messages", view: Found },
  { path: "plugins", view: PluginPage },
  { path: "search", view: Search },
];

/** @param {string} path */
export function viewAt(path) {
  return [...PLACES, ...OTHERS].find((place) => place.path === path)?.view ?? Overview;
}
