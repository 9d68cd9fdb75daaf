// Pane 0: the agent's terminal, and why it is not live when it is not.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, Failure } from "../../node/api.js";
import { useAtom } from "../../ui/atom.js";
import { dialog } from "../../ui/dialog.js";
import { narrow, useResize } from "../../ui/hooks.js";
import { classes, html } from "../../ui/html.js";
import { Said, Trouble } from "../../ui/parts.js";
import { safe } from "../../ui/text.js";
import { openEmulator } from "./emulator.js";
import { attach } from "./viewer.js";

/** What a phone's keyboard lacks. */
const KEYS = { Esc: "\x1b", Tab: "\t", "^C": "\x03", Enter: "\r" };
const ARROWS = { "←": "D", "↓": "B", "↑": "A", "→": "C" };

/** `cut` is why the tab cannot be reached, if that is known.
 * @param {{agent: Mesh.Agent, cut: string | null}} props */
export function Terminal({ agent: { name, pid, state: agentState }, cut }) {
  const host = useRef(/** @type {HTMLElement | null} */ (null));
  const [emulator, setEmulator] = useState(
    /** @type {ReturnType<typeof openEmulator> | null} */ (null),
  );
  const [state, setState] = useState(/** @type {import("./viewer.js").State} */ ("connecting"));
  const isStopped = agentState === "stopped";
  const terminal = emulator?.terminal;

  useLayoutEffect(() => {
    if (!host.current) return;
    const opened = openEmulator(host.current);
    setEmulator(opened);
    return () => opened.terminal.dispose();
  }, []);

  // It takes the keys when it opens and when its program starts again, once no dialog is in the way.
  const wantsKeys = useRef(true);
  const hasDialog = !!useAtom(dialog);
  useEffect(() => {
    wantsKeys.current ||= isStopped;
    if (!terminal || isStopped || hasDialog || !wantsKeys.current) return;
    wantsKeys.current = false;
    const isTyping = document.activeElement?.matches("input, .composer *, .waiting *");
    if (!narrow.value && !isTyping) terminal.focus();
  }, [terminal, isStopped, hasDialog]);
  useResize(host, () => emulator?.fit());

  // A new `pid` is a new program, and so a new tab.
  useEffect(() => {
    if (!terminal || cut) return;
    if (!isStopped) return attach(terminal, name, setState);
    let isWanted = true;
    const show = (/** @type {{text: string}} */ { text }) =>
      isWanted && terminal.write(`\x1bc\x1b[?25l${safe(text).replaceAll("\n", "\r\n")}`);
    call("screen", { name, history: true }).then(show, () => {});
    return () => {
      isWanted = false;
    };
  }, [terminal, name, pid, isStopped, !cut]);

  const notice = explain(state, cut, isStopped);
  return html`
    <div class=${classes("screen", notice && "inactive")} ref=${host}
      data-live=${!notice && state === "live"} />
    ${notice && html`<div class="notice" role="status">${notice}</div>`}
    ${useAtom(narrow) && terminal && html`<${Keys} terminal=${terminal} />`}`;
}

/** @param {import("./viewer.js").State} state @param {string | null} cut
 * @param {boolean} isStopped */
function explain(state, cut, isStopped) {
  if (cut) return html`<span><${Said} text=${cut} /> Keys are dropped until it is back.</span>`;
  if (typeof state === "object" && "ending" in state) return `Its program ${state.ending}.`;
  if (isStopped) return "It has stopped. This is its last screen.";
  return state instanceof Failure && html`<${Trouble} error=${state} />`;
}

/** @param {{terminal: import("@xterm/xterm").Terminal}} props */
function Keys({ terminal }) {
  /** @param {string} label @param {() => string} bytes */
  const key = (label, bytes) => html`
    <button type="button" onClick=${() => terminal.input(bytes())}
      onMouseDown=${(/** @type {MouseEvent} */ event) => event.preventDefault()}>${label}</button>`;
  const lead = () => (terminal.modes.applicationCursorKeysMode ? "\x1bO" : "\x1b[");
  return html`
    <div class="keybar" data-repeats>
      ${Object.entries(KEYS).map(([label, bytes]) => key(label, () => bytes))}
      ${Object.entries(ARROWS).map(([label, last]) => key(label, () => lead() + last))}
    </div>`;
}
