//! Messages and their receipts: the entries, and the views built from them.

mod arrivals;
mod blobs;
mod consent;
mod content;
mod entry;
mod marks;
mod message;
mod posts;
mod project;
mod prune;
mod query;
mod search;
mod words;

pub(crate) use arrivals::Arrivals;
pub(crate) use blobs::attach;
pub use blobs::{Blob, BlobState, Blobs};
pub(crate) use consent::review_gates;
pub use content::{Access, Attached, Content};
pub(crate) use content::{fill, unlock};
pub use entry::Entry;
pub(crate) use entry::Envelope;
pub(crate) use marks::project as project_mark;
pub use message::{ChannelId, Follows, Message, Party, Stage};
pub(crate) use project::project;
pub use query::{List, Mail, Stored};
pub(crate) use search::catch_up as index;
