//! The demo on a terminal: three scripted agents at work on two nodes, seen through the UI.

use std::env;

use tabmesh_protocol::{
    Error, Home,
    request::{ChannelSet, Post, TaskAdd},
};
use tabmesh_tui::{Room, Settings, View};

use super::{
    agent::{
        SCRIPT,
        Step::{self, Edit, Review, Verb},
    },
    mesh::{Mesh, ON_DESK},
    project::BACK_OFF,
};
use crate::{failure::Outcome, ui};

pub const MENTION: &str = "The back-off is in. @tester does it pass?";

/// What each agent does, in order, once it has started.
pub const PARTS: [(&str, &[Step]); 3] = [
    (
        "builder",
        &[
            Verb(&["task", "next"]),
            Verb(&["post", "commons", "The retry loop hammers a dead server. Mine."]),
            Edit(BACK_OFF),
            Review(SCRIPT[0].0),
            Verb(&["open", "--diff", "--dir=v", "--ratio=58"]),
            Verb(&["highlight", "1", "src/retry.rs:16"]),
            Verb(&["ask", "reviewer", SCRIPT[1].0, "--wait=60"]),
            Verb(&["ask", "#commons", MENTION, "--wait=60"]),
            Verb(&["ask", "operator", "Reviewed and tested. Quit, and the demo lands it."]),
        ],
    ),
    (
        "reviewer",
        &[
            Verb(&["post", "commons", "I am on laptop, and free to review."]),
            Verb(&["post", "commons", "Keep the diff small, and I will be quick."]),
        ],
    ),
    (
        "tester",
        &[
            Verb(&["claim", "--name", "staging"]),
            Verb(&["post", "commons", "I hold staging; please deploy nothing there."]),
        ],
    ),
];

const WELCOME: &str = "Today: stop the retry storm, then release. Take tasks from the board, and ask me before anything lands.";
const TASKS: [&str; 3] = ["Make the retry loop back off", "Run the suite on staging", "Release"];

pub fn play(mesh: &Mesh) -> Outcome {
    let (settings, laptop) = (Settings::load(&Home::from_env()?)?, &mesh.laptop);
    let topic = Some("A demo: real nodes, scripted agents".into());
    laptop.call(ChannelSet { channel: "commons".into(), topic, ..ChannelSet::default() })?;
    laptop.call(Post { channel: "commons".into(), texts: vec![WELCOME.into()] })?;
    let mut after = Vec::new();
    for title in TASKS {
        let task = laptop.call(TaskAdd { title: title.into(), after, ..TaskAdd::default() })?;
        after = vec![task.id.to_string()];
    }
    for (name, options) in [("reviewer", &[][..]), ("tester", ON_DESK), ("builder", ON_DESK)] {
        mesh.run_agent(name, options, Some(name))?;
    }
    // The UI works in the project of this folder, which must not be one of the user's.
    env::set_current_dir(&mesh.repository)
        .map_err(|e| Error::cannot("set up the demo", e, "it needs a writable TMPDIR"))?;
    let views = vec![View::Tab("builder".into()), View::Chat(Room::Channel("commons".into()))];
    Ok(ui::open(laptop.home.clone(), settings, views)?)
}
