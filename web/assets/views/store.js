// JSON values by key. The server gives and takes each as text, so no number is rounded.

import { act } from "../node/link.js";
import { onChanged, useQuery } from "../node/query.js";
import { form } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Page, Shelf } from "../ui/page.js";
import { Button, Empty, Section, Trouble, Warning } from "../ui/parts.js";
import { go } from "../ui/router.js";
import { safe } from "../ui/text.js";

/** @param {{parts: string[]}} props */
export function Store({ parts: [chosen] }) {
  const keys = useQuery("store_list", {}, onChanged("store")).value;
  const shelf = html`
    <${Shelf} view="store" names=${keys} chosen=${chosen}><${Entry}
      name=${chosen ?? keys?.[0]} /><//>`;
  const none = html`
    <${Empty} icon="store" title="The store is empty"
      text="It holds small JSON values that every agent can read. An agent writes one with
        \`tabmesh store set KEY VALUE\`" />`;
  return html`
    <${Page} title="Store" fills
      actions=${html`<${Button} look="brief" icon="plus" label="Set a value" onClick=${add} />`}>
      ${keys && (keys.length ? shelf : none)}
    <//>`;
}

/** @param {{name: string}} props */
function Entry({ name: key }) {
  const { value: stored, error } = useQuery("store_get", { key }, onChanged("store"));
  if (error) return html`<${Trouble} error=${error} />`;
  if (!stored) return null;
  const { value, version, conflicts } = stored;
  const others = html`
    <${Section} title="Written at the same time" count=${conflicts.length}>
      <div class="stack">
        <${Warning}>Their writers had not seen the value above. The next write replaces them all.<//>
        ${conflicts.map((other) => html`<pre class="card sheet">${safe(other)}</pre>`)}
      </div>
    <//>`;
  return html`
    <header class="title">
      <div><h2>${safe(key)}</h2><p class="faint">Version ${version}</p></div>
      <div class="actions">
        <${Button} icon="edit" label="Edit" onClick=${() => edit(key, stored)} />
        <${Button} look="quiet" icon="trash" label="Delete" onClick=${() => remove(key, stored)} />
      </div>
    </header>
    <pre class="card sheet">${safe(value)}</pre>
    ${conflicts.length > 0 && others}`;
}

const VALUE = {
  label: "Value",
  placeholder: '{"any": "JSON"}',
  rows: 8,
  mono: true,
  required: true,
};

function add() {
  form({
    title: "Set a value",
    fields: { key: { label: "Key", required: true, mono: true }, value: VALUE },
    action: "Set",
    submit: async ({ key, value }) => {
      await act("store_set", { key, value, only_new: true });
      go("store", key.trim());
    },
  });
}

/** It is refused if another has written meanwhile.
 * @param {string} key @param {Mesh.Replies["store_get"]} stored */
function edit(key, { value, version }) {
  form({
    title: `Edit ${safe(key)}`,
    fields: { value: { ...VALUE, value } },
    action: "Save",
    submit: ({ value }) => act("store_set", { key, value, if_version: version }),
  });
}

/** As with an edit, only what the person has seen goes.
 * @param {string} key @param {Mesh.Replies["store_get"]} stored */
function remove(key, { version }) {
  form({
    title: `Delete ${safe(key)}?`,
    about: "It goes from every host.",
    action: "Delete it",
    dangerous: true,
    submit: () =>
      act("store_set", { key, delete: true, if_version: version }).then(() => go("store")),
  });
}
