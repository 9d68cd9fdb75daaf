// A terminal emulator that behaves as a tab's program expects of a real one.

import "./inline-styles.js";
import { FitAddon } from "@xterm/addon-fit";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { Terminal } from "@xterm/xterm";
import { FONT_SIZE, fontFamily } from "./cells.js";

/** Dark in both themes, since that is what a tab tells a program that asks. */
const THEME = {
  background: "#101315",
  foreground: "#d9dee0",
  cursor: "#d9dee0",
  selectionBackground: "#2f5450",
  black: "#262b2e",
  red: "#f0787a",
  green: "#7fcf8f",
  yellow: "#e6c070",
  blue: "#78b0f5",
  magenta: "#cd9bf0",
  cyan: "#5fd0c8",
  white: "#c9cfd2",
  brightBlack: "#7b858a",
  brightRed: "#ff9a9b",
  brightGreen: "#a0e6ad",
  brightYellow: "#f5d794",
  brightBlue: "#9fc8fb",
  brightMagenta: "#e0bcf8",
  brightCyan: "#8ce6df",
  brightWhite: "#ffffff",
};

/** @param {string} base64 */
export function decode(base64) {
  return Uint8Array.from(atob(base64), (it) => it.charCodeAt(0));
}

/** @param {HTMLElement} host */
export function openEmulator(host) {
  const terminal = new Terminal({
    allowProposedApi: true,
    fontFamily: fontFamily(),
    fontSize: FONT_SIZE,
    scrollback: 10_000,
    theme: THEME,
  });
  const fitter = new FitAddon();
  terminal.loadAddon(fitter);
  terminal.loadAddon(new Unicode11Addon());
  terminal.unicode.activeVersion = "11";
  terminal.open(host);
  fitter.fit();
  handleKeys(terminal, host);
  handleClipboard(terminal, host);
  return { terminal, fit: () => fitter.fit() };
}

/** Onwards, since Tab would lead from anything earlier back into the terminal. Not to a field,
 * which would take the page's keys. @param {HTMLElement} host */
function focusAfter(host) {
  /** @type {NodeListOf<HTMLElement>} */
  const stops = document.querySelectorAll("main :is(button:enabled, [tabindex='0'])");
  const isAfter = (/** @type {HTMLElement} */ it) =>
    host.compareDocumentPosition(it) === Node.DOCUMENT_POSITION_FOLLOWING;
  const next = [...stops].find(
    (it) => isAfter(it) && it.checkVisibility() && !it.closest("[inert]"),
  );
  (next ?? host.closest("main"))?.focus();
}

/** xterm.js knows neither protocol by which a program asks to tell Shift+Enter from Enter.
 * @param {Terminal} terminal @param {HTMLElement} host */
function handleKeys(terminal, host) {
  let [kitty, modifiesOtherKeys] = [/** @type {number[]} */ ([]), false];
  /** @param {string} prefix @param {string} final @param {(numbers: number[]) => unknown} note */
  const watch = (prefix, final, note) =>
    terminal.parser.registerCsiHandler({ prefix, final }, (numbers) => {
      note(numbers.flat());
      return true;
    });
  watch(">", "u", ([flags]) => kitty.push(flags));
  watch("=", "u", ([flags]) => kitty.splice(-1, 1, flags));
  watch("<", "u", ([count]) => kitty.splice(-(count || 1)));
  watch(">", "m", ([, level]) => {
    modifiesOtherKeys = level > 0;
  });
  terminal.parser.registerEscHandler({ final: "c" }, () => {
    [kitty, modifiesOtherKeys] = [[], false];
    return false;
  });

  terminal.attachCustomKeyEventHandler((event) => {
    const { type, key, ctrlKey, shiftKey } = event;
    // Left to the browser, which copies.
    if (ctrlKey && key === "c" && terminal.hasSelection()) {
      setTimeout(() => terminal.clearSelection());
      return false;
    }
    const shiftEnter = kitty.at(-1) ? "\x1b[13;2u" : modifiesOtherKeys && "\x1b[27;2;13~";
    if (type !== "keydown") return true;
    if (ctrlKey && key === "\\") focusAfter(host);
    else if (shiftKey && key === "Enter" && shiftEnter) terminal.input(shiftEnter);
    else return true;
    event.preventDefault();
    return false;
  });
}

/** @param {Terminal} terminal @param {HTMLElement} host */
function handleClipboard(terminal, host) {
  // An escape inside a paste could end it early, and have the rest taken for keys.
  /** @param {ClipboardEvent} event */
  const paste = (event) => {
    event.preventDefault();
    event.stopPropagation();
    terminal.paste(event.clipboardData?.getData("text/plain").replaceAll("\x1b", "") ?? "");
  };
  host.addEventListener("paste", paste, { capture: true });

  // A program may copy only while the person is in its terminal.
  terminal.parser.registerOscHandler(52, (data) => {
    const copy = async () =>
      navigator.clipboard.writeText(new TextDecoder().decode(decode(data.split(";")[1])));
    if (host.contains(document.activeElement)) copy().catch(() => {});
    return true;
  });
}
