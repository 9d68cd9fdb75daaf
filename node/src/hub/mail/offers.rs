//! What a caller can do with a message.

use tabmesh_protocol::reply::{Action, Actions, Kind};
use tabmesh_sync::{
    self as sync,
    mail::{Access, Party, Stored},
};

use super::Mail;
use crate::hub::offers::Offers;

/// What settling a question is offered for.
pub fn version(is_owed: bool) -> &'static str {
    if is_owed { "owed" } else { "settled" }
}

impl Mail<'_> {
    /// A post's `repeats` hold its debts.
    pub(super) fn offers(&self, stored: &Stored, repeats: &[Stored]) -> sync::Result<Actions> {
        let (mut offers, message, names) = (Offers::default(), &stored.message, self.cx.names());
        let Some(caller) = &self.cx.offered_to else { return Ok(offers.0) };
        let direct = || repeats.iter().chain([stored]);

        let own = direct().find(|it| names.is_same(&caller.party, &it.message.to));
        match (own, &message.to) {
            (Some(question), _) if question.is_owed() => {
                for action in [Action::Answer, Action::Decline] {
                    offers.add_for(version(true), action, self.may_reply(caller, question))?;
                }
            }
            (_, Party::Channel(channel)) => {
                _ = offers.add(Action::Reply, self.may_post(channel))?
            }
            (Some(own), _) if !matches!(own.message.kind, Kind::Ask | Kind::Notice) => {
                offers.add(Action::Reply, self.may_reply(caller, own))?;
            }
            _ => {}
        }
        let owed =
            Vec::from_iter(direct().filter(|it| it.is_owed() && self.may_settle(caller, it)));
        // Whoever can decline a question has no need to withdraw it.
        let can_decline = offers.0.get(&Action::Decline).is_some_and(|it| it.refusal.is_none());
        if !owed.is_empty() && !can_decline {
            offers.add_for(version(true), Action::Resolve, names.must_be_a_member())?;
        }
        if let [question] = owed[..]
            && self.may_reassign(question).is_ok()
        {
            offers.add_for(version(true), Action::Reassign, names.must_be_a_member())?;
        }
        if stored.access != Access::Retracted
            && self.is_theirs_to_retract(caller, &(stored.author, message.clone()))?
        {
            offers.add(Action::Retract, names.must_be_a_member())?;
        }
        Ok(offers.0)
    }
}
