//! `send` against `tmux send-keys`. The same program reads both, and the two take turns, so
//! that whatever else the machine does falls on both alike.

use std::{
    fs::File,
    io::Write,
    time::{Duration, Instant},
};

use tabmesh_chaos_tests::{Lan, agent::FakeAgent};
use tabmesh_protocol::reply::AgentState;

use crate::timing::{self, Samples, to_terminal};

const GOAL: f64 = 2.0;

/// Takes one sample, with this text.
type Measure<'a> = &'a mut dyn FnMut(&str) -> Duration;

pub fn run(samples: usize) {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let (far, near, pane) = (desk.agent("far"), laptop.agent("near"), FakeAgent::new("pane"));
    laptop.await_agent("far", AgentState::Idle);
    let tmux_path = laptop.sh("command -v tmux");
    let tmux = |args: &[&str]| {
        let mut command = laptop.program(tmux_path.trim());
        command.arg("-S").arg(laptop.path("tmux")).args(args);
        command
    };
    laptop.output(tmux(&["-f", "/dev/null", "new-session", "-d"]).args(pane.command())).ok();
    pane.await_start();
    let mut scratch = File::create(laptop.path("disk/scratch")).expect("a file");

    let send = |agent: &FakeAgent, text: &str| {
        to_terminal(&laptop, &mut laptop.verb(&["send", &agent.name, text]), agent, text)
    };
    let exit = |args: &[&str]| timing::run(&laptop, &mut laptop.verb(args)).1;
    let mut rows: [(&str, Measure); 7] = [
        ("tmux send-keys, until read", &mut |text| {
            to_terminal(&laptop, &mut tmux(&["send-keys", text, "Enter"]), &pane, text)
        }),
        ("send to another host, until read", &mut |text| send(&far, text)),
        ("send on one host, until read", &mut |text| send(&near, text)),
        ("post, until it exits", &mut |text| exit(&["post", "commons", text])),
        ("status, until it exits", &mut |_| exit(&["status"])),
        ("--version, until it exits", &mut |_| exit(&["--version"])),
        ("append and fsync", &mut |text| {
            let began = Instant::now();
            scratch.write_all(text.as_bytes()).and_then(|()| scratch.sync_all()).expect("a disk");
            began.elapsed()
        }),
    ];
    let mut results = rows.each_ref().map(|_| Samples::default());
    for number in 0..samples {
        let text = format!("Is change {number} ready for review?");
        for ((_, measure), results) in rows.iter_mut().zip(&mut results) {
            results.push(measure(&text));
        }
    }

    let (disk, tmux) = (laptop.sh("findmnt -no FSTYPE -T ../disk"), results[0].median());
    println!("{samples} samples each, in ms, with homes on {}", disk.trim());
    println!("{:<34}{:>8}{:>8}{:>8}{:>9}", "", "p10", "median", "p90", "× tmux");
    for ((name, _), results) in rows.iter().zip(&results) {
        let [low, median, high] = [10, 50, 90].map(|percent| results.percentile(percent));
        println!("{name:<34}{low:>8.2}{median:>8.2}{high:>8.2}{:>9.2}", median / tmux);
    }
    let verdict = if results[1].median() <= GOAL * tmux { "met" } else { "MISSED" };
    println!("goal, another host within {GOAL}× tmux: {verdict}");
}
