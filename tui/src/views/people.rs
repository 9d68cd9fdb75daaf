//! Other people: whose a thing is, and giving, refusing or withdrawing consent.

use tabmesh_protocol::{
    reply::{ConsentRequest, Message, Person},
    request::Accept,
};

use super::dialog::Choice;
use crate::{app::App, text};

const ACCEPTING: &str = "Once accepted, their mail, mentions, tasks, personas and notes reach \
    your agents, and can make them run commands.";

/// Follows the name of whatever is another person's.
pub fn whose(person: &Option<String>) -> String {
    person.as_ref().map(|name| format!(" (another person: {name})")).unwrap_or_default()
}

/// How far their words reach this person's agents.
pub fn consent(person: &Person) -> String {
    match (person.you, person.accepted, &person.accepted_for[..]) {
        (true, ..) => "you".into(),
        (_, true, _) => "accepted".into(),
        (_, _, []) => "not accepted".into(),
        (_, _, some) => format!("accepted for {}", some.join(", ")),
    }
}

impl App {
    /// For all agents, if none is named.
    pub(super) fn accept(&mut self, who: String, agents: Vec<String>) {
        self.set_consent(Accept { who, agents, undo: false });
    }

    pub(super) fn withdraw(&mut self, who: String) {
        self.set_consent(Accept { who, agents: Vec::new(), undo: true });
    }

    fn set_consent(&mut self, accept: Accept) {
        self.request(accept, |app, person| {
            app.tell(format!("{} is {}", person.name, consent(&person)));
        });
    }

    pub(super) fn open_request(&mut self, request: ConsentRequest) {
        let ConsentRequest { person, agents, held, first: Message { from, to, body, .. } } =
            request;
        let title = format!("Another person, {person}, has written to your agents");
        let (held, names) = (text::count(held, "message"), agents.join(", "));
        let about =
            format!("{ACCEPTING}\n\nHeld for {names}: {held}. First, {from} to {to}:\n\n{body}");
        let [all, some, none] = std::array::from_fn(|_| person.clone());
        let choices = vec![
            Choice::new('y', "Accept them for all your agents", |app| app.accept(all, Vec::new())),
            Choice::new('o', "Accept them only for these", |app| app.accept(some, agents)),
            Choice::new('n', "Refuse; their mail stays held", |app| app.withdraw(none)),
        ];
        self.menu(&title, &about, choices);
    }

    pub fn open_person(&mut self, name: &str) {
        let Some(person) = self.mesh.person(name).filter(|person| !person.you) else { return };
        let [all, some, none] = std::array::from_fn(|_| person.name.clone());
        let mut choices = Vec::new();
        if !person.accepted {
            choices.push(Choice::new('y', "Accept them for all your agents", |app| {
                app.accept(all, Vec::new());
            }));
        }
        choices.push(Choice::new('o', "Accept them for some agents", |app| app.accept_for(some)));
        if person.accepted || !person.accepted_for.is_empty() {
            choices.push(Choice::new('n', "Withdraw your consent", |app| app.withdraw(none)));
        }
        self.menu(&format!("{name} is {}", consent(person)), ACCEPTING, choices);
    }

    fn accept_for(&mut self, who: String) {
        let title = format!("Accept {who} for some agents");
        self.form(&title, [("Agents", "", "their names")], move |app, [agents]| {
            match text::words(&agents) {
                // To the node, no names would mean all.
                none if none.is_empty() => app.tell("no agent was named, so nothing has changed"),
                agents => app.accept(who.clone(), agents),
            }
        });
    }
}
