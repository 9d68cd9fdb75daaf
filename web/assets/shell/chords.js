// Keys as `tui.toml` and plugins write them, such as `D`, `ctrl-t` or `f5`.

/** Where that name is not the browser's own in lower case. @type {Record<string, string>} */
const NAMES = {
  " ": "space",
  Escape: "esc",
  ArrowUp: "up",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
};

/** The one way to write each. A character carries its own case, and so takes no `shift`.
 * @param {string} key @param {{ctrl: boolean, alt: boolean, shift: boolean}} held */
function chord(key, { ctrl, alt, shift }) {
  const isCharacter = [...key].length === 1;
  const plain = ctrl || !isCharacter ? key.toLowerCase() : key;
  const last = isCharacter && shift ? plain.toUpperCase() : plain;
  return [ctrl && "ctrl", alt && "alt", shift && !isCharacter && "shift", last]
    .filter(Boolean)
    .join("-");
}

/** @param {string} text */
export function parseChord(text) {
  const [, held = "", key = ""] =
    /^((?:(?:ctrl|alt|shift)\s*[-+]\s*)*)(.+)$/i.exec(text.trim()) ?? [];
  const has = (/** @type {string} */ name) => held.toLowerCase().includes(name);
  return chord(key, { ctrl: has("ctrl"), alt: has("alt"), shift: has("shift") });
}

/** @param {KeyboardEvent} event */
export function chordOf(event) {
  const { key, code, ctrlKey, altKey, shiftKey } = event;
  // AltGr only chooses the character, though Windows reports Ctrl and Alt with it.
  const isPlain = event.getModifierState("AltGraph");
  // On a Mac, Alt turns a letter into a symbol.
  const letter = altKey && !isPlain && !/^[ -~]$/.test(key) && /^Key(.)$/.exec(code)?.[1];
  const name = letter ? letter.toLowerCase() : (NAMES[key] ?? key);
  return chord(name, { ctrl: ctrlKey && !isPlain, alt: altKey && !isPlain, shift: shiftKey });
}
