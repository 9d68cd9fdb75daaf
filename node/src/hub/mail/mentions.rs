//! Whom a post mentions, and what that makes of it.

use std::collections::BTreeSet;

use tabmesh_protocol::{Code, Name, limits, reply::Kind};
use tabmesh_sync::{
    self as sync,
    mail::{ChannelId, Party, Stored},
};

use super::Mail;
use crate::hub::{
    channels,
    directory::OPERATOR,
    envelope::echo_ids,
    error::{self, Result, refuse},
};

/// What follows each `@` that starts a word outside backticks.
pub(super) fn at_words(text: &str) -> impl Iterator<Item = &str> {
    let is_part = |c: char| c.is_alphanumeric() || "-_.@:/".contains(c);
    // What follows a last backtick that has no partner is prose.
    let last = text.matches('`').count();
    let prose =
        text.split('`').enumerate().filter(move |(index, _)| index % 2 == 0 || *index == last);
    let words = prose.flat_map(move |(_, prose)| prose.split(move |c| !is_part(c)));
    // A slash may join a project to a name, or two mentions.
    let joined = words.flat_map(|word| {
        word.split("/@").enumerate().filter_map(|(index, part)| match index {
            0 => part.strip_prefix('@'),
            _ => Some(part),
        })
    });
    joined.map(|word| word.trim_end_matches(['.', ':', '-', '/']))
}

impl Mail<'_> {
    pub(super) fn mentions(&self, from: &Party, text: &str) -> Result<Vec<Party>> {
        let mut mentioned = Vec::new();
        for word in BTreeSet::from_iter(at_words(text)) {
            mentioned.extend(
                self.mentioned(word, from)?
                    .filter(|to| !self.cx.names().is_same(from, to) && !mentioned.contains(to)),
            );
            if mentioned.len() > limits::MENTIONS {
                return refuse(
                    Code::TooLarge,
                    format!("a post mentions at most {} agents", limits::MENTIONS),
                    "split it",
                );
            }
        }
        Ok(mentioned)
    }

    /// A mention repeats the post, so in a private channel only its readers get one.
    pub(super) fn may_hear(&self, channel: &ChannelId, party: &Party) -> sync::Result<bool> {
        let person = self.cx.replica.roster().person_of(party);
        person.map_or(Ok(false), |person| channels::is_reader(self.cx, channel, person))
    }

    /// For the writer of a post in which a name reaches nobody.
    pub(super) fn unheard(
        &self,
        from: &Party,
        channel: &ChannelId,
        text: &str,
    ) -> sync::Result<Option<String>> {
        for word in at_words(text).take(limits::MENTIONS) {
            let why = match error::split(self.mentioned(word, from))? {
                Ok(Some(party)) if self.may_hear(channel, &party)? => continue,
                Ok(Some(_)) => format!("#{} is private, and they cannot read it", channel.name),
                _ if word.parse::<Name>().is_err() && !word.starts_with("role:") => continue,
                _ => match error::split(self.recipient(word, from))? {
                    Ok(_) => continue,
                    Err(error) => error.message,
                },
            };
            return Ok(Some(format!("@{word} has reached nobody: {why}")));
        }
        Ok(None)
    }

    /// The words after `@` in a post for which somebody was sent one of its `repeats`.
    pub(super) fn heard(&self, text: &str, repeats: &[Stored]) -> Vec<String> {
        if repeats.is_empty() {
            return Vec::new();
        }
        let means = |word: &str, party: &Party| {
            let last = word.split('@').next().and_then(|it| it.rsplit('/').next()).unwrap_or(word);
            let Party::Agent(id) = party else { return last == OPERATOR };
            self.cx.replica.agents().get(*id).is_some_and(|agent| {
                match last.strip_prefix("role:") {
                    Some(role) => agent.place.roles.iter().any(|it| it.as_str() == role),
                    None => {
                        word.split(['@', '/']).any(|it| it == agent.name.as_str())
                            || word == agent.short_label()
                    }
                }
            })
        };
        let words = BTreeSet::from_iter(at_words(text).map(str::to_lowercase)).into_iter();
        words.filter(|word| repeats.iter().any(|it| means(word, &it.message.to))).collect()
    }

    /// Whether a post asks something, or is the echo of an answer to one that does.
    pub(super) fn post_kind(
        &self,
        post: &Stored,
        repeats: &[Stored],
    ) -> sync::Result<Option<Kind>> {
        let Some(root) = post.message.re else {
            return Ok(repeats.iter().map(|it| it.message.kind).find(|&kind| kind == Kind::Ask));
        };
        let mut open = self.repeats_of(root)?;
        while let Some(question) = open.pop() {
            if question.message.kind != Kind::Ask {
                continue;
            }
            match self.cx.replica.mail().answer(question.message.id)?.map(|it| it.message) {
                Some(answer) if echo_ids(&answer).contains(&post.message.id) => {
                    return Ok(Some(answer.kind));
                }
                Some(_) => {}
                None => open.extend(self.reassignments_of(&question)?),
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn addresses_and_code_mention_nobody() {
        let text = "@ann, (@bob@desk). ann@example.org `@code` it`s @role:qa: go";
        assert_eq!(Vec::from_iter(super::at_words(text)), ["ann", "bob@desk", "role:qa"]);
    }
}
