//! What is kept of one agent's tab: which panels are open where, and the comments on them. These
//! are plain values, which `panes` stores and the driver of panels reads.

mod frame;
mod job;
mod layout;
mod note;
mod panel;
mod review;
mod tree;

pub(super) use self::frame::requests as frame_requests;
pub use self::{
    job::{Change, Edit, Job, Target, Task},
    layout::{Board, no_pane},
    note::Note,
    panel::{Command, Panel, Source},
    review::Reader,
};
