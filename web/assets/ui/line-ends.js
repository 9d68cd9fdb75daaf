// A text box turns every line end into a line feed. These keep a text's own line ends, and its
// byte order mark, through an edit.

const BOM = "\ufeff";
const LINE_END = /\r\n?|\n/g;

/** @param {string} text */
export function asShown(text) {
  return text.replace(/^\ufeff/, "").replace(LINE_END, "\n");
}

/** Makes in `text` the edit that has left its box holding `shown`. Called on every input, it sees
 * one changed stretch at a time, and so needs no diff.
 * @param {string} text @param {string} shown */
export function applyEdit(text, shown) {
  const mark = text.startsWith(BOM) ? BOM : "";
  if (!text.includes("\r")) return mark + shown;
  const [before, ends] = [asShown(text), text.match(LINE_END) ?? []];
  const most = Math.min(before.length, shown.length);
  let [head, tail] = [0, 0];
  while (head < most && before[head] === shown[head]) head += 1;
  while (head + tail < most && before.at(-1 - tail) === shown.at(-1 - tail)) tail += 1;

  const breaks = (/** @type {string} */ part) => part.split("\n").length - 1;
  const first = breaks(before.slice(0, head));
  const removed = breaks(before.slice(head, before.length - tail));
  const added = breaks(shown.slice(head, shown.length - tail));
  // A new line ends as the one that it replaces did, or else as the one that it splits.
  const endOf = (/** @type {number} */ line) =>
    line < first + added
      ? ends[Math.min(line, first + removed, ends.length - 1)]
      : ends[line - added + removed];
  let line = 0;
  return mark + shown.replace(/\n/g, () => endOf(line++));
}
