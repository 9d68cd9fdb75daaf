// An agent's branch, with the way from its diff to landing.

import { html } from "../../ui/html.js";
import { Offers } from "../../ui/offers.js";
import { go } from "../../ui/router.js";
import { showPane } from "../tab/shown.js";
import { Branch } from "./changes.js";
import { land } from "./land.js";
import { openWorkPanel } from "./panel.js";
import { showAgentPatch } from "./patch.js";

/** @param {{agent: Mesh.Agent}} props */
export function WorkBar({ agent }) {
  const { name, state, project, branch, changes } = agent;
  if (!branch && !changes) return null;
  const review = async () => {
    if (!changes || state === "stopped") return showAgentPatch(agent);
    // First, since its person may have gone elsewhere by the time that the panel opens.
    go("agents", name);
    showPane(name, await openWorkPanel(name, changes.base));
  };
  const buttons = {
    diff: { label: "Review", run: review },
    land: { label: "Land", run: land.bind(null, name) },
  };
  return html`
    <div class="work">
      ${project && html`<strong class="label">${project}</strong>`}
      <${Branch} branch=${branch} changes=${changes} />
      <span class="spring" />
      <${Offers} item=${agent} buttons=${buttons} />
    </div>`;
}
