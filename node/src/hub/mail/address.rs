//! Whom an address or a mention means.

use tabmesh_protocol::{Code, reply::AgentState};
use tabmesh_sync::mail::{List, Party};

use super::Mail;
use crate::hub::{
    directory::{OPERATOR, tidy, unknown},
    error::{Fault, Result, refuse},
};

impl Mail<'_> {
    pub(super) fn recipient(&self, address: &str, sender: &Party) -> Result<Party> {
        let address = tidy(address)?;
        if let Some(role) = address.strip_prefix("role:") {
            return self.pick_for_role(role.trim(), sender);
        }
        match address.split_once('@') {
            None if address == OPERATOR => Ok(Party::Operator(self.cx.me())),
            Some((OPERATOR, node)) => Ok(Party::Operator(self.cx.names().find_node(node)?.id)),
            _ => Ok(Party::Agent(self.cx.names().find_agent(&address)?.id)),
        }
    }

    /// Whom a word after `@` means, if anyone.
    pub(super) fn mentioned(&self, word: &str, sender: &Party) -> Result<Option<Party>> {
        let word = word.to_lowercase();
        let is_special = word.starts_with("role:") || word.starts_with(OPERATOR);
        match self.cx.names().lookup_agent(&word) {
            None if is_special => match self.recipient(&word, sender) {
                Err(Fault::Refused(_)) => Ok(None),
                found => found.map(Some),
            },
            agent => Ok(agent.map(|agent| Party::Agent(agent.id))),
        }
    }

    /// Refuses a word after `@` that means nobody, but very nearly does.
    pub(super) fn must_not_be_a_slip(&self, word: &str, sender: &Party) -> Result<()> {
        let lower = word.to_lowercase();
        let mut names = self.cx.replica.agents().current().map(|agent| agent.name.as_str());
        let is_near = |name: &str| {
            name.len().abs_diff(word.len()) <= 1
                && name.len() > 3
                && strsim::damerau_levenshtein(&lower, name) <= 1
        };
        if lower.starts_with("role:") || names.any(is_near) {
            self.recipient(word, sender).map(drop)
        } else {
            Ok(())
        }
    }

    /// The agent likeliest to answer soon, and the sender only if nobody else has the role. Anyone
    /// can give an agent any role, so only those of this person and of people they accept count.
    fn pick_for_role(&self, role: &str, sender: &Party) -> Result<Party> {
        use AgentState::{Blocked, Idle, Stopped, Undeclared, Unreachable, Working};
        let agents = self.cx.replica.agents();
        let (mut candidates, mut unaccepted) = (Vec::new(), None);
        for agent in agents.current().filter(|agent| {
            self.cx.replica.members().contains(agent.host)
                && agent.place.roles.iter().any(|r| r.as_str() == role)
        }) {
            let (party, state) =
                (Party::Agent(agent.id), self.agents.presence(self.cx, agent).state);
            let readiness = [Idle, Working, Blocked, Undeclared, Unreachable, Stopped]
                .iter()
                .position(|&s| s == state);
            let (roster, me) = (self.cx.replica.roster(), self.cx.me());
            let consent = roster.consent(me, agent.person);
            if !roster.is_own(agent.person)
                && consent.all != Some(true)
                && consent.agents.is_empty()
            {
                unaccepted = Some(agent);
                continue;
            }
            candidates.push((
                party == *sender,
                !roster.reaches(me, agent.id),
                readiness,
                self.cx.replica.mail().count(List::Owed, &party)?,
                party,
            ));
        }
        if let Some(agent) = unaccepted.filter(|_| candidates.is_empty()) {
            let (name, person) = (&agent.label, self.cx.names().person(agent.person));
            let message =
                format!("only agents of people whom you have not accepted have the role {role}");
            let hint = format!("write to {name} by name, or `tabmesh accept {person}`");
            return refuse(Code::NotFound, message, hint);
        }
        candidates.into_iter().min().map(|(.., party)| party).ok_or_else(|| {
            let roles: std::collections::BTreeSet<_> =
                agents.current().flat_map(|agent| &agent.place.roles).collect();
            let known =
                roles.into_iter().map(|role| (role.to_string(), format!("\"role:{role}\"")));
            unknown("role", role, known, "agents").into()
        })
    }

    /// Refuses an address that means nothing.
    pub fn check_address(&self, address: &str, sender: &Party) -> Result<()> {
        match self.channel_addressed(address)? {
            Some(_) => Ok(()),
            None => self.recipient(address, sender).map(drop),
        }
    }
}
