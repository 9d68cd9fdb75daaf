//! Two meshes that differ only in their past, measured in turns.

use std::time::Duration;

use tabmesh_chaos_tests::{Host, Lan, agent::FakeAgent, await_links};
use tabmesh_protocol::reply::{AgentState, Inbox};

use super::latency::remote_agent;
use crate::{
    commons,
    report::{Figure, Finding, count},
    roles::crowd,
    timing::{Samples, await_turn, in_turns, in_turns_with_rest, moment_of, run, to_terminal},
};

const FEW: usize = 1_000;
const STARTS: usize = 20;
const SENDS: usize = 100;
/// Each of these reads as much direct mail as an inbox lists, and the least mail outlasts them.
const READINGS: usize = 20;
const LEAST_MAIL: usize = FEW / 2;
const INBOX: [&str; 3] = ["--as", "reader", "inbox"];
const FULL_INBOX: [&str; 3] = ["--as", "absent", "inbox"];

struct Mesh {
    desk: Host,
    /// It wrote the posts, and its node is never restarted.
    laptop: Host,
    agent: FakeAgent,
}

impl Mesh {
    fn with_history(messages: usize) -> Self {
        let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
        let agent = remote_agent("reader", &desk, &laptop);
        let bodies = commons::bodies(messages);
        let (mail, posts) = bodies.split_at(LEAST_MAIL.max(messages / 50));
        let _absent = remote_agent("absent", &desk, &laptop);
        crowd::send(&laptop, 32, "absent", mail);
        moment_of(|| desk.agents().iter().any(|agent| agent.unread == mail.len() as u64));
        commons::post_lines(&laptop, posts);
        commons::caught_up(&desk, &laptop);
        commons::check(&desk, posts);
        Self { desk, laptop, agent }
    }

    fn start(&self) -> Duration {
        self.desk.ok(&["down"]);
        let (_, took) = run(&self.desk, &mut self.desk.verb(&["up"]));
        await_links(&[&self.desk, &self.laptop]);
        self.laptop.await_agent("reader", AgentState::Idle);
        took
    }

    fn send(&self, text: &str) -> Duration {
        let mut send = self.laptop.verb(&["send", "reader", text]);
        to_terminal(&self.laptop, &mut send, &self.agent, text)
    }

    fn inbox(&self, args: &[&str]) -> Duration {
        run(&self.desk, &mut self.desk.verb(args)).1
    }
}

pub fn measure(messages: usize, samples: usize) -> Vec<Finding> {
    let meshes = [messages, FEW].map(Mesh::with_history);
    let [old, new] = &meshes;
    let starts = in_turns(samples.min(STARTS), [&mut |_| old.start(), &mut |_| new.start()]);
    let sends = in_turns_with_rest(
        samples.min(SENDS),
        [&mut |text| old.send(text), &mut |text| new.send(text)],
        |text| meshes.iter().for_each(|mesh| await_turn(&mesh.agent, text)),
    );
    let [inboxes, full_inboxes] =
        [(samples, INBOX), (samples.min(READINGS), FULL_INBOX)].map(|(rounds, args)| {
            in_turns(rounds, [&mut |_| old.inbox(&args), &mut |_| new.inbox(&args)])
        });
    assert!(!new.desk.json::<Inbox>(&FULL_INBOX).unread.is_empty(), "the mail must not run out");
    assert!(!old.desk.json::<Inbox>(&INBOX).channels.is_empty(), "the posts must be unread");

    let medians = |samples: [Samples; 2]| samples.each_ref().map(Samples::median);
    let memory =
        |hosts: [&Host; 2]| hosts.map(|it| Figure::memory(it.node_footprint().resident_kib));
    let figures = [
        ("`send` to a terminal", medians(sends)),
        ("`inbox`", medians(inboxes)),
        ("`inbox` full of unread mail", medians(full_inboxes)),
        ("start-up", medians(starts)),
        ("memory after a restart", memory([&old.desk, &new.desk])),
        ("memory of their writer", memory([&old.laptop, &new.laptop])),
    ];
    Vec::from(figures.map(|(measure, [old, new])| {
        let measure = format!("{} messages stored: {measure}", count(messages));
        Finding::new(&measure, old, &format!("with {}", count(FEW)), new).at_most(1.25)
    }))
}
