// Line icons on a grid of 24.

import { html } from "./html.js";

/** @param {number} x @param {number} y @param {number} r */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
/** @param {number} x @param {number} y @param {number} w @param {number} h */
const box = (x, y, w, h) =>
  `M${x + 2} ${y}h${w - 4}q2 0 2 2v${h - 4}q0 2-2 2h${4 - w}q-2 0-2-2v${4 - h}q0-2 2-2`;

const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1",
  back: "m14 6-6 6 6 6",
  bell: "M6 10a6 6 0 0 1 12 0v4l2 3H4l2-3zM10 20.5h4",
  branch: `${ring(7, 5.5, 2)}${ring(7, 18.5, 2)}${ring(17, 8, 2)}M7 7.5v9M17 10c0 5-10 2-10 6.5`,
  channel: "M10 4 8 20M16 4l-2 16M5 9h15M4 15h15",
  chart: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  check: "m5 12.5 4.5 4.5L19 7.5",
  claim: `${box(5, 10.5, 14, 10)}M8 10.5V8a4 4 0 0 1 8 0v2.5`,
  clip: "m19 11.5-7 7a4.5 4.5 0 0 1-6.5-6.5l7.5-7.5a3 3 0 0 1 4.3 4.3L10 16a1.4 1.4 0 0 1-2-2l6.5-6.5",
  close: "m6 6 12 12M18 6 6 18",
  command: "m5 7 5 5-5 5M13 17h6",
  copy: `${box(9, 9, 11, 11)}M5.5 15Q4 15 4 13V6q0-2 2-2h7q2 0 2 1.5`,
  down: "M12 5v14m-6-6 6 6 6-6",
  edit: "m4 20 1-4.5L16 4.5q1-1 2 0l1.5 1.5q1 1 0 2l-11 11zM14 7l3 3",
  file: "M14 3H7Q5 3 5 5v14q0 2 2 2h10q2 0 2-2V8zm0 0v5h5M9 13h6M9 17h4",
  gauge: "M5 19a9 9 0 1 1 14 0zM12 14l4-5",
  help: `${ring(12, 12, 9)}M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3q-1 .5-1 1.7M12 16.8v.1`,
  host: `${box(3, 4, 18, 12)}M8 20h8M12 16v4`,
  inbox: "M3 13 6 5h12l3 8v4q0 2-2 2H5q-2 0-2-2zm0 0h5l1.5 3h5l1.5-3h5",
  keys: `${box(2.5, 6, 19, 12)}M7 10h.1M12 10h.1M17 10h.1M8 14h8`,
  menu: "M4 7h16M4 12h16M4 17h16",
  mesh: `${ring(12, 5.5, 2.5)}${ring(5, 18, 2.5)}${ring(19, 18, 2.5)}M10.7 7.8l-4.4 8M13.3 7.8l4.4 8M7.5 18h9`,
  message: "M6 4h12q3 0 3 3v7q0 3-3 3h-7l-5 4v-4q-3 0-3-3V7q0-3 3-3",
  moon: "M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5",
  move: "M4 12h12m-5-5 5 5-5 5M20 5v14",
  panel: `${box(3, 4, 18, 16)}M14 4v16`,
  pause: "M9 5v14M15 5v14",
  people: `${ring(9, 8.5, 3.5)}M2.5 20q1-5.5 6.5-5.5t6.5 5.5M15.5 5.3a3.5 3.5 0 0 1 0 6.4M18 15q3 1.2 3.5 5`,
  persona: `${ring(12, 8, 4)}M4.5 20.5q1-6 7.5-6t7.5 6`,
  play: "M7 4.5v15L19 12z",
  plugin: "M9 3v4M15 3v4M6 7h12v4a6 6 0 0 1-12 0zM12 17v4",
  plus: "M12 5v14M5 12h14",
  reply: "m9 6-5 5 5 5m-5-5h10q6 0 6 7",
  search: `${ring(10.5, 10.5, 6.5)}M15.5 15.5 20 20`,
  send: "M12 19V5m-6 6 6-6 6 6",
  shield: "M12 3 4.5 6v6q0 6.5 7.5 9 7.5-2.5 7.5-9V6zm-3 9 2 2 4-4",
  stop: box(6, 6, 12, 12),
  store: "M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0",
  task: `${box(3, 4, 7, 6)}${box(14, 14, 7, 6)}M6.5 10v4q0 3 3 3H14`,
  terminal: `${box(3, 4, 18, 16)}M7 9.5l3 2.5-3 2.5M13 15h4`,
  theme: `${ring(12, 12, 8)}M12 4v16M12 9l4.5-3.5M12 14l7-5.5M12 19l8-6`,
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {{name: IconName}} props */
export function Icon({ name }) {
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
}
