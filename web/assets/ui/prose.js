// Markdown, from the tree that the server has made of it.

import { h } from "preact";
import { useMemo, useState } from "preact/hooks";
import { html } from "./html.js";
import { Button } from "./parts.js";
import { safe, size } from "./text.js";

/** Characters shown at first of a text that has no tree. */
const OPENING = 4_000;
const MENTION = /((?<![\w@])@\w(?:(?:[\w.@:-]|\/(?=\w))*\w)?)/;

/** @param {Mesh.ProseNode} node @param {string[]} mentions
 * @returns {import("./html.js").Children} */
function build(node, mentions) {
  if (typeof node === "string") {
    const parts = mentions.length ? safe(node).split(MENTION) : [safe(node)];
    return parts.map((part, at) => {
      const isMention = at % 2 && mentions.includes(part.slice(1).toLowerCase());
      return isMention ? h("span", { class: "mention" }, part) : part;
    });
  }
  const { tag, children, ...attributes } = node;
  const isCode = tag === "pre" || tag === "code";
  const inner = children.map((child) => build(child, isCode ? [] : mentions));
  if (tag !== "a") return h(tag, attributes, inner);
  const link = { ...attributes, title: node.href, target: "_blank", rel: "noreferrer" };
  return h(tag, link, inner.length ? inner : safe(node.href ?? ""));
}

/** `mentions` are the words after `@` that reached somebody.
 * @param {{tree: Mesh.Prose, text: string, mentions?: string[]}} props */
export function Prose({ tree, text, mentions = [] }) {
  const [whole, setWhole] = useState(false);
  const built = useMemo(
    () => tree?.map((node) => build(node, mentions)),
    [text, !tree, mentions.join()],
  );
  if (built) return html`<div class="prose">${built}</div>`;
  const isCut = !whole && text.length > OPENING;
  const more = `Show all ${size(text.length)}`;
  return html`
    <div class="prose">
      <p class="verbatim">${safe(isCut ? `${text.slice(0, OPENING)}…` : text)}</p>
      ${isCut && html`<${Button} label=${more} onClick=${() => setWhole(true)} />`}
    </div>`;
}
