// The node lays a tab out in character cells.

import { useState } from "preact/hooks";
import { useResize } from "../../ui/hooks.js";

export const FONT_SIZE = 13;
/** As `.row` has it in tab.css. */
export const ROW_HEIGHT = 18;

export function fontFamily() {
  return getComputedStyle(document.documentElement).getPropertyValue("--mono");
}

function cellWidth() {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  if (pen) pen.font = `${FONT_SIZE}px ${fontFamily()}`;
  return pen?.measureText("0").width ?? FONT_SIZE;
}

/** How many fit in an element, once it is laid out.
 * @param {{current: HTMLElement | null}} ref @param {number} [margin] Pixels of its width.
 * @param {number} [rowHeight] */
export function useCells(ref, margin = 0, rowHeight = ROW_HEIGHT) {
  const [size, setSize] = useState(/** @type {Mesh.Size | null} */ (null));
  useResize(ref, () => {
    const { clientWidth = 0, clientHeight = 0 } = ref.current ?? {};
    const cols = Math.max(2, Math.floor((clientWidth - margin) / cellWidth()));
    const rows = Math.max(1, Math.floor(clientHeight / rowHeight));
    if (cols !== size?.cols || rows !== size.rows) setSize({ cols, rows });
  });
  return size;
}
