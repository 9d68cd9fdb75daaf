// Keys that work anywhere but in a field or a terminal.

import { useEffect } from "preact/hooks";
import { dialog, inform } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { drawerOpen } from "../ui/page.js";
import { go } from "../ui/router.js";
import { openPalette } from "./palette.js";
import { PLACES } from "./places.js";

export function useShortcuts() {
  useEffect(() => {
    let previous = "";
    /** @param {KeyboardEvent} event */
    const press = (event) => {
      if (event.defaultPrevented || dialog.value) return;
      const action = actionOf(event, previous);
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
  if (ctrlKey || metaKey) return key === "k" ? openPalette : undefined;
  const isTyping = target instanceof HTMLElement && target.matches("input, textarea, select");
  if (key === "Escape") {
    return () => {
      drawerOpen.value = false;
      if (isTyping) document.querySelector("main")?.focus();
    };
  }
  if (isTyping || repeat) return;
  const place = PLACES.find((it) => previous === "g" && it.key === key);
  if (place) return () => go(place.path);
  return { "/": openPalette, "?": showKeys, A: () => push("Shift+A"), "!": () => push("!") }[key];
}

/** Through its button, so that a key does only what the page is offering. @param {string} keys */
function push(keys) {
  const button = document.querySelector(`[aria-keyshortcuts='${keys}']`);
  if (button instanceof HTMLElement) button.click();
}

export function showKeys() {
  const keys = [
    ["Search, go anywhere, or run a command", "/", "Ctrl K"],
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
  ];
  const rows = keys.map(
    ([does, ...chords]) =>
      html`<dt>${does}</dt><dd>${chords.map((it) => html`<kbd>${it}</kbd>`)}</dd>`,
  );
  inform("Keys", html`<dl class="keys">${rows}</dl>`);
}
