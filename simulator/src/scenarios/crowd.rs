//! A large mesh: what a message costs, and how long the mesh takes to agree.

use std::{fmt, time::Duration};

use tabmesh_protocol::request;

use crate::{Detail, Failure, simulation::Simulation, world::World};

const BODY: usize = 200;
const MESSAGES: u64 = 40;
const LIMIT: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(1);

/// Times are virtual: they count 1 to 5 ms for each link crossed, and nothing for computing.
pub struct Figures {
    pub nodes: usize,
    /// For one direct message with all its receipts, over the whole mesh.
    pub frames_per_message: u64,
    pub bytes_per_message: u64,
    /// From a send until every node holds the message; the worst of them.
    pub spread: Duration,
    /// From the end of a partition into halves until all journals are level.
    pub heal: Duration,
    pub heal_bytes: u64,
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { nodes, frames_per_message: frames, bytes_per_message: bytes, .. } = *self;
        let peers = nodes as u64 - 1;
        writeln!(
            f,
            "{nodes} nodes, all linked; {MESSAGES} messages of {BODY} bytes in each phase"
        )?;
        writeln!(f, "a message and its receipts: {frames} frames, {bytes} bytes")?;
        writeln!(
            f,
            "  for each other node:      {} frames, {} bytes",
            frames / peers,
            bytes / peers
        )?;
        writeln!(f, "until all hold a message:   {:.0?} at worst", self.spread)?;
        write!(f, "level after a partition:    {:.2?}, {} kB", self.heal, self.heal_bytes / 1_000)
    }
}

pub fn run(seed: u64, nodes: usize) -> Result<Figures, Failure> {
    Simulation::play(seed, Detail::Silent, |simulation| crowd(simulation, nodes)).map(|(it, _)| it)
}

fn crowd(simulation: &mut Simulation, nodes: usize) -> Figures {
    (0..nodes).for_each(|_| _ = simulation.add_member(false, false));
    let homes = [0, nodes / 3, nodes * 2 / 3, nodes - 1];
    for (n, host) in homes.into_iter().enumerate() {
        simulation.add_agent(host, &format!("agent{n}"), "harness");
        simulation.run_for(Duration::from_secs(1));
        let who = format!("n{}", homes[(n + 2) % 4]);
        simulation.ask(host, request::Accept { who, ..Default::default() });
    }
    simulation.run_for(LIMIT);

    let send_to = |simulation: &mut Simulation, n: usize| {
        let (to, text) = (format!("agent{n}"), "x".repeat(BODY));
        simulation.ask(homes[(n + 2) % 4], request::Send { to, text, ..Default::default() }).id
    };
    let send = |simulation: &mut Simulation| {
        let n = simulation.world.dice.choose(&[0, 1, 2, 3]);
        send_to(simulation, n)
    };
    // The first message between two people brings their key along.
    (0..4).for_each(|n| _ = send_to(simulation, n));
    simulation.run_for(LIMIT);
    let (frames, bytes) = (simulation.world.network.frames, simulation.world.network.bytes);
    let mut spread = Duration::ZERO;
    for _ in 0..MESSAGES {
        let id = send(simulation);
        let holds = |world: &World, host| matches!(world.replica(host).mail().get(id), Ok(Some(_)));
        spread = spread.max(time_until(simulation, |it| it.hosts().all(|host| holds(it, host))));
        simulation.run_for(Duration::from_secs(3));
    }
    let network = &simulation.world.network;
    let (frames, bytes) = (network.frames - frames, network.bytes - bytes);

    for (a, b) in (0..nodes / 2).flat_map(|a| (nodes / 2..nodes).map(move |b| (a, b))) {
        simulation.world.cut(a, b, LIMIT);
        simulation.world.cut(b, a, LIMIT);
    }
    simulation.run_for(LIMIT / 2);
    (0..MESSAGES).for_each(|_| _ = send(simulation));
    simulation.run_for(simulation.world.healed_at - simulation.world.now);
    let before = simulation.world.network.bytes;
    let heal = time_until(simulation, is_level);
    Figures {
        nodes,
        frames_per_message: frames / MESSAGES,
        bytes_per_message: bytes / MESSAGES,
        spread,
        heal,
        heal_bytes: simulation.world.network.bytes - before,
    }
}

fn is_level(world: &World) -> bool {
    let tips = |host| {
        let journals = world.replica(host).journals();
        journals.all().map(|journal| (journal, journals.tips(journal)))
    };
    world.hosts().all(|host| tips(host).eq(tips(0)))
}

fn time_until(simulation: &mut Simulation, done: impl Fn(&World) -> bool) -> Duration {
    let start = simulation.world.now;
    while !done(&simulation.world) {
        check!(simulation.world.now < start + LIMIT, "all replicas converge", "not in {LIMIT:?}");
        simulation.run_for(TICK);
    }
    simulation.world.now - start
}
