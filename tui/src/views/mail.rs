//! One message, wherever it is shown: its stage, and reading, answering and dismissing it.

use ratatui::text::{Line, Span};
use tabmesh_protocol::{
    reply::{Action as Act, Delivery, Kind, Message},
    request::{Reply, Resolve, Retract, Show},
};

use super::{dialog::Choice, people::whose, spans};
use crate::{
    action::Action,
    app::{App, OPERATOR, Verdict, choose},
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

/// Follows the sender's name, unless it is a plain message or post.
pub fn kind_of(message: &Message, theme: Theme) -> Option<Span<'static>> {
    let (word, style) = match message.post_kind.unwrap_or(message.kind) {
        Kind::Post | Kind::Message => return None,
        Kind::Ask if message.owed => ("ask, open".into(), theme.warning()),
        Kind::Ask if message.post_kind.is_some() => ("ask".into(), theme.accent()),
        Kind::Reply if message.post_kind.is_some() => ("answer".into(), theme.good()),
        Kind::Decline => ("declined".into(), theme.bad()),
        kind => (kind.to_string(), theme.faint()),
    };
    Some(Span::styled(format!("  {word}"), style))
}

/// The start of what a message answers.
pub fn quote(question: &str, theme: Theme) -> Line<'static> {
    spans![format!("┃ {}", text::opening(question)) => theme.faint()]
}

/// Whether a reply to it is written in its thread, and not in a form.
pub fn opens_thread(message: &Message) -> bool {
    message.kind == Kind::Post && !message.actions.contains_key(&Act::Answer)
}

pub fn is_unread(message: &Message) -> bool {
    message.to == OPERATOR && message.delivery != Delivery::Received
}

impl App {
    pub(super) fn act_on_message(&mut self, message: Message, action: Action) {
        match (action, self.selected().verdict(action)) {
            (Action::Open, _) => self.open_message(message),
            (Action::Reply, _) => self.reply(&message, false),
            (Action::Copy, _) => self.copy(tabmesh_terminal::text::safe(&message.body)),
            (Action::Retract, _) => self.retract(&message),
            (Action::Accept, _) => message.person.iter().for_each(|it| self.open_person(it)),
            (Action::Dismiss, Verdict::Offered(Act::Decline, _)) => self.reply(&message, true),
            (Action::Dismiss, Verdict::Offered(..)) => {
                let id = message.id.to_string();
                let settle = Choice::new('y', "Settle it without an answer", |app| app.resolve(id));
                self.menu("Resolve this question?", &text::opening(&message.body), vec![settle]);
            }
            (Action::Dismiss, _) => {
                self.repeat.spend();
                self.mark_read(&message);
            }
            _ => {}
        }
    }

    pub fn resolve(&mut self, id: String) {
        self.request(Resolve { id }, |app, sent| {
            app.tell("resolved");
            app.warn(sent.warning);
        });
    }

    fn retract(&mut self, message: &Message) {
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
        if is_unread(message) {
            self.out.call(Show { id: message.id.to_string(), peek: false }, |app, _| {
                app.mesh.invalidate_mail()
            });
        }
    }

    /// A question for the person opens ready for its answer.
    pub fn open_message(&mut self, message: Message) {
        self.mark_read(&message);
        let Message { id, kind, from, to, body, attachments, held, person, .. } = &message;
        if let Verdict::Offered(_, offer) = choose(&message.actions, &[Act::Answer], "") {
            return self.under(offer.if_match.clone(), |app| app.reply(&message, false));
        }
        let kind = message.post_kind.unwrap_or(*kind);
        let quote = message.quote.iter().map(|it| format!("{}\n\n", quote(it, self.theme)));
        let quote = String::from_iter(quote);
        let files = attachments.iter().map(|file| format!("\nattached: {}", file.name));
        let notes = files.chain(held.iter().map(|why| format!("\nheld: {why}")));
        let title = format!("{kind} {id} from {from}{} to {to}", whose(person));
        self.read(&title, &format!("{quote}{body}\n{}", String::from_iter(notes)));
    }

    fn reply(&mut self, message: &Message, decline: bool) {
        let (id, from) =
            (message.id.to_string(), format!("{}{}", message.from, whose(&message.person)));
        let (title, label) = match decline {
            true => (format!("Decline what {from} asks"), "Why"),
            false => (format!("Reply to {from}"), "Reply"),
        };
        let purpose = (label, message.id.to_string());
        self.form_about(purpose, &title, &message.body, [(label, "", "")], move |app, [text]| {
            app.request(
                Reply { id: id.clone(), text, decline, ..Reply::default() },
                |app, sent| {
                    let held = sent.held.map(|why| format!("; held: {why}")).unwrap_or_default();
                    app.tell(format!("sent to {}{held}", sent.to));
                    app.warn(sent.warning);
                },
            );
        });
    }
}
