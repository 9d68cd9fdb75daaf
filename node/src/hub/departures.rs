//! The moves that this node has begun to give its agents up to. While there is one, the agent's
//! claims outlast its tab.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::TabId;
use tabmesh_sync::{self as sync, AgentId, Local, NodeId};

use super::context::Context;

pub const DEPARTURES: Local<BTreeMap<AgentId, Departure>> = Local::new("departures");

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Departure {
    pub to: NodeId,
    pub attempt: u32,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// It runs on, as it was.
    Preparing,
    /// Its tab, if it had one, has been told to end.
    Stopped(Option<TabId>),
    /// The move has failed, and it is being started here again.
    Returning,
    HandedOver,
}

pub fn of(cx: &Context, agent: AgentId) -> sync::Result<Option<Departure>> {
    Ok(DEPARTURES.get_or_default(cx.store())?.remove(&agent))
}
