// What survives a reload. It belongs to one browser tab, and goes when that closes.

/** @param {string} name @returns {any} Null if nothing is kept. */
export function recall(name) {
  return JSON.parse(sessionStorage.getItem(name) ?? "null");
}

/** @param {string} name @param {unknown} value Null keeps nothing. */
export function keep(name, value) {
  sessionStorage.removeItem(name);
  try {
    if (value !== null) sessionStorage.setItem(name, JSON.stringify(value));
  } catch {
    // Storage is full. The page still asks before it is left.
  }
}

/** Has the browser ask before the page is closed or reloaded. @param {() => boolean} isNeeded */
export function guardExit(isNeeded) {
  addEventListener("beforeunload", (event) => {
    if (isNeeded()) event.preventDefault();
  });
}
