//! What is stored of a tab. It is written before the keeper starts, so no tab goes astray.

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Name, request::Process};
use tabmesh_sync::{AgentId, Seed};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TabRecord {
    pub agent: AgentId,
    /// What that id was made with, if this tab has made it.
    #[serde(default)]
    pub seed: Option<Seed>,
    pub name: Name,
    /// The root commit of the project in which it is being started.
    #[serde(default)]
    pub project: Option<String>,
    pub roles: Vec<Name>,
    /// It runs a harness, or an agent started it, so no person is behind its requests.
    pub automated: bool,
    /// The roster says that the agent runs here. That waits until the program has started,
    /// so a launch that fails creates no agent and displaces none.
    pub placed: bool,
    /// The agent has gone elsewhere, for good as far as this tab is concerned.
    pub displaced: bool,
    /// The tab has been given the news of that.
    pub told: bool,
    /// `run` started it, and nobody has told it to stop.
    pub supervised: bool,
    /// It is a person's shell beside this agent.
    #[serde(default)]
    pub shell_of: Option<AgentId>,
    #[serde(rename = "guest")]
    pub external: Option<External>,
}

/// An agent that nothing types into. It has a tab in name, which lasts as long as its process.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct External {
    pub process: Process,
    pub kind: Kind,
    /// It is the program of a real tab, whose keeper is left with the screen alone.
    pub in_tab: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// A harness that a person started outside any tab. It may have a `queue` that takes prompts,
    /// which is a `door` if it does so at any time.
    #[serde(rename = "Visitor")]
    Manual {
        queue: bool,
        #[serde(default)]
        door: bool,
    },
    /// `drive` runs its harness a turn at a time.
    #[serde(rename = "Driver")]
    Driven { turns_per_hour: usize, approval_seconds: u64 },
}

impl TabRecord {
    pub fn kind(&self) -> Option<Kind> {
        self.external.map(|external| external.kind)
    }

    /// The agent's process, if it has no terminal of tabmesh's.
    pub fn without_terminal(&self) -> Option<External> {
        self.external.filter(|external| !external.in_tab)
    }
}
