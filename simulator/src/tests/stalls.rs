//! Agents that cannot go on, as their people and their askers come to hear of it.

use std::time::Duration;

use tabmesh_protocol::{Code, request};
use tabmesh_sync::mail::Party;

use crate::{
    Detail,
    features::notices_to,
    simulation::Simulation,
    world::{Disturbance, World},
};

const SECOND: Duration = Duration::from_secs(1);

/// Hosts 0 and 1 are one person's, and 2 is a colleague's.
fn play(script: impl Fn(&mut Simulation)) {
    let with_three_machines = |simulation: &mut Simulation| {
        [true, true, false].into_iter().for_each(|mine| _ = simulation.add_member(mine, true));
        script(simulation)
    };
    Simulation::play(0, Detail::Story, with_three_machines).unwrap();
}

/// On each host: whether the one agent has stalled, and whether it needs that host's person.
fn standing(simulation: &mut Simulation) -> [(bool, bool); 3] {
    [0, 1, 2].map(|host| {
        let agent = simulation.ask(host, request::Agents {}).remove(0);
        (agent.stalled.is_some(), agent.needs_you)
    })
}

fn ask(simulation: &mut Simulation) {
    simulation.ask(2, request::Ask { to: "ann".into(), text: "?".into(), ..Default::default() });
}

#[test]
fn mail_that_is_held_for_a_minute_needs_the_agents_person_and_its_asker_is_told_once() {
    play(|simulation| {
        let ann = simulation.add_agent(0, "ann", "harness");
        simulation.run_for(2 * SECOND);
        simulation.world.disturb(ann, Disturbance::Draft, 300 * SECOND, false);
        simulation.run_for(100 * SECOND);
        ask(simulation);
        simulation.run_for(55 * SECOND);
        assert_eq!(standing(simulation), [(false, false); 3]);

        let wait = request::Wait { name: "ann".into(), seconds: None };
        let refusal = simulation.finish::<request::Wait>(simulation.world.as_operator(1, wait));
        let refusal = refusal.unwrap_err();
        assert!(refusal.code == Code::Failed && refusal.message.contains("draft"), "{refusal}");
        simulation.run_for(100 * SECOND);
        assert_eq!(standing(simulation), [(true, true), (true, true), (true, false)]);
        let asker = Party::Operator(simulation.world.replica(2).me());
        let notices = notices_to(&simulation.world, 2, &asker);
        assert!(matches!(&notices[..], [notice] if notice.contains("draft")), "{notices:?}");

        simulation.run_for(60 * SECOND);
        assert_eq!(standing(simulation), [(false, false); 3]);
    });
}

#[test]
fn mail_that_waits_for_a_long_turn_is_no_stall() {
    play(|simulation| {
        simulation.world.turn = 600_000..600_001;
        simulation.add_agent(0, "ann", "harness");
        simulation.run_for(2 * SECOND);
        for _ in 0..2 {
            ask(simulation);
            simulation.run_for(100 * SECOND);
        }
        assert!(simulation.ask(0, request::Agents {})[0].held.is_some());
        assert_eq!(standing(simulation), [(false, false); 3]);
    });
}

#[test]
fn a_stopped_agent_needs_its_person_only_while_mail_waits_for_it() {
    play(|simulation| {
        simulation.add_agent(0, "ann", "cat");
        simulation.ask(0, request::Stop { name: "ann".into() });
        simulation.run_for(100 * SECOND);
        assert_eq!(standing(simulation), [(false, false); 3]);
        ask(simulation);
        simulation.run_for(62 * SECOND);
        assert_eq!(standing(simulation), [(true, true), (true, true), (true, false)]);
    });
}

#[test]
fn a_stall_never_seems_to_have_ended_while_a_node_or_a_link_comes_back() {
    let faults: [fn(&mut World); 3] =
        [|it| it.crash(0, SECOND), |it| it.crash(1, SECOND), |it| it.drop_link(0, 1)];
    play(|simulation| {
        let [ann, bob, _] = ["ann", "bob", "cat"].map(|it| simulation.add_agent(0, it, "harness"));
        simulation.run_for(2 * SECOND);
        simulation.world.disturb(ann, Disturbance::Draft, 300 * SECOND, false);
        simulation.world.disturb(bob, Disturbance::Dialog, 300 * SECOND, false);
        ask(simulation);
        for fault in faults {
            simulation.run_for(70 * SECOND);
            let needs = simulation.ask(1, request::Needs {});
            assert_eq!((needs.stalled.len(), needs.maybe_stalled.len()), (2, 0), "{needs:?}");
            fault(&mut simulation.world);
            for _ in 0..5_000 {
                let call = simulation.world.as_operator(1, request::Needs {});
                if let Some(Ok(needs)) = simulation.world.try_query::<request::Needs>(call) {
                    let is_listed = |name: &str| {
                        let stalled = needs.stalled.iter().map(|agent| &agent.name);
                        stalled.chain(&needs.maybe_stalled).any(|it| it == name)
                    };
                    assert!(is_listed("ann") && is_listed("bob"), "{needs:?}");
                }
                simulation.run_for(Duration::from_millis(1));
            }
        }
        simulation.run_for(100 * SECOND);
        assert_eq!(simulation.ask(1, request::Needs {}).maybe_stalled, [""; 0]);
    });
}

#[test]
fn a_stall_is_seen_to_end_though_something_else_holds_the_agent_up_at_once() {
    play(|simulation| {
        let ann = simulation.add_agent(0, "ann", "harness");
        simulation.run_for(2 * SECOND);
        simulation.world.disturb(ann, Disturbance::Dialog, 300 * SECOND, false);
        ask(simulation);
        simulation.run_for(10 * SECOND);
        assert_eq!(simulation.ask(1, request::Needs {}).stalled.len(), 1);
        simulation.ask(0, request::Stop { name: "ann".into() });
        simulation.run_for(10 * SECOND);
        for host in [0, 1] {
            assert!(simulation.ask(host, request::Agents {})[0].held.is_some());
            let needs = simulation.ask(host, request::Needs {});
            assert_eq!((needs.stalled.len(), needs.maybe_stalled.len()), (0, 0), "{needs:?}");
        }
    });
}
