//! What the hub asks of the driver of panels, and what that asks in return.

use std::sync::Arc;

use tabmesh_protocol::{
    Size,
    reply::{Comment, Opened, Selection},
    request,
};
use tabmesh_sync::AgentId;

use super::{layout::Board, review::Reader};
use crate::{
    hub::idempotency::Key,
    panel::{Anchor, Lines},
};

/// For a driver, which has had every [`crate::hub::Effect::Board`] up to this one.
#[derive(Debug, Clone)]
pub struct Job {
    pub agent: AgentId,
    pub reader: Reader,
    /// Of the request, for the [`Change`] that ends it.
    pub key: Option<Key>,
    pub task: Task,
}

#[derive(Debug, Clone)]
pub enum Task {
    /// Reply with the layout.
    Layout,
    /// With a size, as a viewer.
    Follow(Option<Size>),
    /// Read the source of a pane on this board, which is not yet kept. Then reply with the
    /// layout if it is a dry run, or else make the [`Edit::Open`].
    Try(Arc<Board>, u32, Box<request::Open>),
    /// Reply that this pane has been opened, though it was open already.
    Opened(u32),
    Rows(u32, request::Rows),
    /// As `Rows`, for a plugin's panel of this name.
    Render(u32, String, request::Rows),
    Find(u32, request::Find),
    Update(u32, request::Update),
    /// Make the [`Edit::Highlight`] if the panel has these lines.
    Highlight(u32, Vec<Lines>),
    /// Quote these lines, for an [`Edit::Comment`] with this text.
    Quote(u32, Target, String),
    /// Reply with the comments that the reader sees, on the lines where they now are.
    Comments,
    /// Find the lines of these comments, for an [`Edit::Sent`].
    Sent(Vec<u32>),
    /// Reply with the reader's review, under these words.
    Draft(String),
    /// As the operator, get the review from the tab, send it, and say that it was sent.
    Submit(request::ReviewSubmit),
}

/// What a comment is on.
#[derive(Debug, Clone)]
pub enum Target {
    Lines(Lines),
    Rows(Selection),
}

/// What a [`Job`] has found that it may do.
#[derive(Debug, Clone)]
pub struct Change {
    pub agent: AgentId,
    pub reader: Reader,
    pub key: Option<Key>,
    pub edit: Edit,
}

#[derive(Debug, Clone)]
pub enum Edit {
    /// With the reply, so that it can be kept for a repeat in the commit that opens the pane.
    Open(Box<request::Open>, Opened),
    Highlight(u32, Vec<Lines>),
    Comment {
        comment: Comment,
        anchor: Anchor,
        on_disk: bool,
    },
    Sent(Vec<Comment>),
    /// Nothing more. This is the reply, to be kept for a repeat of the request.
    Replied(serde_json::Value),
}
