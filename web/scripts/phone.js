// What makes the driver's Chromium a phone: a profile that lasts, a touch screen, a camera for QR
// codes, and a link to the stand-in push service in place of the one to its maker's.

import { createHash, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { chromium } from "playwright-core";

/** @type {typeof import("jsqr").default} */
const readQr = createRequire(import.meta.url)("jsqr");

/** `pushes` is the address of the controls of push-service.js.
 * @param {{executablePath: string, args: string[]}} options
 * @param {{profile: string, certificate: string, host: string, pushes: string}} phone */
export async function launchPhone(
  { executablePath, args },
  { profile, certificate, host, pushes },
) {
  const { publicKey } = new X509Certificate(readFileSync(certificate));
  const pin = createHash("sha256").update(publicKey.export({ type: "spki", format: "der" }));
  const context = await chromium.launchPersistentContext(profile, {
    executablePath,
    args: [
      ...args,
      `--ignore-certificate-errors-spki-list=${pin.digest("base64")}`,
      `--host-resolver-rules=MAP ${host} 127.0.0.1, MAP * ~NOTFOUND`,
    ],
    viewport: { width: 390, height: 800 },
    hasTouch: true,
    isMobile: true,
    reducedMotion: "reduce",
    permissions: ["notifications"],
  });
  await context.exposeFunction("subscribeAtStandIn", async (/** @type {string} */ body) =>
    (await fetch(`${pushes}/subscribe`, { method: "POST", body })).text(),
  );
  await context.addInitScript(`if (globalThis.PushManager) {
    PushManager.prototype.getSubscription = async () => {
      const held = JSON.parse(localStorage.getItem("subscription"));
      return held && { ...held, unsubscribe: async () => localStorage.removeItem("subscription") };
    };
    PushManager.prototype.subscribe = async function ({ applicationServerKey }) {
      localStorage.setItem("subscription", await subscribeAtStandIn(applicationServerKey));
      return this.getSubscription();
    };
  }`);
  return context;
}

/** @param {import("playwright-core").Page} page */
export function phoneSteps(page) {
  const context = page.context();
  const worker = async () => context.serviceWorkers()[0] ?? context.waitForEvent("serviceworker");
  return {
    /** The text of the QR code that a dark terminal would show. @param {string} printed */
    scan(printed) {
      const lines = printed.split("\n").filter((line) => line.startsWith("█"));
      const scale = 4;
      const [width, height] = [lines[0].length * scale, lines.length * 2 * scale];
      const pixels = Uint8ClampedArray.from({ length: width * height * 4 }, (_, at) => {
        const [x, y] = [(at >> 2) % width, (at >> 2) / width].map((it) => Math.floor(it / scale));
        return (y % 2 ? "█▄" : "█▀").includes(lines[y >> 1][x]) ? 255 : 0;
      });
      return readQr(pixels, width, height, { inversionAttempts: "dontInvert" })?.data;
    },
    /** From the next load, the page takes the browser for an iPhone's. */
    async mimicSafari() {
      await page.addInitScript("navigator.standalone = false");
    },
    /** Why Chromium would not offer to install the page. */
    async installErrors() {
      const session = await context.newCDPSession(page);
      const { installabilityErrors } = await session.send("Page.getInstallabilityErrors");
      return installabilityErrors.map(({ errorId }) => errorId);
    },
    /** Hands a decrypted push to the service worker. @param {string} origin @param {string} data */
    async deliver(origin, data) {
      const session = await context.newCDPSession(page);
      const registered = new Promise((resolve) =>
        session.on("ServiceWorker.workerRegistrationUpdated", ({ registrations: [first] }) => {
          if (first) resolve(first.registrationId);
        }),
      );
      await session.send("ServiceWorker.enable");
      const registrationId = await registered;
      await session.send("ServiceWorker.deliverPushMessage", { origin, registrationId, data });
    },
    /** Taps the notification with this title, and returns its text and the address of any window
     * that is opened. Only a real tap may open or focus one. @param {string} title */
    async tap(title) {
      return (await worker()).evaluate(`(async () => {
        const [title, deadline] = [${JSON.stringify(title)}, Date.now() + 60_000];
        while (!notified.has(title)) {
          if (Date.now() > deadline) throw new Error("there is no such notification");
          await new Promise((resume) => setTimeout(resume, 20));
        }
        const [notification] = await registration.getNotifications({ tag: notified.get(title) });
        let opened = null, done;
        clients.openWindow = async (address) => void (opened = address);
        WindowClient.prototype.focus = async () => {};
        const event = new NotificationEvent("notificationclick", { notification });
        event.waitUntil = (promise) => (done = promise);
        dispatchEvent(event);
        await done;
        return [notification.body, opened];
      })()`);
    },
    /** Notes each notification once it shows. To ask Chromium before then would remove it. */
    async watchNotifications() {
      await (await worker()).evaluate(`{
        const show = registration.showNotification.bind(registration);
        globalThis.notified = new Map();
        registration.showNotification = (title, options) =>
          show(title, options).then(() => notified.set(title, options.tag));
        undefined;
      }`);
    },
  };
}
