//! The node's use of git. It knows nothing of the hub or of other nodes.

pub mod clone;
mod command;
pub mod diff;
pub mod furnish;
pub mod history;
mod isolated;
pub mod merge;
pub mod outside;
pub mod pack;
mod repository;
pub mod snapshot;
mod tree;
pub mod worktree;

pub use self::{
    command::{Argument, Git, OLDEST},
    isolated::Isolated,
    repository::{FETCHED, identify, is_fetched, root_commit, split},
    tree::{Mark, Tree},
};
