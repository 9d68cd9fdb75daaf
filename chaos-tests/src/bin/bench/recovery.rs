//! Outages of each kind and length, with mail waiting.

use std::{
    thread,
    time::{Duration, Instant, SystemTime},
};

use tabmesh_chaos_tests::{Host, Lan, await_links};
use tabmesh_protocol::reply::AgentState;

use crate::timing::until_read;

const FLOW_GOAL: Duration = Duration::from_secs(2);
const NOTICE_GOAL: Duration = Duration::from_secs(10);
const LOOK: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Outage {
    Cut,
    /// The node is stopped, and its link is cut.
    Sleep,
    /// It wakes with a new address.
    Roam,
    /// A cut between two hosts that meet only at a member's relay.
    Relayed,
}

struct Outcome {
    /// From the outage's start until the peer showed as unreachable, if it did.
    noticed: Option<Duration>,
    /// From its end until the mail was read at both ends.
    flowed: Duration,
}

pub fn run(seconds: &[f64]) {
    let kinds = [Outage::Cut, Outage::Sleep, Outage::Roam, Outage::Relayed];
    let columns = thread::scope(|scope| {
        let runs = kinds.map(|kind| scope.spawn(move || measure(kind, seconds)));
        runs.map(|run| run.join().expect("a measurement"))
    });

    println!("Seconds from the end of an outage until mail was read");
    println!("{:>8}{}", "outage", kinds.map(|kind| format!("{:>9}", format!("{kind:?}"))).concat());
    for (row, length) in seconds.iter().enumerate() {
        let cells = columns.each_ref().map(|it| format!("{:>9.2}", it[row].flowed.as_secs_f64()));
        println!("{length:>6} s{}", cells.concat());
    }
    let outcomes = || columns.iter().flat_map(|column| column.iter().zip(seconds));
    let flows = outcomes().map(|(it, _)| it.flowed);
    // An outage that passed unnoticed counts in full.
    let notices = outcomes().map(|(it, &s)| it.noticed.unwrap_or(Duration::from_secs_f64(s)));
    for (what, worst, goal) in [
        ("mail flows", flows.max(), FLOW_GOAL),
        ("a silent peer shows as unreachable", notices.max(), NOTICE_GOAL),
    ] {
        let worst = worst.unwrap_or_default();
        let verdict = if worst <= goal { "met" } else { "MISSED" };
        println!("goal, {what} within {goal:?}: {verdict}, at worst {worst:.2?}");
    }
}

fn measure(kind: Outage, seconds: &[f64]) -> Vec<Outcome> {
    let (desk, laptop, _relay) = hosts(kind);
    let (home, away) = (desk.agent("home"), laptop.agent("away"));
    let outage = |(number, &seconds): (usize, &f64)| {
        await_links(&[&desk, &laptop]);
        desk.await_agent("away", AgentState::Idle);
        laptop.await_agent("home", AgentState::Idle);
        // Out of step with the nodes' timers.
        thread::sleep(Duration::from_millis(rand::random_range(1_000..2_000)));

        let (text, began) = (format!("outage {number}."), Instant::now());
        laptop.link().cut();
        laptop.send("home", &text);
        let sit_out = || {
            desk.send("away", &text);
            let mut noticed = None;
            while began.elapsed().as_secs_f64() < seconds {
                if noticed.is_none() && desk.peer(&laptop).is_some_and(|peer| !peer.online) {
                    noticed = Some(began.elapsed());
                }
                thread::sleep(LOOK);
            }
            if kind == Outage::Roam {
                laptop.link().change_address();
            }
            let ended = SystemTime::now();
            laptop.link().heal();
            (noticed, ended)
        };
        let (noticed, ended) = match kind {
            Outage::Sleep | Outage::Roam => laptop.while_asleep(sit_out),
            Outage::Cut | Outage::Relayed => sit_out(),
        };
        let flowed = until_read(&home, &text, ended).max(until_read(&away, &text, ended));
        Outcome { noticed, flowed }
    };
    seconds.iter().enumerate().map(outage).collect()
}

fn hosts(kind: Outage) -> (Host, Host, Option<Host>) {
    if kind != Outage::Relayed {
        let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
        return (desk, laptop, None);
    }
    let lan = Lan::default();
    let relay = lan.host("vm");
    relay.ok(&["up", "--serve-relay"]);
    let [desk, laptop] = ["desk", "laptop"].map(|name| {
        let host = lan.host_behind_nat(name);
        host.link().block_udp();
        host.join(&relay);
        host
    });
    (desk, laptop, Some(relay))
}
