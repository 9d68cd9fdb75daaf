// The person's budgets with what is used of each, and the agents that nothing wakes.

import { useMesh } from "../../node/mesh.js";
import { on, onChanged, useQuery } from "../../node/query.js";
import { html } from "../../ui/html.js";
import { Offers } from "../../ui/offers.js";
import { Page } from "../../ui/page.js";
import { Badge, Button, Empty, Section, Table, Trouble } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import {
  addBudget,
  editBudget,
  nameOf,
  pauseAll,
  removeBudget,
  resumeAll,
  usedOf,
} from "./actions.js";
import { SuspensionBadge, suspensionButtons } from "./suspension.js";

/** A day ends with no event. @type {import("../../node/query.js").Concern} */
const concerns = (it) => onChanged("budgets", "usage")(it) || on("poll")(it);

/** The person's own. @param {import("../../node/mesh.js").Known} mesh */
export function suspendedAgents({ agents }) {
  return agents.filter(({ suspended, person }) => suspended && !person);
}

export function Budgets() {
  const mesh = useMesh();
  const { value: budgets, error } = useQuery("budgets", {}, concerns);
  const actions = html`
    <${Button} look="brief" icon="moon" label="Pause all" onClick=${pauseAll} />
    <${Button} look="brief" icon="play" label="Resume all" onClick=${resumeAll} />
    <${Button} look="brief primary" icon="plus" label="Set a budget"
      onClick=${() => addBudget(mesh)} />`;
  const suspended = suspendedAgents(mesh).map((agent) => [
    agent.name,
    html`<a href=${href("agents", agent.name)}>${agent.name}</a>`,
    html`<${SuspensionBadge} suspended=${agent.suspended} />`,
    html`<span class="actions"><${Offers} item=${agent} buttons=${suspensionButtons(agent)} /></span>`,
  ]);
  const held = html`
    <${Section} title="Suspended" count=${suspended.length}>
      <${Table} columns=${["Agent", "Why", ""]} rows=${suspended} />
    <//>`;
  const table = html`
    <${Section} title="Today">
      <${Table} columns=${["For", "Used", ""]} rows=${budgets?.map(row)} />
    <//>`;
  const none = html`
    <${Empty} icon="gauge" title="No budgets"
      text="Cap the tokens that an agent, a project or all your agents may use in a day" />`;
  return html`
    <${Page} title="Budgets" actions=${actions}>
      ${error && html`<${Trouble} error=${error} />`}
      ${suspended.length > 0 && held}
      ${budgets && (budgets.length ? table : none)}
    <//>`;
}

/** @param {Mesh.Budget} budget */
function row(budget) {
  const { tokens, used, is_spent, is_declared } = budget;
  const share = tokens ? Math.min(1, used / tokens) : 1;
  return [
    nameOf(budget),
    html`<strong>${nameOf(budget)}</strong> ${is_declared && html`<small>from tabmesh.toml</small>`}`,
    html`
      <span class="spent" data-state=${is_spent ? "suspended" : "working"}>
        <span class="meter"><i style=${{ width: `${100 * share}%` }} /></span>
        <span>${usedOf(budget)}</span>
        ${is_spent && html`<${Badge} is="suspended">used up<//>`}
      </span>`,
    html`
      <span class="actions">
        <${Button} look="quiet" icon="edit" label="Edit" onClick=${() => editBudget(budget, [budget])} />
        <${Button} look="quiet" icon="trash" label="Remove" onClick=${() => removeBudget(budget)} />
      </span>`,
  ];
}
