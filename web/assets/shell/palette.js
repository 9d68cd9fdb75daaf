// Finds any view, channel, agent or command by name, or else searches the messages. Text that
// starts with `:` is a line for plugins.

import { useRef, useState } from "preact/hooks";
import { extensions } from "../node/extensions.js";
import { useMesh } from "../node/mesh.js";
import { useAtom } from "../ui/atom.js";
import { closeDialog, openDialog } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icon.js";
import { Button } from "../ui/parts.js";
import { go } from "../ui/router.js";
import { startAgent } from "../views/agents.js";
import { addBudget, pauseAll, resumeAll } from "../views/budgets/actions.js";
import { makeChannel } from "../views/chat/channel.js";
import { search } from "../views/chat/search.js";
import { invite } from "../views/overview/invite.js";
import { addTask } from "../views/tasks/actions.js";
import { lineChoices, pluginChoices } from "./completions.js";
import { PLACES } from "./places.js";

/**
 * @typedef {object} Choice
 * @property {import("../ui/icon.js").IconName} icon
 * @property {string} label
 * @property {string} [note]
 * @property {string} [line] What Tab puts in the field, as does choosing one that has no `run`.
 * @property {() => unknown} [run]
 */

/** @param {string} [start] What its field holds at first. */
export function openPalette(start = "") {
  openDialog("Search or go to", html`<${Palette} start=${start} />`);
}

/** @param {import("../node/mesh.js").Known} mesh @returns {Choice[]} */
function builtIn(mesh) {
  /** @type {(icon: Choice["icon"], label: string, ...to: string[]) => Choice} */
  const place = (icon, label, ...to) => ({ icon, label, run: () => go(...to) });
  return [
    ...PLACES.map(({ icon, title, path }) => place(icon, title, path)),
    ...mesh.channels.map(({ name, archived }) =>
      place("channel", archived ? `${name} (archived)` : name, "channels", name),
    ),
    ...mesh.agents.flatMap(({ name }) => [
      place("terminal", name, "agents", name),
      place("message", `Message ${name}`, "agents", name, "messages"),
    ]),
    { icon: "play", label: "Start an agent", run: () => startAgent(mesh) },
    { icon: "plus", label: "Add a task", run: () => addTask(mesh) },
    { icon: "plus", label: "Make a channel", run: () => makeChannel() },
    { icon: "host", label: "Invite a machine", run: () => invite(mesh) },
    { icon: "moon", label: "Pause all agents", run: pauseAll },
    { icon: "play", label: "Resume all agents", run: resumeAll },
    { icon: "gauge", label: "Set a budget", run: () => addBudget(mesh) },
    { icon: "command", label: "Run a plugin's command", line: ":" },
  ];
}

/** @param {Choice[]} all @param {string} sought @returns {Choice[]} */
function matching(all, sought) {
  if (!sought) return all;
  const name = sought.toLowerCase().replace(/^[#@]/, "");
  return [
    ...all.filter(({ label }) => label.toLowerCase().includes(name)),
    { icon: "search", label: `Search messages for “${sought}”`, run: () => search(sought) },
  ];
}

/** @param {{start: string}} props */
function Palette({ start }) {
  const [{ text, at }, setState] = useState({ text: start, at: 0 });
  const [mesh, offered] = [useMesh(), useAtom(extensions)];
  const field = useRef(/** @type {HTMLInputElement | null} */ (null));
  const isLine = text.trimStart().startsWith(":");
  const choices = isLine
    ? lineChoices(offered, mesh.agents, text)
    : matching([...builtIn(mesh), ...pluginChoices(offered)], text.trim());

  /** @param {string} line */
  const fill = (line) => {
    setState({ text: line, at: 0 });
    field.current?.focus();
  };
  /** @param {Choice | undefined} choice */
  const choose = (choice) => {
    if (choice?.line && !choice.run) return fill(choice.line);
    closeDialog();
    choice?.run?.();
  };
  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: choices.length - 1 }[event.key];
    const completion = event.key === "Tab" && !event.shiftKey && choices[at]?.line;
    if (step !== undefined) setState({ text, at: (at + step) % choices.length });
    else if (completion && completion !== text) fill(completion);
    else if (event.key === "Enter" && !event.isComposing) choose(choices[at]);
    else return;
    event.preventDefault();
  };
  /** @param {{currentTarget: HTMLInputElement}} event */
  const onInput = (event) => setState({ text: event.currentTarget.value, at: 0 });
  /** @param {Element | null} element */
  const reveal = (element) => void element?.scrollIntoView({ block: "nearest" });
  const options = choices.map(
    (choice, index) => html`
      <li role="option" id="choice-${index}" aria-selected=${index === at}
        ref=${index === at ? reveal : null} onClick=${() => choose(choice)}>
        <${Icon} name=${choice.icon} /><span>${choice.label}</span>
        ${choice.note && html`<small>${choice.note}</small>`}
      </li>`,
  );
  return html`
    <div class="palette">
      <header>
        <${Icon} name=${isLine ? "command" : "search"} />
        <input role="combobox" aria-label="Search or go to" aria-expanded="true"
          aria-controls="choices" ref=${field} value=${text}
          aria-activedescendant="choice-${at}" autofocus autocomplete="off" autocapitalize="off"
          placeholder="An agent, a channel, a command, or words to find"
          onInput=${onInput} onKeyDown=${onKeyDown} />
        <${Button} look="quiet" icon="close" label="Close" onClick=${closeDialog} />
      </header>
      <ul id="choices" role="listbox">${options}</ul>
    </div>`;
}
