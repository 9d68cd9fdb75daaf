// JSON values by key. Each comes and goes as text, so no number is rounded.

import { call } from "../node/api.js";
import { onChanged, useLive, useQuery } from "../node/query.js";
import { form, lastingForm } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Offers } from "../ui/offers.js";
import { Page, Shelf } from "../ui/page.js";
import { Button, Empty, Section, Trouble, Warning } from "../ui/parts.js";
import { go } from "../ui/router.js";
import { indentJson, safe } from "../ui/text.js";

/** In one reply. */
const KEYS = 10_000;

/** The filter must see every key. */
async function allKeys() {
  /** @type {string[]} */
  let keys = [];
  for (;;) {
    const page = await call("store_list", { after: keys.at(-1) });
    keys = keys.concat(page);
    if (page.length < KEYS) return keys;
  }
}

/** @param {{parts: string[]}} props */
export function Store({ parts: [chosen] }) {
  const keys = useLive("store_list", allKeys, onChanged("store")).value;
  const shelf = html`
    <${Shelf} view="store" names=${keys} chosen=${chosen}><${Entry}
      name=${chosen ?? keys?.[0]} /><//>`;
  const none = html`
    <${Empty} icon="store" title="The store is empty"
      text="It holds small JSON values that every agent can read. An agent writes one with
        \`tabmesh store set KEY VALUE\`" />`;
  return html`
    <${Page} title="Store" fills
      actions=${html`<${Button} look="brief" icon="plus" label="Set a value" onClick=${() => add()} />`}>
      ${keys && (keys.length ? shelf : none)}
    <//>`;
}

/** @param {{name: string}} props */
function Entry({ name: key }) {
  const { value: stored, error } = useQuery("store_get", { key }, onChanged("store"));
  if (error) return html`<${Trouble} error=${error} />`;
  if (!stored) return null;
  const [value = "null", ...conflicts] = (stored.json ?? []).map(indentJson);
  /** @type {import("../ui/offers.js").Buttons} */
  const buttons = {
    edit: { label: "Edit", icon: "edit", run: () => edit(key, stored) },
    delete: { label: "Delete", icon: "trash", look: "quiet", run: remove.bind(null, key) },
  };
  const others = html`
    <${Section} title="Written at the same time" count=${conflicts.length}>
      <div class="stack">
        <${Warning}>Their writers had not seen the value above. The next write replaces them all.<//>
        ${conflicts.map((other) => html`<pre class="card sheet">${safe(other)}</pre>`)}
      </div>
    <//>`;
  return html`
    <header class="title">
      <div><h2>${safe(key)}</h2><p class="faint">Version ${stored.version}</p></div>
      <div class="actions"><${Offers} item=${stored} buttons=${buttons} /></div>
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

const add = lastingForm("set a value", () => ({
  title: "Set a value",
  fields: { key: { label: "Key", required: true, mono: true }, value: VALUE },
  action: "Set",
  submit: async ({ key, value }, _, act) => {
    await act("store_set", { key, json: value, only_new: true });
    go("store", key.trim());
  },
}));

const edit = lastingForm(
  "edit a value",
  /** @param {string} key @param {Mesh.Stored} stored */
  (key, { json = [], actions }) => ({
    title: `Edit ${safe(key)}`,
    fields: { value: { ...VALUE, value: json[0] } },
    action: "Save",
    // Among several values, keeping the one that is shown is a choice too.
    submit: async ({ value }, changed, act) =>
      (changed.value || json.length > 1) && act("store_set", { key, json: value }, actions?.edit),
    latest: async () => [key, await call("store_get", { key })],
  }),
);

/** @param {string} key @param {Mesh.Offer} offer */
function remove(key, offer) {
  form({
    title: `Delete ${safe(key)}?`,
    about: "It goes from every host.",
    action: "Delete it",
    dangerous: true,
    submit: (_values, _changed, act) =>
      act("store_set", { key, delete: true }, offer).then(() => go("store")),
  });
}
