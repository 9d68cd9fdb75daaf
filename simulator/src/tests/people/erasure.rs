//! `retract` and `prune`, where several people have a part in the message.

use tabmesh_protocol::request::{Accept, Ask, Inbox, Prune, Reply, Retract, Send};
use tabmesh_sync::{
    Lane,
    mail::{Access, Stage},
};

use super::{post, send};
use crate::tests::story::{SECOND, story};

#[test]
fn an_owners_retraction_erases_a_mention_even_if_it_comes_before_the_post() {
    story(2, |s| {
        let other = s.colleague(0);
        s.spread(0, Accept { who: "n2".into(), ..Default::default() });
        s.agent(0, "ann");
        s.world.withhold(1, other, Lane::POSTS);
        let id = s.spread(other, post("commons", "@ann the-password")).ids[0];
        let mention = s.world.replica(1).mail().referring_to(id).unwrap()[0].message.id;
        s.spread(0, Retract { id: id.to_string() });
        s.heal();
        let access = s.world.replica(1).mail().get(mention).unwrap().unwrap().access;
        assert_eq!(access, Access::Retracted);
    });
}

#[test]
fn an_unaccepted_person_does_not_reach_an_agent_by_retracting_what_they_sent() {
    story(1, |s| {
        let other = s.colleague(0);
        s.agent(0, "ann");
        let theirs = s.spread(other, Send { fyi: true, ..send("ann", "unwanted") }).id;
        s.spread(other, Retract { id: theirs.to_string() });
        let mine = s.ok(0, send("ann", "wake up")).id;
        s.run_for(5 * SECOND);
        let stage = |id| s.world.replica(0).mail().get(id).unwrap().unwrap().stage;
        assert_eq!([theirs, mine].map(stage), [Stage::Arrived, Stage::Typed]);
    });
}

#[test]
fn a_question_stays_settled_when_its_answer_is_pruned_and_the_views_are_rebuilt() {
    story(2, |s| {
        let other = s.colleague(0);
        // The question is unsent while n1 lacks it, and so is not pruned.
        s.isolate(1);
        let ask = Ask { to: "operator@n2".into(), text: "well?".into(), ..Default::default() };
        let id = s.spread(0, ask).id;
        s.spread(other, Reply { id: id.to_string(), text: "yes".into(), ..Default::default() });
        // A modelled reader at times goes away.
        while s.attempt(0, Inbox {}).is_err() {}
        s.run_for(3 * SECOND);
        assert_eq!(s.ok(0, Prune { before: u64::MAX >> 12, dry_run: false }).messages, 1);
        let question = s.world.work_offline(0, |replica| {
            replica.rebuild_views().unwrap();
            replica.mail().get(id).unwrap().unwrap()
        });
        assert!(question.settled);
    });
}
