//! What a joiner and its inviter say to each other, in JSON.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Name};
use tabmesh_sync::{
    AgentId, NodeId,
    roster::{Bond, Contact},
};

use crate::hub::error::{Result, refuse};

pub const PATIENCE: Duration = Duration::from_secs(30);
pub const NEW_TICKET: &str = "run `tabmesh invite` on a member for a new one";

/// It is answered with a `Result<Welcome, Error>`.
#[derive(Serialize, Deserialize)]
pub struct JoinRequest {
    /// Under another key than in format 1, so that neither format can read the other's request.
    #[serde(rename = "node_name")]
    pub name: Name,
    /// For a machine of the inviter's person.
    pub bond: Option<Bond>,
    pub contact: Contact,
    /// Those that it brings along, and cannot prove to be its own.
    pub agents: Vec<AgentId>,
}

#[derive(Serialize, Deserialize)]
pub struct Welcome {
    pub founder: NodeId,
    pub elder: Option<NodeId>,
}

pub fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain data always serialises")
}

pub fn check_mine(ticket: bool, joiner: bool) -> Result<()> {
    match (ticket, joiner) {
        (true, false) => refuse(
            Code::Invalid,
            "that ticket is for another machine of the same person",
            "if both are yours, add `--mine`; if not, ask for a ticket made without it",
        ),
        (false, true) => refuse(
            Code::Invalid,
            "that ticket was not made with `--mine`",
            "drop `--mine`, or make a ticket with `tabmesh invite --mine`",
        ),
        _ => Ok(()),
    }
}
