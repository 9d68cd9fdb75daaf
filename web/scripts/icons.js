// Draws assets/icons from assets/icon.svg, for the installed page: `node scripts/icons.js CHROMIUM`.

import { readFileSync } from "node:fs";
import { chromium } from "playwright-core";

const icon = readFileSync("assets/icon.svg", "utf8");
/** @type {[name: string, size: number, svg: string][]} */
const ICONS = [
  ["192", 192, icon],
  ["512", 512, icon],
  // A phone cuts its own shape out of this one.
  [
    "maskable-512",
    512,
    icon
      .replace('viewBox="0 0 32 32"', 'viewBox="-2 -1 36 36"')
      .replace('width="32" height="32" rx="8"', 'x="-2" y="-1" width="36" height="36"'),
  ],
  // Android's status bar shows only what is opaque.
  ["badge-96", 96, icon.replace(/<rect.*?>/, "").replace('"0 0 32 32"', '"4 3.5 24 24"')],
];

const browser = await chromium.launch({ executablePath: process.argv[2] });
for (const [name, size, svg] of ICONS) {
  const page = await browser.newPage({ viewport: { width: size, height: size } });
  await page.setContent(`<style>body { margin: 0 } svg { display: block }</style>${svg}`);
  await page.screenshot({ path: `assets/icons/${name}.png`, omitBackground: true });
}
await browser.close();
