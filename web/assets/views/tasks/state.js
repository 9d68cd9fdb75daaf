import { html } from "../../ui/html.js";
import { Badge, Said } from "../../ui/parts.js";

/** A blocked task waits for other tasks, and not for a person as a blocked agent does.
 * @param {Mesh.Task["state"]} state */
export function tone(state) {
  return state === "blocked" ? "waiting" : state;
}

/** @param {{state: Mesh.Task["state"]}} props */
export function TaskState({ state }) {
  return html`<${Badge} is=${tone(state)}>${state}<//>`;
}

/** Why a task is not done. @param {{why?: Mesh.Why | null}} props */
export function Why({ why }) {
  if (!why) return null;
  const mark = html`<${Badge} is="blocked">needs you<//>${" "}`;
  return html`<p class="why">${why.needs_you && mark}<${Said} text=${why.reason} /></p>`;
}
