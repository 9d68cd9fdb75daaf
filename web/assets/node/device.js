// This browser as a paired device: its code, its service worker, and its subscription to pushes.

import { Atom } from "../ui/atom.js";
import { Failure, post } from "./api.js";
import { keepLinked, outage, relink, status } from "./link.js";
import { endpoint, isProxied, keepKey } from "./session.js";

/** A phone that has slept this long may hold sockets that are dead, and have not closed. */
const ASLEEP_MS = 20_000;
const WORKER = "/worker.js";

/** The code in the address that was opened. */
export const offeredCode = new Atom("");
/** `isOn` is whether the server pushes to the subscription that this browser has. */
export const device = new Atom(/** @type {(Mesh.Device & {isOn: boolean}) | null} */ (null));

/** Safari on an iPhone or iPad, which gives pushes only to an installed page, and gives that
 * storage of its own. */
export const mustInstall =
  "standalone" in navigator && !navigator.standalone && navigator.maxTouchPoints > 0;

/** Call it before anything else reads the address. */
export function startDevice() {
  if (!isProxied) return;
  takeCode();
  addEventListener("hashchange", takeCode);
  let hiddenAt = 0;
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) hiddenAt = Date.now();
    else if (Date.now() - hiddenAt > ASLEEP_MS) relink();
  });
  let wasLinked = false;
  const notice = () => {
    const isLinked = !!status.value && !outage.value;
    // If it fails, so has the link, and the next one tries again.
    if (isLinked && !wasLinked) refresh().catch(() => {});
    wasLinked = isLinked;
  };
  status.watch(notice);
  outage.watch(notice);
  navigator.serviceWorker?.addEventListener("message", ({ data }) => {
    location.hash = data.hash;
  });
}

function takeCode() {
  const code = new URLSearchParams(location.hash.slice(1)).get("pair");
  if (code === null) return;
  history.replaceState(null, "", "/");
  offeredCode.value = code;
}

/** @param {string} code */
export async function pair(code) {
  keepKey((await post("/api/pair", JSON.stringify({ code }))).key);
  offeredCode.value = "";
  // Or the browser may drop the key when it is short of room.
  navigator.storage?.persist?.();
  await keepLinked();
}

/** @type {{createScriptURL: (url: string) => string} | undefined} */
let policy;

/** It fails where the browser allows no service worker, as in some private windows. */
async function pushManager() {
  policy ??= window.trustedTypes?.createPolicy("worker", { createScriptURL: () => WORKER });
  await navigator.serviceWorker?.register(policy?.createScriptURL(WORKER) ?? WORKER);
  return (await navigator.serviceWorker?.ready)?.pushManager;
}

async function subscription() {
  return (await pushManager())?.getSubscription();
}

/** @param {PushSubscription | null} held */
function tellServer(held) {
  return post(endpoint("subscription"), JSON.stringify(held));
}

export async function refresh() {
  /** @type {Mesh.Device} */
  const known = await post(endpoint("device"), "");
  const held = await subscription().catch(() => null);
  const isOn = !!held && !!known.endpoint;
  // A browser may replace its subscription.
  if (isOn && held.endpoint !== known.endpoint) await tellServer(held);
  device.value = { ...known, isOn };
}

/** Only from a tap, or the browser will not ask. */
export async function turnOn() {
  const permission = await window.Notification?.requestPermission();
  const manager = await pushManager();
  if (!permission || !manager) {
    const hint = "use a window that is not private, or another browser";
    throw new Failure({ code: "no_push", message: "this browser has no Web Push", hint });
  }
  if (permission !== "granted") {
    const hint = "allow them in its settings for this site, and try again";
    throw new Failure({ code: "no_push", message: "the browser blocks notifications", hint });
  }
  // One that is left over may have ended, or be for another key.
  await (await manager.getSubscription())?.unsubscribe();
  const applicationServerKey = device.value?.push_key;
  await tellServer(await manager.subscribe({ userVisibleOnly: true, applicationServerKey }));
  await refresh();
}

export async function turnOff() {
  await tellServer(null);
  await (await subscription())?.unsubscribe();
  await refresh();
}
