// A branch, and how far it is from where it began.

import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Warning } from "../../ui/parts.js";
import { count, safe } from "../../ui/text.js";

/** @param {{branch?: string | null, changes?: Mesh.Changes | null}} props */
export function Branch({ branch, changes }) {
  if (!branch && !changes) return null;
  const name = safe(branch ?? "no branch");
  return html`
    <span class="branch">
      <${Icon} name="branch" />
      <span class="label" title=${name}>${name}</span>
      ${changes && html`<${Changes} changes=${changes} />`}
    </span>`;
}

/** @param {{changes: Mesh.Changes}} props */
export function Changes({ changes: { files, added, removed } }) {
  if (files === 0) return html`<span class="changes">no changes</span>`;
  return html`
    <span class="changes"><span class="files">${count(files, "file")} </span><span
      data-role="added">+${added}</span>${" "}<span data-role="removed">−${removed}</span></span>`;
}

/** @param {{paths: string[]}} props */
export function Withheld({ paths }) {
  return (
    paths.length > 0 &&
    html`<${Warning}>
      Left out, as credentials or repositories of their own: ${safe(paths.join(", "))}
    <//>`
  );
}
