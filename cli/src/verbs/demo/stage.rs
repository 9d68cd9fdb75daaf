//! The demo on a terminal: three scripted agents at work on two nodes, seen through the UI.

use std::{fs, path::Path};

use tabmesh_protocol::{
    Error, Home,
    request::{ChannelSet, Invite, Join, Post, TaskAdd},
};
use tabmesh_tui::{Room, Settings, View};

use super::{agent::SCRIPT, host::Host};
use crate::{failure::Outcome, ui};

pub const MENTION: &str = "The back-off is in. @tester does it pass?";

/// What each agent runs, in order, once it has started.
pub const PARTS: [(&str, &[&[&str]]); 3] = [
    (
        "builder",
        &[
            &["task", "next"],
            &["post", "commons", "The retry loop hammers a dead server. Mine."],
            &["ask", "reviewer", SCRIPT[0].0, "--wait=60"],
            &["open", "retry.diff", "--dir=v", "--ratio=58"],
            &["highlight", "1", "src/retry.rs:17"],
            &["ask", "reviewer", SCRIPT[1].0, "--wait=60"],
            &["ask", "#commons", MENTION, "--wait=60"],
            &["ask", "operator", "Reviewed and tested. Shall I merge?"],
        ],
    ),
    (
        "reviewer",
        &[
            &["post", "commons", "I am on desk, and free to review."],
            &["post", "commons", "Keep the diff small, and I will be quick."],
        ],
    ),
    (
        "tester",
        &[
            &["claim", "--name", "staging"],
            &["post", "commons", "I hold staging; please deploy nothing there."],
        ],
    ),
];

const WELCOME: &str = "Today: stop the retry storm, then release. Take tasks from the board, and ask me before anything merges.";
const TASKS: [&str; 3] = ["Make the retry loop back off", "Run the suite on staging", "Release"];

pub fn play(folder: &Path) -> Outcome {
    let settings = Settings::load(&Home::from_env()?)?;
    let (desk, laptop) = (Host::start(folder, "desk")?, Host::start(folder, "laptop")?);
    let ticket = desk.call(Invite { mine: true, expires: None, accept: false })?.ticket;
    laptop.call(Join { ticket, mine: true, accept: false })?;

    let topic = Some("A demo: real nodes, scripted agents".into());
    laptop.call(ChannelSet { channel: "commons".into(), topic, ..ChannelSet::default() })?;
    laptop.call(Post { channel: "commons".into(), texts: vec![WELCOME.into()] })?;
    let mut after = Vec::new();
    for title in TASKS {
        let task = laptop.call(TaskAdd { title: title.into(), after, ..TaskAdd::default() })?;
        after = vec![task.id.to_string()];
    }
    fs::write(laptop.home.path().join("retry.diff"), include_str!("retry.diff"))
        .map_err(|e| Error::cannot("set up the demo", e, "it needs a writable TMPDIR"))?;
    for (host, name) in [(&desk, "reviewer"), (&desk, "tester"), (&laptop, "builder")] {
        host.run_agent(name, Some(name))?;
    }
    let views = vec![View::Tab("builder".into()), View::Chat(Room::Channel("commons".into()))];
    Ok(ui::open(laptop.home.clone(), settings, views)?)
}
