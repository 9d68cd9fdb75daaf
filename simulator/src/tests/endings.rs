//! What is left when an agent moves, a holder is forgotten, a node departs or a store is lost.

use std::time::Duration;

use tabmesh_protocol::{Code, request};
use tabmesh_sync::mail::{Party, Stage};

use crate::{
    Detail,
    features::notices_to,
    simulation::Simulation,
    world::{Call, Observation},
};

const SECOND: Duration = Duration::from_secs(1);

fn play(script: impl Fn(&mut Simulation)) {
    let with_two_machines = |simulation: &mut Simulation| {
        (0..2).for_each(|_| _ = simulation.add_member(true, false));
        script(simulation)
    };
    Simulation::play(0, Detail::Story, with_two_machines).unwrap();
}

#[test]
fn mail_that_flows_through_a_takeover_is_typed_once_and_in_order() {
    play(|simulation| {
        simulation.add_agent(0, "ann", "harness");
        simulation.run_for(2 * SECOND);
        let world = &mut simulation.world;
        for n in 0..30 {
            let send =
                request::Send { to: "ann".into(), text: n.to_string(), ..Default::default() };
            world.call_after(n * SECOND / 20, world.as_operator(1, send));
        }
        let (name, command) = ("ann".into(), vec!["cat".into()]);
        let takeover = request::Run { name, command, takeover: true, ..Default::default() };
        world.call_after(SECOND / 10, world.as_operator(1, takeover));
        world.slow_down(1, 0, SECOND);
        let mut given = Vec::new();
        simulation.run_until(60 * SECOND, |world, seen| {
            if let Observation::Given { messages, .. } = seen {
                let mail = messages.iter().filter(|message| !message.is_notice);
                given.extend(
                    mail.map(|it| (world.replica(1).mail().body(it.id).unwrap(), it.again)),
                );
            }
            None::<()>
        });
        assert_eq!(given, Vec::from_iter((0..30).map(|n| (n.to_string(), false))));
    });
}

#[test]
fn a_person_can_release_the_claim_of_their_agent_on_another_machine_and_it_is_told() {
    play(|simulation| {
        let ann = simulation.add_agent(0, "ann", "cat");
        let resources = request::Resources { names: vec!["lock".into()], ..Default::default() };
        let claim = request::Claim { resources: resources.clone(), confirmed: true };
        simulation.finish::<request::Claim>(simulation.world.as_agent(ann, claim)).unwrap();
        simulation.run_for(SECOND);
        let release = request::Release { resources, all: false };
        assert_eq!(simulation.ask(1, release).len(), 1);
        assert_eq!(simulation.ask(0, request::Claims::default()), []);
        let holder = Party::Agent(simulation.world.keepers[&ann].agent);
        assert!(notices_to(&simulation.world, 0, &holder)[0].contains("a person has released it"));
    });
}

#[test]
fn an_asker_is_told_when_its_debtors_node_is_removed() {
    play(|simulation| {
        simulation.add_agent(1, "bob", "cat");
        simulation.run_for(SECOND);
        simulation
            .ask(0, request::Ask { to: "bob".into(), text: "?".into(), ..Default::default() });
        simulation.ask(0, request::Remove { node: "n1".into() });
        let asker = Party::Operator(simulation.world.replica(0).me());
        assert!(notices_to(&simulation.world, 0, &asker)[0].contains("no longer in the mesh"));
    });
}

#[test]
fn a_restore_on_a_new_machine_gives_back_no_control_and_honours_no_old_cursor() {
    play(|simulation| {
        simulation.world.back_up(0);
        simulation.ask(0, request::Disallow { node: "n1".into() });
        simulation.world.replace_store(0, true);
        simulation.run_for(10 * SECOND);
        assert!(!simulation.ask(0, request::Status {}).peers[0].allowed);
        simulation.ask(0, request::Allow { node: "n1".into() });
        assert!(simulation.ask(0, request::Status {}).peers[0].allowed);

        let events = request::Events { since: Some(1), ..Default::default() };
        let refusal = simulation.finish::<request::Events>(simulation.world.as_operator(0, events));
        assert_eq!(refusal.unwrap_err().code, Code::NotFound);
    });
}

#[test]
fn the_claim_of_a_stopped_agent_lasts_until_the_agent_is_forgotten() {
    play(|simulation| {
        simulation.add_agent(0, "ann", "cat");
        simulation.ask(0, request::Stop { name: "ann".into() });
        // Made in its name while it is stopped, so no exit will end it.
        let resources = request::Resources { names: vec!["lock".into()], ..Default::default() };
        let claim = simulation.world.as_operator(0, request::Claim { resources, confirmed: true });
        simulation.finish::<request::Claim>(Call { acting_as: Some("ann"), ..claim }).unwrap();
        simulation.run_for(SECOND);
        assert_eq!(simulation.ask(1, request::Claims::default())[0].holder, "ann");
        simulation.ask(1, request::Forget { name: "ann".into() });
        simulation.run_for(SECOND);
        assert_eq!(simulation.ask(1, request::Claims::default()), []);
    });
}

#[test]
fn a_message_that_is_being_typed_shows_as_arrived_at_its_sender() {
    play(|simulation| {
        simulation.add_agent(0, "ann", "harness");
        simulation.run_for(5 * SECOND);
        let (to, text) = ("ann".into(), "hello".into());
        let id = simulation.ask(1, request::Send { to, text, ..Default::default() }).id;
        // Enter, and so the next receipt, comes 200 ms after the text.
        simulation.run_for(SECOND / 10);
        let replica = simulation.world.replica(1);
        assert_eq!(replica.mail().stage(id, replica.me()).unwrap(), Stage::Arrived);
    });
}
