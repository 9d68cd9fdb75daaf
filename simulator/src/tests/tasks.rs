//! Taking a task.

use tabmesh_protocol::request::{Claims, TaskAdd, TaskFinish, TaskNext};
use tabmesh_sync::Lane;

use super::story::{MOMENT, story};

#[test]
fn a_bid_for_a_task_that_turns_out_to_be_finished_is_given_up() {
    story(2, |s| {
        let id = s.spread(0, TaskAdd { title: "work".into(), ..Default::default() }).id.to_string();
        s.world.withhold(1, 0, Lane::WORK);
        s.ok(0, TaskNext::default());
        s.ok(0, TaskFinish { id, ..Default::default() });
        let before = s.records(1, Lane::WORK);
        s.begin(1, TaskNext::default());
        s.run_for(MOMENT);
        assert!(s.records(1, Lane::WORK) > before, "it has made no bid");
        s.heal();
        assert_eq!(s.ok(1, Claims::default()), []);
    });
}
