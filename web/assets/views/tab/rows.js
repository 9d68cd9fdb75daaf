// A window on a panel. The node wraps and colours the rows, and only those near the view are held.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call } from "../../node/api.js";
import { tell } from "../../ui/toast.js";
import { ROW_HEIGHT } from "./cells.js";

/** The window moves in steps of this many rows, and has two steps to spare on each side. */
const STEP = 50;
const RETRY_MS = 1_000;

/** @typedef {Mesh.Rows & {width: number, scrollTo?: number}} Held */

/**
 * @param {{agent: string, pane: string}} address
 * @param {Mesh.Pane} pane
 * @param {Mesh.Size | null} size
 * @param {{current: HTMLElement | null}} scroller
 */
export function useRows(address, { revision, pointed, format }, size, scroller) {
  const [held, hold] = useState(
    /** @type {Held} */ ({ from: 0, total: 0, revision: 0, width: 0, rows: [], selection: null }),
  );
  // The rows and the selection in them change together, and a reply may come before a render.
  const latest = useRef(held);
  const keep = (/** @type {Held} */ next) => {
    latest.current = next;
    hold(next);
  };
  const [step, setStep] = useState(0);
  const [rounds, setRounds] = useState(0);
  const state = useRef({ asking: false, asked: "", pointed: -1, revision, isUsed: false }).current;

  // One request at a time, so that a panel which changes faster than it can be read still shows.
  useLayoutEffect(() => {
    const wanted = JSON.stringify([revision, pointed, size, step]);
    const view = scroller.current;
    if (!size || !view || state.asking || state.asked === wanted) return;
    const isAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < ROW_HEIGHT;
    const [wasPointed, isPointed] = [state.pointed, state.pointed !== pointed];
    const isTailing = format === "tail" && isAtEnd && state.revision !== revision;
    const from = isTailing ? Number.MAX_SAFE_INTEGER : Math.max(0, step - 2) * STEP;
    // Without `from`, the node gives what is highlighted.
    const part = isPointed ? { count: size.rows } : { from, count: size.rows + 5 * STEP };
    Object.assign(state, { asking: true, asked: isPointed ? "" : wanted, pointed, revision });
    const [{ selection: asked }, width] = [latest.current, size.cols];
    const take = (/** @type {Mesh.Rows} */ rows) => {
      let { selection } = latest.current;
      if (selection && (selection.revision !== rows.revision || selection.width !== width)) {
        // The old rows stay until the node has said where this selection is in the new.
        if (selection !== asked) return Object.assign(state, { asked: "", pointed: wasPointed });
        selection = rows.selection ?? null;
        if (!selection && !state.isUsed) tell("The selected lines have changed; select them again");
      }
      const scrollTo = isPointed ? rows.from : isTailing ? rows.total : undefined;
      return keep({ ...rows, width, selection, scrollTo });
    };
    const rest = async () => {
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
      state.asked = "";
    };
    call("rows", { ...address, width, selection: asked, ...part })
      .then(take, rest)
      .finally(() => {
        state.asking = false;
        setRounds(rounds + 1);
      });
  });

  const onScroll = () =>
    setStep(Math.floor((scroller.current?.scrollTop ?? 0) / ROW_HEIGHT / STEP));
  useLayoutEffect(() => {
    if (held.scrollTo === undefined) return;
    scroller.current?.scrollTo(0, held.scrollTo * ROW_HEIGHT);
    onScroll();
  }, [held.rows]);

  /** A row of those that are shown. @param {number} cursor @param {boolean} extend */
  const select = (cursor, extend) => {
    const { revision, width, selection } = held;
    const anchor = extend && selection ? selection.anchor : cursor;
    state.isUsed = false;
    keep({ ...held, selection: { revision, width, anchor, cursor } });
  };

  /** A selection that has been commented on can go without a word. */
  const markUsed = () => {
    state.isUsed = true;
  };

  return { ...held, onScroll, select, markUsed };
}
