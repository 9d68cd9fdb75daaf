//! Requests that can take minutes. The person goes on with other things, and reads the outcome
//! when they are free to.

use std::collections::VecDeque;

use tabmesh_protocol::Call;

use super::{App, Effect};

#[derive(Default)]
pub struct Jobs {
    /// What each is doing, as in "landing coder".
    pub running: Vec<String>,
    pub unread: VecDeque<Report>,
}

pub struct Report {
    pub title: String,
    pub text: String,
}

impl App {
    /// `failed` is the title of an error, which is shown whole, since it may hold a check's output.
    pub fn job<C: Call>(
        &mut self,
        doing: String,
        failed: String,
        call: C,
        report: impl FnOnce(C::Reply) -> Report + 'static,
    ) {
        if self.jobs.running.contains(&doing) {
            return self.tell(format!("already {doing}"));
        }
        self.jobs.running.push(doing.clone());
        self.out.call(call, move |app, reply| {
            app.jobs.running.retain(|it| *it != doing);
            let report = reply.map(report).unwrap_or_else(|error| Report {
                title: failed,
                text: format!("{}\n\n{}", error.message.trim_end(), error.hint),
            });
            // A dialog would swallow what is being typed, and the next Enter would close it unread.
            if app.is_typing() || !app.dialogs.is_empty() {
                app.out.push(Effect::Notify(report.title.clone()));
                app.jobs.unread.push_back(report);
            } else {
                app.read(&report.title, &report.text);
            }
        });
    }
}
