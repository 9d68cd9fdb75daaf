// Text that several edit, with its history.

import { call } from "../node/api.js";
import { onChanged, usePages, useQuery } from "../node/query.js";
import { lastingForm } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Page, Shelf } from "../ui/page.js";
import { Button, Empty, More, Section, Table, Time, Trouble, Warning, who } from "../ui/parts.js";
import { Prose } from "../ui/prose.js";
import { go, href } from "../ui/router.js";
import { safe } from "../ui/text.js";
import { complain } from "../ui/toast.js";

const VERSIONS = 50;

/** @param {{parts: string[]}} props */
export function Files({ parts: [chosen, version] }) {
  const names = useQuery("file_list", {}, onChanged("file")).value;
  const shelf = html`
    <${Shelf} view="files" names=${names} chosen=${chosen}>
      <${SharedFile} name=${chosen ?? names?.[0]} version=${version} />
    <//>`;
  const none = html`
    <${Empty} icon="file" title="No shared files"
      text="A plan or a checklist that agents edit together, with merges and history. An agent
        writes one with \`tabmesh file put NAME PATH\`" />`;
  return html`
    <${Page} title="Files" fills
      actions=${html`<${Button} look="brief" icon="plus" label="New file" onClick=${() => add()} />`}>
      ${names && (names.length ? shelf : none)}
    <//>`;
}

/** @param {{name: string, version?: string}} props */
function SharedFile({ name, version }) {
  const { value: file, error } = useQuery(
    "file_get",
    { name, version, peek: true },
    onChanged("file"),
  );
  const { value: history = [], more } = usePages(
    "file_history",
    { name, last: VERSIONS },
    onChanged("file"),
  );
  if (error) return html`<${Trouble} error=${error} />`;
  if (!file) return null;
  const rows = history
    .toReversed()
    .map((it) => [
      it.version,
      html`<a class="mono" href=${href("files", name, it.version)}>${it.version}</a>`,
      who(it.by),
      html`<${Time} at=${it.at} />`,
    ]);
  const action = version
    ? html`<a class="button" href=${href("files", name)}>Show the present text</a>`
    : html`<${Button} icon="edit" label="Edit" onClick=${() => edit(name).catch(complain)} />`;
  const text =
    /\.(md|markdown)$/.test(file.name) && file.conflicts === 0
      ? html`<div class="card sheet"><${Prose} tree=${file.prose} text=${file.text} /></div>`
      : html`<pre class="card sheet">${safe(file.text)}</pre>`;
  return html`
    <header class="title">
      <div><h2>${safe(file.name)}</h2>${
        version &&
        html`<p
        class="faint">Version ${version}</p>`
      }</div>
      <div class="actions">${action}</div>
    </header>
    ${
      file.conflicts > 0 &&
      html`<${Warning}>Two edits of the same lines stand between markers. Edit it to choose.<//>`
    }
    ${text}
    <${Section} title="History" count=${more ? 0 : history.length}>
      <${Table} columns=${["Version", "By", "When"]} rows=${rows} />
      ${more && html`<${More} text="These are the latest ${history.length}." label="Show earlier" more=${more} />`}
    <//>`;
}

const TEXT = { label: "Text", rows: 16, mono: true };

const add = lastingForm("add a file", () => ({
  title: "New shared file",
  fields: { name: { label: "Name", placeholder: "plan.md", required: true }, text: TEXT },
  action: "Create",
  submit: async ({ name, text }, _, act) =>
    go("files", (await act("file_put", { name, text, base: [] })).name),
}));

/** What is saved is merged with whatever others have written since this `file_get`.
 * @param {string} name */
async function edit(name) {
  const { text, versions } = await call("file_get", { name, peek: true });
  openEdit(name, text, versions);
}

const openEdit = lastingForm(
  "edit a file",
  /** @param {string} name @param {string} was @param {string[]} base */
  (name, was, base) => ({
    title: `Edit ${safe(name)}`,
    fields: { text: { ...TEXT, value: was } },
    action: "Save",
    submit: async (_, { text }, act) => text !== undefined && act("file_put", { name, text, base }),
  }),
);
