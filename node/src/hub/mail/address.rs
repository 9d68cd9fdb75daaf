//! Whom an address or a mention means.

use std::collections::BTreeSet;

use tabmesh_protocol::{Code, Listing, Remedy, hint, reply::AgentState};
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
            return self.pick_for_role(role.trim(), self.scope_of_roles(), sender);
        }
        if let Some((project, role)) = address.split_once("/role:") {
            let root = self.cx.names().find_project(project)?;
            return self.pick_for_role(role.trim(), Some(&root), sender);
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
        let is_special = word.contains("role:") || word.starts_with(OPERATOR);
        match self.cx.names().lookup_agent(&word) {
            None if is_special => match self.recipient(&word, sender) {
                Err(Fault::Refused(_)) => Ok(None),
                found => found.map(Some),
            },
            None if let Some((name, _)) = word.rsplit_once('/') => self.mentioned(name, sender),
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

    /// A caller that stands in some repository where no agent works is in no project.
    fn scope_of_roles(&self) -> Option<&str> {
        let scope = self.cx.scope.as_deref();
        scope.filter(|_| self.cx.replica.agents().current().any(|agent| agent.root() == scope))
    }

    /// The agent likeliest to answer soon, and the sender only if nobody else has the role. Anyone
    /// can give an agent any role, so only those of this person and of people they accept count.
    fn pick_for_role(&self, role: &str, project: Option<&str>, sender: &Party) -> Result<Party> {
        use AgentState::{Blocked, Idle, Stopped, Undeclared, Unreachable, Working};
        let agents = self.cx.replica.agents();
        let (mut candidates, mut unaccepted) = (Vec::new(), None);
        let (mut within, mut beyond) = (BTreeSet::new(), BTreeSet::new());
        for agent in agents.current().filter(|agent| {
            self.cx.replica.members().contains(agent.host)
                && agent.place.roles.iter().any(|r| r.as_str() == role)
        }) {
            let (party, presence) = (Party::Agent(agent.id), self.agents.presence(self.cx, agent));
            let by_state = [Idle, Working, Blocked, Undeclared, Unreachable, Stopped]
                .iter()
                .position(|&state| state == presence.state);
            // A failed turn may be a usage limit whose end is not known.
            let readiness = (
                matches!(presence.state, Unreachable | Stopped),
                self.agents.suspension(self.cx, agent).is_some(),
                presence.trouble.error.is_some(),
                by_state,
            );
            let (roster, me) = (self.cx.replica.roster(), self.cx.me());
            let consent = roster.consent(me, agent.person);
            if !roster.is_own(agent.person)
                && consent.all != Some(true)
                && consent.agents.is_empty()
            {
                unaccepted = Some(agent);
                continue;
            }
            let address = agent.project.as_ref().map(|it| format!("\"{}/role:{role}\"", it.name));
            if project.zip(agent.root()).is_some_and(|(project, root)| project != root) {
                beyond.extend(address);
                continue;
            }
            within.extend(address);
            candidates.push((
                party == *sender,
                !roster.reaches(me, agent.id),
                readiness,
                self.cx.replica.mail().count(List::Owed, &party)?,
                party,
            ));
        }
        let say = |addresses| format!("say {}", Vec::from_iter(addresses).join(" or "));
        if within.len() > 1 {
            return refuse(
                Code::Ambiguous,
                format!("several projects have the role {role}"),
                say(within),
            );
        }
        if candidates.is_empty() && !beyond.is_empty() {
            let message = format!("no agent of this project has the role {role}");
            return refuse(Code::NotFound, message, say(beyond));
        }
        if let Some(agent) = unaccepted.filter(|_| candidates.is_empty()) {
            let (name, person) = (&agent.label, self.cx.names().person(agent.person));
            let message =
                format!("only agents of people whom you have not accepted have the role {role}");
            let hint = hint!("write to {name} by name, or {}", Remedy::accept(&person));
            return refuse(Code::NotFound, message, hint);
        }
        candidates.into_iter().min().map(|(.., party)| party).ok_or_else(|| {
            let roles: BTreeSet<_> =
                agents.current().flat_map(|agent| &agent.place.roles).collect();
            let known =
                roles.into_iter().map(|role| (role.to_string(), format!("\"role:{role}\"")));
            unknown("role", role, known, Listing::Agents).into()
        })
    }

    /// A channel, an agent or a person.
    pub fn addressee(&self, address: &str, sender: &Party) -> Result<Party> {
        match self.channel_addressed(address)? {
            Some(channel) => Ok(Party::Channel(channel)),
            None => self.recipient(address, sender),
        }
    }
}
