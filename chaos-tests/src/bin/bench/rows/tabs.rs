//! The memory that a tab's keeper shares with no other process. Its program's is not counted.

use std::{fs, thread, time::Duration};

use tabmesh_chaos_tests::{Host, Lan, until_true};
use tabmesh_protocol::reply::AgentState;

use super::output::{lines, start_tab};
use crate::{
    baselines::tmux::Tmux,
    report::{Figure, Finding, count, number},
    roles::printer::Printer,
};

const HISTORY: usize = 10_000;
/// Megabytes for a new tab.
const ALLOWANCE: f64 = 3.0;
const SETTLING: Duration = Duration::from_secs(1);

pub fn measure(tabs: usize) -> Vec<Finding> {
    let [desk] = Lan::mesh(["desk"]);
    let file = desk.path("log");
    fs::write(&file, String::from_iter(lines().take(HISTORY))).expect("a file");
    let printers = ["tab", "pane"].map(|name| Printer::new(&desk, name, &file));
    start_tab(&desk, "tab", &printers[0]);
    let tmux = Tmux::start(&desk, "tmux", &printers[1].command());
    printers[1].await_start();

    let [(new, new_tmux), (full, full_tmux)] = [false, true].map(|print| {
        printers.iter().filter(|_| print).for_each(|printer| _ = printer.print("end"));
        thread::sleep(SETTLING);
        (Figure::memory(keepers_kib(&desk)), tmux.footprint().private_kib)
    });
    for screen in [desk.ok(&["screen", "tab", "--history"]), tmux.screen()] {
        assert!(screen.lines().count() >= HISTORY, "the history must be whole");
    }
    let pane = Figure::memory(full_tmux - new_tmux).value;
    let limit = Figure::new(ALLOWANCE + 2.0 * pane, full.unit);
    let baseline = format!("({ALLOWANCE} MB + 2 × tmux's {})", number(pane));
    let with_history = format!("A tab with {} lines of history", count(HISTORY));
    vec![
        Finding::limited("A new tab's private memory", new, ALLOWANCE),
        Finding::new(&with_history, full, &baseline, limit).at_most(1.0),
        Finding::limited(&format!("Each of {tabs} tabs on one node"), each_of(tabs), ALLOWANCE),
    ]
}

/// With its share of the node's growth, once every tab has been typed a message.
fn each_of(tabs: usize) -> Figure {
    let [desk] = Lan::mesh(["desk"]);
    desk.ok(&["up"]);
    let before = desk.node_footprint().heap_kib;
    let names = Vec::from_iter((0..tabs).map(|number| format!("tab{number}")));
    for name in &names {
        let program = format!("tabmesh ready; cat > {name}; exit");
        desk.ok(&["run", name, "--detach", "--", "sh", "-c", &program]);
        desk.send(name, "hello");
    }
    let typed = |name| fs::read_to_string(desk.path("user").join(name)).unwrap_or_default();
    until_true("every tab to get its mail", || names.iter().all(|it| typed(it).contains("hello")));
    thread::sleep(SETTLING);
    assert_eq!(desk.agents().iter().filter(|it| it.state == AgentState::Idle).count(), tabs);
    let growth = desk.node_footprint().heap_kib.saturating_sub(before);
    Figure::memory((keepers_kib(&desk) + growth) / tabs as u64)
}

/// A keeper is the parent of a tab's program.
fn keepers_kib(host: &Host) -> u64 {
    let keeper = |program: u32| {
        let status = host.enter(|| fs::read_to_string(format!("/proc/{program}/status"))).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        host.footprint(parent.trim().parse().ok()?)
    };
    let keepers = host.agents().into_iter().map(|agent| agent.pid.and_then(keeper));
    keepers.map(|keeper| keeper.expect("a running tab").private_kib).sum()
}
