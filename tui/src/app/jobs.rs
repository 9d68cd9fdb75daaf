//! Requests that can take minutes. The person goes on with other things, and reads the outcome
//! when they are free to.

use std::collections::VecDeque;

use serde_json::Value;
use tabmesh_protocol::{Call, Request, Result};

use super::{App, Effect, decode, remedies::Again};
use crate::views::dialog::Choice;

#[derive(Default)]
pub struct Jobs {
    /// What each is doing, as in "landing coder".
    pub running: Vec<String>,
    /// Each with the ways on that it offers.
    pub unread: VecDeque<(Report, Vec<Choice>)>,
}

pub struct Report {
    pub title: String,
    pub text: String,
}

struct Job {
    doing: String,
    failed: String,
    if_match: Option<String>,
    report: Box<dyn FnOnce(Value) -> Result<Report>>,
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
        let report = Box::new(|reply| decode(reply).map(report));
        let if_match = self.requests.if_match.clone();
        self.run_job(Job { doing, failed, if_match, report }, call.into());
    }

    fn run_job(&mut self, job: Job, request: Request) {
        if self.jobs.running.contains(&job.doing) {
            return self.tell(format!("already {}", job.doing));
        }
        self.jobs.running.push(job.doing.clone());
        self.repeat.spend();
        let attempt = self.out.attempt(&request, None);
        self.out.call_if(request.clone(), &attempt, job.if_match.clone(), move |app, reply| {
            app.jobs.running.retain(|it| *it != job.doing);
            app.mesh.invalidate_report();
            match reply {
                Ok(reply) => match (job.report)(reply) {
                    Ok(report) => app.report(report, Vec::new()),
                    Err(error) => app.complain(&error),
                },
                Err(error) => {
                    let title = job.failed.clone();
                    let send = Box::new(|app: &mut Self, request| app.run_job(job, request));
                    let (text, choices) = app.advise(&error, None, Some(Again { request, send }));
                    app.report(Report { title, text }, choices);
                }
            }
        });
    }

    pub(super) fn report(&mut self, report: Report, choices: Vec<Choice>) {
        // A dialog would swallow what is being typed, and the next Enter would close it unread.
        if self.is_typing() || !self.dialogs.is_empty() {
            self.out.push(Effect::Notify(report.title.clone()));
            self.jobs.unread.push_back((report, choices));
        } else {
            self.open_report(&report, choices);
        }
    }

    /// The one that `attention` opens. An agent that waits for a permission comes first.
    pub fn next_report(&self) -> Option<&Report> {
        let is_outranked = self.mesh.needs.approvals.iter().any(|it| it.answerable);
        self.jobs.unread.front().map(|(report, _)| report).filter(|_| !is_outranked)
    }

    pub(super) fn open_report(&mut self, Report { title, text }: &Report, choices: Vec<Choice>) {
        if choices.is_empty() { self.read(title, text) } else { self.menu(title, text, choices) }
    }
}
