// What plugins add to the palette, and its choices on the `:` line.

import { safe } from "../ui/text.js";
import { parseLine, runLine } from "../views/plugins/commands.js";
import { PLACES } from "./places.js";

/** @typedef {import("./palette.js").Choice} Choice */

/** @param {Mesh.View} view @returns {Choice} */
function opening({ name, title, slot }) {
  return {
    icon: slot === "page" ? "plugin" : "panel",
    label: slot === "page" ? safe(title) : `Open the panel ${safe(title)}`,
    note: `:${name}`,
    line: `:${name}`,
    run: () => runLine(name),
  };
}

/** It is put on the line and not run, since it may want an argument.
 * @param {Mesh.Command} command @returns {Choice} */
function starting({ name, description }) {
  return { icon: "command", label: `:${name}`, note: safe(description), line: `:${name} ` };
}

/** @param {Mesh.Extensions} extensions */
export function pluginChoices({ views, commands }) {
  return [...views.filter(({ slot }) => slot !== "status").map(opening), ...commands.map(starting)];
}

/** The lines that lead to the page's own views. @param {Mesh.Agent[]} agents */
function builtIn(agents) {
  /** @type {(icon: Choice["icon"], line: string) => Choice} */
  const going = (icon, line) => ({ icon, label: line, line, run: () => runLine(line) });
  return [
    ...PLACES.map(({ icon, title }) => going(icon, `:${title.toLowerCase()}`)),
    ...agents.map(({ name }) => going("terminal", `:agent ${name}`)),
  ];
}

/** What the text says as it stands, unless it is only the start of other lines, and then those.
 * @param {Mesh.Extensions} extensions @param {Mesh.Agent[]} agents @param {string} text
 * @returns {Choice[]} */
export function lineChoices(extensions, agents, text) {
  const { name, argument } = parseLine(text);
  const typed = `:${name} ${argument}`.trim();
  const all = [...pluginChoices(extensions), ...builtIn(agents)];
  const whole = all.find(({ line }) => line === typed);
  const longer = all.filter(({ line = "" }) => line.startsWith(typed) && line.trim() !== typed);
  if (whole) return [whole, ...longer];

  const command = extensions.commands.find((it) => it.name === name);
  if (!command && longer.length > 0) return longer;
  const note = command && safe(command.description);
  return [{ icon: "command", label: `Run ${typed}`, note, run: () => runLine(text) }, ...longer];
}
