//! Who has made a request.

use std::fmt::Display;

use tabmesh_protocol::Code;
use tabmesh_sync::{AgentId, NodeId, mail::Party};

use super::{
    error::{Result, refuse},
    idempotency::Key,
    io::{ClientId, HostId},
};

#[derive(Debug, Clone)]
pub struct Caller {
    pub client: ClientId,
    /// In whose name it writes and reads mail.
    pub party: Party,
    /// A program acting by itself, and so kept from what only a person may decide.
    pub is_agent: bool,
    /// The plugin host, or a process that it has started. It has its person's mailbox, and an
    /// agent's rights.
    pub is_plugin: bool,
    /// If it is the plugin host itself.
    pub host: Option<HostId>,
    /// The node that forwarded the request.
    pub via: Option<NodeId>,
    pub key: Option<Key>,
    /// The version of the item for which the request was offered.
    pub if_match: Option<String>,
}

impl Caller {
    pub fn new(client: ClientId, party: Party, is_agent: bool) -> Self {
        let (is_plugin, host, via, key, if_match) = Default::default();
        Self { client, party, is_agent, is_plugin, host, via, key, if_match }
    }

    pub fn plugin(client: ClientId, node: NodeId, host: Option<HostId>) -> Self {
        Self { is_plugin: true, host, ..Self::new(client, Party::Operator(node), true) }
    }

    /// Refuses a request that was offered for another version of `item`. It is for the node that
    /// serves the request to call, and not one that forwards it.
    pub fn must_match(&self, version: &str, item: impl Display) -> Result<()> {
        if self.if_match.as_ref().is_some_and(|offered| offered != version) {
            let message = format!("{item} has changed since you saw it");
            return refuse(Code::Conflict, message, "nothing was done; look at it again");
        }
        Ok(())
    }

    pub fn agent(&self) -> Option<AgentId> {
        match self.party {
            Party::Agent(agent) => Some(agent),
            _ => None,
        }
    }

    /// For an option that is a person's alone, of a request that agents may make.
    pub fn must_be_a_person(&self, action: &str) -> Result<()> {
        if self.is_agent {
            let hint = "ask the operator, who can do it from a terminal outside any agent";
            let who = if self.is_plugin { "a plugin" } else { "an agent" };
            return refuse(Code::Denied, format!("{who} cannot {action}"), hint);
        }
        Ok(())
    }
}
