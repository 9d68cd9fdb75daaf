//! Messages and their receipts: the entries of the logs, and the views built from them.

mod entry;
mod project;
mod query;

pub use entry::{Entry, Follows, Message, Party, Stage};
pub(crate) use project::{clear, project};
pub use query::{List, Mail, Stored};
