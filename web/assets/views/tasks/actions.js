// What a person does to tasks.

import { act } from "../../node/link.js";
import { projectNames } from "../../node/projects.js";
import { form } from "../../ui/dialog.js";
import { go } from "../../ui/router.js";
import { opening } from "../../ui/text.js";

/** @param {Mesh.Task[]} tasks */
const choices = (tasks) => tasks.toReversed().map(({ id, title }) => [id, opening(title)]);

/** @param {import("../../node/mesh.js").Known} mesh */
export function addTask({ tasks, agents, claims }) {
  const projects = projectNames([...tasks, ...agents, ...claims]).map((name) => [name]);
  /** @type {Record<string, import("../../ui/field.js").Field>} */
  const scope = projects.length
    ? { project: { label: "Project", options: [["", "Any"], ...projects] } }
    : {};
  const open = choices(tasks.filter(({ state }) => state !== "done"));
  form({
    title: "Add a task",
    fields: {
      title: { label: "Title", required: true },
      details: { label: "Details", placeholder: "Markdown", rows: 4 },
      after: { label: "Comes after", options: [["", "Nothing"], ...open], half: true },
      role: { label: "For the role", placeholder: "Any agent", half: true },
      ...scope,
    },
    action: "Add",
    submit: async (/** @type {Record<string, string>} */ { after, role, project, ...rest }) => {
      const task = await act("task_add", {
        ...rest,
        project: project || null,
        after: after ? [after] : [],
        role: role.trim() || null,
      });
      go("tasks", task.id);
    },
  });
}

/** @param {Mesh.Task} task */
export function editTask({ id, title, details, role }) {
  form({
    title: "Edit this task",
    fields: {
      title: { label: "Title", value: title, required: true },
      details: { label: "Details", value: details, placeholder: "Markdown", rows: 6 },
      role: { label: "For the role", value: role ?? "", placeholder: "Any agent" },
    },
    action: "Save",
    submit: (_, changed) => act("task_edit", { id, ...changed }),
  });
}

/** @param {Mesh.Task} task */
export function deleteTask({ id, title }) {
  form({
    title: `Delete “${opening(title)}”?`,
    about: "Tasks that come after it stop waiting for it, and whoever holds it is told.",
    action: "Delete it",
    dangerous: true,
    submit: () => act("task_delete", { id }).then(() => go("tasks")),
  });
}

/** @param {Mesh.Task} task @param {Mesh.Task[]} others */
export function addPrerequisite({ id }, others) {
  form({
    title: "Make it wait for another task",
    fields: { after: { label: "Comes after", options: choices(others), required: true } },
    action: "Link them",
    submit: ({ after }) => act("task_link", { id, after }),
  });
}

/** @param {Mesh.Task} task */
export function finish({ id }) {
  form({
    title: "Finish this task",
    fields: {
      note: { label: "Note", placeholder: "None", rows: 3 },
      outcome: {
        label: "Outcome",
        options: [
          ["done", "Done"],
          ["failed", "Failed"],
        ],
      },
    },
    action: "Finish it",
    submit: ({ note, outcome }) => act("task_finish", { id, note, failed: outcome === "failed" }),
  });
}
