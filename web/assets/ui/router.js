// Where the person is: the parts of the address after `#/`.

import { Atom } from "./atom.js";

function read() {
  try {
    return location.hash.split("/").slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

export const route = new Atom(read());

addEventListener("hashchange", () => {
  route.value = read();
});

/** @param {...string} parts */
export function href(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

/** @param {...string} parts */
export function go(...parts) {
  location.hash = href(...parts);
}
