// Markdown, from the tree that the server has made of it.

import { h } from "preact";
import { useMemo, useState } from "preact/hooks";
import { html } from "./html.js";
import { Button } from "./parts.js";
import { safe, size } from "./text.js";

/** Characters shown at first of a text that has no tree. */
const OPENING = 4_000;
const MENTION = /((?<![\w@])@\w(?:(?:[\w.@:-]|\/(?=\w))*\w)?)/;

/** @param {Mesh.ProseNode} node @param {boolean} isCode @returns {import("./html.js").Children} */
function build(node, isCode) {
  if (typeof node === "string") {
    const parts = isCode ? [safe(node)] : safe(node).split(MENTION);
    return parts.map((part, at) => (at % 2 ? h("span", { class: "mention" }, part) : part));
  }
  const { tag, children, ...attributes } = node;
  const inner = children.map((child) => build(child, isCode || tag === "pre" || tag === "code"));
  if (tag !== "a") return h(tag, attributes, inner);
  const link = { ...attributes, title: node.href, target: "_blank", rel: "noreferrer" };
  return h(tag, link, inner.length ? inner : safe(node.href ?? ""));
}

/** @param {{tree: Mesh.Prose, text: string}} props */
export function Prose({ tree, text }) {
  const [whole, setWhole] = useState(false);
  const built = useMemo(() => tree?.map((node) => build(node, false)), [text, !tree]);
  if (built) return html`<div class="prose">${built}</div>`;
  const isCut = !whole && text.length > OPENING;
  const more = `Show all ${size(text.length)}`;
  return html`
    <div class="prose">
      <p class="verbatim">${safe(isCut ? `${text.slice(0, OPENING)}…` : text)}</p>
      ${isCut && html`<${Button} label=${more} onClick=${() => setWhole(true)} />`}
    </div>`;
}
