// Joins an emulator to a tab, and does so again whenever the connection is lost.

import { follow } from "../../node/api.js";
import { decode } from "./emulator.js";

/** @typedef {"connecting" | "live" | {ending: string} | import("../../node/api.js").Failure} State */

const RETRY_MS = 1_000;
/** Bytes of input in one message. */
const PIECE = 32 << 10;
/** Past this much undrawn output it is quicker to start again from a fresh screen. */
const MOST_UNDRAWN = 4 << 20;
const FULL_RESET = "\x1bc";

/**
 * @param {import("@xterm/xterm").Terminal} terminal
 * @param {string} name
 * @param {(state: State) => void} report
 * @returns {() => void} Detaches.
 */
export function attach(terminal, name, report) {
  /** @type {ReturnType<typeof follow>} */
  let stream;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let [isLive, undrawn] = [false, 0];
  const size = () => ({ cols: terminal.cols, rows: terminal.rows });

  /** @param {State} state */
  const end = (state) => {
    stream.close();
    isLive = false;
    report(state);
    if (typeof state === "string" || !("ending" in state)) timer = setTimeout(connect, RETRY_MS);
  };

  const connect = () => {
    const asked = size();
    /** @param {Mesh.Line<never>} line */
    const hear = ({ output, ending }) => {
      if (ending !== undefined) return end({ ending });
      if (output === undefined) return;
      if (!isLive) {
        isLive = true;
        terminal.write(FULL_RESET);
        if (asked.cols !== terminal.cols || asked.rows !== terminal.rows)
          stream.send({ resize: size() });
        report("live");
      }
      undrawn += output.length;
      terminal.write(decode(output), () => {
        undrawn -= output.length;
      });
      if (undrawn > MOST_UNDRAWN) end("connecting");
    };
    stream = follow({ op: "attach", name, size: asked }, hear, end);
  };

  /** Keys that come while the link is down are dropped: late, they could answer anything.
   * @param {Uint8Array} bytes */
  const type = (bytes) => {
    for (let at = 0; isLive && at < bytes.length; at += PIECE) {
      stream.send({ input: btoa(String.fromCharCode(...bytes.subarray(at, at + PIECE))) });
    }
  };
  const listeners = [
    terminal.onData((text) => type(new TextEncoder().encode(text))),
    terminal.onBinary((text) => type(Uint8Array.from(text, (it) => it.charCodeAt(0)))),
    terminal.onResize(() => isLive && stream.send({ resize: size() })),
  ];

  report("connecting");
  connect();
  return () => {
    clearTimeout(timer);
    stream.close();
    for (const listener of listeners) listener.dispose();
  };
}
