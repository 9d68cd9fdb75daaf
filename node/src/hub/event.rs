//! How a part tells those above it what has happened. The hub has one queue of these, and
//! `parts.rs` says who hears each.

use tabmesh_protocol::{MessageId, TabId, request::UsageFile};
use tabmesh_sync::{
    AgentId, NodeId, ViewChange,
    roster::Agent,
    work::{Claim, Resource, Write, WriteId},
};
use tabmesh_terminal::wire::{Exit, Report};

use super::io::{ClientId, Response};

#[derive(Debug)]
pub enum Event {
    /// A record, of this node or another, has changed the views.
    View(ViewChange),
    /// Ends a request that waits, if it still does.
    Answer(ClientId, Response),
    /// A request has been answered, or its client has gone.
    RequestEnded(ClientId),
    Link {
        peer: NodeId,
        is_up: bool,
    },
    /// This node has begun or ceased to believe that two copies of its home are running.
    Twin,
    /// This node has a new key.
    LeftMesh {
        /// The agents that come along. `None` in a copy of a home, whose original keeps them.
        hosted: Option<Vec<Agent>>,
        /// The claims that it had.
        held: Vec<(Resource, Claim)>,
    },
    /// A new tab's program is running.
    TabStarted(AgentId),
    /// An agent that has no keeper to report for it has been bound to this tab.
    ExternalBound(TabId),
    /// `is_first` marks a new connection, on which the keeper holds no offer.
    Reported {
        tab: TabId,
        is_first: bool,
        report: Box<Report>,
    },
    /// Without an `exit`, the keeper was killed or there was none.
    TabEnded {
        tab: TabId,
        exit: Option<Exit>,
    },
    /// These messages are on their way to a client, and so are not to be typed.
    Reading(Vec<MessageId>),
    /// A person lets the agent have the mail that is held for it.
    Released {
        agent: AgentId,
        tab: Option<TabId>,
    },
    /// A person or a rule has answered the tab's permission request.
    PermissionAnswered(TabId),
    /// An agent of this node has met its provider's usage limit, or is past it early.
    UsageLimit,
    TaskTaken(AgentId),
    /// The tab's harness records its tokens in this file.
    UsageFileNamed(TabId, UsageFile),
    /// What this agent has used has changed, here or on another machine.
    Usage(AgentId),
    /// A peer asks the arbiter to make this write, if it replaces all that the key holds.
    SwapRequested(NodeId, Write),
    SwapRefused(WriteId),
}
