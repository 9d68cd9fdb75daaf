// Reusable instructions, and the notes that agents have left under them.

import { act } from "../node/link.js";
import { useMesh } from "../node/mesh.js";
import { on, onChanged, useQuery } from "../node/query.js";
import { form } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Page, Shelf } from "../ui/page.js";
import { Badge, Button, Empty, Section, Trouble, Warning, Whose } from "../ui/parts.js";
import { Prose } from "../ui/prose.js";
import { go } from "../ui/router.js";
import { safe, words } from "../ui/text.js";
import { warn } from "../ui/toast.js";
import { startAgent } from "./agents.js";
import { Message } from "./chat/message.js";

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
        onClick=${() => edit()} />`}>
      ${personas && (names.length ? shelf : none)}
    <//>`;
}

/** @param {{name: string}} props */
function Persona({ name }) {
  const mesh = useMesh();
  const { value: persona, error } = useQuery("persona_get", { name }, onChanged("persona"));
  const notes =
    useQuery("notes", { persona: name }, on("message", "retracted", "poll")).value ?? [];
  if (error) return html`<${Trouble} error=${error} />`;
  if (!persona) return null;
  const { description, instructions, prose, roles, harness, model, conflicts, person } = persona;
  const project = persona.project ? `project:${persona.project}` : null;
  const facts = [project, harness, model, ...roles.map((role) => `role:${role}`)].filter(
    (it) => it !== null,
  );
  const changes = html`
    <${Button} icon="edit" label="Edit" onClick=${() => edit(persona)} />
    <${Button} look="quiet" icon="trash" label="Remove" onClick=${() => remove(name)} />`;
  const advice = person ? `Only ${person} can choose.` : "Edit it to choose.";
  const disputes = Object.entries(persona.other_values).map(([field, others]) => {
    const values = others.map((value) => `“${safe(value)}”`).join(" or ");
    return html`<${Warning}>Another edit set its ${field} to ${values}. ${advice}<//>`;
  });
  return html`
    <header class="title">
      <div>
        <h2>${name}</h2>
        <p class="faint">${safe(description)}</p>
        <p class="actions">
          <${Whose} person=${person} />
          ${facts.map((fact) => html`<${Badge} is="plain">${safe(fact)}<//>`)}
        </p>
      </div>
      <div class="actions">
        <${Button} icon="play" label="Start an agent"
          onClick=${() => startAgent(mesh, { persona: name })} />
        ${!person && changes}
      </div>
    </header>
    ${disputes}
    ${
      conflicts > 0 &&
      html`<${Warning}>Two edits of the same lines stand between markers. ${advice}<//>`
    }
    <div class="card sheet">
      ${
        instructions
          ? html`<${Prose} tree=${prose} text=${instructions} />`
          : html`<p class="faint">No instructions.</p>`
      }
    </div>
    <${Section} title="Notes" count=${notes.length}
      actions=${html`<${Button} icon="plus" label="Add a note" onClick=${() => addNote(name)} />`}>
      <div class="stack">
        ${notes.toReversed().map(
          (note) => html`<${Message} key=${note.id} message=${note}
          look="card" />`,
        )}
        ${
          notes.length === 0 &&
          html`<p class="faint">What its agents learn and write down appears here.</p>`
        }
      </div>
    <//>`;
}

/** @param {Mesh.Persona} [was] */
function edit(was) {
  /** @type {Record<string, import("../ui/field.js").Field>} */
  const fields = {
    ...(was ? {} : { name: { label: "Name", placeholder: "reviewer", required: true } }),
    description: { label: "Description", value: was?.description },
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
  form({
    title: was ? `Edit ${was.name}` : "New persona",
    fields,
    action: "Save",
    submit: async (values, edited) => {
      // Of a field that has other values, keeping the one that is shown is a choice too.
      const chosen = Object.keys(was?.other_values ?? {}).map((field) => [field, values[field]]);
      const changed = { ...Object.fromEntries(chosen), ...edited };
      const roles = changed.roles === undefined ? undefined : words(changed.roles);
      const expected = was ? { name: was.name, if_was: was } : { only_new: true };
      const set = { ...changed, roles, ...expected };
      const { name } = await act("persona_set", set);
      go("personas", name);
    },
  });
}

/** @param {string} persona */
function addNote(persona) {
  form({
    title: `Add a note to ${persona}`,
    fields: { text: { label: "Note", rows: 4, required: true } },
    action: "Add",
    submit: async ({ text }) => warn((await act("note", { persona, text })).warning),
  });
}

/** @param {string} name */
function remove(name) {
  form({
    title: `Remove ${name}?`,
    about: "Its history and notes are kept, and return if it is made again.",
    action: "Remove it",
    dangerous: true,
    submit: () => act("persona_remove", { name }).then(() => go("personas")),
  });
}
