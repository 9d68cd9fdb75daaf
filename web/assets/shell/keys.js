// Keys that work anywhere but in a field or a terminal.

import { useEffect } from "preact/hooks";
import { extensions } from "../node/extensions.js";
import { dialog, inform } from "../ui/dialog.js";
import { isField } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { drawerOpen } from "../ui/page.js";
import { go } from "../ui/router.js";
import { safe } from "../ui/text.js";
import { runLine } from "../views/plugins/commands.js";
import { chordOf, parseChord } from "./chords.js";
import { openPalette } from "./palette.js";
import { PLACES } from "./places.js";

/** @type {Record<string, (() => void) | undefined>} */
const ACTIONS = {
  "/": () => openPalette(),
  ":": () => openPalette(":"),
  "?": showKeys,
  A: () => push("Shift+A"),
  "!": () => push("!"),
};

/** No plugin gets these: the page's own, and those that copy, scroll and work its controls. */
const TAKEN = [
  ...Object.keys(ACTIONS),
  ..."g ctrl-k ctrl-c esc enter space tab shift-tab".split(" "),
  ..."up down left right pageup pagedown home end".split(" "),
];

export function useShortcuts() {
  useEffect(() => {
    let previous = "";
    /** @param {KeyboardEvent} event */
    const press = (event) => {
      if (event.defaultPrevented || dialog.value) return;
      const action = actionOf(event, previous) ?? pluginActionOf(event, previous);
      previous = event.key;
      if (action) {
        event.preventDefault();
        action();
      }
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}

/** @param {KeyboardEvent} event @param {string} previous @returns {(() => void) | undefined} */
function actionOf({ key, ctrlKey, metaKey, repeat, target }, previous) {
  if (ctrlKey || metaKey) return key === "k" ? ACTIONS["/"] : undefined;
  const isTyping = isField(target);
  if (key === "Escape") {
    return () => {
      drawerOpen.value = false;
      if (isTyping) document.querySelector("main")?.focus();
    };
  }
  if (isTyping || repeat) return;
  const place = PLACES.find((it) => previous === "g" && it.key === key);
  if (place) return () => go(place.path);
  return ACTIONS[key];
}

function pluginKeys() {
  return extensions.value.keys
    .map(({ key, line }) => ({ chord: parseChord(key), line }))
    .filter(({ chord }) => !TAKEN.includes(chord));
}

/** @param {KeyboardEvent} event @param {string} previous */
function pluginActionOf(event, previous) {
  if (event.metaKey || event.repeat || previous === "g" || isField(event.target)) return;
  const binding = pluginKeys().findLast(({ chord }) => chord === chordOf(event));
  return binding && (() => runLine(binding.line));
}

/** Through its button, so that a key does only what the page is offering. @param {string} keys */
function push(keys) {
  const button = document.querySelector(`[aria-keyshortcuts='${keys}']`);
  if (button instanceof HTMLElement) button.click();
}

export function showKeys() {
  const keys = [
    ["Search, go anywhere, or run a command", "/", "Ctrl K"],
    ["Run a plugin's command", ":"],
    ...PLACES.map(({ title, key }) => [title, `g ${key}`]),
    ["Accept the first person whose request is shown", "Shift A"],
    ["Open a shell beside the agent in view", "!"],
    ["Send a message", "Enter"],
    ["Start a new line in it", "Shift Enter"],
    ["Submit a form", "Ctrl Enter"],
    ["Leave a field or a dialog", "Esc"],
    ["Leave a terminal", "Ctrl \\"],
    ["Select lines in a panel", "↑ ↓", "Shift ↑ ↓"],
    ["Comment on them", "Enter"],
    ...pluginKeys().map(({ chord, line }) => [`:${safe(line)}`, chord]),
  ];
  const rows = keys.map(
    ([does, ...chords]) =>
      html`<dt>${does}</dt><dd>${chords.map((it) => html`<kbd>${it}</kbd>`)}</dd>`,
  );
  inform("Keys", html`<dl class="keys">${rows}</dl>`);
}
