// The frames in which views stand.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Atom } from "./atom.js";
import { classes, html } from "./html.js";
import { Icon } from "./icon.js";
import { Button, More } from "./parts.js";
import { href } from "./router.js";
import { count, safe } from "./text.js";

/** @typedef {import("./html.js").Children} Children */

/** On a phone, the sidebar is a drawer. */
export const drawerOpen = new Atom(false);

/** A view that `fills` the page scrolls by itself.
 * @param {{title: string, about?: Children, actions?: Children, fills?: boolean,
 *   children: Children}} props */
export function Page({ title, about, actions, fills, children }) {
  const openDrawer = () => {
    drawerOpen.value = true;
  };
  return html`
    <header class="bar">
      <${Button} look="quiet opener" icon="menu" label="Menu" onClick=${openDrawer} />
      <h1>${title}</h1>
      <div class="about">${about}</div>
      <div class="actions">${actions}</div>
    </header>
    ${fills ? html`<div class="fill">${children}</div>` : html`<${Column}>${children}<//>`}`;
}

/** @param {{children: Children}} props */
export function Column({ children }) {
  return html`<div class="scroll"><div class="column">${children}</div></div>`;
}

/** Beside a view or, on a phone, over it.
 * @param {{title: string, back: string, children: Children}} props */
export function Aside({ title, back, children }) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    if (!ref.current?.contains(document.activeElement)) ref.current?.focus();
  }, []);
  /** @param {KeyboardEvent} event */
  const onKeyDown = ({ key }) => {
    if (key === "Escape") location.hash = back;
  };
  return html`
    <aside class="aside" aria-label=${title} ref=${ref} tabindex="-1" onKeyDown=${onKeyDown}>
      <header>
        <h2>${title}</h2>
        <a class="button quiet" href=${back} aria-label="Close" title="Close"><${Icon}
          name="close" /></a>
      </header>
      ${children}
    </aside>`;
}

const MOST_LISTED = 300;

/**
 * A list of names beside the one that is `chosen`. A phone shows one or the other.
 * @param {{view: string, names: string[], chosen?: string,
 *   describe?: (name: string) => string | undefined, children: Children}} props
 */
export function Shelf({ view, names, chosen, describe, children }) {
  const [filter, setFilter] = useState("");
  const [most, setMost] = useState(MOST_LISTED);
  const found = names.filter((name) => name.toLowerCase().includes(filter.trim().toLowerCase()));
  /** @param {string} name */
  const entry = (name) => html`
    <a key=${name} href=${href(view, name)} aria-current=${name === (chosen ?? names[0]) && "page"}>
      <span>${safe(name)}</span>
      <small>${safe(describe?.(name) ?? "")}</small>
    </a>`;
  /** @param {{currentTarget: HTMLInputElement}} event */
  const onInput = (event) => setFilter(event.currentTarget.value);
  return html`
    <div class=${classes("shelf", chosen && "chosen")}>
      <nav aria-label=${view}>
        <input type="search" placeholder="Filter" aria-label="Filter" onInput=${onInput} />
        ${found.slice(0, most).map(entry)}
        ${found.length === 0 && html`<p class="faint">Nothing has that in its name.</p>`}
        ${
          found.length > most &&
          html`<${More} text="${count(found.length - most, "other")}." label="Show more"
            more=${() => setMost(most + MOST_LISTED)} />`
        }
      </nav>
      <${Column}>
        <a class="back" href=${href(view)}><${Icon} name="back" />Back</a>
        ${children}
      <//>
    </div>`;
}
