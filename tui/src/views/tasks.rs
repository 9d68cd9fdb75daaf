//! Reading, adding, editing and deleting a task.

use tabmesh_protocol::{
    TaskId,
    reply::Task,
    request::{TaskAdd, TaskDelete, TaskEdit, TaskShow},
};

use super::{dialog::Choice, people::whose};
use crate::{app::App, text::given};

impl App {
    pub(super) fn open_task(&mut self, id: TaskId) {
        self.request(TaskShow { id: id.to_string() }, |app, task| {
            let Task { id, title, state, holder, details, after, finished, person, .. } = task;
            let holder = holder.map(|holder| format!(" by {holder}")).unwrap_or_default();
            let project = task.project.map(|it| format!(", in {it}")).unwrap_or_default();
            let mut lines = vec![title, format!("{state}{holder}{project}")];
            lines.extend(after.iter().map(|id| {
                let known = app.mesh.tasks.iter().find(|task| task.id == *id);
                format!("after {id} {}", known.map_or("", |task| &task.title))
            }));
            lines.extend(finished.iter().map(|end| {
                let commit = end.commit.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
                let verb = if end.failed { "failed" } else { "finished" };
                format!("{verb} by {} on {}{commit}. {}", end.by, end.node, end.note)
            }));
            app.read(
                &format!("Task {id}{}", whose(&person)),
                &format!("{}\n\n{details}", lines.join("\n")),
            );
        });
    }

    pub fn new_task(&mut self) {
        let fields = [
            ("Title", "", ""),
            ("Details", "", "none"),
            ("Role", "", "any agent"),
            ("After", "", "ids of tasks"),
        ];
        self.form("Add a task", fields, |app, [title, details, role, after]| {
            let after = after.split_whitespace().map(Into::into).collect();
            app.request(TaskAdd { title, details, role: given(role), after }, |app, task| {
                app.tell(format!("added task {}", task.id));
            });
        });
    }

    pub fn edit_task(&mut self) {
        let Some(id) = self.this_task() else { return self.tell("select a task first") };
        self.request_for_dialog(TaskShow { id: id.to_string() }, move |app, task| {
            let old = [task.title, task.details, task.role.unwrap_or_default()];
            let [title, details, role] = old.clone();
            let fields = [
                ("Title", &*title, ""),
                ("Details", &*details, "none"),
                ("Role", &*role, "any agent"),
            ];
            app.form(&format!("Edit task {id}"), fields, move |app, new| {
                // Sending a field that was left alone would undo another's edit of it.
                let [title, details, role] =
                    [0, 1, 2].map(|at| (new[at] != old[at].trim()).then(|| new[at].clone()));
                app.request(TaskEdit { id: id.to_string(), title, details, role }, |app, task| {
                    app.tell(format!("edited task {}", task.id));
                });
            });
        });
    }

    pub(super) fn delete_task(&mut self, id: TaskId) {
        let Some(task) = self.mesh.tasks.iter().find(|task| task.id == id) else { return };
        let about = format!(
            "{}\n\nIt goes from every node. Whoever holds it is told, and tasks that came after \
            it wait for it no more.",
            task.title
        );
        let delete = Choice::new('y', "Delete it", move |app| {
            app.request(TaskDelete { id: id.to_string() }, move |app, _| {
                app.tell(format!("deleted task {id}"));
            });
        });
        self.menu(&format!("Delete task {id}?"), &about, vec![delete]);
    }
}
