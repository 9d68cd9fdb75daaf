// A value outside any component, which components can watch.

import { useLayoutEffect, useState } from "preact/hooks";

/** @template T */
export class Atom {
  /** @type {Set<(value: T) => void>} */
  #watchers = new Set();
  #value;

  /** @param {T} value */
  constructor(value) {
    this.#value = value;
  }

  get value() {
    return this.#value;
  }

  set value(value) {
    if (value === this.#value) return;
    this.#value = value;
    for (const watcher of [...this.#watchers]) watcher(value);
  }

  /** @param {(value: T) => void} watcher @returns {() => void} Stops the watching. */
  watch(watcher) {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }
}

/** @template T @param {Atom<T>} atom */
export function useAtom(atom) {
  const [, redraw] = useState({});
  useLayoutEffect(() => atom.watch(() => redraw({})), [atom]);
  return atom.value;
}
