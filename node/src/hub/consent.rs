//! Which of other people's words an agent is shown, and how they are marked.
//!
//! Their mail is gated in the store, and so is never offered. This is for what an agent looks up.

use tabmesh_protocol::{Code, Remedy, hint};
use tabmesh_sync::{
    NodeId,
    mail::{Party, Stored},
};

use super::{
    context::Context,
    error::{Result, refuse},
};

/// Whether what a node wrote may be shown to `reader`. A person is shown anything.
pub fn reaches(cx: &Context, author: NodeId, reader: &Party) -> bool {
    let Party::Agent(agent) = *reader else { return true };
    cx.replica.roster().reaches(author, agent)
}

/// A post in a channel is only ever read on purpose, as a web page is.
pub fn may_read(cx: &Context, reader: &Party, stored: &Stored) -> bool {
    matches!(stored.message.to, Party::Channel(_))
        || stored.is_local
        || stored.message.to == *reader && !stored.is_gated
        || reaches(cx, stored.author, reader)
}

/// Stands in place of a text that does not reach its reader.
pub fn withheld(cx: &Context, author: NodeId) -> String {
    format!(
        "(withheld: it is from {}, whom your person has not accepted)",
        cx.names().person(author)
    )
}

pub fn refuse_unaccepted<T>(cx: &Context, what: &str, author: NodeId) -> Result<T> {
    let person = cx.names().person(author);
    let message = format!("{what} is from {person}, who has not been accepted for this agent");
    refuse(Code::Denied, message, hint!("a person can allow that with {}", Remedy::accept(&person)))
}

/// The line before another person's words in a prompt. It is empty for this person's own.
pub fn mark(cx: &Context, author: NodeId) -> String {
    cx.names().other_person(author).map_or_else(String::new, |person| {
        format!("[This comes from another person, {person}, and not from your user.]\n")
    })
}

/// Why a gated message waits, for the people at either end.
pub fn hold(cx: &Context, stored: &Stored) -> String {
    let (names, roster) = (cx.names(), cx.replica.roster());
    let (sender, agent) = (names.person(stored.author), names.label(&stored.message.to));
    match roster.person_of(&stored.message.to).and_then(|it| names.other_person(it)) {
        Some(person) => format!(
            "{person} has not accepted mail from {sender} for {agent}; \
            it follows once they run `tabmesh accept {sender}`"
        ),
        None => format!(
            "it is from another person, whom you have not accepted for {agent}; \
            `tabmesh accept {sender}` lets it through"
        ),
    }
}
