//! Finding old messages: by their words, or by whom they were between.

use tabmesh_protocol::{limits, reply, request};
use tabmesh_sync::{
    self as sync,
    mail::{Access, Party, Stored},
};

use super::{Mail, Wait};
use crate::hub::{
    caller::Caller, channels, consent, error::Result, outcome::Outcome, personas, validate,
};

const DEFAULT_HITS: usize = 50;
/// A list ends with the body that passes this many bytes.
const LIST_BYTES: usize = 8 << 20;

impl Mail<'_> {
    pub fn search(&self, caller: &Caller, call: &request::Search) -> Result<Outcome<Wait>> {
        let channel =
            call.channel.as_ref().map(|name| channels::find(self.cx, name)).transpose()?;
        self.search_within(
            &caller.party,
            &call.text,
            channel.map(Party::Channel).as_ref(),
            self.find_bound(&call.before)?.as_ref(),
            call.last.unwrap_or(DEFAULT_HITS),
        )
    }

    pub fn notes(&self, caller: &Caller, call: &request::Notes) -> Result<Outcome<Wait>> {
        let name = personas::named_or_own(self.cx, caller, &call.persona)?;
        let (before, last) = (self.find_bound(&call.before)?, call.last.unwrap_or(DEFAULT_HITS));
        match &call.search {
            Some(words) => self.search_within(
                &caller.party,
                words,
                Some(&Party::Persona(name)),
                before.as_ref(),
                last,
            ),
            None => {
                let notes = personas::notes(
                    self.cx,
                    &name,
                    &caller.party,
                    before.as_ref(),
                    last.min(limits::HITS),
                )?;
                Ok(self.present_latest(&caller.party, &notes)?.into())
            }
        }
    }

    fn search_within(
        &self,
        reader: &Party,
        text: &str,
        within: Option<&Party>,
        before: Option<&Stored>,
        last: usize,
    ) -> Result<Outcome<Wait>> {
        let words = validate::label("search", &text.replace(char::is_control, " "))?;
        let found = self.cx.replica.mail().search(
            &words,
            within,
            before,
            last.min(limits::HITS),
            |it| consent::may_read(self.cx, reader, it),
        )?;
        Ok(self.present_latest(reader, &found)?.into())
    }

    pub fn conversation(
        &self,
        caller: &Party,
        call: &request::Conversation,
    ) -> Result<Outcome<Wait>> {
        let (with, last) = (
            self.recipient(&call.with, caller)?,
            call.last.unwrap_or(DEFAULT_HITS).min(limits::HITS),
        );
        let (before, first) = (self.find_bound(&call.before)?, self.find_bound(&call.from)?);
        let mail = self.cx.replica.mail();
        let mut others = self.cx.names().aliases(caller);
        if call.all || self.cx.names().is_same(caller, &with) {
            others.extend(self.cx.replica.agents().ever().map(|agent| Party::Agent(agent.id)));
            others.extend(
                self.cx
                    .replica
                    .members()
                    .ever()
                    .map(|member| Party::Operator(member.id))
                    .chain([Party::Mesh]),
            );
        }
        let mut found = Vec::new();
        for one in self.cx.names().aliases(&with) {
            for (from, to) in others.iter().flat_map(|other| [(&one, other), (other, &one)]) {
                found.extend(match &first {
                    Some(first) => mail.direct_from(from, to, first, last)?,
                    None => mail.last_direct(from, to, before.as_ref(), last)?,
                });
            }
        }
        found.retain(|stored| stored.access != Access::Locked);
        found.sort_by_key(Stored::order);
        found.dedup();
        Ok(match first {
            Some(_) => self.present_some(caller, found.iter().take(last))?,
            None => self.present_latest(caller, &found[found.len().saturating_sub(last)..])?,
        }
        .into())
    }

    /// The message at which a page starts or ends.
    pub(super) fn find_bound(&self, id: &Option<String>) -> Result<Option<Stored>> {
        id.as_ref().map(|id| self.cx.names().find_message(id)).transpose()
    }

    /// As many of the last messages as a reply has room for.
    fn present_latest(
        &self,
        reader: &Party,
        messages: &[Stored],
    ) -> sync::Result<Vec<reply::Message>> {
        Ok(self.present_some(reader, messages.iter().rev())?.into_iter().rev().collect())
    }

    fn present_some<'a>(
        &self,
        reader: &Party,
        messages: impl Iterator<Item = &'a Stored>,
    ) -> sync::Result<Vec<reply::Message>> {
        let (mut shown, mut bytes) = (Vec::new(), 0);
        for stored in messages {
            let message = self.present_to(reader, stored)?;
            bytes += message.body.len();
            shown.push(message);
            if bytes > LIST_BYTES {
                break;
            }
        }
        Ok(shown)
    }
}
