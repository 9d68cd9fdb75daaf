//! One message, wherever it is shown: its stage, and reading, answering and dismissing it.

use ratatui::text::Line;
use tabmesh_protocol::{
    reply::{Delivery, Kind, Message},
    request::{Reply, Resolve, Retract, Show},
};

use super::{dialog::Choice, people::whose, spans};
use crate::{
    action::Action,
    app::{App, OPERATOR},
    text,
    theme::Theme,
};

pub fn stage(message: &Message, theme: Theme) -> Line<'static> {
    let (marks, style) = match message.delivery {
        Delivery::Queued => ("●○○○", theme.warning()),
        Delivery::Arrived => ("●●○○", theme.faint()),
        Delivery::Typed => ("●●●○", theme.faint()),
        Delivery::Received => ("●●●●", theme.good()),
    };
    spans![format!("{} ", message.delivery) => theme.faint(), marks => style]
}

impl App {
    pub(super) fn act_on_message(&mut self, message: Message, action: Action) {
        match action {
            Action::Open => self.open_message(message),
            Action::Reply => self.reply(&message, false),
            Action::Copy => self.copy(tabmesh_terminal::text::safe(&message.body)),
            Action::Retract => self.retract(&message),
            Action::Accept => message.person.iter().for_each(|person| self.open_person(person)),
            Action::Dismiss if !message.owed => self.mark_read(&message),
            Action::Dismiss if message.to == OPERATOR => self.reply(&message, true),
            Action::Dismiss => {
                let resolve = Resolve { id: message.id.to_string() };
                let settle = Choice::new('y', "Settle it without an answer", |app| {
                    app.request(resolve, |app, _| app.tell("resolved"));
                });
                self.menu("Resolve this question?", &text::opening(&message.body), vec![settle]);
            }
            _ => {}
        }
    }

    fn retract(&mut self, message: &Message) {
        if let Some(person) = &message.person
            && !(message.kind == Kind::Post && self.mesh.is_owner())
        {
            return self.tell(format!("those are the words of another person, {person}"));
        }
        let retract = Retract { id: message.id.to_string() };
        let erase = Choice::new('y', "Erase it", |app| {
            app.request(retract, |app, retracted| {
                let places = retracted.out_of_reach.iter().map(|place| format!("- {place}\n"));
                let places = String::from_iter(places);
                let advice = "If it held a secret, replace that.";
                app.read("Erased", &format!("tabmesh cannot erase it from:\n{places}\n{advice}"));
            });
        });
        let about = "Its text and attachments are erased on every node, for good.";
        let about = format!("{about}\n\n{}", text::opening(&message.body));
        self.menu("Retract this message?", &about, vec![erase]);
    }

    pub(super) fn mark_read(&mut self, message: &Message) {
        if message.to == OPERATOR && message.delivery != Delivery::Received {
            self.out.call(Show { id: message.id.to_string(), peek: false }, |app, _| {
                app.mesh.invalidate_mail()
            });
        }
    }

    /// A question for the person opens ready for its answer.
    pub(super) fn open_message(&mut self, message: Message) {
        self.mark_read(&message);
        let Message { id, kind, from, to, body, attachments, held, person, .. } = &message;
        if *kind == Kind::Ask && message.owed && to == OPERATOR {
            return self.reply(&message, false);
        }
        let files = attachments.iter().map(|file| format!("\nattached: {}", file.name));
        let notes = files.chain(held.iter().map(|why| format!("\nheld: {why}")));
        let title = format!("{kind} {id} from {from}{} to {to}", whose(person));
        self.read(&title, &format!("{body}\n{}", String::from_iter(notes)));
    }

    fn reply(&mut self, message: &Message, decline: bool) {
        let (id, from) =
            (message.id.to_string(), format!("{}{}", message.from, whose(&message.person)));
        let (title, label) = match decline {
            true => (format!("Decline what {from} asks"), "Why"),
            false => (format!("Reply to {from}"), "Reply"),
        };
        self.form_about(&title, &message.body, [(label, "", "")], move |app, [text]| {
            app.request(
                Reply { id: id.clone(), text, decline, ..Reply::default() },
                |app, sent| {
                    app.tell(format!("sent to {}", sent.to));
                    app.warn(sent.warning);
                },
            );
        });
    }
}
