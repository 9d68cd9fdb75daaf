// Light, dark, or as the system is.

import { Atom } from "../ui/atom.js";

const THEMES = ["system", "light", "dark"];

export const theme = new Atom(localStorage.getItem("theme") ?? "system");
document.documentElement.dataset.theme = theme.value;

export function nextTheme() {
  theme.value = THEMES[(THEMES.indexOf(theme.value) + 1) % THEMES.length];
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem("theme", theme.value);
}
