// A page that a plugin offers.

import { extensions } from "../../node/extensions.js";
import { useAtom } from "../../ui/atom.js";
import { html } from "../../ui/html.js";
import { Page } from "../../ui/page.js";
import { Empty } from "../../ui/parts.js";
import { safe } from "../../ui/text.js";
import { Mark } from "./mark.js";
import { View } from "./plan.js";

/** @param {{parts: string[]}} props */
export function PluginPage({ parts: [name = ""] }) {
  const { views, edition } = useAtom(extensions);
  const page = views.find((it) => it.slot === "page" && it.name === name.toLowerCase());
  if (!page) {
    const none = html`
      <${Empty} icon="plugin" title="No plugin offers this page"
        text="\`tabmesh plugin list\` shows which have loaded, and why any has not" />`;
    return html`<${Page} title=${safe(name)} fills>${edition && none}<//>`;
  }
  const title = safe(page.title);
  return html`
    <${Page} title=${title} about=${html`<${Mark} plugin=${page.plugin} />`} fills>
      <${View} key=${page.name} view=${page.name} title=${title} />
    <//>`;
}
