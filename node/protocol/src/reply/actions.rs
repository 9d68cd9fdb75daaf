//! What an item lets the caller do. A reply has these only if its request sets `actions`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

/// An action that makes no sense for the item as it stands is absent.
pub type Actions = BTreeMap<Action, Offer>;

/// Each names the kinds of item that have it, and the request that carries it out.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// A question to the caller: `reply`.
    Answer,
    /// The same: `reply` with `decline`.
    Decline,
    /// Any other message to the caller, or a post: `reply`.
    Reply,
    /// A question: `resolve`.
    Resolve,
    /// A question: `reassign`.
    Reassign,
    /// A message: `retract`.
    Retract,

    /// A task: `task_next`.
    Take,
    /// A task, while the arbiter is out of reach: `task_next` with `provisional`.
    TakeProvisionally,
    /// A task: `task_finish`.
    Finish,
    /// A task, or a claim on one: `task_release`. Any other claim: `release`.
    Release,
    /// A task: `task_reopen`.
    Reopen,
    /// A task: `task_link`.
    Link,
    /// `task_edit`, `persona_set`, `store_set`, or `channel_set` with a `topic`.
    Edit,
    /// `task_delete`, `persona_remove`, or `store_set` with `delete`.
    Delete,

    /// A stopped agent, a persona or a peer: `run`.
    Start,
    /// An agent: `attach`.
    Attach,
    /// An agent: `shell`.
    Shell,
    /// An agent: `interrupt`.
    Interrupt,
    /// An agent: `deliver`.
    Deliver,
    /// An agent: `pause`.
    Pause,
    /// An agent: `resume`.
    Resume,
    /// An agent: `budget_set`.
    Budget,
    /// An agent: `stop`.
    Stop,
    /// An agent: `forget`.
    Forget,
    /// An agent: `move`, to one of the offer's `choices`.
    Move,
    /// An agent or a finished task: `diff`.
    Diff,
    /// The same: `land`.
    Land,

    /// A channel: `send` or `ask`.
    Post,
    /// This and the next three are a channel's: `channel_set`.
    Join,
    Leave,
    Archive,
    Unarchive,
    /// A private channel: `channel_readers`.
    Readers,

    /// A person: `accept`. Only a remedy names it.
    Accept,
    /// From a later version.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Offer {
    /// Why the caller cannot do it now. If absent, it can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Error>,
    /// The state that it is offered for. A request that gives this back is refused once that has
    /// changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_match: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
}
