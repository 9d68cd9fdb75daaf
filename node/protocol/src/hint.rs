//! What to do about an error, in words for the command line and as data for any other client.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reply::Action;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hint {
    pub text: String,
    pub remedies: Vec<Remedy>,
}

/// A [`Hint`] in which each `{}` is a [`Remedy`]. The rest must read well in any client, with a
/// button or a key in that place.
#[macro_export]
macro_rules! hint {
    ($text:literal $(, $remedy:expr)* $(,)?) => {
        $crate::Hint { text: format!($text $(, $remedy)*), remedies: vec![$($remedy),*] }
    };
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        Self { text, remedies: Vec::new() }
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A command or an option in a hint, and what it stands for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remedy {
    /// The part of the hint that a client replaces with its own way to do this.
    pub words: String,
    pub step: Step,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Step {
    /// Look at a list.
    List { of: Listing },
    /// Look at one message.
    Show { id: String },
    /// Do something to the item of this name or id, on or to that node.
    Act { action: Action, name: String, node: Option<String> },
    /// Make the request again, with this field true.
    Retry { with: String },
    /// Give the request this field.
    Give { field: String },
    /// From a later version.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Listing {
    Agents,
    Approvals,
    Channels,
    Claims,
    Files,
    Inbox,
    /// And the links to them.
    Nodes,
    People,
    Personas,
    Store,
    Tasks,
    /// From a later version.
    #[serde(other)]
    Unknown,
}

impl Remedy {
    pub fn list(of: Listing) -> Self {
        let verb = match of {
            Listing::Agents => "agents",
            Listing::Approvals => "approvals",
            Listing::Channels => "channel list",
            Listing::Claims => "claims",
            Listing::Files => "file list",
            Listing::Inbox => "inbox",
            Listing::Nodes | Listing::Unknown => "status",
            Listing::People => "people",
            Listing::Personas => "persona list",
            Listing::Store => "store list",
            Listing::Tasks => "task list",
        };
        Self::command(verb, Step::List { of })
    }

    pub fn show(id: impl Display) -> Self {
        Self::command(format_args!("show {id}"), Step::Show { id: id.to_string() })
    }

    /// `verb` is the command line's for `action`.
    pub fn act(action: Action, verb: &str, name: impl Display) -> Self {
        let step = Step::Act { action, name: name.to_string(), node: None };
        Self::command(format_args!("{verb} {name}"), step)
    }

    pub fn start(agent: impl Display) -> Self {
        Self::act(Action::Start, "run", agent)
    }

    pub fn start_on(agent: impl Display, node: impl Display) -> Self {
        let (name, node) = (agent.to_string(), node.to_string());
        let command = format!("run {name} --on {node}");
        Self::command(command, Step::Act { action: Action::Start, name, node: Some(node) })
    }

    pub fn move_to(agent: impl Display, node: impl Display) -> Self {
        let (name, node) = (agent.to_string(), node.to_string());
        let command = format!("move {name} --to {node}");
        Self::command(command, Step::Act { action: Action::Move, name, node: Some(node) })
    }

    pub fn stop(agent: impl Display) -> Self {
        Self::act(Action::Stop, "stop", agent)
    }

    pub fn attach(agent: impl Display) -> Self {
        Self::act(Action::Attach, "attach", agent)
    }

    pub fn accept(person: impl Display) -> Self {
        Self::act(Action::Accept, "accept", person)
    }

    /// For a field whose option has the same name.
    pub fn retry(with: &str) -> Self {
        Self { words: format!("`--{with}`"), step: Step::Retry { with: with.into() } }
    }

    pub fn give(field: &str, option: &str) -> Self {
        Self { words: format!("`--{option}`"), step: Step::Give { field: field.into() } }
    }

    fn command(command: impl Display, step: Step) -> Self {
        Self { words: format!("`tabmesh {command}`"), step }
    }
}

impl Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}
