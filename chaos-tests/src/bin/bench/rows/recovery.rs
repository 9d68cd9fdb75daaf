//! Outages of each kind and length, with mail waiting.

use std::{
    thread,
    time::{Duration, Instant, SystemTime},
};

use tabmesh_chaos_tests::{Host, Lan, await_links, ssh::Sshd};
use tabmesh_protocol::reply::AgentState;

use crate::{
    report::{Figure, Finding},
    timing::{await_turn, until_read},
};

/// In seconds.
const FLOW_GOAL: f64 = 2.0;
const NOTICE_GOAL: f64 = 10.0;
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
    /// A cut between two hosts whose link rides on SSH.
    Ssh,
}

struct Outcome {
    /// From the outage's start until the peer showed as unreachable, if it did.
    noticed: Option<Duration>,
    /// From its end until the mail was read at both ends.
    flowed: Duration,
}

pub fn measure(seconds: &[f64]) -> Vec<Finding> {
    let kinds = [
        (Outage::Cut, "a silent cut"),
        (Outage::Sleep, "sleep"),
        (Outage::Roam, "sleep and a new address"),
        (Outage::Relayed, "a cut between hosts behind NATs"),
        (Outage::Ssh, "a cut under SSH"),
    ];
    let outcomes = thread::scope(|scope| {
        let runs = kinds.map(|(kind, _)| scope.spawn(move || sit_through(kind, seconds)));
        runs.map(|run| run.join().expect("a measurement"))
    });
    let flows = kinds.iter().zip(&outcomes).map(|((_, name), outcomes)| {
        let worst = outcomes.iter().map(|it| it.flowed).max().unwrap_or_default();
        Finding::limited(&format!("Mail flows after {name}"), Figure::seconds(worst), FLOW_GOAL)
    });
    // An outage that passed unnoticed counts in full.
    let notices = outcomes.iter().flat_map(|outcomes| outcomes.iter().zip(seconds));
    let worst = notices.map(|(it, &s)| it.noticed.unwrap_or(Duration::from_secs_f64(s))).max();
    let worst = Figure::seconds(worst.unwrap_or_default());
    let notice = Finding::limited("A silent peer shows as unreachable", worst, NOTICE_GOAL);
    flows.chain([notice]).collect()
}

fn sit_through(kind: Outage, seconds: &[f64]) -> Vec<Outcome> {
    let (desk, laptop, _relay) = hosts(kind);
    let sshd = (kind == Outage::Ssh).then(|| Sshd::start(&desk));
    if let Some(sshd) = &sshd {
        sshd.introduce_to(&laptop, "");
        laptop.add(&desk);
    }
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
            Outage::Cut | Outage::Relayed | Outage::Ssh => sit_out(),
        };
        let flowed = until_read(&home, &text, ended).max(until_read(&away, &text, ended));
        [&home, &away].into_iter().for_each(|agent| await_turn(agent, &text));
        Outcome { noticed, flowed }
    };
    seconds.iter().enumerate().map(outage).collect()
}

fn hosts(kind: Outage) -> (Host, Host, Option<Host>) {
    if !matches!(kind, Outage::Relayed | Outage::Ssh) {
        let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
        return (desk, laptop, None);
    }
    let lan = Lan::default();
    if kind == Outage::Ssh {
        let (desk, laptop) = (lan.host("desk"), lan.host("laptop"));
        desk.link().admit_only_ssh_from(&laptop);
        return (desk, laptop, None);
    }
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
