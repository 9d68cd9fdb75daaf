//! People, owners and consent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Message;

/// The machines that were joined with `--mine`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PersonInfo")]
pub struct Person {
    /// That of their first machine.
    pub name: String,
    pub machines: Vec<String>,
    /// This node's own person.
    pub you: bool,
    pub owner: bool,
    /// Their words reach all your agents.
    pub accepted: bool,
    /// If not, the agents that they do reach.
    pub accepted_for: Vec<String>,
    /// Your words reach all their agents.
    pub accepts_you: bool,
    /// Their messages that wait for your consent.
    pub held: u64,
}

/// A person of whom you have yet to decide has written to your agents.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConsentRequest {
    /// For `accept`.
    pub person: String,
    /// The agents that they have written to.
    pub agents: Vec<String>,
    pub held: u64,
    /// The earliest of those messages.
    pub first: Message,
}
