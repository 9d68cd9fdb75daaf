//! What plugins offer, and the work that their host is given.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Size;

words! {
    PluginState {
        Loading = "loading",
        Loaded = "loaded",
        /// It could not be loaded, and nothing of it runs.
        Failed = "failed",
        /// A project's Lua, which has changed since it was trusted.
        Untrusted = "untrusted",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plugin {
    pub name: String,
    pub state: PluginState,
    /// `built in`, a folder, a file or a git URL.
    pub source: String,
    /// The commit at which it is pinned.
    pub commit: Option<String>,
    /// Why it has not loaded, or else which of its handlers was last detached, and why.
    pub error: Option<String>,
}

/// All that the loaded plugins have registered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Offering {
    pub plugins: Vec<Plugin>,
    pub tools: Vec<Tool>,
    pub commands: Vec<Command>,
    pub keys: Vec<KeyBinding>,
    pub views: Vec<View>,
    pub theme: Option<Theme>,
    /// Some plugin has an approval rule, and so is asked about each permission request.
    pub has_rules: bool,
}

/// What plugins add to the TUI and the browser.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Extensions {
    /// Differs whenever a view may look different, and so should be rendered again.
    pub revision: u64,
    pub commands: Vec<Command>,
    pub keys: Vec<KeyBinding>,
    pub views: Vec<View>,
    pub theme: Option<Theme>,
    /// Oldest first.
    pub dialogs: Vec<PluginDialog>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    pub plugin: String,
    pub name: String,
    pub description: String,
    /// A JSON Schema of an object.
    pub parameters: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Command {
    pub plugin: String,
    /// One word, in lower case.
    pub name: String,
    pub description: String,
    /// It acts on one agent, and so runs on that agent's node. An agent may run it on itself, which
    /// is how the native agent's screen does. Any other command is for people.
    pub for_agent: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeyBinding {
    /// As in `tui.toml`, such as `D` or `ctrl-t`. A key that the client has bound keeps its meaning.
    pub key: String,
    /// What the key puts on the `:` line and runs.
    pub line: String,
}

words! {
    Slot {
        /// A page of its own, beside the built-in views. Its name on the `:` line opens it.
        Page = "page",
        /// A pane in an agent's tab.
        Panel = "panel",
        /// A part of the status line, one row high.
        Status = "status",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct View {
    pub plugin: String,
    /// One word, in lower case.
    pub name: String,
    pub title: String,
    pub slot: Slot,
}

words! {
    /// A colour that a theme can set.
    Hue {
        Background = "background",
        /// Behind bars and dialogs.
        Surface = "surface",
        Selection = "selection",
        Text = "text",
        Faint = "faint",
        Border = "border",
        Accent = "accent",
        Good = "good",
        Warning = "warning",
        Bad = "bad",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Theme {
    pub name: String,
    /// Which of the built-in themes gives the colours that this one does not.
    pub dark: bool,
    /// Each is `#rrggbb`.
    pub colours: BTreeMap<Hue, String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PluginDialog {
    pub id: u64,
    pub plugin: String,
    pub title: String,
    pub text: String,
    /// With none, it asks for a line of text.
    pub choices: Vec<String>,
}

/// The host replies by `host_answer`, with the same id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Invocation {
    pub id: u64,
    /// Of the agent that the work names. Unlike its name, it never changes.
    pub agent_id: Option<String>,
    /// That agent's harness, if it is running one.
    pub harness: Option<String>,
    #[serde(flatten)]
    pub work: Work,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    /// Answered by a [`Plan`](super::Plan).
    Render { view: Option<String>, agent: Option<String>, size: Size },
    /// Answered by a string or null.
    Command { name: String, argument: String, agent: Option<String> },
    /// Answered by a string. `agent` is the caller, unless that is a person.
    Tool { name: String, arguments: Map<String, Value>, agent: Option<String> },
    /// Answered by a [`RuleAnswer`], or null if no rule has an opinion.
    Rule { request: RuleRequest },
    /// Nobody waits any more for the invocation with this id. It takes no answer.
    Cancel,
    /// Answered by null, from the thread that runs Lua. A host that leaves it unanswered is replaced.
    Ping,
}

/// A tool call that waits to be settled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuleRequest {
    pub agent: String,
    pub tool: String,
    /// The command, path or address that it is about.
    pub subject: String,
    /// The tool's arguments.
    pub input: Value,
    /// The folder in which the agent works.
    pub cwd: Option<PathBuf>,
    /// The same for each call of one turn. Only the native agent gives it.
    pub turn: Option<String>,
    /// The rule in `config.toml` that allows it, unless a plugin says otherwise.
    pub allowed_by: Option<String>,
}

words! {
    /// The strictest comes last.
    RuleVerdict {
        Allow = "allow",
        Ask = "ask",
        Deny = "deny",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuleAnswer {
    pub plugin: String,
    pub verdict: RuleVerdict,
    /// For the model, on a denial.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StreamEntry {
    /// Rises with each entry of its stream.
    pub cursor: u64,
    /// Milliseconds since the Unix epoch.
    pub at: u64,
    pub value: Value,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrustedLua {
    /// A project's `.tabmesh` folder.
    pub folder: PathBuf,
    /// The SHA-256 of each file in hex, by its path in that folder.
    pub files: BTreeMap<String, String>,
}
