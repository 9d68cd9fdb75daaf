// What components watch of the browser.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { Atom } from "./atom.js";

const phone = matchMedia("(max-width: 760px)");
export const narrow = new Atom(phone.matches);
phone.addEventListener("change", () => {
  narrow.value = phone.matches;
});

/** An on-screen keyboard has no Shift+Enter. */
export function hasTouchKeyboard() {
  return narrow.value || matchMedia("(pointer: coarse)").matches;
}

/** Whether keys are typed into it. A terminal has a field too. @param {EventTarget | null} target */
export function isField(target) {
  return target instanceof HTMLElement && target.matches("input, textarea, select");
}

/** Nothing counts as read while the page is out of sight. */
export const hidden = new Atom(document.hidden);
document.addEventListener("visibilitychange", () => {
  hidden.value = document.hidden;
});

/** Calls back once the element is laid out, and whenever its size changes.
 * @param {{current: Element | null}} ref @param {() => void} resized */
export function useResize(ref, resized) {
  const [latest] = useState({ resized });
  latest.resized = resized;
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => latest.resized());
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, [ref, latest]);
}

/** A request that has just come, or moved up, could take a click that was meant for another. */
export const SETTLING_MS = 600;

/** Whether `value` has been the same for a while. @param {unknown} value @param {number} ms */
export function useSteady(value, ms) {
  const [steady, setSteady] = useState(/** @type {unknown} */ (Symbol()));
  useEffect(() => {
    const timer = setTimeout(() => setSteady(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return steady === value;
}
