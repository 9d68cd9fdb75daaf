// What a person does to tasks.

import { act } from "../../node/link.js";
import { form } from "../../ui/dialog.js";
import { go } from "../../ui/router.js";
import { opening } from "../../ui/text.js";

/** @param {Mesh.Task[]} tasks */
const choices = (tasks) => tasks.toReversed().map(({ id, title }) => [id, opening(title)]);

/** @param {Mesh.Task[]} tasks */
export function addTask(tasks) {
  const open = choices(tasks.filter(({ state }) => state !== "done"));
  form({
    title: "Add a task",
    fields: {
      title: { label: "Title", required: true },
      details: { label: "Details", placeholder: "Markdown", rows: 4 },
      after: { label: "Comes after", options: [["", "Nothing"], ...open], half: true },
      role: { label: "For the role", placeholder: "Any agent", half: true },
    },
    action: "Add",
    submit: async ({ after, role, ...rest }) => {
      const task = await act("task_add", {
        ...rest,
        after: after ? [after] : [],
        role: role.trim() || null,
      });
      go("tasks", task.id);
    },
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
