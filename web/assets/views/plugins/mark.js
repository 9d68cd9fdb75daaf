// Says which plugin is speaking, so that nothing of a plugin's passes for the page's own.

import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { safe } from "../../ui/text.js";

/** @param {{plugin: string}} props */
export function Mark({ plugin }) {
  return html`
    <span class="plugin-mark">
      <${Icon} name="plugin" /><span class="label">Plugin: ${safe(plugin)}</span>
    </span>`;
}
