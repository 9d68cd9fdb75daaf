//! Errors in this client's terms: where a hint names a command, a key or a choice takes its place.

use std::{cell::Cell, rc::Rc};

use serde_json::Value;
use tabmesh_protocol::{
    Error, Listing, Remedy, Request, Step,
    reply::Action as Act,
    request::{Run, Show, Tabs},
};

use super::{App, offers};
use crate::{
    action::Action,
    views::dialog::{Choice, Form},
};

/// A request that failed, and how to make another in its place.
pub struct Again {
    pub request: Request,
    pub send: Resend,
}

type Resend = Box<dyn FnOnce(&mut App, Request)>;
type Deed = Box<dyn FnOnce(&mut App)>;

impl App {
    /// For a place that has no room for choices.
    pub fn explain(&self, error: &Error, form: Option<&Form>) -> String {
        let reword = |hint: String, it: &Remedy| hint.replace(&it.words, &self.way_to(it, form));
        format!("{}; {}", error.message, error.remedies.iter().fold(error.hint.clone(), reword))
    }

    /// The whole error, and a numbered choice for each remedy that can be carried out from here.
    pub(super) fn advise(
        &self,
        error: &Error,
        form: Option<&Form>,
        again: Option<Again>,
    ) -> (String, Vec<Choice>) {
        let (request, send) = again.map(|it| (it.request, it.send)).unzip();
        // Only one choice is ever taken.
        let send = Rc::new(Cell::new(send));
        let (mut hint, mut choices) = (error.hint.clone(), Vec::new());
        for remedy in &error.remedies {
            let amended = request.as_ref().and_then(|it| amend(it, &remedy.step));
            let resend = amended.map(|request| -> Deed {
                let send = send.clone();
                Box::new(move |app| {
                    if let Some(send) = send.take() {
                        send(app, request);
                    }
                })
            });
            let key = char::from_digit(choices.len() as u32 + 1, 10);
            let words = match (key, resend.or_else(|| deed(&remedy.step)), label(&remedy.step)) {
                (Some(key), Some(deed), Some(label)) => {
                    choices.push(Choice::new(key, label, deed));
                    format!("choice {key}")
                }
                _ => self.way_to(remedy, form),
            };
            hint = hint.replace(&remedy.words, &words);
        }
        (format!("{}\n\n{hint}", error.message.trim_end()), choices)
    }

    /// Says why the node does not offer what a key asks for.
    pub fn decline(&mut self, refusal: &Error) {
        match self.advise(refusal, None, None) {
            (_, choices) if choices.is_empty() => self.complain(refusal),
            (text, choices) => self.menu("That cannot be done now", &text, choices),
        }
    }

    /// What only the command line can do keeps its command, but an option alone would mean nothing.
    fn way_to(&self, Remedy { words, step }: &Remedy, form: Option<&Form>) -> String {
        let press = |action| format!("`{}`", self.chord(action));
        let way = match step {
            Step::List { of } => list(*of).map(press),
            Step::Act { action: Act::Attach, name, .. } => Some(format!("the tab of {name}")),
            Step::Act { action: Act::Start, name, node } => {
                let node = node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
                Some(format!("{} for {name}{node}", press(Action::Start)))
            }
            Step::Act { action, name, .. } => {
                offers::key_for(*action).map(|key| format!("{} on {name}", press(key)))
            }
            Step::Retry { with } if with == "provisional" => Some(press(Action::Take)),
            Step::Retry { with: field } | Step::Give { field } => {
                let label = form.and_then(|form| form.label_of(field));
                Some(label.map_or("the command line".into(), |it| format!("the field {it}")))
            }
            Step::Show { .. } => Some("opening that message".into()),
            Step::Unknown => None,
        };
        way.unwrap_or_else(|| words.clone())
    }
}

fn list(of: Listing) -> Option<Action> {
    Some(match of {
        Listing::Agents | Listing::Approvals | Listing::Channels | Listing::Nodes => {
            Action::Overview
        }
        Listing::Claims => Action::Claims,
        Listing::Inbox => Action::Inbox,
        Listing::People => Action::People,
        Listing::Tasks => Action::Tasks,
        Listing::Files | Listing::Personas | Listing::Store | Listing::Unknown => return None,
    })
}

/// The request that failed, as the step would have it.
fn amend(request: &Request, step: &Step) -> Option<Request> {
    match (step, request) {
        (Step::Retry { with }, _) => {
            let mut fields = serde_json::to_value(request).ok()?;
            *fields.get_mut(with)? = Value::Bool(true);
            serde_json::from_value(fields).ok()
        }
        (
            Step::Act { action: Act::Start, name, node: on @ Some(_) },
            Request::Tabs(Tabs::Run(run)),
        ) => {
            let is_same = name.rsplit('/').next() == run.name.rsplit('/').next();
            is_same.then(|| Run { on: on.clone(), ..run.clone() }.into())
        }
        _ => None,
    }
}

fn deed(step: &Step) -> Option<Deed> {
    match step.clone() {
        Step::Show { id } => Some(Box::new(|app| {
            app.request_for_dialog(Show { id, peek: true }, App::open_message);
        })),
        Step::Act { action, name, node } => Some(Box::new(move |app| {
            let if_match = app.mesh.offer(action, &name).and_then(|it| it.if_match.clone());
            app.under(if_match, |app| app.carry_out(action, name, node));
        })),
        _ => None,
    }
}

fn label(step: &Step) -> Option<String> {
    Some(match step {
        Step::Show { .. } => "Read that message".into(),
        Step::Retry { with } => match &**with {
            "provisional" => "Take provisionally".into(),
            "takeover" => "Start it here all the same".into(),
            "fresh" => "Go without the conversation".into(),
            _ => format!("Try again, with {}", with.replace('_', " ")),
        },
        Step::Act { action, name, node } => {
            let link = if *action == Act::Move { "to" } else { "on" };
            let place = node.as_ref().map(|node| format!(" {link} {node}")).unwrap_or_default();
            format!("{} {name}{place}", offers::verb(*action)?)
        }
        _ => return None,
    })
}
