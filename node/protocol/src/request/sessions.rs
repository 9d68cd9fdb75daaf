//! What harnesses, their hooks and their drivers say, and what people answer them.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reply;

requests! {
    Sessions:

    /// Registers an agent here, or reuses it, as one that runs `harness` in `cwd`.
    Enrol {
        pub name: String,
        pub harness: String,
        pub cwd: PathBuf,
        pub roles: Vec<String>,
        pub persona: Option<String>,
    } -> reply::Binding, allow [Agent];

    /// Makes a harness that runs outside any tab the first of `names` that is free, for as long
    /// as its process lives. One that is an agent already stays that agent.
    Arrive {
        pub names: Vec<String>,
        pub process: Process,
        /// It can be woken through a queue of its own.
        pub queue: bool,
        /// That queue takes a prompt at any time, also before the first and during a turn.
        pub door: bool,
        /// How to know its jobs once they no longer descend from it.
        pub job_mark: Option<JobMark>,
    } -> reply::Binding, allow [Agent];

    /// Makes a process the one driver of an agent, for as long as it lives.
    Drive {
        pub name: String,
        pub process: Process,
        pub turns_per_hour: usize,
        /// How long a permission request waits for a person.
        pub approval_seconds: u64,
    } -> reply::Binding, allow [Agent];

    /// A hook's report. The reply is text for the model, and any mail in it counts as received.
    Hook {
        pub moment: Moment,
        pub harness: String,
        /// Of the harness.
        pub pid: u32,
        pub conversation: Option<String>,
        /// What is due at the start of a conversation goes with its next prompt.
        pub brief_with_prompt: bool,
        /// The file in which the harness records the conversation.
        pub transcript: Option<PathBuf>,
        /// What follows this many bytes of that file says how the turn ends, which no hook may.
        pub watch_after: Option<u64>,
        /// Why a conversation starts, such as `clear` or `resume`.
        pub source: Option<String>,
        /// Why the turn that is over has failed.
        pub error: Option<String>,
        /// This hook cannot pass mail on.
        pub takes_no_mail: bool,
        /// Where the tokens of this conversation can be counted.
        pub usage_file: Option<super::UsageFile>,
    } -> Option<String>, allow [Agent];

    /// Returns once there is reason for a turn of an agent that is driven or has a queue.
    AwaitTurn {} -> reply::Done, allow [Agent];

    BeginTurn {} -> reply::Turn, allow [Agent];

    EndTurn {
        pub ending: Ending,
        /// If no hook has reported, the turn stays open for another try.
        pub unless_unheard: bool,
        /// Why it failed, as far as the driver knows.
        pub error: Option<String>,
    } -> reply::TurnEnded, allow [Agent];

    /// A harness's permission request. No verdict leaves it to the harness's own dialog.
    Permit {
        pub tool: String,
        /// The command, path or address that it is about.
        pub subject: String,
        /// All the tool's arguments, as JSON.
        pub input: String,
        pub dialog: Dialog,
        /// What this machine's rules say.
        pub ruling: Option<Ruling>,
        /// Without a ruling: the rule that allows it in a project, by that project's root commit.
        pub allowed_in: BTreeMap<String, String>,
        /// One of this machine's rules leaves it to a person, so no plugin can allow it.
        pub must_ask: bool,
        /// The harness's mode allows it, unless a rule or a plugin says otherwise.
        pub is_routine: bool,
        /// The folder in which the harness works.
        pub cwd: Option<PathBuf>,
        /// The same for each request of one turn.
        pub turn: Option<String>,
        /// Ask no person: give no verdict instead, and open no request.
        pub rules_only: bool,
    } -> Option<reply::Verdict>, allow [Agent];

    /// Logs how a person has answered the caller's open request in its own dialog, and closes it.
    /// Whoever waits for that request is given no verdict.
    DialogAnswered { pub allow: bool } -> reply::Done, allow [Agent];

    /// The open requests of this node and of those that it may control, oldest first.
    Approvals {} -> Vec<reply::Approval>, allow [Agent, Browser];

    Decide {
        pub id: String,
        pub allow: bool,
        /// Also write the narrowest rule that allows it, for the agent's project on its node.
        pub always: bool,
        /// For the model, on a denial.
        pub reason: Option<String>,
    } -> reply::Decision, allow [Browser, Controller], action "answer a permission request";

    /// What became of this node's latest requests, oldest first.
    Decisions { pub last: Option<u64> } -> Vec<reply::Decision>, allow [Agent, Browser];
}

/// What a harness leaves in the environment of the commands that it runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JobMark {
    /// `NAME=VALUE`.
    pub variable: String,
    /// Other copies of the harness set the same, so it counts only in this set-up workspace.
    pub workspace: Option<PathBuf>,
}

/// A process of the node's machine.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: u32,
    /// Tells it from a later process with the same pid.
    pub image: [u64; 3],
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// A conversation starts, or has lost its context.
    #[default]
    Start,
    /// A person has submitted a prompt.
    Prompt,
    /// A prompt that tabmesh wrote has been submitted.
    Woken,
    Permission,
    ToolDone,
    /// The turn is ending, unless it is given more to do.
    Stop,
    /// The turn is over.
    Halt,
    End,
    /// The person has turned to another conversation, or with none named, to an empty one.
    Switch,
    /// A subagent has begun a turn.
    Subagent,
}

impl Moment {
    /// A turn begins, whoever has asked for it.
    pub fn is_prompt(self) -> bool {
        matches!(self, Self::Prompt | Self::Woken)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    #[default]
    Failed,
    TimedOut,
    /// A person has cancelled it. Like a finished turn, and no other, it spends its mail.
    Interrupted,
    /// Its driver was told to end.
    Stopped,
}

/// How a harness's permission hook relates to its own dialog.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialog {
    /// The hook is told of the dialog, and cannot answer it.
    #[default]
    Only,
    /// Whichever of the two answers first counts.
    BesideHook,
    /// The dialog opens once the hook has ended without an answer.
    AfterHook,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    pub allow: bool,
    pub rule: String,
}
