// The messages that hold some words, latest first.

import { useMesh } from "../../node/mesh.js";
import { on, useQuery } from "../../node/query.js";
import { html } from "../../ui/html.js";
import { Page } from "../../ui/page.js";
import { Empty, Trouble } from "../../ui/parts.js";
import { go, href } from "../../ui/router.js";
import { count } from "../../ui/text.js";
import { Letter, Message } from "./message.js";

const MOST = 100;

/** @param {{parts: string[]}} props */
export function Search({ parts: [text = ""] }) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const onSubmit = (event) => {
    event.preventDefault();
    go("search", String(new FormData(event.currentTarget).get("text")).trim());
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

/** @param {{text: string}} props */
function Hits({ text }) {
  const concerns = on("retracted", "settled", "delivery");
  const { value: hits, error } = useQuery("search", { text, last: MOST }, concerns);
  if (error) return html`<${Trouble} error=${error} />`;
  if (!hits) return null;
  if (hits.length === 0) {
    return html`
      <${Empty} icon="search" title="Nothing found"
        text="A message must hold all the words. Try fewer" />`;
  }
  return html`
    <div class="stack">
      <p class="faint">${hits.length >= MOST && "The latest "}${count(hits.length, "message")}</p>
      ${hits.toReversed().map((it) => html`<${Hit} key=${it.id} message=${it} />`)}
    </div>`;
}

/** @param {{message: Mesh.Message}} props */
function Hit({ message }) {
  const { id, kind, to, re } = message;
  const { channels } = useMesh();
  if (kind !== "post") return html`<${Letter} message=${message} />`;
  const [label, address] = channels.some(({ name }) => name === to)
    ? [`In #${to}`, href("channels", to, re ?? id)]
    : [`A note of ${to}`, href("personas", to)];
  return html`
    <${Message} message=${message} look="card"><a class="button plain"
      href=${address}>${label}</a><//>`;
}
