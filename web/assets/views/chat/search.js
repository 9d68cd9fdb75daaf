// The messages that hold some words, latest first.

import { spoilAll } from "../../node/link.js";
import { useMesh } from "../../node/mesh.js";
import { on, usePages, useQuery } from "../../node/query.js";
import { html } from "../../ui/html.js";
import { Page } from "../../ui/page.js";
import { Empty, More, Trouble } from "../../ui/parts.js";
import { go, href, withOptions } from "../../ui/router.js";
import { count } from "../../ui/text.js";
import { Letter, Message } from "./message.js";

const PAGE = 100;
const concerns = on("retracted", "settled", "delivery");

/** The same words again leave the address as it is, and must still search. @param {string} text */
export function search(text) {
  if (location.hash === href("search", text)) spoilAll();
  else go("search", text);
}

/** @param {{parts: string[]}} props */
export function Search({ parts: [text = ""] }) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const onSubmit = (event) => {
    event.preventDefault();
    search(String(new FormData(event.currentTarget).get("text")).trim());
  };
  return html`
    <${Page} title="Search">
      <form role="search" onSubmit=${onSubmit}>
        <input key=${text} type="search" name="text" defaultValue=${text} aria-label="Words to find"
          placeholder="Words to find in any channel or conversation" />
      </form>
      ${text && html`<${Hits} text=${text} />`}
    <//>`;
}

/** One message, by its id. @param {{parts: string[]}} props */
export function Found({ parts: [id] }) {
  const { value: message, error } = useQuery("show", { id, peek: true }, concerns);
  return html`
    <${Page} title="Message">
      ${error ? html`<${Trouble} error=${error} />` : message && html`<${Hit} message=${message} />`}
    <//>`;
}

/** @param {{text: string}} props */
function Hits({ text }) {
  const { value: hits, error, more } = usePages("search", { text, last: PAGE }, concerns);
  if (error) return html`<${Trouble} error=${error} />`;
  if (!hits) return null;
  if (hits.length === 0) {
    return html`
      <${Empty} icon="search" title="Nothing found"
        text="A message must hold all the words. Try fewer" />`;
  }
  return html`
    <div class="stack">
      <p class="faint">${more && "The latest "}${count(hits.length, "message")}</p>
      ${hits.toReversed().map((it) => html`<${Hit} key=${it.id} message=${it} />`)}
      ${more && html`<${More} text="Earlier messages hold them too." label="Show earlier" more=${more} />`}
    </div>`;
}

/** @param {{message: Mesh.Message}} props */
function Hit({ message }) {
  const { id, kind, to } = message;
  const { channels } = useMesh();
  if (kind !== "post") return html`<${Letter} message=${message} />`;
  const [label, address] = channels.some(({ name }) => name === to)
    ? [`In #${to}`, href("channels", to)]
    : [`A note of ${to}`, href("personas", to)];
  return html`
    <${Message} message=${message} look="card"><a class="button plain"
      href=${withOptions(address, { at: id })}>${label}</a><//>`;
}
