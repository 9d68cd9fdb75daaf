//! What the hub asks of the drivers that run git, and what those ask in return.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use tabmesh_harness::Rule;
use tabmesh_protocol::{
    MessageId, Name, TaskId,
    reply::{Attachment, Changes, Conversation, Decision, Origin, Snapshot},
    request::{self, Checkout, Restart},
};
use tabmesh_sync::{AgentId, NodeId, mail::Party, work::Resource};

pub type Environment = Option<BTreeMap<String, String>>;

#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "a job is boxed wherever it is kept")]
pub enum Job {
    Diff {
        source: Source,
        stat: bool,
        colour: bool,
    },
    Land(Landing),
    Commit {
        place: Workplace,
        call: request::Commit,
    },
    /// Pack the work in the caller's folder, for a [`Step::Finish`].
    Finish {
        party: Party,
        call: request::TaskFinish,
        packing: Packing,
        project: Option<String>,
        /// The folder of the agent that finishes it.
        workplace: Option<PathBuf>,
    },
    /// List the agents' own work trees, or remove the one that is named.
    Trees(Trees),
    Arrive(Arriving),
    Held {
        root: String,
        commits: Vec<String>,
        clones: Vec<PathBuf>,
    },
    Landed {
        place: Workplace,
        commit: String,
    },
    Exchange(Exchange),
    Rule(NewRule),
}

/// Add a rule to config.toml, and then give the decision.
#[derive(Debug, Clone)]
pub struct NewRule {
    pub always: Always,
    pub decision: Decision,
}

/// What would allow a call for good.
#[derive(Debug, Clone)]
pub struct Always {
    pub root: String,
    pub project: String,
    pub rule: Rule,
}

/// It takes over a peer's connection.
#[derive(Debug, Clone)]
pub enum Exchange {
    /// With a `limit`, only that commit's ancestors may go.
    History {
        root: String,
        commits: Vec<String>,
        limit: Option<String>,
        clones: Vec<PathBuf>,
    },
    Provide {
        from: NodeId,
        origin: Origin,
        need: Need,
        clones: Vec<PathBuf>,
    },
    GiveWork(Workplace),
    Depart(Departing),
}

/// Each is served again in every step until it has an answer.
#[derive(Debug, Clone)]
pub enum Step {
    /// Gives [`Commands`]. A work tree's copy of the file is trusted under any of the `paths`.
    Commands {
        paths: Vec<PathBuf>,
        contents: String,
    },
    /// Fails if another has claimed any of these.
    Guard {
        party: Party,
        places: Vec<Checkout>,
    },
    Finish {
        party: Party,
        call: Box<request::TaskFinish>,
        work: Vec<Attachment>,
    },
    /// Gives the question's id.
    Return(Return),
    Landed {
        subject: Subject,
        commit: String,
    },
    Fetched(Fetched),
    /// The agent's files have changed.
    Touched(AgentId),
    Move(AgentId, MoveStep),
}

/// Where an agent of this node works.
#[derive(Debug, Clone)]
pub struct Workplace {
    pub agent: AgentId,
    pub name: String,
    pub folder: PathBuf,
    /// `HEAD` when it first ran there.
    pub started: Option<String>,
    pub clones: Vec<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Trees {
    /// An agent's name, or a path.
    pub remove: Option<String>,
    /// The folders that are in use, each with the reason.
    pub used: Vec<(PathBuf, String)>,
    /// Each name by its root commit.
    pub projects: BTreeMap<String, String>,
    pub scope: Option<String>,
}

/// What an agent that a peer is about to start here needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Any clone to work in.
    Clone,
    /// The peer's `HEAD`, for a work tree of its own.
    Head,
}

/// An agent's branch, as `agents` shows it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub branch: Option<String>,
    pub changes: Option<Changes>,
}

/// The code of a message or a task.
#[derive(Debug, Clone)]
pub struct Parcel {
    pub id: MessageId,
    pub snapshot: Snapshot,
    /// In order, from those of the question that it builds on.
    pub bundles: Vec<Attachment>,
    /// The nodes that may have the history which those leave out, likeliest first.
    pub sources: Vec<NodeId>,
    pub clones: Vec<PathBuf>,
    pub project: String,
}

/// How code is to be attached.
#[derive(Debug, Clone, Default)]
pub struct Packing {
    /// The other nodes on which it is likely to be read.
    pub readers: Vec<NodeId>,
    /// If any of those has a clone, the rest can do without its history.
    pub only_with_clones: bool,
    /// It is to land, so its uncommitted work becomes a commit with this message.
    pub message: Option<String>,
    /// The `work` of the message that it answers, and the work tree that was made of that.
    pub question: Option<(String, Option<Fetched>)>,
}

/// What `checkout` or a harness's `save` has made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fetched {
    pub path: PathBuf,
    /// The message, or the bits of a task.
    pub id: MessageId,
    pub holder: Party,
    /// `None` for saved files.
    pub tree: Option<FetchedTree>,
    /// Each of those, with its hash.
    pub files: Vec<(PathBuf, String)>,
    /// Nobody named its folder, so it is the node's to remove.
    pub is_temporary: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FetchedTree {
    pub git_dir: PathBuf,
    pub head: String,
    pub work: String,
}

/// Remove it, unless it holds more than was fetched or has been `sent`.
#[derive(Debug, Clone)]
pub struct Tidying {
    pub fetched: Fetched,
    pub sent: Vec<String>,
    pub is_retracted: bool,
}

#[derive(Debug, Clone)]
pub struct Landing {
    pub call: request::Land,
    /// What to call the work.
    pub name: String,
    /// The merge commit's message.
    pub title: String,
    pub subject: Subject,
    pub source: Source,
    pub author: Option<Author>,
    /// The caller's, or else this machine's clone of the `project`.
    pub folder: Option<PathBuf>,
    pub project: Option<(String, Vec<PathBuf>)>,
    pub lander: Party,
    /// The lander's name, if it is no person.
    pub agent: Option<Name>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Agent(AgentId),
    /// With the times that it has been reopened.
    Task(TaskId, u32),
}

#[derive(Debug, Clone)]
pub enum Source {
    Host(Host),
    Parcel(Box<Parcel>),
    /// It has landed from here before.
    Commit(String),
}

#[derive(Debug, Clone)]
pub struct Author {
    pub agent: AgentId,
    pub name: String,
    pub host: Host,
}

#[derive(Debug, Clone)]
pub enum Host {
    Here(Workplace),
    Peer(NodeId, AgentId),
}

/// Asks the work's author to mend it, unless it has yet to answer for the same `cause`.
#[derive(Debug, Clone)]
pub struct Return {
    pub lander: Party,
    pub subject: Subject,
    pub author: AgentId,
    pub cause: String,
    pub text: String,
    /// The branch that it is to land on.
    pub code: Vec<Attachment>,
}

/// What a `tabmesh.toml` would have run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Commands {
    pub setup: Option<String>,
    pub check: Option<String>,
    pub landers: Vec<Name>,
    pub is_trusted: bool,
}

/// How an agent is run, less all that is particular to a machine.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Program {
    pub command: Vec<String>,
    pub harness: Option<String>,
    pub restart: Option<Restart>,
    pub automated: bool,
    pub setup: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Departing {
    pub place: Workplace,
    pub attempt: u32,
    pub program: Program,
    pub conversation: Option<Conversation>,
    pub fresh: bool,
    /// The work trees that it has fetched.
    pub fetched: Vec<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Arriving {
    pub agent: AgentId,
    /// Within its project.
    pub name: String,
    pub from: NodeId,
    pub fresh: bool,
    pub env: Environment,
    pub clones: Vec<PathBuf>,
}

/// What only the hub knows of an agent that it has stopped.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Belongings {
    pub conversation: Option<Conversation>,
    /// The resources of each claim.
    pub claims: Vec<Vec<Resource>>,
}

/// All that a node needs in order to start an agent that is handed over.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Arrival {
    pub attempt: u32,
    pub program: Program,
    pub belongings: Belongings,
    /// Its place in this machine's clone, if it has a work tree.
    pub cwd: PathBuf,
    pub worktree: bool,
    pub folder: PathBuf,
}

#[derive(Debug, Clone)]
pub enum MoveStep {
    /// Stop it once its turn has ended. Gives [`Belongings`].
    Stop(u32),
    /// The other node has all of it. From now on it never starts here by itself.
    HandOver(u32),
    /// The connection has ended. Unless it was handed over, it runs here again.
    End(u32),
    /// Keep this on disk, and start the agent if it is handed over.
    Expect(Box<Arrival>, Environment),
    /// Gives what `run` would, once it has started.
    AwaitStart,
    AwaitClaims,
}
