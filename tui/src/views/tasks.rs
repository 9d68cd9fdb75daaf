//! Reading a task, changing it, and working on it.

use tabmesh_protocol::{
    TaskId,
    reply::{Action as Act, Finish, Task},
    request::{TaskAdd, TaskDelete, TaskEdit, TaskFinish, TaskNext, TaskReopen, TaskShow},
};

use super::{dialog::Choice, people::whose};
use crate::{
    app::App,
    text::{self, given},
};

fn ending(end: &Finish) -> String {
    let commit = end.commit.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
    let verb = if end.failed { "failed" } else { "finished" };
    format!("{verb} by {} on {}{commit}. {}", end.by, end.node, end.note)
}

impl App {
    pub(super) fn open_task(&mut self, id: TaskId) {
        self.request_for_dialog(TaskShow { id: id.to_string() }, |app, task| {
            let Task { id, title, state, holder, details, after, finished, person, .. } = task;
            let holder = holder.map(|holder| format!(" by {holder}")).unwrap_or_default();
            let project = task.project.map(|it| format!(", in {it}")).unwrap_or_default();
            let mut lines = vec![title, format!("{state}{holder}{project}")];
            lines.extend(task.why.map(|why| why.reason));
            let after_task = |id: &TaskId| {
                format!("after {id} {}", app.mesh.task(*id).map_or("", |it| &it.title))
            };
            lines.extend(after.iter().map(after_task));
            let ignored = task.ignored.iter().map(after_task);
            lines.extend(ignored.map(|it| format!("ignored, as it closes a cycle: {it}")));
            lines.extend(
                task.earlier.iter().map(|it| format!("before it was reopened, {}", ending(it))),
            );
            lines.extend(finished.iter().map(ending));
            lines.extend(task.attachments.iter().map(|file| format!("attached: {}", file.name)));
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
            let if_match = task.actions.get(&Act::Edit).and_then(|it| it.if_match.clone());
            let old = [task.title, task.details, task.role.unwrap_or_default()];
            let [title, details, role] = old.clone();
            let fields = [
                ("Title", &*title, ""),
                ("Details", &*details, "none"),
                ("Role", &*role, "any agent"),
            ];
            let submit = move |app: &mut Self, new: [String; 3]| {
                // Sending a field that was left alone would undo another's edit of it.
                let is_changed = |at: usize| new[at] != old[at];
                match [0, 1, 2].map(|at| is_changed(at).then(|| new[at].clone())) {
                    [None, None, None] => app.tell("nothing was changed"),
                    [title, details, role] => {
                        let edit = TaskEdit { id: id.to_string(), title, details, role };
                        app.request(edit, |app, task| app.tell(format!("edited task {}", task.id)));
                    }
                }
            };
            app.under(if_match, |app| app.form(&format!("Edit task {id}"), fields, submit));
        });
    }

    pub fn take_task(&mut self, id: String, provisional: bool) {
        let take = move |app: &mut Self| {
            app.request(TaskNext { id: Some(id), provisional }, move |app, task| {
                let how = if provisional { " provisionally" } else { "" };
                app.tell(format!("took task {}{how}", task.id));
            });
        };
        if !provisional {
            return take(self);
        }
        let about = "The arbiter is out of reach, so somebody else may take this task too. Then \
            one of you loses it when the arbiter is back.";
        self.menu("Take this task?", about, vec![Choice::new('y', "Take provisionally", take)]);
    }

    pub fn finish_task(&mut self, id: String) {
        let fields = [("Note", "", "none"), ("Failed", "", "no; yes if it could not be done")];
        self.form(&format!("Finish task {id}"), fields, move |app, [note, failed]| {
            let finish = match text::yes_or_no("Failed", &failed) {
                Ok(failed) => TaskFinish { id: id.clone(), note, failed, ..TaskFinish::default() },
                Err(error) => return app.reject(&error),
            };
            app.request(finish, |app, task| {
                app.tell(format!("task {} is {}", task.id, task.state))
            });
        });
    }

    pub fn reopen_task(&mut self, id: String) {
        self.request(TaskReopen { id }, |app, task| app.tell(format!("reopened task {}", task.id)));
    }

    pub(super) fn delete_task(&mut self, id: TaskId) {
        let Some(task) = self.mesh.task(id) else { return };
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
