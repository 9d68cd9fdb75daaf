//! Two meshes that differ only in their past, measured in turns.

use std::time::Duration;

use tabmesh_chaos_tests::{Host, Lan, agent::FakeAgent, await_links};
use tabmesh_protocol::reply::{AgentState, Inbox};

use super::latency::remote_agent;
use crate::{
    commons,
    report::{Figure, Finding, count},
    timing::{Samples, await_turn, in_turns, in_turns_with_rest, run, to_terminal},
};

const FEW: usize = 1_000;
const STARTS: usize = 20;
const SENDS: usize = 100;
const INBOX: [&str; 3] = ["--as", "reader", "inbox"];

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
        commons::post_lines(&laptop, &bodies);
        commons::caught_up(&desk, &laptop);
        commons::check(&desk, &bodies);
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

    /// Of an agent that has read none of the posts.
    fn inbox(&self) -> Duration {
        run(&self.desk, &mut self.desk.verb(&INBOX)).1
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
    let inboxes = in_turns(samples, [&mut |_| old.inbox(), &mut |_| new.inbox()]);
    assert!(!old.desk.json::<Inbox>(&INBOX).channels.is_empty(), "the posts must be unread");

    let medians = |samples: [Samples; 2]| samples.each_ref().map(Samples::median);
    let memory =
        |hosts: [&Host; 2]| hosts.map(|it| Figure::memory(it.node_footprint().resident_kib));
    let figures = [
        ("`send` to a terminal", medians(sends)),
        ("`inbox`", medians(inboxes)),
        ("start-up", medians(starts)),
        ("memory after a restart", memory([&old.desk, &new.desk])),
        ("memory of their writer", memory([&old.laptop, &new.laptop])),
    ];
    Vec::from(figures.map(|(measure, [old, new])| {
        let measure = format!("{} messages stored: {measure}", count(messages));
        Finding::new(&measure, old, &format!("with {}", count(FEW)), new).at_most(1.25)
    }))
}
