// Fills assets/vendor with unchanged files of the packages that package.json pins.

import { cpSync, rmSync } from "node:fs";
import { basename, join } from "node:path";

const FILES = {
  "@dagrejs/dagre": ["dist/dagre.esm.js", "dist/dagre.esm.js.LEGAL.txt"],
  "@xterm/addon-fit": ["lib/addon-fit.mjs"],
  "@xterm/addon-unicode11": ["lib/addon-unicode11.mjs"],
  "@xterm/xterm": ["lib/xterm.mjs", "css/xterm.css"],
  htm: ["dist/htm.mjs"],
  preact: ["dist/preact.mjs", "hooks/dist/hooks.mjs"],
};

const web = join(import.meta.dirname, "..");
const vendor = join(web, "assets/vendor");

rmSync(vendor, { recursive: true, force: true });
for (const [name, files] of Object.entries(FILES)) {
  for (const file of [...files, "LICENSE"]) {
    cpSync(join(web, "node_modules", name, file), join(vendor, basename(name), basename(file)));
  }
}
