// Where the person is: the parts of the address after `#/`, and its options after `?`.

import { Atom } from "./atom.js";

function read() {
  try {
    return location.hash.split("?")[0].split("/").slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

const readOptions = () => new URLSearchParams(location.hash.split("?")[1]);

export const route = new Atom(read());
/** `at` is the message at which a view opens, and `shell` the tab beside an agent's. */
export const options = new Atom(readOptions());

addEventListener("hashchange", () => {
  options.value = readOptions();
  route.value = read();
});

/** @param {...string} parts */
export function href(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

/** @param {string} address @param {Record<string, string>} options */
export function withOptions(address, options) {
  return `${address}?${new URLSearchParams(options)}`;
}

/** @param {...string} parts */
export function go(...parts) {
  location.hash = href(...parts);
}
