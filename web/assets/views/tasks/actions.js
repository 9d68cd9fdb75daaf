// What a person does to tasks.

import { call } from "../../node/api.js";
import { projectNames } from "../../node/projects.js";
import { form, lastingForm } from "../../ui/dialog.js";
import { go } from "../../ui/router.js";
import { opening } from "../../ui/text.js";

/** @param {Mesh.Task[]} tasks */
const choices = (tasks) => tasks.toReversed().map(({ id, title }) => [id, opening(title)]);
/** @param {string} id */
const reread = (id) => async () => [await call("task_show", { id })];

/** @param {import("../../node/mesh.js").Known} mesh */
export function addTask({ tasks, agents, claims }) {
  const open = choices(tasks.filter(({ state }) => state !== "done"));
  openAdd(open, projectNames([...tasks, ...agents, ...claims]));
}

const openAdd = lastingForm(
  "add a task",
  /** @param {string[][]} open @param {string[]} projects */
  (open, projects) => ({
    title: "Add a task",
    fields: {
      title: { label: "Title", required: true },
      details: { label: "Details", placeholder: "Markdown", rows: 4 },
      after: { label: "Comes after", options: [["", "Nothing"], ...open], half: true },
      role: { label: "For the role", placeholder: "Any agent", half: true },
      ...(projects.length > 0 && {
        project: { label: "Project", options: [["", "Any"], ...projects.map((name) => [name])] },
      }),
    },
    action: "Add",
    submit: async ({ after, role, project, ...rest }, _, act) => {
      const task = await act("task_add", {
        ...rest,
        project: project || null,
        after: after ? [after] : [],
        role: role.trim() || null,
      });
      go("tasks", task.id);
    },
  }),
);

export const editTask = lastingForm(
  "edit a task",
  /** @param {Mesh.Task} task */
  (task) => ({
    title: "Edit this task",
    fields: {
      title: { label: "Title", value: task.title, required: true },
      details: { label: "Details", value: task.details, placeholder: "Markdown", rows: 6 },
      role: { label: "For the role", value: task.role ?? "", placeholder: "Any agent" },
    },
    action: "Save",
    submit: async (_, changed, act) => {
      const fields = /** @type {("title" | "details" | "role")[]} */ (Object.keys(changed));
      if (fields.length === 0) return;
      // The offer covers all three fields, and another's edit of the rest is no obstacle.
      const now = await call("task_show", { id: task.id });
      const seen = fields.every((it) => now[it] === task[it]) ? now : task;
      await act("task_edit", { id: task.id, ...changed }, seen.actions?.edit);
    },
    latest: reread(task.id),
  }),
);

/** @param {Mesh.Task} task @param {Mesh.Offer} offer */
export function deleteTask({ id, title }, offer) {
  form({
    title: `Delete “${opening(title)}”?`,
    about: "Tasks that come after it stop waiting for it, and whoever holds it is told.",
    action: "Delete it",
    dangerous: true,
    submit: (_values, _changed, act) => act("task_delete", { id }, offer).then(() => go("tasks")),
  });
}

/** @param {Mesh.Task} task @param {Mesh.Task[]} others @param {Mesh.Offer} offer */
export function addPrerequisite({ id }, others, offer) {
  form({
    title: "Make it wait for another task",
    fields: { after: { label: "Comes after", options: choices(others), required: true } },
    action: "Link them",
    submit: ({ after }, _, act) => act("task_link", { id, after }, offer),
  });
}

export const finish = lastingForm(
  "finish a task",
  /** @param {Mesh.Task} task */
  ({ id, actions }) => ({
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
    submit: ({ note, outcome }, _, act) =>
      act("task_finish", { id, note, failed: outcome === "failed" }, actions?.finish),
    latest: reread(id),
  }),
);
