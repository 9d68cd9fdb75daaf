//! The real binary, against real nodes on loopback.

#![allow(clippy::unwrap_used)]

mod agents;
mod approvals;
mod attach;
mod attachments;
mod backup;
mod channels;
mod claims;
mod consent;
mod debt;
mod demo;
mod drive;
mod environment;
mod erasure;
mod harness;
mod hooks;
mod lifecycle;
mod manual;
mod mcp;
mod mcp_calls;
mod mesh;
mod messages;
mod old_git;
mod operation;
mod panels;
mod panes;
mod people;
mod reference;
mod review;
mod rig;
mod sandbox;
mod schema;
mod sealing;
mod setup;
mod shared;
mod supervision;
mod tasks;
mod upgrade;
mod usage;
mod web;
