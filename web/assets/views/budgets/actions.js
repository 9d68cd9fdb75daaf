// Pausing agents, and setting their budgets.

import { act } from "../../node/act.js";
import { call } from "../../node/api.js";
import { projectNames } from "../../node/projects.js";
import { form, lastingForm } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { offered } from "../../ui/offers.js";
import { count } from "../../ui/text.js";
import { complain, tell, warn } from "../../ui/toast.js";

/** @typedef {Pick<Mesh.Budget, "scope" | "name">} Holder */

/** @type {import("../../ui/field.js").Field} */
const TOKENS = { label: "Tokens a day", placeholder: "500k, 2M…", required: true };
const ABOUT = "Input and output count. Past the budget, nothing wakes an agent until midnight.";

/** @param {string} done @param {Mesh.Pauses} reply */
function tellOf(done, { offline }) {
  if (offline.length === 0) return tell(done);
  warn(`${done}. Out of reach, and will follow once back: ${offline.join(", ")}`);
}

/** @param {Mesh.Agent} agent @param {Mesh.Offer} offer */
export async function pause({ name }, offer) {
  tellOf(`Paused ${name}`, await act("pause", { names: [name] }, offer));
}

/** @param {Mesh.Agent} agent @param {Mesh.Offer} offer */
export async function unpause({ name }, offer) {
  tellOf(`Resumed ${name}`, await act("resume", { names: [name] }, offer));
}

export function pauseAll() {
  const done = "Paused all your agents, and any that starts later";
  return act("pause", { all: true }).then((reply) => tellOf(done, reply), complain);
}

export function resumeAll() {
  const done = "Ended every pause";
  return act("resume", { all: true }).then((reply) => tellOf(done, reply), complain);
}

/** @param {Holder} holder */
export function nameOf({ scope, name }) {
  return { all: "all your agents", project: `project ${name}`, agent: `${name}` }[scope];
}

/** As `budget_set` names it. @param {Holder} holder */
function fieldsOf({ scope, name }) {
  const project = { in_project: true, project: name };
  return { all: { all: true }, project, agent: { agent: name } }[scope];
}

/** @param {import("../../node/mesh.js").Known} mesh */
export function addBudget({ agents }) {
  const own = agents.filter((it) => offered(it, "budget"));
  openAdd([
    { scope: "all", name: null },
    ...projectNames(own).map((name) => /** @type {Holder} */ ({ scope: "project", name })),
    ...own.map(({ name }) => /** @type {Holder} */ ({ scope: "agent", name })),
  ]);
}

const openAdd = lastingForm(
  "set a budget",
  /** @param {Holder[]} holders */
  (holders) => ({
    title: "Set a budget",
    about: ABOUT,
    fields: {
      tokens: TOKENS,
      holder: { label: "For", options: holders.map((it, at) => [`${at}`, nameOf(it)]) },
    },
    action: "Set it",
    submit: ({ tokens, holder }, _, act) =>
      act("budget_set", { ...fieldsOf(holders[Number(holder)]), tokens }),
  }),
);

/** @param {Mesh.Agent} agent */
export async function editAgentBudget({ name }) {
  const budgets = await call("budgets", { agent: name });
  const own = budgets.find(({ scope }) => scope === "agent");
  editBudget({ scope: "agent", name, tokens: own?.tokens }, budgets);
}

export const editBudget = lastingForm(
  "edit a budget",
  /** @param {Holder & {tokens?: number | null}} holder
   * @param {Mesh.Budget[]} budgets Those that apply to it now. */
  (holder, budgets) => ({
    title: `The budget of ${nameOf(holder)}`,
    about: html`
      <p>${ABOUT}</p>
      ${budgets.map((it) => html`<p>Used by ${nameOf(it)} today: ${usedOf(it)}.</p>`)}`,
    fields: {
      tokens: {
        ...TOKENS,
        value: `${holder.tokens ?? ""}`,
        required: !holder.tokens,
        placeholder: holder.tokens ? "None" : TOKENS.placeholder,
      },
    },
    action: "Save",
    submit: ({ tokens }, _, act) =>
      act("budget_set", {
        ...fieldsOf(holder),
        ...(tokens.trim() ? { tokens } : { remove: true }),
      }),
  }),
);

/** @param {Mesh.Budget} budget */
export function removeBudget(budget) {
  form({
    title: `Remove the budget of ${nameOf(budget)}?`,
    about: "Any agent that only this budget holds back goes on.",
    action: "Remove it",
    dangerous: true,
    submit: (_values, _changed, act) => act("budget_set", { ...fieldsOf(budget), remove: true }),
  });
}

/** @param {Mesh.Budget} budget */
export function usedOf({ used, tokens }) {
  const cap = typeof tokens === "number" ? count(tokens, "token") : "an unknown number";
  return `${used.toLocaleString()} of ${cap}`;
}
