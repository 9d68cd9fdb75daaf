// A headless browser for chaos-tests/tests/browser: `node driver.js chromium`, or `firefox-esr`.
// With a second argument it is a phone: see phone.js.
// Each line of standard input is a JSON array, a step's name and its arguments, and is answered by
// `{"Ok": …}` or `{"Err": …}`.

import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium, firefox } from "playwright-core";
import { launchPhone, phoneSteps } from "./phone.js";

const PATIENCE_MS = 60_000;

const program = process.argv[2];
const executablePath = process.env.PATH?.split(delimiter)
  .map((folder) => join(folder, program))
  .find(existsSync);
if (!executablePath) throw new Error(`there is no ${program} on the PATH`);
const options = { executablePath, args: ["--disable-gpu", "--disable-quic"] };
const phone = process.argv[3] && JSON.parse(process.argv[3]);

async function launch() {
  // This channel drives a stock Firefox, by WebDriver BiDi. From 1.65, Playwright sends it
  // `emulation.setMediaFeaturesOverride`, which Firefox 153 lacks.
  const browser = await (program.startsWith("firefox")
    ? firefox.launch({ executablePath, channel: "moz-firefox" })
    : chromium.launch(options));
  return browser.newContext({ viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" });
}

const context = await (phone ? launchPhone(options, phone) : launch());
context.setDefaultTimeout(PATIENCE_MS);
const page = await context.newPage();

/** What no scene may cause. The browser reports breaches of the page's policy on its console.
 * @type {string[]} */
const problems = [];
page.on("pageerror", (error) => problems.push(error.stack ?? error.message));
page.on("console", (it) => it.type() === "error" && problems.push(it.text()));
page.on("request", (request) => {
  const { hostname } = new URL(request.url());
  if (hostname !== (phone?.host ?? "127.0.0.1")) problems.push(`requested ${request.url()}`);
});
page.on("dialog", (dialog) => {
  if (dialog.type() !== "beforeunload") problems.push(`opened a dialog: ${dialog.message()}`);
  dialog.accept();
});

/** @param {string} selector */
const visible = (selector) => page.locator(selector).filter({ visible: true });

/** @type {Record<string, (...words: string[]) => unknown>} */
const STEPS = {
  ...phoneSteps(page),
  open: (url) => page.goto(url).then(() => null),
  reload: () => page.reload().then(() => null),
  forget: () => context.clearCookies(),
  click: (selector) => visible(selector).first().click(),
  doubleClick: (selector) => visible(selector).first().dblclick(),
  focus: (selector) => visible(selector).first().focus(),
  fill: (selector, text) => page.fill(selector, text),
  choose: (selector, label) => page.selectOption(selector, { label }),
  attach: (path) => page.setInputFiles("input[type=file]", path),
  type: (text) => page.keyboard.type(text),
  press: (key) => page.keyboard.press(key),
  async wheel(selector, pixels) {
    await visible(selector).first().hover();
    await page.mouse.wheel(0, Number(pixels));
  },
  sees: (selector) => visible(selector).first().waitFor(),
  loses: (selector) => visible(selector).first().waitFor({ state: "detached" }),
  texts: (selector) => page.locator(selector).allTextContents(),
  evaluate: (script) => page.evaluate(script),
  problems: () => problems.splice(0),
  /** In Firefox this adds an inline style, which is reported as a breach. */
  shoot: (path) => page.screenshot({ path }).then(() => null),
  async download(selector) {
    const [file] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);
    return [file.suggestedFilename(), readFileSync(await file.path(), "utf8")];
  },
  async openBeside(url) {
    const other = await context.newPage();
    await other.goto(url);
    await other.waitForSelector(".shell");
    await other.close();
  },
  /** The next such request reaches the node, and the page never hears so. */
  async loseAnswer(op) {
    let isLost = false;
    await page.route("**/api/call?*", async (route) => {
      if (isLost || route.request().postDataJSON().op !== op) return route.continue();
      isLost = true;
      await route.fetch();
      await route.abort();
    });
  },
  /** From now on, answers to such requests have the matches of a pattern replaced. */
  async alterAnswers(op, pattern, replacement) {
    await page.route("**/api/call?*", async (route) => {
      if (route.request().postDataJSON().op !== op) return route.continue();
      const answer = await (await route.fetch()).text();
      await route.fulfill({ body: answer.replace(new RegExp(pattern, "g"), replacement) });
    });
  },
  async look(width, height, scheme) {
    await page.setViewportSize({ width: Number(width), height: Number(height) });
    if (scheme) await page.emulateMedia({ colorScheme: scheme === "dark" ? "dark" : "light" });
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [step, ...words] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ Ok: (await STEPS[step](...words)) ?? null }));
  } catch (error) {
    const shown = await page.innerText("body").catch(String);
    console.log(JSON.stringify({ Err: [error, ...problems, "The page says:", shown].join("\n") }));
  }
}
await page.unrouteAll({ behavior: "ignoreErrors" });
await (phone ? context : context.browser())?.close();
