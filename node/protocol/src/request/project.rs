//! Files of a project that hold commands, and so need a person's trust.

use std::path::PathBuf;

use crate::reply;

requests! {
    Project:

    /// Approves exactly these contents, at this absolute path.
    Trust {
        pub path: PathBuf,
        pub contents: String,
        /// Withdraw whatever was approved at the path instead.
        pub revoke: bool,
    } -> reply::Done;

    /// Reads a trusted `tabmesh.toml`, and gives the requests that start its team.
    TeamPlan {
        pub path: PathBuf,
        pub contents: String,
        /// The agents are to be stopped, so only their names are given and no trust is needed.
        pub stop: bool,
    } -> reply::Team;
}
