// Other people's text, and numbers, made fit to show.

/** Without control characters, or those that override the direction of writing.
 * @param {string} text */
export function safe(text) {
  return text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

/** With nothing hidden, for text that a person is asked to approve. @param {string} text */
export function escaped(text) {
  const hidden = /(?![\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;
  return text.replace(hidden, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);
}

/** As much of the start of a text as one line could show. @param {string} text */
export function opening(text) {
  return safe(text.slice(0, 200)).replace(/\s+/g, " ").trim();
}

/** @param {number} number @param {string} noun @param {string} [plural] */
export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString()} ${number === 1 ? noun : plural}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** In its two largest units, as `2h 5m`. @param {number} ms */
export function duration(ms) {
  const seconds = Math.round(ms / 1_000);
  const amounts = [seconds / 86_400, (seconds / 3_600) % 24, (seconds / 60) % 60, seconds % 60];
  const parts = amounts.map((amount, at) => (amount < 1 ? "" : Math.floor(amount) + "dhms"[at]));
  const first = parts.findIndex(Boolean);
  return first < 0 ? "<1s" : `${parts[first]} ${parts[first + 1] ?? ""}`.trim();
}

/** Only its spacing changes. To parse it would round numbers and reorder keys.
 * @param {string} json */
export function indentJson(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(depth)}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\[\s*\]|\{\s*\}|[[\]{},:]|\s+/g, (token) => {
    if (token === "[" || token === "{") depth += 1;
    if (token === "]" || token === "}") depth -= 1;
    if (["[", "{", ","].includes(token)) return token + newLine();
    if (["]", "}"].includes(token)) return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
}

/** A list as people type one. @param {string} text */
export function words(text) {
  return text.split(/[\s,]+/).filter(Boolean);
}

/** The node's messages start in lower case and have no full stop. `names` keep their case.
 * @param {string} text @param {string[]} names */
export function sentence(text, names) {
  const capital = (/** @type {string} */ word) =>
    names.includes(word) ? word : word.replace(/./u, (it) => it.toUpperCase());
  return text.replace(/^\p{Ll}+(?=\s)/u, capital).replace(/[^.?!]$/, "$&.");
}
