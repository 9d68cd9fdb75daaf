// The key that goes with the cookie. Storage is kept apart by port, which cookies are not.

const KEY = "key";

/** Whether the page came through the person's own proxy, where only paired devices get in. */
export const isProxied = location.protocol === "https:";

/** @param {string} key */
export function keepKey(key) {
  localStorage.setItem(KEY, key);
}

/** @param {string} path @param {Record<string, string>} [query] */
export function endpoint(path, query) {
  return `/api/${path}?${new URLSearchParams({ key: localStorage.getItem(KEY) ?? "", ...query })}`;
}

/** Takes the key that a token has bought, and clears both from the address bar. */
export async function enter() {
  const key = new URLSearchParams(location.hash.slice(1)).get(KEY);
  history.replaceState(null, "", `/${key ? "" : location.hash}`);
  // Any site can link here with a wrong key, which must not replace the right one.
  if (key && (await fetch(endpoint("session", { key }))).ok) keepKey(key);
}
