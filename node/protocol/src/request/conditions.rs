//! What makes a request take effect once, and only on the state that its caller saw.

use serde::{Deserialize, Serialize};

use super::{Channels, Mail, Mesh, Panes, Persons, Request, Sessions, Shared, Tabs, Work};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// The same caller's request with the same key gets the first one's reply, and has no effect. A
    /// request that failed does not use its key up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// As an [`crate::reply::Offer`] gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_match: Option<String>,
}

impl Request {
    /// Whether an `idempotency_key` counts. It does not for one that only reads, whose reply could keep
    /// retracted words on disk, nor for one that changes nothing when it is repeated.
    pub fn takes_a_key(&self) -> bool {
        match self {
            Self::Work(it) => !matches!(
                it,
                Work::Claims(_)
                    | Work::TaskShow(_)
                    | Work::TaskList(_)
                    | Work::StoreGet(_)
                    | Work::StoreList(_)
            ),
            Self::Caps(it) => !matches!(it, super::Caps::Budgets(_) | super::Caps::Suspended(_)),
            Self::Tabs(it) => !matches!(it, Tabs::Agents(_) | Tabs::Attach(_) | Tabs::Screen(_)),
            Self::Channels(it) => !matches!(it, Channels::Log(_) | Channels::ChannelList(_)),
            Self::Mail(it) => matches!(
                it,
                Mail::Send(_)
                    | Mail::Ask(_)
                    | Mail::Reply(_)
                    | Mail::Resolve(_)
                    | Mail::Reassign(_)
                    | Mail::Retract(_)
            ),
            Self::Shared(it) => matches!(
                it,
                Shared::PersonaSet(_)
                    | Shared::PersonaImport(_)
                    | Shared::PersonaRemove(_)
                    | Shared::Note(_)
                    | Shared::FilePut(_)
            ),
            Self::Panes(it) => matches!(
                it,
                Panes::Open(_)
                    | Panes::Close(_)
                    | Panes::Update(_)
                    | Panes::CommentAdd(_)
                    | Panes::CommentEdit(_)
                    | Panes::CommentAnswer(_)
                    | Panes::ReviewSubmit(_)
            ),
            Self::Mesh(it) => matches!(it, Mesh::Invite(_)),
            Self::Persons(it) => matches!(it, Persons::Accept(_)),
            Self::Sessions(it) => matches!(it, Sessions::Decide(_)),
            Self::Spending(_) => false,
            Self::Transfers(_) | Self::Project(_) | Self::Branches(_) | Self::Plugins(_) => false,
        }
    }
}
