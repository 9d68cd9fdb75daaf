//! A build's worth of output through a tab and through a tmux pane.

use std::{fs, time::Duration};

use tabmesh_chaos_tests::{Host, Lan};
use tabmesh_protocol::reply::AgentState;

use crate::{
    baselines::{ssh::Sshd, tmux::Tmux},
    prose::Prose,
    report::Finding,
    roles::printer::{GREETING, Printer},
    timing::{Samples, in_turns_with_rest},
    viewer::Viewer,
};

const ROUNDS: usize = 5;
const WATCHED: &str = "The same, until a viewer on another host has it";

pub fn measure(megabytes: usize) -> Vec<Finding> {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let (file, mut log) = (desk.path("log"), String::new());
    for line in lines() {
        if log.len() + line.len() > megabytes * 1_000_000 {
            break;
        }
        log += &line;
    }
    fs::write(&file, log).expect("a file");

    let names = ["tab", "watched-tab", "pane", "watched-pane"];
    let printers = names.map(|name| Printer::new(&desk, name, &file));
    let [tab, watched_tab, pane, watched_pane] = &printers;
    start_tab(&desk, "tab", tab);
    start_tab(&desk, "watched", watched_tab);
    let tmux = Tmux::start(&desk, "tmux", &pane.command());
    let watched_tmux = Tmux::start(&desk, "watched-tmux", &watched_pane.command());
    printers.iter().for_each(Printer::await_start);
    laptop.await_agent("watched", AgentState::Idle);
    let sshd = Sshd::start(&desk);
    let [mut ours, mut theirs] = [
        laptop.verb(&["attach", "watched"]),
        sshd.from(&laptop, &watched_tmux.command(&["attach"])),
    ]
    .map(|attach| Viewer::attach(&laptop, &attach, GREETING));

    let [tab, pane, watched_tab, watched_pane] = in_turns_with_rest(
        ROUNDS,
        [
            &mut |text| tab.print(&mark(text)).1,
            &mut |text| pane.print(&mark(text)).1,
            &mut |text| until_seen(watched_tab, &mut ours, &mark(text)),
            &mut |text| until_seen(watched_pane, &mut theirs, &mark(text)),
        ],
        |text| {
            let (ours, theirs) = (desk.ok(&["screen", "tab"]), tmux.screen());
            assert!(ours.contains(&mark(text)), "{ours}");
            assert!(theirs.trim_end().ends_with(ours.trim_end()), "tmux shows other than {ours}");
        },
    );
    let rate = |samples: &Samples| samples.rate(megabytes, " MB/s");
    vec![
        Finding::new("Output through a tab", rate(&tab), "tmux", rate(&pane)).at_least(1.5),
        Finding::new(WATCHED, rate(&watched_tab), "tmux with no viewer", rate(&pane)).at_least(1.0),
        Finding::new(WATCHED, rate(&watched_tab), "ssh to tmux", rate(&watched_pane)),
    ]
}

/// Of 40 to 118 columns. Every fourth has colour, and a character beyond ASCII.
pub fn lines() -> impl Iterator<Item = String> {
    let mut prose = Prose::new();
    (0..).map(move |number: usize| {
        let line = prose.line(&number.to_string(), 40 + number * 37 % 72);
        match number % 4 {
            0 => format!("\x1b[1;32m✓ done\x1b[0m {line}\n"),
            _ => line + "\n",
        }
    })
}

pub fn start_tab(host: &Host, name: &str, printer: &Printer) {
    let mut run = host.verb(&["run", name, "--detach", "--"]);
    run.args(printer.command()).env("TABMESH_UNDER_TEST", tabmesh_chaos_tests::tabmesh());
    host.output(&mut run).ok();
    printer.await_start();
}

/// With no spaces, which a terminal may draw as moves of the cursor.
fn mark(text: &str) -> String {
    text.replace(' ', "-")
}

fn until_seen(printer: &Printer, viewer: &mut Viewer, mark: &str) -> Duration {
    let mut printed = None;
    let seen = viewer.watch(mark, |_| printed = Some(printer.print(mark)));
    let (began, _) = printed.expect("a start");
    seen.duration_since(began).expect("a steady clock")
}
