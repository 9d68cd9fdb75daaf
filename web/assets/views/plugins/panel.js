// A plugin's panel in a tab.

import { call } from "../../node/api.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Button } from "../../ui/parts.js";
import { safe } from "../../ui/text.js";
import { complain } from "../../ui/toast.js";
import { View } from "./plan.js";

/** @param {{agent: string, pane: Mesh.Pane, isInSight: boolean}} props */
export function PluginPanel({ agent, pane: { id, view, revision, ...pane }, isInSight }) {
  const title = safe(pane.title);
  return html`
    <header>
      <${Icon} name="plugin" /><span class="label">${title}</span>
      <${Button} look="quiet" icon="close" label="Close ${title}"
        onClick=${() => call("close", { agent, pane: String(id) }).catch(complain)} />
    </header>
    <${View} key=${view} ...${{ view, agent, title, revision, isInSight }} />`;
}
