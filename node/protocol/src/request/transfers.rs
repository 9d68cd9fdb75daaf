//! Attachments. Every path is absolute.

use std::{collections::BTreeMap, path::PathBuf};

use crate::reply;

requests! {
    Transfers:

    /// Copies files into the node, and gives what a message or a finished task attaches.
    Import {
        pub files: Vec<PathBuf>,
        /// Also take the branch and the uncommitted work of the repository around this folder. For
        /// a reply, the work tree that was made of the question's code stands in for it.
        pub code: Option<PathBuf>,
        /// Refuse a file that lies outside this folder.
        pub within: Option<PathBuf>,
        /// Says where git finds its settings. It never leaves this node.
        pub caller_env: Option<BTreeMap<String, String>>,
        /// The address, or else the id of the message or task, that they are meant for. If that is
        /// wrong, nothing is copied.
        pub to: Option<String>,
        pub id: Option<String>,
    } -> Vec<reply::Attachment>, allow [Agent];

    /// What is attached to a message or a task.
    Attachments { pub id: String } -> Vec<reply::Attachment>, allow [Agent];

    /// A stream that ends once this node holds the attachments of a message or task.
    Fetch { pub id: String } -> reply::Progress, allow [Agent, Browser, Member];

    /// A stream that ends once each peer that is online holds them, or has stalled.
    SendAhead { pub id: String } -> reply::Progress, allow [Agent];

    /// Writes the attached files into a folder. It replaces none that is there.
    Save {
        pub id: String,
        /// If absent, one in `workspace`, or else in the node's home.
        pub folder: Option<PathBuf>,
        /// The folder in which the calling harness may work.
        pub workspace: Option<PathBuf>,
        /// Only the file with this hash.
        pub only: Option<String>,
        /// Only the file of this name.
        pub name: Option<String>,
    } -> Vec<PathBuf>, allow [Agent];

    /// Makes a work tree of the attached code.
    CheckOut {
        pub id: String,
        /// If this is in a clone of the same repository, the work tree joins that clone.
        pub caller_cwd: Option<PathBuf>,
        /// If absent, one in `workspace` or else in the node's home, which is removed in the end.
        pub folder: Option<PathBuf>,
        /// The folder in which the calling harness may work.
        pub workspace: Option<PathBuf>,
    } -> reply::WorkTree, allow [Agent];

    /// Merges the attached code into a work tree's files, three ways. Its index stays as it is. On a
    /// `conflict` the files have been written, with markers.
    Apply {
        pub id: String,
        /// Any folder of the work tree.
        pub folder: PathBuf,
        /// Refuse to change a file outside this folder, or a harness's settings.
        pub within: Option<PathBuf>,
        /// Says where git finds its settings. It never leaves this node.
        pub caller_env: Option<BTreeMap<String, String>>,
    } -> reply::Applied, allow [Agent];

    /// From a peer: the reply is followed by the bytes of one file, as nodes hold it.
    Blobs {
        pub hash: String,
        /// How many of them the peer has already.
        pub offset: u64,
    } -> reply::Done, allow [Agent, Member];
}
