//! Machines are upgraded one at a time.

use std::time::Duration;

use tabmesh_protocol::request;
use tabmesh_sync::Journal;

use crate::{
    Detail,
    features::replication::{UNKNOWN_FRAME, UNKNOWN_LANE, write_unknown_entries},
    simulation::Simulation,
    world::Observation,
};

#[test]
fn a_later_version_keeps_working_with_this_one_and_reaches_a_third_through_it() {
    let script = |simulation: &mut Simulation| {
        let [later, this, third] = [(); 3].map(|()| simulation.add_member(true, false));
        let reader = simulation.add_agent(third, "reader", "cat");
        simulation.world.cut(later, third, Duration::from_secs(600));
        write_unknown_entries(&mut simulation.world, later);
        simulation.run_for(Duration::from_secs(10));
        let linked = simulation.world.in_touch_since(later, this).unwrap();

        simulation.world.broadcast(later, UNKNOWN_FRAME);
        let send = request::Send { to: "reader".into(), text: "hi".into(), ..Default::default() };
        let id = simulation.ask(later, send).id;
        let given = simulation.run_until(Duration::from_secs(1), |_, seen| match seen {
            Observation::Given { tab, messages } => Some((tab, messages[0].id)),
            _ => None,
        });
        let world = &simulation.world;
        assert_eq!(given, Some((reader, id)));
        assert_eq!(world.in_touch_since(later, this), Some(linked));
        assert_eq!(world.in_touch_since(later, third), None);

        let (source, author) = (world.replica(later).journals(), world.replica(later).me());
        assert_eq!(source.length(Journal { lane: UNKNOWN_LANE, author }), 1);
        for journal in source.of(author) {
            assert_eq!(world.replica(third).journals().tips(journal), source.tips(journal));
        }
    };
    Simulation::play(0, Detail::Story, script).unwrap();
}
