// A button or a link, in place of a command or an option that an error's hint names.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { html } from "./html.js";

/** The page's way to take a step. @typedef {{label: string, href?: string, run?: () => unknown}} Way */

/**
 * What the place in which an error shows can do about it.
 * @typedef {object} Setting
 * @property {(more: object) => unknown} [retry] Makes the request again, with more fields.
 * @property {(name: string) => Way | undefined} [field] Leads to one of the request's fields.
 * @property {() => void} [leave] Called when a remedy leads elsewhere.
 * @property {boolean} [mustStay] It holds typed text, so other views open in another browser tab.
 */

/** The shell knows the views, and so the ways to them. */
export const WaysContext = createContext(
  /** @type {(step: Mesh.Step) => Way | undefined} */ (() => undefined),
);

/** By the field that a retry sets. @type {Record<string, string>} */
const RETRIES = {
  provisional: "Take provisionally",
  takeover: "Take it over",
  fresh: "Start anew",
  own: "Make my own",
  worktree: "Use a work tree",
};
/** For a field that is not in sight. @type {Record<string, string>} */
const FIELDS = { attachments: "Attach files", cwd: "Folder", on: "Host" };

/** @param {{remedy: Mesh.Remedy, setting: Setting}} props */
export function Remedy({ remedy: { words, step }, setting }) {
  const wayTo = useContext(WaysContext);
  const { retry, field, leave, mustStay } = setting;
  /** @param {Way} way */
  const button = ({ label, run }) =>
    run
      ? html`<button type="button" class="remedy" onClick=${run}>${label}</button>`
      : `“${label}”`;

  if (step.kind === "retry") {
    const label = RETRIES[step.with] ?? `Try again with ${step.with.replaceAll("_", " ")}`;
    return button({ label, run: retry && (() => retry({ [step.with]: true })) });
  }
  if (step.kind === "give")
    return button(field?.(step.field) ?? { label: FIELDS[step.field] ?? step.field });
  const way = wayTo(step);
  if (!way) return html`<code>${words.replaceAll("`", "")}</code>`;
  const { label, href, run } = way;
  if (mustStay) return html`<a class="remedy" href=${href} target="_blank">${label}</a>`;
  if (!run) return html`<a class="remedy" href=${href} onClick=${leave}>${label}</a>`;
  const take = () => {
    leave?.();
    run();
  };
  return button({ label, run: take });
}
