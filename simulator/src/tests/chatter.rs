//! Agents that answer everything.

use std::time::Duration;

use tabmesh_protocol::{TabId, reply::Kind, request};

use crate::{
    Detail,
    features::Feature,
    simulation::Simulation,
    world::{Observation, World},
};

const TURN: Duration = Duration::from_secs(30);
const NIGHT: Duration = Duration::from_secs(8 * 60 * 60);

/// How one night went.
#[derive(Debug)]
struct Night {
    /// Messages that agents were given.
    given: usize,
    /// From the last of them until morning.
    quiet_for: Duration,
    /// Agents whose mail is held, each with the reason that `agents` gives.
    held: Vec<(String, String)>,
    /// The notices that operators have in the morning.
    notices: Vec<String>,
}

/// Each agent writes to the next, this long into every turn, and never twice the same.
struct Ring {
    tabs: Vec<TabId>,
    pause: Duration,
}

impl Feature for Ring {
    fn weight(&self) -> usize {
        0
    }

    fn act(&mut self, _: &mut World) {}

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        if let Observation::Given { tab, .. } = observation
            && let Some(next) = self.tabs.iter().cycle().skip_while(|&it| it != tab).nth(1)
        {
            let (to, text) =
                (world.keepers[next].name.clone(), format!("thanks {}", world.serial()));
            let send = request::Send { to, text, ..Default::default() };
            world.call_after(self.pause, world.as_agent(*tab, send));
        }
    }
}

/// One agent on each of `agents` machines, for two nights. Between them, an operator runs
/// `deliver` for each agent whose mail is held.
fn two_nights(agents: usize, program: &str, pause: Duration) -> [Night; 2] {
    let script = |simulation: &mut Simulation| {
        let turn = TURN.as_millis() as u64;
        simulation.world.turn = turn..turn + 1;
        let mut ring = Vec::new();
        for n in 0..agents {
            let host = simulation.add_member(true, false);
            ring.push(simulation.add_agent(host, &format!("agent{n}"), program));
        }
        // Until each host has heard of every agent.
        simulation.run_for(Duration::from_secs(1));
        simulation.features.push(Box::new(Ring { tabs: ring, pause }));
        let (to, text) = ("agent0".into(), "say hello to the others".into());
        simulation.ask(0, request::Send { to, text, ..Default::default() });
        let first = night(simulation);
        for (name, _) in &first.held {
            simulation.ask(0, request::Deliver { name: name.clone() });
        }
        [first, night(simulation)]
    };
    Simulation::play(0, Detail::Silent, script).unwrap().0
}

fn night(simulation: &mut Simulation) -> Night {
    let (mut given, mut last) = (0, simulation.world.now);
    simulation.run_until(NIGHT, |world, observation| {
        if let Observation::Given { messages, .. } = observation {
            (given, last) = (given + messages.len(), world.now);
        }
        None::<()>
    });
    let agents = simulation.ask(0, request::Agents {}).into_iter();
    let held = agents.filter_map(|agent| Some((agent.name, agent.held?))).collect();
    // A reader in this world is sometimes gone before its reply is written.
    let inbox = std::iter::repeat_with(|| {
        simulation.finish::<request::Inbox>(simulation.world.as_operator(0, request::Inbox {}))
    });
    let unread = inbox.take(20).flatten().next().into_iter().flat_map(|inbox| inbox.unread);
    let notices = unread.filter(|it| it.kind == Kind::Notice).map(|it| it.body).collect();
    Night { given, quiet_for: simulation.world.now - last, held, notices }
}

#[test]
fn agents_that_answer_everything_stop_by_themselves_until_a_person_lets_them_go_on() {
    // Too slow for any rate limit to notice, and then faster than a keeper's report.
    let slow = TURN - Duration::from_secs(1);
    for (agents, program, pause) in
        [(2, "harness", slow), (3, "harness", slow), (2, "cat", Duration::ZERO)]
    {
        for night in two_nights(agents, program, pause) {
            // A person's message, or one that a person released, has depth 0; 50 may follow.
            assert_eq!(night.given, 51, "{night:#?}");
            assert!(night.quiet_for > Duration::from_secs(7 * 60 * 60), "{night:#?}");
            let ([(name, why)], [notice]) = (&night.held[..], &night.notices[..]) else {
                panic!("{night:#?}")
            };
            let release = format!("`tabmesh deliver {name}`");
            assert!(why.contains(&release) && notice.contains(&release), "{night:#?}");
        }
    }
}
