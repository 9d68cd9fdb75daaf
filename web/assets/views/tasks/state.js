import { html } from "../../ui/html.js";
import { Badge } from "../../ui/parts.js";

/** A blocked task waits for other tasks, and not for a person as a blocked agent does.
 * @param {Mesh.Task["state"]} state */
export function tone(state) {
  return state === "blocked" ? "waiting" : state;
}

/** @param {{state: Mesh.Task["state"]}} props */
export function TaskState({ state }) {
  return html`<${Badge} is=${tone(state)}>${state}<//>`;
}
