import { useState } from "preact/hooks";
import { download } from "../../node/api.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { count, safe, size } from "../../ui/text.js";
import { complain, copy } from "../../ui/toast.js";

/** Of a message or a task. @param {{id: string, attachments: Mesh.Attachment[]}} props */
export function Attachments({ id, attachments }) {
  const files = attachments.filter(({ code }) => !code);
  // Code comes as several bundles, which only `checkout` can put together.
  const code = attachments.findLast((it) => it.code)?.code;
  const command = `tabmesh checkout ${id}`;
  const work =
    code &&
    html`
    <button type="button" class="chip" title="Copy “${command}”" onClick=${() => copy(command)}>
      <${Icon} name="branch" />
      <span class="label">${safe(code.branch ?? "Code")}</span>
      <small>${count(code.changed, "uncommitted change")}</small>
    </button>`;
  return (
    attachments.length > 0 &&
    html`<div class="chips">${files.map(
      (file) => html`<${Download} id=${id}
      file=${file} />`,
    )}${work}</div>`
  );
}

/** @param {{id: string, file: Mesh.Attachment}} props */
function Download({ id, file }) {
  const [busy, setBusy] = useState(false);
  const onClick = async () => {
    if (busy) return;
    setBusy(true);
    await download(id, file).catch(complain);
    setBusy(false);
  };
  return html`
    <button type="button" class="chip" title="Download" onClick=${onClick}>
      ${busy ? html`<span class="spinner" />` : html`<${Icon} name="file" />`}
      <span class="label">${safe(file.name)}</span>
      <small>${size(file.size)}</small>
    </button>`;
}
