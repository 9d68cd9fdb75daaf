//! All that passes between the hub and its drivers.

use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tabmesh_harness::usage::Missed;
use tabmesh_net::Ticket;
use tabmesh_protocol::{
    Envelope, Error, MessageId, Name, Request, Size, TabId,
    reply::{Added, Attachment, Conversation, Model, Status},
    request::{self, Login, Process, Repository},
};
use tabmesh_sync::{
    AgentId, Identity, NodeId,
    mail::{Blob, Party},
    roster::Contact,
};
use tabmesh_terminal::wire::{Exit, Order, Report};

use super::{
    board::{Board, Change, Job},
    code_job::{Job as CodeJob, Packing, Parcel, Step, Summary, Tidying, Workplace},
    idempotency::Answer,
    merging::MergingFile,
    metering::{Counted, Round},
    recovery_file::RecoveryFile,
};

/// Items in one page of a stream.
pub(super) const PAGE: usize = 256;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Now {
    /// Since any fixed moment. It never goes back, counts time asleep, and times every wait.
    pub steady: Duration,
    /// Milliseconds since the Unix epoch: for display, and for the expiry of tickets.
    pub wall: u64,
}

/// Names one request, which gets exactly one [`Effect::Respond`] unless its client goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A process of this machine, and the tab whose keeper is among its ancestors.
    Local(Option<TabId>),
    Peer(NodeId),
    /// The plugin host itself.
    Host(HostId),
    /// A process that a plugin has started.
    Plugin,
}

/// Tells one plugin host from those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct HostId(pub u64);

#[derive(Debug, Clone)]
pub enum HostNews {
    /// There is nothing to run, so none has been started.
    NoLua,
    Started,
    /// With what became of it, to follow "the plugin host".
    Ended(String),
}

#[derive(Debug, Clone)]
pub enum Input {
    Request {
        client: ClientId,
        origin: Origin,
        envelope: Box<Envelope>,
    },
    /// Asks for a stream's next page.
    Resume {
        client: ClientId,
        resume: Resume,
    },
    ClientGone(ClientId),
    /// Goes on with a request that was answered by a [`Response::Panes`].
    Panes {
        client: ClientId,
        change: Box<Change>,
    },
    /// From a driver that is carrying out a [`Response::Code`], a transfer or a launch.
    Step {
        client: ClientId,
        step: Box<Step>,
    },
    /// Whether a [`Response::Reading`] reached its client.
    Read {
        ids: Vec<MessageId>,
        seen: bool,
    },

    /// Where the [`Network`] listens, or why it cannot: when it starts, and on any change.
    Listening(Result<Contact, Error>),
    LinkUp(NodeId),
    LinkDown(NodeId),
    Frame(NodeId, Bytes),
    /// A member that shares no wire version with us.
    Incompatible {
        peer: NodeId,
        /// Of the two, it is the one to upgrade.
        is_behind: bool,
    },
    /// A member that refuses to link, since it does not count this node as one.
    Disowned(NodeId),
    /// SSH does not let this node in there, for a reason that will not pass by itself.
    LoginRefused(NodeId, Error),
    /// A stranger presents a ticket, and is answered with [`Response::JoinAnswer`].
    JoinRequest {
        client: ClientId,
        from: NodeId,
        secret: [u8; 16],
        request: Vec<u8>,
    },
    /// The outcome of an [`Effect::JoinRequest`].
    JoinAnswered {
        client: ClientId,
        answer: Result<Vec<u8>, Error>,
    },

    /// The outcome of an [`Effect::Fetch`]: this node holds the blob with this hash.
    Fetched(String),
    /// These have been copied in, for a request that has yet to attach them.
    Imported(Vec<Blob>),
    /// The file of a blob that this node held has turned out to be missing or damaged.
    Lost(Blob),
    /// The outcome of an [`Effect::Erase`].
    Erased(Erasure),

    /// The outcome of an [`Effect::Launch`]. After a success the tab is watched.
    Launched {
        tab: TabId,
        result: Result<Started, Error>,
    },
    /// Where a tab is being started.
    Site {
        tab: TabId,
        site: Box<Site>,
    },
    /// An agent of a repository is about to be started in this clone.
    Clone {
        root_commit: String,
        path: PathBuf,
    },
    /// The outcome of an [`Effect::Survey`].
    Surveyed(AgentId, Summary),
    /// The outcome of an [`Effect::Tidy`], if the folder has gone.
    Tidied(PathBuf),
    /// `first` marks a new connection, on which the keeper holds no offer.
    Report {
        tab: TabId,
        first: bool,
        report: Report,
    },
    /// The outcome of an [`Effect::WatchTurns`], with the reason if the turn failed.
    TurnEnded {
        tab: TabId,
        turn: WatchedTurn,
        error: Option<String>,
    },
    /// The outcome of an [`Effect::ReadLimit`].
    LimitRead {
        tab: TabId,
        agent: AgentId,
        reset: Option<Reset>,
    },
    /// The outcome of an [`Effect::ReadUsage`].
    Counted(Counted),
    /// What a hook could not say while the node was down.
    Missed(Missed),
    /// Without an `exit`, the keeper was killed.
    TabEnded {
        tab: TabId,
        exit: Option<Exit>,
    },

    /// What has come of an [`Effect::StartHost`].
    Host(HostId, HostNews),
}

impl Input {
    pub(super) fn client(&self) -> Option<ClientId> {
        match self {
            Self::Request { client, .. }
            | Self::Resume { client, .. }
            | Self::Panes { client, .. }
            | Self::Step { client, .. }
            | Self::JoinRequest { client, .. } => Some(*client),
            _ => None,
        }
    }
}

/// To be carried out in order.
#[derive(Debug, Clone)]
pub enum Effect {
    /// Call [`tabmesh_sync::Store::flush`], and end the node if that fails.
    Flush,
    Respond(ClientId, Response),

    /// The network that there should be from now on, if any.
    Network(Option<Network>),
    Send(NodeId, Bytes),
    ResetLink(NodeId),
    /// End this peer's requests and attachments.
    Revoke(NodeId),
    JoinRequest {
        client: ClientId,
        ticket: Box<Ticket>,
        request: Vec<u8>,
    },

    Launch(Box<Launch>),
    /// Connect to a tab's keeper afresh, and pass on its reports and its end.
    Watch(TabId),
    Order(TabId, Order),
    /// Press the keys that cancel a turn of this harness.
    Interrupt(TabId, Option<String>),
    /// This process stands in for the tab's keeper: its descendants are the tab's, an
    /// [`Order::Stop`] ends it, and its end is the tab's.
    Follow(TabId, Process),
    InterruptDriver(Process),
    /// From now on, say when each of these turns ends.
    WatchTurns(TabId, Vec<WatchedTurn>),
    /// Say whether this turn has met a usage limit, and when that ends.
    ReadLimit(TabId, FailedTurn),
    /// Read on in a tab's transcripts, for their tokens.
    ReadUsage(Round),
    /// The tab's end is on record, so what its keeper left can go.
    Discard(TabId),
    /// The panes of this agent's tab, from now on.
    Board(AgentId, Arc<Board>),

    /// Get an attachment's bytes from any peer, however long that takes.
    Fetch(Want),
    /// Say which of these this node does not have after all.
    CheckBlobs(Vec<Blob>),
    Erase(Erasure),
    Tidy(Box<Tidying>),
    Survey(Workplace),

    /// End any plugin host, and start another if the home has Lua or a project does.
    StartHost {
        id: HostId,
        has_trusted_lua: bool,
    },
    EndHost,
    /// The revision of all plugins' panels, from now on.
    Redraw(u64),

    /// Keep this outside the store.
    SaveRecoveryFile(Box<RecoveryFile>),
}

/// Any of [`tabmesh_protocol::reply`]'s types. The request says which.
pub type Reply = serde_json::Value;

pub(super) fn reply(value: impl Serialize) -> Reply {
    serde_json::to_value(value).expect("all text in a reply came from JSON or SQLite")
}

#[derive(Debug, Clone)]
pub enum Response {
    Reply(Result<Reply, Error>),
    /// Reply with this, once the paths and round-trip times are filled in.
    Status(Status),
    /// A reply that shows the caller its own mail. That counts as received only on an
    /// [`Input::Read`], so a crash in between can repeat a message but not swallow one.
    Reading {
        reply: Reply,
        ids: Vec<MessageId>,
    },
    /// Reply with success, and end the node.
    Shutdown,
    /// Items of a stream. With a `next`, write them and then [`Input::Resume`].
    Page {
        items: Vec<Reply>,
        next: Option<Resume>,
    },
    /// Another node serves this request. For a `run`, it is first given the code in `caller_cwd`.
    Forward {
        node: NodeId,
        envelope: Box<Envelope>,
        caller_cwd: Option<PathBuf>,
    },
    /// Reply with success, and join the connection to the tab's keeper.
    View {
        tab: TabId,
        size: Size,
    },
    /// Reply with the text that the tab's keeper gives.
    Screen {
        tab: TabId,
        history: bool,
    },
    /// Reply with this file, whose text takes too long for the hub to work out.
    Merge(MergingFile),
    /// Reply with the environment for the processes that plugins start.
    Environment,
    Transfer(Box<Transfer>),
    Panes(Box<Job>),
    Code(Box<CodeJob>),
    JoinAnswer(Vec<u8>),
    Tunnel(Tunnel),
}

#[derive(Debug, Clone)]
pub enum Tunnel {
    /// Reply with this once the node is in reach, over SSH if need be.
    Await { node: NodeId, reply: Added },
    /// Reply, and carry packets to `peer` on the connection, which has come from `via` or from SSH.
    Accept { here: NodeId, peer: NodeId, via: Option<NodeId> },
}

impl Response {
    pub(super) fn ok(value: impl Serialize) -> Self {
        Self::Reply(Ok(reply(value)))
    }

    /// What a repeat of the request gets. `None` if this does not use up its key.
    pub(super) fn answer(&self) -> Option<Answer> {
        match self {
            Self::Reply(Ok(reply)) => Some(Answer::Reply(reply.clone())),
            // A release goes to whichever node holds the claim, which its own success changes.
            Self::Forward { node, envelope, .. }
                if matches!(envelope.request, Request::Work(_)) =>
            {
                Some(Answer::Forwarded(*node))
            }
            Self::Merge(file) => {
                Some(Answer::File { name: file.name.clone(), versions: file.versions.clone() })
            }
            _ => None,
        }
    }
}

/// Where a stream has got to.
#[derive(Debug, Clone)]
pub struct Resume(pub(super) Cursor);

#[derive(Debug, Clone)]
pub enum Cursor {
    Events {
        after: u64,
        follow: bool,
    },
    Posts(Box<Posts>),
    /// The last line of a former mesh that has been sent.
    Former(u64),
    Invocations(HostId),
    /// The last revision that has been sent.
    Extensions(Option<u64>),
}

#[derive(Debug, Clone)]
pub struct Posts {
    pub(super) channel: Party,
    pub(super) thread: Option<MessageId>,
    /// Those still to send.
    pub(super) backlog: VecDeque<MessageId>,
    /// To follow: the last arrival that was looked at.
    pub(super) follow: Option<u64>,
    /// The latest that came ahead of their keys.
    pub(super) unreadable: VecDeque<MessageId>,
    /// The reader, if it wants each post's actions.
    pub(super) offered_to: Option<Party>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Network {
    pub identity: Identity,
    pub id: NodeId,
    /// The only nodes to link with.
    pub members: Vec<(NodeId, Contact)>,
    /// The secrets of the tickets that can still be used.
    pub tickets: Vec<[u8; 16]>,
    /// The nodes to reach over SSH when nothing else does.
    pub logins: Vec<(NodeId, Login)>,
}

#[derive(Debug, Clone)]
pub struct Launch {
    pub tab: TabId,
    pub agent: String,
    /// Empty for the harness's own command, or else the user's shell.
    pub command: Vec<String>,
    pub harness: Option<String>,
    pub model: Option<Model>,
    /// To resume, if it is that harness's.
    pub conversation: Option<Conversation>,
    /// Relative to the user's home folder, unless absolute.
    pub cwd: PathBuf,
    /// Folders to use instead of `cwd`; the first that exists wins.
    pub preferred: Vec<PathBuf>,
    /// Where the folder's repository may be, if it has been renamed.
    pub clones: Vec<PathBuf>,
    /// Use the same place in the agent's own work tree of that folder's repository.
    pub worktree: bool,
    /// The agent has never run before, so any work tree of its name was another's.
    pub is_new: bool,
    /// It follows a move or is a restart, so nobody is there to try again.
    pub is_unattended: bool,
    /// For a new work tree, in place of that folder's `HEAD` and of its own `setup`.
    pub start: Option<String>,
    pub setup: Option<String>,
    /// `None` for the user's login environment.
    pub env: Option<BTreeMap<String, String>>,
    pub size: Size,
}

/// What a launch has come to here.
#[derive(Debug, Clone, Default)]
pub struct Site {
    pub folder: PathBuf,
    pub harness: Option<Name>,
    pub repository: Option<Repository>,
    /// `None` in a work tree of its own, which knows where it began.
    pub head: Option<String>,
    pub branch: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Started {
    pub pid: u32,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Transfer {
    Import(request::Import, Packing),
    /// Get the blobs of the message or task with this id.
    Fetch {
        id: String,
        wanted: Vec<Want>,
    },
    SendAhead {
        id: String,
        attachments: Vec<Attachment>,
        peers: Vec<NodeId>,
    },
    Save {
        call: request::Save,
        owner: MessageId,
        holder: Party,
        files: Vec<Attachment>,
    },
    CheckOut {
        call: request::CheckOut,
        holder: Party,
        parcel: Parcel,
    },
    Apply {
        call: request::Apply,
        agent: Option<AgentId>,
        parcel: Parcel,
    },
    /// Send a peer the rest of a blob.
    Serve {
        blob: Blob,
        offset: u64,
    },
}

#[derive(Debug, Clone)]
pub struct Want {
    pub blob: Blob,
    /// It is for others, and so must leave more of the disk free.
    pub is_carried: bool,
}

/// Files to delete.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Erasure {
    /// By their hashes.
    pub blobs: Vec<String>,
    /// A message whose attachments `save` may have written into the home.
    pub saved: Option<MessageId>,
}

/// A turn whose end shows only in its transcript, after this many bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WatchedTurn {
    pub harness: String,
    pub transcript: PathBuf,
    pub after: u64,
    pub is_subagents: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FailedTurn {
    pub agent: AgentId,
    pub harness: String,
    pub transcript: PathBuf,
}

/// The end of a usage limit.
#[derive(Debug, Clone, Copy)]
pub struct Reset {
    /// A wall time.
    pub at: u64,
    /// A harness at its prompt goes on by itself this soon after that. Zero if it does not.
    pub goes_on_within: Duration,
}
