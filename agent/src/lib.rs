//! tabmesh's own coding agent.
//!
//! [`Input`]s go into a [`Runtime`], and [`Event`]s come out, as facts that ask for nothing. A
//! [`Screen`] folds those into what is drawn. The runtime reaches its node only through a [`Mesh`],
//! which the caller provides.
//!
//! This is the one crate that depends on Rig, and no Rig type leaves its module `model`.

mod conversation;
mod event;
mod instructions;
mod mesh;
mod model;
mod runtime;
mod screen;
mod tools;

pub use self::{
    conversation::{Call, Conversation, Ending, Entry, Usage},
    event::{Answer, Event, Input, Request},
    mesh::Mesh,
    model::{Choice, Model, Variables},
    runtime::Runtime,
    screen::{Effect, Screen, Terminal},
    tools::{Action, Definition, OffLimits, Output, Tool, tool_names},
};
