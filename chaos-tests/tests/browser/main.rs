//! The browser client in a headless browser, on one node of a real mesh.

#![allow(clippy::unwrap_used)]

mod browser;
mod claude;
mod edits;
mod firefox;
mod guards;
mod landing;
mod mail;
mod network;
mod offers;
mod overnight;
mod panels;
mod people;
mod phone;
mod plugins;
mod projects;
mod reading;
mod report;
mod tabs;
mod touch;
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
    let mut hook =
        host.enter(|| Client::connect(host.home())).unwrap().acting_as(Some(agent.into()));
    let permit = Permit {
        tool: "Bash".into(),
        subject: command.into(),
        input: serde_json::json!({ "command": command }).to_string(),
        dialog: Dialog::BesideHook,
        ..Permit::default()
    };
    thread::spawn(move || hook.call(permit))
}

/// Makes `~/NAME`, a repository with one commit on `main`, and returns its path.
fn repository(host: &Host, name: &str) -> String {
    host.sh(&format!(
        "git config --global user.name Ada; git config --global user.email ada@example.org
        git init -qb main {name}; cd {name}; echo {name} > README; git add .; git commit -qm {name}"
    ));
    host.path("user").join(name).display().to_string()
}

/// Runs a verb in a folder, and so in its project.
#[track_caller]
fn verb_in(host: &Host, folder: &str, args: &[&str]) -> String {
    host.output(host.verb(args).current_dir(folder)).ok()
}

/// Shows the rest of the form that starts an agent.
#[track_caller]
fn unfold(browser: &mut browser::Browser) {
    browser.click("dialog summary");
}

/// The id that a verb prints.
#[track_caller]
fn id(host: &Host, args: &[&str]) -> String {
    host.json::<serde_json::Value>(args)["id"].as_str().unwrap().into()
}
