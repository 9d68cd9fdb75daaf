//! The native agent beside Claude Code and Codex, each in a tab on a host of its own.

use std::{process::Stdio, thread, time::Duration};

use tabmesh_chaos_tests::{
    Lan,
    clis::{CLAUDE, CODEX, NATIVE, Project},
};
use tabmesh_protocol::{
    Client, Event, EventKind,
    reply::{AgentState, Launched},
    request::Events,
};

use super::turn::to_model;
use crate::{
    report::{Figure, Finding},
    timing::{in_turns, run},
};

const STARTS: usize = 10;
const TURNS: usize = 40;
/// Time for what a harness does after its start, or after its end, to be over.
const REST: Duration = Duration::from_secs(2);

pub fn measure(samples: usize) -> Vec<Finding> {
    let [laptop, a, b, c] = Lan::mesh(["laptop", "a", "b", "c"]);
    let projects = [a.project(&NATIVE), b.project(&CLAUDE), c.project(&CODEX)];
    for project in &projects {
        // Its dialogs are answered once.
        project.run("first", &["--harness", project.cli.name]);
        project.host.ok(&["stop", "first"]);
        project.host.ok(&["forget", "first"]);
    }
    let [native, claude, codex] = &projects;
    let starts = in_turns(
        samples.min(STARTS),
        [&mut |_| start(native), &mut |_| start(claude), &mut |_| start(codex)],
    );

    let pids = projects.each_ref().map(|project| {
        let name = project.cli.name;
        let launched = project.host.output(&mut project.verb(&[
            "--json",
            "run",
            name,
            "-d",
            "--harness",
            name,
        ]));
        laptop.await_agent(name, AgentState::Idle);
        serde_json::from_str::<Launched>(&launched.ok()).expect("a launch").pid
    });
    let mail = |project: &Project, text: &str| {
        to_model(&laptop, laptop.verb(&["send", project.cli.name, text]), project, text)
    };
    let turns = in_turns(
        samples.min(TURNS),
        [&mut |text| mail(native, text), &mut |text| mail(claude, text), &mut |text| {
            mail(codex, text)
        }],
    );
    let memory = [0, 1, 2].map(|index| {
        let host = projects[index].host;
        let family =
            host.family(pids[index]).into_iter().filter_map(|(pid, _)| host.footprint(pid));
        Figure::memory(family.map(|it| it.private_kib).sum())
    });

    let rows = [
        ("The native agent: from `run` until it is idle", starts.map(|it| it.median()), 0.1),
        ("The native agent: private memory after its turns", memory, 0.1),
        (
            "The native agent: `send` from another host to its model",
            turns.map(|it| it.median()),
            0.25,
        ),
    ];
    let findings = rows.into_iter().flat_map(|(measure, [ours, claude, codex], goal)| {
        [("Claude Code", claude), ("Codex", codex)]
            .map(|(name, theirs)| Finding::new(measure, ours, name, theirs).at_most(goal))
    });
    findings.collect()
}

/// Until its node says that it can take a prompt.
fn start(project: &Project) -> Duration {
    let (host, name) = (project.host, format!("n{}", rand::random::<u32>()));
    let mut node = host.enter(|| Client::connect(host.home())).expect("a node");
    let events = node.stream(Events { since: None, follow: true }).expect("events");
    let began = run(
        host,
        project.verb(&["run", &name, "-d", "--harness", project.cli.name]).stderr(Stdio::null()),
    )
    .0;
    let is_idle = |event: &Event| matches!(&event.what, EventKind::Agent { name: it, state: AgentState::Idle, .. } if *it == name);
    events.flatten().find(is_idle).expect("an idle agent");
    let waited = began.elapsed().expect("a steady clock");
    thread::sleep(REST);
    host.ok(&["stop", &name]);
    thread::sleep(REST);
    waited
}
