//! Plugins: what clients ask of them, and what their host tells the node.
//!
//! The node keeps the list of what plugins offer, and passes each use of it to the host as a
//! [`reply::Invocation`]. It never waits for the host inside a step.

use std::path::PathBuf;

use serde_json::Value;

use crate::{Size, reply};

requests! {
    Plugins:

    /// Each plugin, and whether it has loaded.
    PluginList {} -> Vec<reply::Plugin>, allow [Agent, Browser];

    /// Replaces the host, and returns once the new one has loaded all that it can.
    PluginReload {} -> Vec<reply::Plugin>, action "reload plugins";

    /// A stream: what plugins add to a screen, now and at each change. It takes the connection.
    FollowExtensions {} -> reply::Extensions, allow [Browser];

    /// Composes a view, a panel or the status line.
    Render {
        /// A [`reply::View`]'s name. If absent, every view of the status line, side by side.
        pub view: Option<String>,
        /// For a panel, whose tab it is in. That agent's node renders it.
        pub agent: Option<String>,
        pub size: Size,
    } -> reply::Plan, allow [Browser, Controller], action "look at a plugin's view";

    /// Runs a plugin's command, and returns what that has to say.
    RunCommand {
        /// Its name, and then its argument.
        pub line: String,
        /// The agent that is selected. Its node runs a command that is `for_agent`.
        pub agent: Option<String>,
    } -> Option<String>, allow [Agent, Browser, Controller];

    /// Plugins' tools. It waits for a host that is still loading.
    PluginTools {
        /// Wait until they differ from these.
        pub known: Option<Vec<reply::Tool>>,
    } -> Vec<reply::Tool>, allow [Agent];

    CallTool {
        pub name: String,
        pub arguments: serde_json::Map<String, Value>,
    } -> String, allow [Agent];

    /// Answers one of the dialogs in [`reply::Extensions`].
    DialogAnswer {
        pub id: u64,
        /// The choice, or the text. Absent to dismiss it.
        pub answer: Option<String>,
    } -> reply::Done, allow [Browser], action "answer a plugin's dialog";

    /// A stream of work for the host, which alone may make this request and those below.
    HostServe {} -> reply::Invocation, allow [Agent];

    /// Replaces all that plugins offer. The first one says that loading is over.
    HostOffer { pub offer: reply::Offering } -> reply::Done, allow [Agent];

    /// The result of an invocation.
    HostAnswer {
        pub id: u64,
        /// Its type is given by each kind of [`reply::Work`].
        pub value: Value,
        /// Why it failed, with the file and line.
        pub error: Option<String>,
    } -> reply::Done, allow [Agent];

    /// What views show may have changed.
    HostRedraw {} -> reply::Done, allow [Agent];

    /// Tells the person, by a notice in their inbox, that a plugin has failed.
    HostWarn {
        pub plugin: String,
        pub text: String,
    } -> reply::Done, allow [Agent];

    /// Shows a dialog on every screen of this node, and waits for the first answer. Closing the
    /// connection withdraws it.
    DialogOpen {
        pub plugin: String,
        pub title: String,
        pub text: String,
        /// With none, it asks for a line of text.
        pub choices: Vec<String>,
    } -> Option<String>, allow [Agent];

    /// Adds to a plugin's own stream, which stays on this node. The reply is the entry's cursor.
    StreamAppend {
        pub plugin: String,
        pub stream: String,
        pub value: Value,
    } -> u64, allow [Agent];

    /// Entries of a stream, oldest first: the latest `last`, or else a page of those after `after`.
    StreamRead {
        pub plugin: String,
        pub stream: String,
        pub after: Option<u64>,
        pub last: Option<u64>,
    } -> Vec<reply::StreamEntry>, allow [Agent];

    /// The environment of a person's terminal, for the processes that plugins start.
    HostEnvironment {} -> std::collections::BTreeMap<String, String>, allow [Agent];

    /// The projects whose `.tabmesh/init.lua` a person has trusted.
    HostTrusted {} -> Vec<reply::TrustedLua>, allow [Agent];

    /// Approves a project's Lua files, each with exactly these contents, and reloads.
    TrustLua {
        /// The project's `.tabmesh` folder, as an absolute path.
        pub folder: PathBuf,
        /// The SHA-256 of each file in hex, by its path in that folder. None withdraws the trust.
        pub files: std::collections::BTreeMap<String, String>,
    } -> Vec<reply::Plugin>, action "trust a file";
}
