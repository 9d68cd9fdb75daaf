// Light, dark, as the system is, or in a plugin's colours.

import { extensions } from "../node/extensions.js";
import { Atom } from "../ui/atom.js";

const THEMES = ["system", "light", "dark"];
/** The plugin's theme from which the person has switched away. Any other is shown. */
const DECLINED = "declined theme";

const root = document.documentElement;

/** The name of the one that is shown. */
export const theme = new Atom("");

const chosen = () => localStorage.getItem("theme") ?? "system";

function fromPlugin() {
  const offered = extensions.value.theme;
  return offered?.name === localStorage.getItem(DECLINED) ? null : offered;
}

/** Values for the variables of base.css. @param {Mesh.Theme["colours"]} colours */
function variables(colours) {
  const { background, surface, selection, text, faint, border, accent } = colours;
  /** @type {(colour: string | undefined, other: string, share: number) => string | undefined} */
  const mix = (colour, other, share) =>
    colour && `color-mix(in srgb, ${colour}, var(${other}) ${share}%)`;
  return {
    "--page": background,
    "--on-accent": background,
    "--frame": surface ?? mix(background, "--text", 4),
    "--card": mix(surface ?? background, "--page", 60),
    "--selection": selection,
    "--text": text,
    "--soft": mix(text, "--page", 12),
    "--faint": faint,
    "--edge": border,
    "--line": mix(border, "--page", 45),
    "--accent": accent,
    "--green": colours.good,
    "--amber": colours.warning,
    "--red": colours.bad,
  };
}

function apply() {
  const shown = fromPlugin();
  root.dataset.theme = shown ? (shown.dark ? "dark" : "light") : chosen();
  for (const [name, colour] of Object.entries(variables(shown?.colours ?? {}))) {
    root.style.removeProperty(name);
    if (!colour) continue;
    // A tab is dark in a light theme too, and then keeps the built-in colours.
    const dark = shown?.dark ? colour : getComputedStyle(root).getPropertyValue(name);
    root.style.setProperty(name, `light-dark(${colour}, ${dark})`);
  }
  theme.value = shown?.name ?? chosen();
}

apply();
let lastOffered = "null";
extensions.watch((it) => {
  const offered = JSON.stringify(it.theme);
  if (offered !== lastOffered) apply();
  lastOffered = offered;
});

/** A plugin's theme comes after the last of the built-in ones. */
export function nextTheme() {
  const leaving = fromPlugin();
  const next = leaving ? 0 : (THEMES.indexOf(chosen()) + 1) % THEMES.length;
  if (leaving) localStorage.setItem(DECLINED, leaving.name);
  else if (next === 0) localStorage.removeItem(DECLINED);
  localStorage.setItem("theme", THEMES[next]);
  apply();
}
