// The service worker of a paired device: it shows pushes, and opens what a tap is for. It holds no
// secret and caches nothing.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

/** An installed page has no reload button, so this stands in for the browser's error. */
const AWAY = `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>tabmesh</title>
<body style="font-family: system-ui; margin: 30vh 24px 0; text-align: center">
<h1 style="font-size: 20px">Cannot reach tabmesh</h1>
<p>Check this device's network, the proxy, and that <code>tabmesh web</code> runs.
This page tries again by itself.</p>
<script>setTimeout(() => location.reload(), 3000)</script>`;

worker.addEventListener("install", () => worker.skipWaiting());

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.mode !== "navigate" || new URL(request.url).pathname !== "/") return;
  const away = () =>
    new Response(AWAY, { headers: { "content-type": "text/html; charset=utf-8" } });
  event.respondWith(fetch(request).then((it) => (it.status < 500 ? it : away()), away));
});

worker.addEventListener("push", (event) => {
  const { title, body, tag, view } = event.data?.json() ?? { title: "tabmesh", view: "" };
  const look = { icon: "/icons/192.png", badge: "/icons/badge-96.png" };
  event.waitUntil(worker.registration.showNotification(title, { body, tag, data: view, ...look }));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(`#/${event.notification.data}`));
});

/** A page that is open keeps its drafts. @param {string} hash */
async function show(hash) {
  const [page] = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  if (!page) return worker.clients.openWindow(`/${hash}`);
  page.postMessage({ hash });
  return page.focus();
}
