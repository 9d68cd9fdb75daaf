//! Claims, in stories whose timing the seeds leave open.

use std::time::Duration;

use tabmesh_protocol::{
    Code, Error, TabId,
    reply::ClaimStatus,
    request::{Arbiter, Claim, Claims, Resources},
};
use tabmesh_sync::mail::Party;

use crate::{
    Detail,
    features::notices_to,
    simulation::Simulation,
    world::{Host, Observation, machine::LEASE},
};

const SECOND: Duration = Duration::from_secs(1);

fn lock() -> Claim {
    Claim {
        resources: Resources { names: vec!["lock".into()], ..Default::default() },
        confirmed: false,
    }
}

impl Simulation {
    fn claim(&mut self, tab: TabId) -> Result<(ClaimStatus, Option<u64>), Error> {
        let claims = self.finish::<Claim>(self.world.as_agent(tab, lock()))?;
        Ok((claims[0].status, claims[0].fence))
    }

    fn statuses(&mut self, host: Host) -> Vec<ClaimStatus> {
        self.ask(host, Claims::default()).iter().map(|claim| claim.status).collect()
    }

    /// Three machines, of which the first is the arbiter, with agents dealt round them.
    fn team(&mut self, agents: usize) -> Vec<TabId> {
        (0..3).for_each(|_| _ = self.add_member(true, false));
        let tabs =
            (0..agents).map(|n| self.add_agent(n % 3, &format!("agent{n}"), "cat")).collect();
        self.run_for(3 * SECOND);
        tabs
    }
}

#[test]
fn of_eight_racers_on_three_nodes_one_wins_with_or_without_the_arbiter() {
    for seed in 0..6 {
        let script = |simulation: &mut Simulation| {
            let mut racers = simulation.team(8);
            if seed % 2 == 1 {
                simulation.world.sleep(0, 60 * SECOND);
                simulation.run_for(if seed == 1 { Duration::ZERO } else { 15 * SECOND });
                racers.retain(|tab| simulation.world.keepers[tab].host != 0);
            }
            racers
                .iter()
                .for_each(|&tab| simulation.world.call(simulation.world.as_agent(tab, lock())));
            let mut results = Vec::new();
            simulation.run_until(3 * SECOND, |_, seen| {
                if let Observation::Answered { reply, .. } = seen {
                    results.push(reply.map(|it| it[0]["status"].clone()).map_err(|it| it.code));
                }
                None::<()>
            });
            assert_eq!(results.len(), racers.len());
            results.retain(|result| *result != Err(Code::Conflict));
            assert_eq!(
                results,
                [Ok(if seed % 2 == 0 { "confirmed" } else { "provisional" }.into())]
            );
        };
        Simulation::play(seed, Detail::Story, script).unwrap();
    }
}

#[test]
fn a_claim_ends_as_soon_as_its_holder_is_killed() {
    let script = |simulation: &mut Simulation| {
        let tabs = simulation.team(3);
        let (_, first) = simulation.claim(tabs[1]).unwrap();
        simulation.run_for(10 * LEASE);
        assert_eq!(simulation.claim(tabs[2]).unwrap_err().code, Code::Conflict);
        simulation.world.end_tab(tabs[1], true);
        simulation.run_for(SECOND / 2);
        assert!(simulation.claim(tabs[2]).unwrap().1 > first);
    };
    Simulation::play(0, Detail::Story, script).unwrap();
}

#[test]
fn a_holder_that_is_cut_off_calls_its_claim_provisional_before_it_lapses_and_is_told() {
    let script = |simulation: &mut Simulation| {
        let tabs = simulation.team(3);
        assert_eq!(simulation.claim(tabs[1]).unwrap().0, ClaimStatus::Confirmed);
        let start = simulation.world.now;
        for (from, to) in [(0, 1), (1, 0), (1, 2), (2, 1)] {
            simulation.world.cut(from, to, 2 * LEASE);
        }
        while simulation.statuses(1) == [ClaimStatus::Confirmed] {
            assert_eq!(simulation.claim(tabs[2]).unwrap_err().code, Code::Conflict);
            simulation.run_for(SECOND / 10);
        }
        assert!(simulation.world.now - start > LEASE * 9 / 10);
        simulation.run_for(SECOND);
        assert_eq!(simulation.claim(tabs[2]).unwrap().0, ClaimStatus::Confirmed);
        let told = simulation.run_until(2 * LEASE, |_, seen| match seen {
            Observation::Given { tab, messages } if messages[0].is_notice => Some(tab),
            _ => None,
        });
        assert_eq!(told, Some(tabs[1]));
    };
    Simulation::play(0, Detail::Story, script).unwrap();
}

#[test]
fn only_the_operator_of_its_own_node_is_told_that_an_agent_has_lost_a_claim() {
    let script = |simulation: &mut Simulation| {
        let tabs = simulation.team(3);
        simulation.claim(tabs[1]).unwrap();
        simulation.world.sleep(1, 2 * LEASE);
        simulation.run_for(3 * LEASE);
        let told = |host| {
            let operator = Party::Operator(simulation.world.replica(host).me());
            notices_to(&simulation.world, host, &operator)
        };
        assert_eq!([0, 1, 2].map(|host| told(host).len()), [0, 1, 0]);
        assert!(told(1)[0].starts_with("agent1 has lost its claim on lock: its node was out of"));
    };
    Simulation::play(0, Detail::Story, script).unwrap();
}

#[test]
fn an_arbiter_restored_to_before_its_hand_over_confirms_nothing_until_it_hears_its_successor() {
    let script = |simulation: &mut Simulation| {
        let tabs = simulation.team(3);
        simulation.world.back_up(0);
        simulation.ask(0, Arbiter { node: Some("n1".into()), force: false });
        simulation.run_for(SECOND);
        assert_eq!(simulation.claim(tabs[1]).unwrap().0, ClaimStatus::Confirmed);
        for (from, to) in [(0, 1), (1, 0), (0, 2), (2, 0)] {
            simulation.world.cut(from, to, 5 * LEASE);
        }
        simulation.world.replace_store(0, false);
        simulation.run_for(3 * LEASE);
        assert_eq!(simulation.claim(tabs[0]).unwrap().0, ClaimStatus::Provisional);
        simulation.run_for(3 * LEASE);
        assert_eq!(simulation.ask(0, Arbiter::default()).node, "n1");
        assert_eq!(simulation.claim(tabs[0]).unwrap_err().code, Code::Conflict);
    };
    Simulation::play(0, Detail::Story, script).unwrap();
}
