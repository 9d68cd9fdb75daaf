// Finds any view, channel, agent or command by name, or else searches the messages.

import { useState } from "preact/hooks";
import { useMesh } from "../node/mesh.js";
import { closeDialog, openDialog } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icon.js";
import { Button } from "../ui/parts.js";
import { go } from "../ui/router.js";
import { startAgent } from "../views/agents.js";
import { makeChannel } from "../views/chat/channel.js";
import { search } from "../views/chat/search.js";
import { invite } from "../views/overview/invite.js";
import { addTask } from "../views/tasks/actions.js";
import { PLACES } from "./places.js";

/** @typedef {[icon: import("../ui/icon.js").IconName, label: string, run: () => unknown]} Choice */

export function openPalette() {
  openDialog("Search or go to", html`<${Palette} />`);
}

/** @param {import("../node/mesh.js").Known} mesh @returns {Choice[]} */
function everything(mesh) {
  /** @type {(icon: Choice[0], label: string, ...to: string[]) => Choice} */
  const place = (icon, label, ...to) => [icon, label, () => go(...to)];
  return [
    ...PLACES.map(({ icon, title, path }) => place(icon, title, path)),
    ...mesh.channels.map(({ name, archived }) =>
      place("channel", archived ? `${name} (archived)` : name, "channels", name),
    ),
    ...mesh.agents.flatMap(({ name }) => [
      place("terminal", name, "agents", name),
      place("message", `Message ${name}`, "agents", name, "messages"),
    ]),
    ["play", "Start an agent", () => startAgent(mesh)],
    ["plus", "Add a task", () => addTask(mesh)],
    ["plus", "Make a channel", () => makeChannel()],
    ["host", "Invite a machine", () => invite(mesh)],
  ];
}

function Palette() {
  const [{ text, at }, setState] = useState({ text: "", at: 0 });
  const sought = text.trim();
  const name = sought.toLowerCase().replace(/^[#@]/, "");
  const choices = everything(useMesh()).filter(([, label]) => label.toLowerCase().includes(name));
  if (sought) choices.push(["search", `Search messages for “${sought}”`, () => search(sought)]);

  /** @param {Choice | undefined} choice */
  const choose = (choice) => {
    closeDialog();
    choice?.[2]();
  };
  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: choices.length - 1 }[event.key];
    if (step !== undefined) setState({ text, at: (at + step) % choices.length });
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
        <${Icon} name=${choice[0]} /><span>${choice[1]}</span>
      </li>`,
  );
  return html`
    <div class="palette">
      <header>
        <${Icon} name="search" />
        <input role="combobox" aria-label="Search or go to" aria-expanded="true"
          aria-controls="choices"
          aria-activedescendant="choice-${at}" autofocus autocomplete="off" autocapitalize="off"
          placeholder="An agent, a channel, a command, or words to find"
          onInput=${onInput} onKeyDown=${onKeyDown} />
        <${Button} look="quiet" icon="close" label="Close" onClick=${closeDialog} />
      </header>
      <ul id="choices" role="listbox">${options}</ul>
    </div>`;
}
