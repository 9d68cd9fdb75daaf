//! The browser client in headless Chromium, on one node of a real mesh.

#![allow(clippy::unwrap_used)]

mod browser;
mod guards;
mod mail;
mod people;
mod tabs;
mod views;
mod work;

use std::thread::{self, JoinHandle};

use tabmesh_chaos_tests::{Host, await_links};
use tabmesh_protocol::{
    Client, Result,
    reply::Verdict,
    request::{Dialog, Permit},
};

/// `desk` and `laptop`, which are one person's.
fn mesh() -> [Host; 2] {
    let [desk, laptop] = ["desk", "laptop"].map(Host::loopback);
    laptop.join(&desk);
    await_links(&[&desk, &laptop]);
    [desk, laptop]
}

/// Asks to run a command, as the agent's permission hook would.
fn ask_to_run(host: &Host, agent: &str, command: &str) -> JoinHandle<Result<Option<Verdict>>> {
    let mut hook = Client::connect(host.home()).unwrap().acting_as(Some(agent.into()));
    let permit = Permit {
        tool: "Bash".into(),
        subject: command.into(),
        input: serde_json::json!({ "command": command }).to_string(),
        dialog: Dialog::BesideHook,
        ..Permit::default()
    };
    thread::spawn(move || hook.call(permit))
}

/// The id that a verb prints.
#[track_caller]
fn id(host: &Host, args: &[&str]) -> String {
    host.json::<serde_json::Value>(args)["id"].as_str().unwrap().into()
}
