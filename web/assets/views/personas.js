// Reusable instructions, and the notes that agents have left under them.

import { useLayoutEffect, useRef } from "preact/hooks";
import { call } from "../node/api.js";
import { useMesh } from "../node/mesh.js";
import { on, onChanged, usePages, useQuery } from "../node/query.js";
import { useAtom } from "../ui/atom.js";
import { form, lastingForm } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Offers, offered } from "../ui/offers.js";
import { Page, Shelf } from "../ui/page.js";
import { Badge, Button, Empty, More, Section, Trouble, Warning, Whose } from "../ui/parts.js";
import { Prose } from "../ui/prose.js";
import { go, options } from "../ui/router.js";
import { safe, words } from "../ui/text.js";
import { startAgent } from "./agents.js";
import { Message } from "./chat/message.js";

const NOTES = 50;

/** @param {{parts: string[]}} props */
export function Personas({ parts: [chosen] }) {
  const personas = useQuery("persona_list", {}, onChanged("persona")).value;
  const names = personas?.map(({ name }) => name) ?? [];
  const describe = (/** @type {string} */ name) => {
    const { person, project, description } = personas?.find((it) => it.name === name) ?? {};
    return [project, person && `${person}'s`, description].filter(Boolean).join(" · ");
  };
  const shelf = html`
    <${Shelf} view="personas" names=${names} chosen=${chosen} describe=${describe}>
      <${Persona} name=${chosen ?? names[0]} />
    <//>`;
  const none = html`
    <${Empty} icon="persona" title="No personas yet"
      text="A persona is a set of instructions that any agent on any host can take on, with notes
        that outlast its conversations" />`;
  return html`
    <${Page} title="Personas" fills
      actions=${html`<${Button} look="brief" icon="plus" label="New persona"
        onClick=${() => edit(null)} />`}>
      ${personas && (names.length ? shelf : none)}
    <//>`;
}

/** @param {{name: string}} props */
function Persona({ name }) {
  const mesh = useMesh();
  const { value: persona, error } = useQuery("persona_get", { name }, onChanged("persona"));
  if (error) return html`<${Trouble} error=${error} />`;
  if (!persona) return null;
  const { description, instructions, prose, roles, harness, model, conflicts, person } = persona;
  const project = persona.project ? `project:${persona.project}` : null;
  const facts = [project, harness, model, ...roles.map((role) => `role:${role}`)].filter(
    (it) => it !== null,
  );
  /** @type {import("../ui/offers.js").Buttons} */
  const buttons = {
    start: {
      label: "Start an agent",
      icon: "play",
      run: () => startAgent(mesh, { persona: name }),
    },
    edit: { label: "Edit", icon: "edit", run: () => edit(persona) },
    delete: { label: "Remove", icon: "trash", look: "quiet", run: remove.bind(null, name) },
  };
  const advice = offered(persona, "edit") && "Edit it to choose.";
  // Markdown would read the markers as headings and quotes.
  const text =
    conflicts > 0
      ? html`<pre>${safe(instructions)}</pre>`
      : html`<${Prose} tree=${prose} text=${instructions} />`;
  const disputes = Object.entries(persona.other_values).map(([field, others]) => {
    const values = others.map((value) => `“${safe(value)}”`).join(" or ");
    return html`<${Warning}>Another edit set its ${field} to ${values}. ${advice}<//>`;
  });
  return html`
    <header class="title">
      <div>
        <h2>${name}</h2>
        <p class="faint verbatim">${safe(description)}</p>
        <p class="actions">
          <${Whose} person=${person} />
          ${facts.map((fact) => html`<${Badge} is="plain">${safe(fact)}<//>`)}
        </p>
      </div>
      <div class="actions"><${Offers} item=${persona} buttons=${buttons} /></div>
    </header>
    ${disputes}
    ${
      conflicts > 0 &&
      html`<${Warning}>Two edits of the same lines stand between markers. ${advice}<//>`
    }
    <div class="card sheet">${instructions ? text : html`<p class="faint">No instructions.</p>`}</div>
    <${Notes} key=${name} name=${name} />`;
}

/** @param {{name: string}} props */
function Notes({ name }) {
  const concerns = on("message", "retracted", "poll");
  const { value: notes = [], more } = usePages("notes", { persona: name, last: NOTES }, concerns);
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  const at = useAtom(options).get("at");
  const isFound = notes.some(({ id }) => id === at);
  useLayoutEffect(() => void (at && !isFound && more?.()), [at, notes.length]);
  useLayoutEffect(
    () => void list.current?.querySelector(".sought")?.scrollIntoView(),
    [at, isFound],
  );
  return html`
    <${Section} title="Notes" count=${more ? 0 : notes.length}
      actions=${html`<${Button} icon="plus" label="Add a note" onClick=${() => addNote(name)} />`}>
      <div class="stack" ref=${list}>
        ${notes.toReversed().map(
          (note) => html`<${Message} key=${note.id} message=${note}
          look=${note.id === at ? "card sought" : "card"} />`,
        )}
        ${more && html`<${More} text="These are the latest ${notes.length}." label="Show earlier" more=${more} />`}
        ${
          notes.length === 0 &&
          html`<p class="faint">What its agents learn and write down appears here.</p>`
        }
      </div>
    <//>`;
}

const edit = lastingForm("edit a persona", (/** @type {Mesh.Persona | null} */ was) => {
  /** @type {Record<string, import("../ui/field.js").Field>} */
  const fields = {
    ...(was ? {} : { name: { label: "Name", placeholder: "reviewer", required: true } }),
    description: { label: "Description", value: was?.description, rows: 2 },
    instructions: {
      label: "Instructions",
      value: was?.instructions,
      placeholder: "Markdown",
      rows: 10,
      mono: true,
    },
    harness: { label: "Harness", value: was?.harness ?? "", placeholder: "Any", half: true },
    model: {
      label: "Model",
      value: was?.model ?? "",
      placeholder: "The harness's own",
      half: true,
    },
    roles: { label: "Roles", value: was?.roles.join(", "), placeholder: "None" },
  };
  return {
    title: was ? `Edit ${was.name}` : "New persona",
    fields,
    action: "Save",
    submit: async (values, edited, act) => {
      // Of a field that has other values, keeping the one that is shown is a choice too.
      const chosen = Object.keys(was?.other_values ?? {}).map((field) => [field, values[field]]);
      const changed = { ...Object.fromEntries(chosen), ...edited };
      const roles = changed.roles === undefined ? undefined : words(changed.roles);
      const expected = was ? { name: was.name, if_was: was } : { only_new: true };
      const set = { ...changed, roles, ...expected };
      const { name } = await act("persona_set", set, was?.actions?.edit);
      go("personas", name);
    },
    latest: was ? async () => [await call("persona_get", { name: was.name })] : undefined,
  };
});

const addNote = lastingForm("add a note", (/** @type {string} */ persona) => ({
  title: `Add a note to ${persona}`,
  fields: { text: { label: "Note", rows: 4, required: true } },
  action: "Add",
  submit: ({ text }, _, act) => act("note", { persona, text }),
}));

/** @param {string} name @param {Mesh.Offer} offer */
function remove(name, offer) {
  form({
    title: `Remove ${name}?`,
    about: "Its notes are kept, and return if it is made again.",
    action: "Remove it",
    dangerous: true,
    submit: (_values, _changed, act) =>
      act("persona_remove", { name }, offer).then(() => go("personas")),
  });
}
