//! Two meshes that differ only in their past, measured in turns.

use std::{fs, time::Duration};

use tabmesh_chaos_tests::{Host, Lan, agent::FakeAgent, await_links, within};
use tabmesh_protocol::reply::{AgentState, Message};

use crate::timing::{self, Samples, to_terminal};

const SENDS: usize = 100;
const STARTS: usize = 15;

struct Mesh {
    desk: Host,
    laptop: Host,
    agent: FakeAgent,
    starts: Samples,
    sends: Samples,
}

impl Mesh {
    fn with_history(messages: usize) -> Self {
        let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
        let agent = desk.agent("reader");
        let lines: String = (0..messages).map(|number| format!("{number:0>200}\n")).collect();
        fs::write(laptop.path("history"), lines + "the end\n").expect("a file");
        let input = fs::File::open(laptop.path("history")).expect("a file");
        laptop.output(laptop.verb(&["post", "commons", "--lines"]).stdin(input)).ok();
        let last = || desk.json::<Vec<Message>>(&["log", "commons", "--last", "1"]).pop();
        within(Duration::from_secs(600), || last().filter(|it| it.body == "the end"))
            .expect("the history to arrive");
        Self { desk, laptop, agent, starts: Samples::default(), sends: Samples::default() }
    }

    fn start(&mut self) {
        self.desk.ok(&["down"]);
        self.starts.push(timing::run(&self.desk, &mut self.desk.verb(&["up"])).1);
        await_links(&[&self.desk, &self.laptop]);
        self.laptop.await_agent("reader", AgentState::Idle);
    }

    fn send(&mut self, text: &str) {
        let mut send = self.laptop.verb(&["send", "reader", text]);
        self.sends.push(to_terminal(&self.laptop, &mut send, &self.agent, text));
    }

    fn figures(&self) -> [f64; 3] {
        let footprint = self.desk.footprint(self.desk.status().pid).expect("a running node");
        [self.sends.median(), self.starts.median(), footprint.heap_kib as f64 / 1024.0]
    }
}

pub fn run(messages: usize) {
    let mut meshes = [0, messages].map(Mesh::with_history);
    for _ in 0..STARTS {
        meshes.iter_mut().for_each(Mesh::start);
    }
    for number in 0..SENDS {
        meshes.iter_mut().for_each(|mesh| mesh.send(&format!("Is change {number} ready?")));
    }
    let [new, old] = meshes.each_ref().map(Mesh::figures);
    println!("{:<28}{:>9}{messages:>9}{:>9}", "old messages", 0, "ratio");
    let names = ["send to another host, ms", "start of the node, ms", "the node's heap, MiB"];
    for (name, (new, old)) in names.into_iter().zip(new.into_iter().zip(old)) {
        println!("{name:<28}{new:>9.2}{old:>9.2}{:>9.2}", old / new);
    }
}
