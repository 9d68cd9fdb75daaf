//! Key scripts and golden frames, with no terminal and no node.
//! `INSTA_UPDATE=always` rewrites the frames.
#![allow(clippy::unwrap_used)]

mod agents;
mod budgets;
mod chat;
mod drafts;
mod keys;
mod lists;
mod node;
mod offers;
mod panels;
mod people;
mod plans;
mod plugins;
mod projects;
mod prompts;
mod report;
mod rig;
mod screen;
mod settings;
mod tabs;
mod work;
