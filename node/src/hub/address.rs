//! From what people type to parties and nodes, and back.

use tabmesh_protocol::{Code, Error, limits, reply::AgentState};
use tabmesh_sync::{
    NodeId,
    mail::{List, Party},
    roster::{Agent, Member},
};

use super::{Fault, Hub, Result, refuse};

pub(super) const OPERATOR: &str = "operator";
/// The sender of notices.
pub(super) const MESH: &str = "tabmesh";
pub(super) const COMMONS: &str = "commons";

/// An address without what does not matter: case, outer spaces and a leading `@`.
pub(super) fn tidy(address: &str) -> Result<String> {
    let address = address.trim().trim_start_matches('\u{feff}');
    if address.len() > 4 * limits::NAME {
        let message = format!("a name has at most {} characters", limits::NAME);
        return refuse(Code::TooLarge, message, "check the order of the arguments");
    }
    Ok(address.strip_prefix('@').unwrap_or(address).to_lowercase())
}

/// "no `what` named …", with the nearest of `known`: each a name and how to describe it.
fn unknown(
    what: &str,
    wanted: &str,
    known: impl Iterator<Item = (String, String)>,
    lister: &str,
) -> Error {
    let bare = wanted.split('@').next().unwrap_or(wanted);
    let mut near: Vec<_> = known
        .map(|(name, described)| (strsim::damerau_levenshtein(bare, &name), name, described))
        .filter(|(distance, name, _)| *distance <= 1 + name.len() / 3 || name.contains(bare))
        .collect();
    near.sort();
    let near: Vec<_> = near.into_iter().take(3).map(|(.., described)| described).collect();
    let guess = if near.is_empty() {
        String::new()
    } else {
        format!("did you mean {}? ", near.join(" or "))
    };
    Error::new(
        Code::NotFound,
        format!("no {what} named {wanted:?}"),
        format!("{guess}`tabmesh {lister}` lists them all"),
    )
}

/// As [`unknown`], where a name describes itself.
pub(super) fn unknown_among(
    what: &str,
    wanted: &str,
    known: Vec<impl ToString>,
    lister: &str,
) -> Error {
    let known = known.iter().map(ToString::to_string);
    unknown(what, wanted, known.map(|name| (name.clone(), format!("{name:?}"))), lister)
}

impl Hub {
    pub(super) fn recipient(&self, address: &str, sender: &Party) -> Result<Party> {
        let address = tidy(address)?;
        if let Some(role) = address.strip_prefix("role:") {
            return self.pick_for_role(role.trim(), sender);
        }
        match address.split_once('@') {
            None if address == OPERATOR => Ok(Party::Operator(self.replica.me())),
            Some((OPERATOR, node)) => Ok(Party::Operator(self.find_node(node)?.id)),
            _ => Ok(Party::Agent(self.find_agent(&address)?.id)),
        }
    }

    pub(super) fn lookup_agent(&self, address: &str) -> Option<&Agent> {
        let (agents, members) = (self.replica.agents(), self.replica.members());
        agents.current().find(|agent| agent.label == address).or_else(|| {
            let (name, node) = address.split_once('@')?;
            agents
                .current()
                .find(|agent| agent.name.as_str() == name && members.name(agent.host) == node)
        })
    }

    pub(super) fn find_agent(&self, address: &str) -> Result<&Agent> {
        let address = tidy(address)?;
        self.lookup_agent(&address).ok_or_else(|| {
            let known = self.replica.agents().current().map(|agent| {
                let host = self.replica.members().name(agent.host);
                (agent.name.to_string(), format!("{:?} (on {host})", agent.label))
            });
            let known = known.chain([(OPERATOR.into(), format!("{OPERATOR:?}"))]);
            unknown("agent", &address, known.filter(|(name, _)| *name != address), "agents").into()
        })
    }

    /// By name, or by the id that `status` prints or its first eight digits or more.
    pub(super) fn find_node(&self, name: &str) -> Result<&Member> {
        let (name, members) = (tidy(name)?, self.replica.members());
        let by_id =
            || members.current().find(|m| name.len() >= 8 && m.id.to_string().starts_with(&name));
        members.current().find(|member| member.name == name).or_else(by_id).ok_or_else(|| {
            let known = members.current().map(|member| &member.name).collect();
            unknown_among("node", &name, known, "status").into()
        })
    }

    pub(super) fn find_other_node(&self, name: &str) -> Result<NodeId> {
        let member = self.find_node(name)?;
        if member.id == self.replica.me() {
            return refuse(
                Code::Invalid,
                format!("{} is this node", member.name),
                "name another; `tabmesh status` lists them",
            );
        }
        Ok(member.id)
    }

    /// Whom a word after `@` means, if anyone.
    pub(super) fn mentioned(&self, word: &str, sender: &Party) -> Result<Option<Party>> {
        let word = word.to_lowercase();
        let is_special = word.starts_with("role:") || word.starts_with(OPERATOR);
        match self.lookup_agent(&word) {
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
        let mut names = self.replica.agents().current().map(|agent| agent.name.as_str());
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

    /// The agent likeliest to answer soon, and the sender only if nobody else has the role.
    fn pick_for_role(&self, role: &str, sender: &Party) -> Result<Party> {
        use AgentState::{Blocked, Idle, Stopped, Undeclared, Unreachable, Working};
        let agents = self.replica.agents();
        let mut candidates = Vec::new();
        for agent in agents.current().filter(|agent| {
            self.replica.members().contains(agent.host)
                && agent.place.roles.iter().any(|r| r.as_str() == role)
        }) {
            let (party, state) = (Party::Agent(agent.id), self.presence(agent).state);
            let readiness = [Idle, Working, Blocked, Undeclared, Unreachable, Stopped]
                .iter()
                .position(|&s| s == state);
            candidates.push((
                party == *sender,
                readiness,
                self.replica.mail().count(List::Owed, &party)?,
                party,
            ));
        }
        candidates.into_iter().min().map(|(.., party)| party).ok_or_else(|| {
            let roles: std::collections::BTreeSet<_> =
                agents.current().flat_map(|agent| &agent.place.roles).collect();
            let known =
                roles.into_iter().map(|role| (role.to_string(), format!("\"role:{role}\"")));
            unknown("role", role, known, "agents").into()
        })
    }

    /// An address for `party` that works on this node.
    pub(super) fn label(&self, party: &Party) -> String {
        let me = Party::Operator(self.replica.me());
        let known = match party {
            Party::Mesh => Some(MESH.into()),
            Party::Channel(name) | Party::Persona(name) => Some(name.to_string()),
            Party::Agent(id) => self.replica.agents().get(*id).map(|agent| agent.label.clone()),
            Party::Operator(_) if self.is_same(&me, party) => Some(OPERATOR.into()),
            Party::Operator(node) => {
                self.replica.members().get(*node).map(|m| format!("{OPERATOR}@{}", m.name))
            }
        };
        let past = || {
            self.mesh
                .past
                .labels
                .iter()
                .find(|(past, _)| past == party)
                .map(|(_, label)| label.clone())
        };
        known.or_else(past).unwrap_or_else(|| "(unknown)".into())
    }
}
