// Why nothing wakes an agent, and the buttons that change that.

import { html } from "../../ui/html.js";
import { Badge, Time } from "../../ui/parts.js";
import { safe } from "../../ui/text.js";
import { editAgentBudget, pause, unpause } from "./actions.js";

/** @type {Record<Mesh.SuspensionCause, string>} */
export const CAUSES = {
  paused: "paused",
  budget: "over budget",
  usage_limit: "at a usage limit",
  private: "taking no mail",
};

/** @param {{suspended?: Mesh.Suspension | null}} props */
export function SuspensionBadge({ suspended }) {
  if (!suspended) return null;
  const { cause, until, reason } = suspended;
  return html`
    <${Badge} is="suspended">
      <span title=${safe(reason)}>${CAUSES[cause]}${!!until && html` until <${Time} at=${until} />`}</span>
    <//>`;
}

/** @param {Mesh.Agent} agent @param {string} [look]
 * @returns {import("../../ui/offers.js").Buttons} */
export function suspensionButtons(agent, look) {
  return {
    budget: { label: "Budget", icon: "gauge", look, run: () => editAgentBudget(agent) },
    pause: { label: "Pause", icon: "moon", look, run: pause.bind(null, agent) },
    resume: { label: "Resume", icon: "play", look, run: unpause.bind(null, agent) },
  };
}
