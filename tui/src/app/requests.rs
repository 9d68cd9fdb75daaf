//! Requests that the person makes: each takes effect once, on the state that they saw.

use std::mem;

use serde_json::Value;
use tabmesh_protocol::{Call, Code, Error, Request, Result};

use super::{App, Attempt, Draft, Report, decode, remedies::Again};
use crate::views::dialog::{Choice, Form};

/// Milliseconds for which a failed command, given again, counts as a retry and not as a new one.
const RETRY_WITHIN: u64 = 60_000;

#[derive(Default)]
pub struct Requests {
    /// The form being submitted, which comes back if its request fails.
    pub submitted: Option<Form>,
    /// Of the offer being acted on. A dialog holds on to it until the person has answered.
    pub if_match: Option<String>,
    /// Those that have no reply yet, with what was typed for them.
    pub(super) pending: Vec<(Attempt, Option<Draft>)>,
    /// The last change and its time, if it failed and had no form to remember that.
    failed: Option<(Attempt, u64)>,
}

type Then = Box<dyn FnOnce(&mut App, Value)>;

impl App {
    /// Changes that `act` asks for, at once or through a dialog, depend on this `if_match`.
    pub fn under(&mut self, if_match: Option<String>, act: impl FnOnce(&mut Self)) {
        let outer = mem::replace(&mut self.requests.if_match, if_match);
        act(self);
        self.requests.if_match = outer;
    }

    /// Requests that `act` makes at once are made in this project.
    pub fn in_project(&mut self, project: Option<String>, act: impl FnOnce(&mut Self)) {
        let outer = mem::replace(&mut self.out.project, project);
        act(self);
        self.out.project = outer;
    }

    /// Makes a request on the person's word, and tells them if it fails.
    pub fn request<C: Call>(&mut self, call: C, then: impl FnOnce(&mut Self, C::Reply) + 'static) {
        let then = |app: &mut Self, reply| match decode(reply) {
            Ok(reply) => then(app, reply),
            Err(error) => app.complain(&error),
        };
        let form = self.requests.submitted.take();
        self.make(call.into(), form, Box::new(then));
    }

    /// As [`Self::request`], but any key calls it off. A dialog that opened late would take keys
    /// meant for something else, and a `y` among them would confirm it.
    pub fn request_for_dialog<C: Call>(
        &mut self,
        call: C,
        then: impl FnOnce(&mut Self, C::Reply) + 'static,
    ) {
        let (keys, if_match) = (self.keys, self.requests.if_match.clone());
        self.tell("asking the node; any key cancels");
        self.request(call, move |app, reply| {
            if app.keys == keys {
                app.notice = None;
                app.under(if_match, |app| then(app, reply));
            }
        });
    }

    /// Sends a request. A failure comes with the attempt that a retry should name.
    pub fn attempt(
        &mut self,
        request: Request,
        attempt: Attempt,
        draft: Option<Draft>,
        then: impl FnOnce(&mut Self, Result<Value, (Error, Option<Attempt>)>) + 'static,
    ) {
        let is_change = request.takes_a_key();
        if is_change {
            self.repeat.spend();
        }
        let if_match = self.requests.if_match.clone().filter(|_| is_change);
        let draft = draft.map(|draft| Draft { attempt: Some(attempt.clone()), ..draft });
        self.requests.pending.push((attempt.clone(), draft));
        self.out.call_if(request, &attempt.clone(), if_match, move |app, reply| {
            app.requests.pending.retain(|(it, _)| *it != attempt);
            if reply.is_err() {
                app.repeat.forget();
            }
            // The conflict may be over the key itself.
            let kept = |error: &Error| (error.code != Code::Conflict).then_some(attempt);
            then(app, reply.map_err(|error| (error.clone(), kept(&error))));
        });
    }

    fn make(&mut self, request: Request, mut form: Option<Form>, then: Then) {
        let (is_change, now) = (request.takes_a_key(), self.now);
        let earlier = match &mut form {
            Some(form) => form.attempt.take(),
            None => {
                let failed = self.requests.failed.take_if(|_| is_change);
                failed.filter(|(_, at)| now < at + RETRY_WITHIN).map(|(attempt, _)| attempt)
            }
        };
        let attempt = self.out.attempt(&request, earlier);
        if is_change && self.requests.pending.iter().any(|(it, _)| it.is_like(&attempt)) {
            return self.tell("the node has yet to answer that");
        }
        let (keys, if_match) = (self.keys, self.requests.if_match.clone());
        let draft = form.as_ref().and_then(Form::draft);
        self.attempt(request.clone(), attempt, draft, move |app, reply| {
            let (error, attempt) = match reply {
                Ok(reply) => return then(app, reply),
                Err(failure) => failure,
            };
            match &mut form {
                Some(form) => form.attempt = attempt,
                None if is_change => app.requests.failed = attempt.map(|it| (it, app.now)),
                None => {}
            }
            let kept = form.clone();
            let send = move |app: &mut Self, request| {
                kept.iter().for_each(|form| app.forget_draft(form));
                app.under(if_match, |app| app.make(request, kept, then));
            };
            app.fail(&error, form, Again { request, send: Box::new(send) }, app.keys != keys);
        });
    }

    /// If it `is_late`, the person has gone on to something else, which a dialog would interrupt.
    fn fail(&mut self, error: &Error, form: Option<Form>, again: Again, is_late: bool) {
        self.typed_ahead = None;
        let (text, mut choices) = self.advise(error, form.as_ref(), Some(again));
        let title = match form {
            None if is_late || choices.is_empty() => return self.complain(error),
            None => "That was not done".into(),
            Some(_) if !is_late && choices.is_empty() => return self.refuse(form, error),
            Some(form) => {
                let (title, error) = (format!("Not done: {}", form.title()), error.clone());
                self.drafts.extend(form.draft());
                choices.push(Choice::new('b', "Back to what you wrote", move |app| {
                    app.forget_draft(&form);
                    app.refuse(Some(form), &error);
                }));
                title
            }
        };
        self.notice = None;
        match is_late {
            true => self.report(Report { title, text }, choices),
            false => self.menu(&title, &text, choices),
        }
    }
}
