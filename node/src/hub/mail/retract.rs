//! `retract`. The entry is all that is written here: each node erases as it reads it. So it goes by
//! envelopes, which this node has even of what it has pruned.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_protocol::{
    Code, MessageId,
    reply::{Kind, Retracted},
};
use tabmesh_sync::{
    self as sync, NodeId,
    mail::{Access, Entry, Message, Party, Stage},
};

use super::{Mail, Wait};
use crate::hub::{
    caller::Caller,
    envelope::echo_ids,
    error::{Result, refuse},
    notices,
    outcome::Outcome,
};

/// A message, and the node that wrote it.
type Envelope = (NodeId, Message);

impl Mail<'_> {
    pub fn retract(&mut self, caller: &Caller, id: &str) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let named = self.cx.names().find_envelope(id)?;
        let Message { id, from, .. } = &named.1;
        if !self.is_theirs_to_retract(caller, &named)? {
            let hint = "a person retracts their own and their agents' words, and an owner any post";
            let message = format!("{id} is from {}", self.cx.names().label(from));
            return refuse(Code::Denied, message, hint);
        }
        let mut erased = Vec::new();
        for envelope in self.same_words(named)? {
            if self.may_retract(&envelope)? {
                erased.push(envelope);
            }
        }
        let out_of_reach = self.out_of_reach(&erased)?;
        for (_, message @ Message { id, .. }) in erased {
            let stored = self.cx.replica.mail().get(id)?;
            if stored.as_ref().is_none_or(|it| it.access != Access::Retracted) {
                self.cx.replica.append(Entry::Retract { id })?;
            }
            // The debtor is told by its host, which knows whether it has seen the question.
            let is_waiting =
                matches!(message.from, Party::Agent(_)) && message.from != caller.party;
            if is_waiting && stored.is_some_and(|it| it.is_owed()) {
                let text =
                    format!("A person has retracted your question {id}, so it will get no answer.");
                notices::send_about(self.cx, &message, &message.from, &("retracted", id), text)?;
            }
        }
        Ok(Retracted { out_of_reach }.into())
    }

    pub(super) fn is_theirs_to_retract(
        &self,
        caller: &Caller,
        envelope: &Envelope,
    ) -> sync::Result<bool> {
        Ok((caller.agent().is_none() || caller.party == envelope.1.from)
            && (!caller.is_plugin || self.is_own_plugins(&envelope.1))
            && self.may_retract(envelope)?)
    }

    fn may_retract(&self, (author, message): &Envelope) -> sync::Result<bool> {
        let replica = &self.cx.replica;
        // This person's keys from former meshes are unknown to the roster.
        Ok(self.cx.names().other_person(*author).is_none()
            || replica.mail().may_retract(replica.roster(), replica.me(), *author, message)?)
    }

    /// A message with all that repeat it or that it repeats, and a reply with its echo in a thread.
    fn same_words(&self, first: Envelope) -> sync::Result<Vec<Envelope>> {
        let (mut found, mut open) = (BTreeMap::new(), vec![first]);
        while let Some(envelope) = open.pop() {
            let message = &envelope.1;
            let mut linked = self.referring_to(message.id)?;
            linked.retain(|(_, it)| it.is_repeat());
            match message.kind {
                _ if message.is_repeat() => linked.extend(self.envelopes(message.re)?),
                Kind::Reply | Kind::Decline => linked.extend(self.envelopes(echo_ids(message))?),
                Kind::Post => linked.extend(self.reply_echoed(message)?),
                _ => {}
            }
            // Anyone can write a message that claims to repeat another.
            linked.retain(|(_, it)| self.cx.names().is_same(&it.from, &message.from));
            found.insert(message.id, envelope);
            open.extend(linked.into_iter().filter(|(_, it)| !found.contains_key(&it.id)));
        }
        Ok(found.into_values().collect())
    }

    /// The direct reply of which a post is the echo.
    fn reply_echoed(&self, post: &Message) -> sync::Result<Option<Envelope>> {
        let (mut open, mut seen) = (Vec::from_iter(post.re), BTreeSet::new());
        while let Some(id) = open.pop() {
            for (author, later) in self.referring_to(id)? {
                if echo_ids(&later).contains(&post.id) {
                    return Ok(Some((author, later)));
                }
                open.extend((later.is_repeat() && seen.insert(later.id)).then_some(later.id));
            }
        }
        Ok(None)
    }

    fn referring_to(&self, id: MessageId) -> sync::Result<Vec<Envelope>> {
        self.envelopes(self.cx.replica.mail().ever_referring_to(id)?)
    }

    fn envelopes(&self, ids: impl IntoIterator<Item = MessageId>) -> sync::Result<Vec<Envelope>> {
        ids.into_iter().filter_map(|id| self.cx.replica.mail().envelope(id).transpose()).collect()
    }

    fn out_of_reach(&self, erased: &[Envelope]) -> sync::Result<Vec<String>> {
        let (names, peers) = (self.cx.names(), self.agents.parts.peers);
        let (mut places, members) = (Vec::new(), self.cx.replica.members());
        for (author, Message { id, kind, from, to, .. }) in erased {
            let was_given = self.cx.replica.mail().stage(*id, self.cx.me())? >= Stage::Doubtful;
            let agents = was_given.then_some(to).into_iter().chain([from]);
            let agents = agents.filter(|party| matches!(party, Party::Agent(_)));
            places.extend(
                agents.map(|it| format!("{}'s own transcript and terminal", names.label(it))),
            );
            if *kind == Kind::Post {
                places.push("the transcript of any agent that has read it".into());
            }
            if !self.cx.store().blobs().of(id.bits())?.is_empty() {
                places.push("its attachments, where they were saved or checked out".into());
            }
            if members.get(*author).is_none() {
                places.push("any other machine of the former mesh that it was sent in".into());
            }
        }
        let away = peers.ids(self.cx).filter(|&peer| !peers.is_linked(peer));
        places.extend(away.map(|peer| format!("{}, until it is in reach", names.node(peer))));
        let removed = members.ever().filter(|member| member.removed);
        places.extend(removed.map(|it| format!("{}, which has left the mesh", it.name)));
        places.push("backups and exports that were made before now".into());
        let mut seen = BTreeSet::new();
        places.retain(|place| seen.insert(place.clone()));
        Ok(places)
    }
}
