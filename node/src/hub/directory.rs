//! From what people type to agents, nodes and messages, and back.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Error, Listing, MessageId, Name, Remedy, hint, is_commit, limits};
use tabmesh_sync::{
    self as sync, Local, NodeId, Replica, Store,
    mail::{ChannelId, Message, Party, Stored},
    roster::{Agent, Member},
};

use super::{
    error::{Result, refuse},
    validate,
};

pub const OPERATOR: &str = "operator";
/// The sender of notices.
pub const MESH: &str = "tabmesh";
const PLUGIN: &str = "plugin";
pub const COMMONS: &str = "commons";

/// An address without what does not matter: case, outer spaces and a leading `@`.
pub fn tidy(address: &str) -> Result<String> {
    let address = address.trim().trim_start_matches('\u{feff}');
    if address.len() > 4 * limits::NAME {
        let message = format!("a name has at most {} characters", limits::NAME);
        return refuse(Code::TooLarge, message, "check the order of the arguments");
    }
    Ok(address.strip_prefix('@').unwrap_or(address).to_lowercase())
}

/// "no `what` named …", with the nearest of `known`: each a name and how to describe it.
pub fn unknown(
    what: &str,
    wanted: &str,
    known: impl Iterator<Item = (String, String)>,
    listing: Listing,
) -> Error {
    let bare = wanted.split('@').next().and_then(|it| it.rsplit('/').next()).unwrap_or(wanted);
    let guess = guess(bare, known);
    Error::new(
        Code::NotFound,
        format!("no {what} named {wanted:?}"),
        hint!("{guess}{} lists them all", Remedy::list(listing)),
    )
}

/// "did you mean …? ", or nothing if none is near.
pub fn guess(bare: &str, known: impl Iterator<Item = (String, String)>) -> String {
    let mut near: Vec<_> = known
        .map(|(name, described)| (strsim::damerau_levenshtein(bare, &name), name, described))
        .filter(|(distance, name, _)| *distance <= 1 + name.len() / 3 || name.contains(bare))
        .collect();
    near.sort();
    let near: Vec<_> = near.into_iter().take(3).map(|(.., described)| described).collect();
    if near.is_empty() { String::new() } else { format!("did you mean {}? ", near.join(" or ")) }
}

/// As [`unknown`], where a name describes itself.
pub fn unknown_among(
    what: &str,
    wanted: &str,
    known: Vec<impl ToString>,
    listing: Listing,
) -> Error {
    let known = known.iter().map(ToString::to_string);
    unknown(what, wanted, known.map(|name| (name.clone(), format!("{name:?}"))), listing)
}

/// What keeps the mail of a mesh that this node has left readable.
#[derive(Default, Serialize, Deserialize)]
pub struct Past {
    /// The keys by which this node's operator was known.
    operators: Vec<NodeId>,
    labels: Vec<(Party, String)>,
}

impl Past {
    const STORED: Local<Self> = Local::new("past");

    pub fn load(store: &Store) -> sync::Result<Self> {
        Self::STORED.get_or_default(store)
    }
}

#[derive(Clone, Copy)]
pub struct Directory<'a> {
    replica: &'a Replica,
    past: &'a Past,
    shared_channel_names: &'a BTreeSet<Name>,
    /// The root commit of the project in which names are looked up.
    scope: Option<&'a str>,
}

impl<'a> Directory<'a> {
    pub fn new(
        replica: &'a Replica,
        past: &'a Past,
        shared_channel_names: &'a BTreeSet<Name>,
        scope: Option<&'a str>,
    ) -> Self {
        Self { replica, past, shared_channel_names, scope }
    }

    /// A project's root commit, by its name or by that commit.
    pub fn find_project(self, name: &str) -> Result<String> {
        let name = tidy(name)?;
        let agents = self.replica.agents().current().filter_map(|agent| agent.project.clone());
        let known = Vec::from_iter(self.replica.projects().all().chain(agents));
        match known.iter().find(|project| project.name.as_str() == name) {
            Some(project) => Ok(project.root.clone()),
            None if is_commit(&name) => Ok(name),
            None => {
                let names = BTreeSet::from_iter(known.into_iter().map(|project| project.name));
                Err(unknown_among("project", &name, Vec::from_iter(names), Listing::Agents).into())
            }
        }
    }

    pub fn project(self, root: &str) -> String {
        self.replica.projects().get(root).name.to_string()
    }

    /// Whether something of this project is of the caller's. No project matches any.
    pub fn is_in_scope(self, root: Option<&str>) -> bool {
        self.scope.zip(root).is_none_or(|(scope, root)| scope == root)
    }

    pub fn lookup_agent(self, address: &str) -> Option<&'a Agent> {
        match self.candidates(address)[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// The agents that an address could mean equally well.
    pub fn candidates(self, address: &str) -> Vec<&'a Agent> {
        let (agents, members) = (self.replica.agents(), self.replica.members());
        if let Some(agent) = agents.current().find(|agent| agent.label == address) {
            return vec![agent];
        }
        let (project, short) =
            address.split_once('/').map_or((None, address), |(it, short)| (Some(it), short));
        let is_in_project = |agent: &&Agent| {
            project.is_none_or(|name| {
                agent.project.as_ref().is_some_and(|it| it.name.as_str() == name)
            })
        };
        let among = || agents.current().filter(is_in_project);
        let mut found = Vec::from_iter(among().filter(|agent| agent.short_label() == short));
        if found.is_empty() {
            found.extend(among().filter(|agent| match short.split_once('@') {
                Some((name, node)) => {
                    agent.name.as_str() == name && members.name(agent.host) == node
                }
                None => project.is_some() && agent.name.as_str() == short,
            }));
        }
        // In the caller's project its own person's comes first. Outside it, none does.
        let rank = |agent: &Agent| {
            let is_here = project.is_some() || self.is_in_scope(agent.root());
            (is_here, is_here && self.replica.roster().is_own(agent.person))
        };
        let best = found.iter().map(|agent| rank(agent)).max();
        found.retain(|agent| Some(rank(agent)) == best);
        found
    }

    /// An agent's address, without its project where the caller needs none.
    pub fn address(self, agent: &'a Agent) -> &'a str {
        let is_enough = self.scope.is_some()
            && self.lookup_agent(agent.short_label()).is_some_and(|it| it.id == agent.id);
        if is_enough { agent.short_label() } else { &agent.label }
    }

    pub fn find_agent(self, address: &str) -> Result<&'a Agent> {
        let address = tidy(address)?;
        let describe = |agent: &Agent| format!("{:?} (on {})", agent.label, self.node(agent.host));
        match &self.candidates(&address)[..] {
            [only] => Ok(only),
            [] => {
                let known = self.replica.agents().current();
                let known = known.map(|agent| (agent.name.to_string(), describe(agent)));
                let known = known.chain([(OPERATOR.into(), format!("{OPERATOR:?}"))]);
                Err(unknown(
                    "agent",
                    &address,
                    known.filter(|(name, _)| *name != address),
                    Listing::Agents,
                )
                .into())
            }
            several => {
                let mut labels = Vec::from_iter(several.iter().map(|agent| describe(agent)));
                labels.sort();
                let hint = format!("say {}", labels.join(" or "));
                refuse(Code::Ambiguous, format!("several agents are named {address:?}"), hint)
            }
        }
    }

    /// As [`Self::find_agent`], where only its own person may go on.
    pub fn find_own_agent(self, address: &str) -> Result<&'a Agent> {
        let agent = self.find_agent(address)?;
        match self.other_person(agent.person) {
            Some(person) => refuse(
                Code::Denied,
                format!("{} is an agent of another person, {person}", agent.label),
                hint!(
                    "only they can do that; {} shows whose each is",
                    Remedy::list(Listing::Agents)
                ),
            ),
            None => Ok(agent),
        }
    }

    /// By any of their nodes, or by the address of their mail.
    pub fn find_person(self, who: &str) -> Result<NodeId> {
        let who = tidy(who)?;
        let node = who.strip_prefix(OPERATOR).and_then(|rest| rest.strip_prefix('@'));
        match self.find_node(node.unwrap_or(&who)) {
            Ok(member) => Ok(member.person),
            Err(_) => {
                let known = self.replica.members().current().map(|it| &it.name).collect();
                Err(unknown_among("person", &who, known, Listing::People).into())
            }
        }
    }

    /// The name of the person to whom a node belongs, which is that of their first machine.
    pub fn person(self, node: NodeId) -> String {
        if self.replica.members().get(node).is_none() {
            return self.label(&Party::Operator(node)).trim_start_matches("operator@").into();
        }
        let machines = self.replica.members().machines(self.replica.roster().person(node));
        self.node(machines.first().map_or(node, |first| first.id))
    }

    /// The same, unless that is this node's person.
    pub fn other_person(self, node: NodeId) -> Option<String> {
        let is_own = self.replica.roster().is_own(node) || self.past.operators.contains(&node);
        (!is_own).then(|| self.person(node))
    }

    /// By name, or by the id that `status` prints or its first eight digits or more.
    pub fn find_node(self, name: &str) -> Result<&'a Member> {
        let (name, members) = (tidy(name)?, self.replica.members());
        let by_id =
            || members.current().find(|m| name.len() >= 8 && m.id.to_string().starts_with(&name));
        members.current().find(|member| member.name == name).or_else(by_id).ok_or_else(|| {
            let known = members.current().map(|member| &member.name).collect();
            unknown_among("node", &name, known, Listing::Nodes).into()
        })
    }

    pub fn find_other_node(self, name: &str) -> Result<NodeId> {
        let member = self.find_node(name)?;
        if member.id == self.replica.me() {
            return refuse(
                Code::Invalid,
                format!("{} is this node", member.name),
                hint!("name another; {} lists them", Remedy::list(Listing::Nodes)),
            );
        }
        Ok(member.id)
    }

    /// The message with this id, or with the one id that starts like this.
    pub fn find_message(self, id: &str) -> Result<Stored> {
        let id = self.find_id(id)?;
        self.replica.mail().get(id)?.map_or_else(|| pruned(id), Ok)
    }

    /// The same with its author, even if it has been pruned.
    pub fn find_envelope(self, id: &str) -> Result<(NodeId, Message)> {
        let id = self.find_id(id)?;
        self.replica.mail().envelope(id)?.map_or_else(|| pruned(id), Ok)
    }

    fn find_id(self, typed: &str) -> Result<MessageId> {
        let (mail, mut ids) = (self.replica.mail(), Vec::new());
        if let Some(range) = MessageId::prefix(typed) {
            ids.extend(mail.within(range.clone(), 3)?.iter().map(|stored| stored.message.id));
            if ids.is_empty() {
                ids = mail.pruned_within(range, 3)?;
            }
        }
        validate::only("message", typed, ids, hint!("{} lists yours", Remedy::list(Listing::Inbox)))
    }

    /// An address for `party` that works on this node.
    pub fn label(self, party: &Party) -> String {
        let me = Party::Operator(self.replica.me());
        let known = match party {
            Party::Mesh => Some(MESH.into()),
            Party::Channel(id) if self.shared_channel_names.contains(&id.name) => {
                Some(self.full_name(id))
            }
            Party::Channel(id) => Some(id.name.to_string()),
            Party::Persona(name) => Some(name.to_string()),
            Party::Agent(id) => self.replica.agents().get(*id).map(|agent| agent.label.clone()),
            Party::Operator(_) if self.is_same(&me, party) => Some(OPERATOR.into()),
            Party::Operator(node) => {
                self.replica.members().get(*node).map(|m| format!("{OPERATOR}@{}", m.name))
            }
        };
        let past = || {
            self.past.labels.iter().find(|(past, _)| past == party).map(|(_, label)| label.clone())
        };
        known.or_else(past).unwrap_or_else(|| "(unknown)".into())
    }

    /// As [`Self::label`], but a plugin does not pass for its person.
    pub fn sender(self, message: &Message) -> String {
        let label = self.label(&message.from);
        if message.is_from_a_plugin() { label.replacen(OPERATOR, PLUGIN, 1) } else { label }
    }

    /// `NAME@public`, or `NAME@MAKER` for a private channel.
    pub fn full_name(self, id: &ChannelId) -> String {
        format!("{}@{}", id.name, id.maker.map_or("public".into(), |maker| self.node(maker)))
    }

    /// Every party whose mail is this one's: for a person, that of each of their machines.
    pub fn aliases(self, party: &Party) -> Vec<Party> {
        let Party::Operator(node) = *party else { return vec![party.clone()] };
        self.machines(node).into_iter().map(Party::Operator).collect()
    }

    /// All that belong, or have belonged, to the same person as `node`.
    pub fn machines(self, node: NodeId) -> Vec<NodeId> {
        let person = self.replica.roster().person(node);
        let all = self.replica.members().ever().filter(|member| member.person == person);
        let mut machines = Vec::from_iter(all.map(|member| member.id));
        if machines.contains(&self.replica.me()) {
            machines.extend(&self.past.operators);
        }
        machines.sort();
        machines.dedup();
        machines
    }

    pub fn is_same(self, a: &Party, b: &Party) -> bool {
        a == b
            || matches!((a, b), (Party::Operator(_), Party::Operator(_)))
                && self.aliases(a).contains(b)
    }

    /// Not if it has been forgotten, or was left behind in a former mesh.
    pub fn is_present(self, party: &Party) -> bool {
        match party {
            Party::Agent(agent) => {
                self.replica.agents().get(*agent).is_some_and(|agent| !agent.is_forgotten())
            }
            Party::Operator(node) => {
                self.replica.members().get(*node).is_some() || self.past.operators.contains(node)
            }
            _ => true,
        }
    }

    pub fn node(self, id: NodeId) -> String {
        self.replica.members().name(id)
    }

    /// This node's own name.
    pub fn here(self) -> String {
        self.node(self.replica.me())
    }

    pub fn is_member(self) -> bool {
        self.replica.members().contains(self.replica.me())
    }

    pub fn must_be_a_member(self) -> Result<()> {
        if self.is_member() {
            return Ok(());
        }
        let hint = "`tabmesh leave` makes it a mesh of its own";
        refuse(Code::Denied, "this node is no longer a member of its mesh", hint)
    }

    /// `action` completes "only an owner can …".
    pub fn must_be_an_owner(self, action: &str) -> Result<()> {
        self.must_be_a_member()?;
        if self.replica.roster().is_owner(self.replica.me()) {
            return Ok(());
        }
        let message = format!("only an owner of the mesh can {action}");
        refuse(
            Code::Denied,
            message,
            hint!("ask one; {} lists them", Remedy::list(Listing::People)),
        )
    }

    /// Stores what every party is called now, for when this mesh has been left.
    pub fn remember(self) -> sync::Result<Past> {
        let agents = self.replica.agents().ever().map(|agent| Party::Agent(agent.id));
        let people = self.replica.members().ever().map(|member| Party::Operator(member.id));
        let parties = Vec::from_iter(agents.chain(people));
        let older = self.past.labels.iter().filter(|(party, _)| !parties.contains(party)).cloned();
        let newer = parties.iter().map(|party| (party.clone(), self.label(party)));
        let past = Past {
            operators: self.machines(self.replica.me()),
            labels: older.chain(newer).collect(),
        };
        Past::STORED.set(self.replica.store(), &past).map(|()| past)
    }
}

fn pruned<T>(id: MessageId) -> Result<T> {
    refuse(
        Code::NotFound,
        format!("{id} has been pruned from this node"),
        "another may still have it",
    )
}
