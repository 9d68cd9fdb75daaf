//! The panes of a tab, and review in them.
//!
//! `agent` is whose tab it is, on any node that this one controls; if absent, the caller's own.
//! `pane` is an id or a title.

use std::path::PathBuf;

use crate::{
    Size,
    reply::{self, Direction, Format, Selection, Side},
};

requests! {
    Panes:

    /// Splits a pane for a new panel. With no `path`, `diff` or `command`, it shows what
    /// `update` gives it.
    Open {
        pub agent: Option<String>,
        pub path: Option<PathBuf>,
        /// Show how the work tree, or `path` in it, differs from this commit.
        pub diff: Option<String>,
        /// Show what this shell command prints. For people only.
        pub command: Option<String>,
        /// Show the panel of this name that a plugin offers.
        pub view: Option<String>,
        /// Seconds from the end of one run of the command to the next.
        pub every: Option<f64>,
        /// Types of event after which the command runs again.
        pub on: Vec<String>,
        /// If absent, the extension of the path or title decides.
        pub format: Option<Format>,
        pub title: Option<String>,
        /// Pane 0 if absent.
        pub split: Option<String>,
        pub dir: Option<Direction>,
        pub side: Option<Side>,
        /// The new pane's share in percent; 50 if absent.
        pub ratio: Option<u16>,
        /// The new pane's columns or rows, in place of a share.
        pub cells: Option<u16>,
        pub dry_run: bool,
        /// Where relative paths start. If absent, or on another node, the agent's folder.
        pub caller_cwd: Option<PathBuf>,
        /// Never read outside this folder, and run no command.
        pub within: Option<PathBuf>,
    } -> reply::Opened, allow [Agent, Browser, Controller];

    Close {
        pub agent: Option<String>,
        pub pane: String,
    } -> reply::Layout, allow [Agent, Browser, Controller];

    Focus {
        pub agent: Option<String>,
        pub pane: String,
    } -> reply::Layout, allow [Agent, Browser, Controller];

    /// Gives a pane another share of its split, in percent.
    Resize {
        pub agent: Option<String>,
        pub pane: String,
        pub ratio: u16,
    } -> reply::Layout, allow [Agent, Controller];

    Layout { pub agent: Option<String> } -> reply::Layout, allow [Agent, Controller];

    /// A stream: the layout now, and again whenever it or what a panel shows has changed. It
    /// takes the connection, and ends when the client closes its side.
    FollowLayout {
        pub agent: Option<String>,
        /// The viewer's room for the whole tab. It becomes the size that `layout` reports.
        pub size: Option<Size>,
    } -> reply::Layout, allow [Agent, Browser, Controller];

    /// A window on a panel. For people only, since the node may read more than an agent may.
    Rows {
        pub agent: Option<String>,
        pub pane: String,
        /// That of the pane's `inner` if absent.
        pub width: Option<u16>,
        /// Counted from 0. If absent, the window shows what is highlighted, or else the end of
        /// a tail, or else the start.
        pub from: Option<usize>,
        /// The height of the pane's `inner` if absent; at most [`crate::limits::ROWS`].
        pub count: Option<usize>,
        /// Made in earlier rows. The reply says where it is in these.
        pub selection: Option<Selection>,
    } -> reply::Rows, allow [Browser, Controller], action "read through a panel";

    /// The nearest row after `from`, or before it, that holds `text` in any letter case. The
    /// search goes round the ends. For people only.
    Find {
        pub agent: Option<String>,
        pub pane: String,
        pub width: Option<u16>,
        pub text: String,
        pub from: usize,
        pub backwards: bool,
    } -> Option<usize>, allow [Browser, Controller], action "read through a panel";

    /// Points at lines, or at none.
    Highlight {
        pub agent: Option<String>,
        pub pane: String,
        /// As in `7`, `3-9,20` or, in a diff of several files, `src/a.rs:3-9`.
        pub lines: Option<String>,
    } -> reply::Layout, allow [Agent, Controller];

    /// Replaces what a panel shows, if it has no source of its own.
    Update {
        pub agent: Option<String>,
        pub pane: String,
        pub text: String,
        pub append: bool,
    } -> reply::Done, allow [Agent, Controller];

    /// The requests that would build the layout again.
    FrameSave {
        pub agent: Option<String>,
        pub caller_cwd: Option<PathBuf>,
    } -> reply::Frame, allow [Agent, Controller];

    /// Replaces the layout, wholly or not at all.
    FrameLoad {
        pub agent: Option<String>,
        /// Where `contents` came from. A frame with commands must be trusted there.
        pub path: PathBuf,
        pub contents: String,
        pub caller_cwd: Option<PathBuf>,
        pub within: Option<PathBuf>,
    } -> reply::Layout, allow [Agent, Controller];

    /// Quotes lines, and keeps an unsent comment on them. A viewer sends it without text when the
    /// person starts to write, and then `comment_edit`.
    CommentAdd {
        pub agent: Option<String>,
        pub pane: String,
        /// As for `highlight`, but one range. They are quoted as they are now.
        pub lines: String,
        /// In place of `lines`: all that these rows showed, even if the panel has changed since.
        pub selection: Option<Selection>,
        pub text: String,
    } -> reply::Comment, allow [Browser, Controller], action "write a review";

    /// Rewrites an unsent comment. Without text, it removes the comment, sent or not.
    CommentEdit {
        pub agent: Option<String>,
        pub id: u32,
        pub text: String,
    } -> reply::Done, allow [Browser, Controller], action "write a review";

    /// Shows an answer under a sent comment, and tells its author.
    CommentAnswer {
        pub agent: Option<String>,
        pub id: u32,
        pub text: String,
    } -> reply::Done, allow [Agent, Controller];

    /// The sent comments, and the caller's unsent ones.
    Comments { pub agent: Option<String> } -> Vec<reply::Comment>, allow [Agent, Browser, Controller];

    /// Sends the caller's unsent comments to the tab's agent, as one message.
    ReviewSubmit {
        pub agent: Option<String>,
        /// Words on the whole.
        pub text: String,
    } -> reply::Sent, allow [Browser, Controller], action "write a review";

    /// The message that `review_submit` would send.
    ReviewDraft {
        pub agent: Option<String>,
        pub text: String,
    } -> reply::Review, allow [Controller], action "write a review";

    /// From the node that has sent that message.
    ReviewSent {
        pub agent: Option<String>,
        pub comments: Vec<u32>,
    } -> reply::Done, allow [Controller], action "write a review";
}

impl Panes {
    /// Whose tab the request is about.
    pub fn agent(&mut self) -> &mut Option<String> {
        match self {
            Self::Open(Open { agent, .. })
            | Self::Close(Close { agent, .. })
            | Self::Focus(Focus { agent, .. })
            | Self::Resize(Resize { agent, .. })
            | Self::Layout(Layout { agent })
            | Self::FollowLayout(FollowLayout { agent, .. })
            | Self::Rows(Rows { agent, .. })
            | Self::Find(Find { agent, .. })
            | Self::Highlight(Highlight { agent, .. })
            | Self::Update(Update { agent, .. })
            | Self::FrameSave(FrameSave { agent, .. })
            | Self::FrameLoad(FrameLoad { agent, .. })
            | Self::CommentAdd(CommentAdd { agent, .. })
            | Self::CommentEdit(CommentEdit { agent, .. })
            | Self::CommentAnswer(CommentAnswer { agent, .. })
            | Self::Comments(Comments { agent })
            | Self::ReviewSubmit(ReviewSubmit { agent, .. })
            | Self::ReviewDraft(ReviewDraft { agent, .. })
            | Self::ReviewSent(ReviewSent { agent, .. }) => agent,
        }
    }
}
