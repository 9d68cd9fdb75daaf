//! What a colleague cannot do to another person's machines, agents and words.

use tabmesh_protocol::{
    Code,
    reply::AgentState,
    request::{
        Accept, Arbiter, Forget, Invite, Needs, PersonaGet, PersonaSet, Promote, Remove, Retract,
        Run, Stop,
    },
};
use tabmesh_sync::mail::{Party, Stage};

use super::{post, send};
use crate::tests::story::{SECOND, assert_says, story};

fn run(name: &str, takeover: bool) -> Run {
    Run { name: name.into(), command: vec!["cat".into()], takeover, ..Default::default() }
}

#[test]
fn a_colleague_who_is_no_owner_changes_nothing_in_the_mesh_but_their_own_machines() {
    story(2, |s| {
        let other = s.colleague(0);
        s.refused(other, Remove { node: "n1".into() }, Code::Denied, "only an owner");
        s.refused(other, Invite::default(), Code::Denied, "only an owner");
        s.refused(other, Promote { who: "n2".into() }, Code::Denied, "only an owner");
        s.refused(other, Arbiter { node: None, force: true }, Code::Denied, "only an owner");
        s.ok(other, Invite { mine: true, ..Default::default() });
        s.spread(0, Promote { who: "n2".into() });
        s.spread(other, Remove { node: "n1".into() });
        assert_eq!(s.peers(0), ["n2"]);
    });
}

#[test]
fn a_colleague_neither_takes_nor_forgets_an_agent_and_its_name_gives_them_one_of_their_own() {
    story(1, |s| {
        let (other, ann) = (s.colleague(0), s.agent(0, "ann"));
        s.refused(other, run("ann", true), Code::Denied, "an agent of another person");
        s.spread(0, Stop { name: "ann".into() });
        let id = s.spread(0, send("ann", "for mine alone")).id;
        s.refused(other, Forget { name: "ann".into() }, Code::Denied, "an agent of another person");
        let theirs = s.agent(other, "ann");
        assert_ne!(s.world.keepers[&theirs].agent, s.world.keepers[&ann].agent);
        let mine = s.listed(0, "ann");
        assert_eq!((&*mine.node, mine.state, mine.unread), ("n0", AgentState::Stopped, 1));
        assert_eq!(s.world.replica(0).mail().get(id).unwrap().unwrap().stage, Stage::Arrived);
        assert!(!s.world.image(other).holds(b"for mine alone"));
    });
}

#[test]
fn a_colleague_rewrites_no_persona_and_retracts_no_post_of_anothers() {
    story(1, |s| {
        let other = s.colleague(0);
        let critic = |words: &str| {
            let description = Some(words.into());
            PersonaSet { name: "critic".into(), description, ..Default::default() }
        };
        s.spread(0, critic("mine"));
        let id = s.spread(0, post("commons", "mine")).ids[0];
        s.refused(other, critic("theirs"), Code::Denied, "");
        s.spread(other, PersonaSet { own: true, ..critic("theirs") });
        s.refused(other, Retract { id: id.to_string() }, Code::Denied, "is from operator@n0");
        assert_eq!(s.ok(0, PersonaGet { name: "critic".into() }).description, "mine");
        assert_eq!(s.world.replica(other).mail().body(id).unwrap(), "mine");
    });
}

#[test]
fn a_colleagues_mail_is_typed_only_once_accepted_and_the_person_is_asked_once() {
    story(1, |s| {
        let other = s.colleague(0);
        s.agent(0, "ann");
        let ids = ["one", "two"].map(|text| s.spread(other, send("ann", text)).id);
        s.run_for(5 * SECOND);
        let stages = |s: &crate::simulation::Simulation| {
            ids.map(|id| s.world.replica(other).mail().get(id).unwrap().unwrap().stage)
        };
        assert_eq!(stages(s), [Stage::Arrived; 2]);
        assert_says(s.notices_to_operator(0), &["`tabmesh accept n1` lets it through"]);
        assert_eq!(s.ok(0, Needs {}).requests[0].held, 2);
        s.ok(0, Accept { who: "n1".into(), ..Default::default() });
        s.run_for(5 * SECOND);
        assert_eq!(stages(s), [Stage::Typed; 2]);
    });
}

#[test]
fn a_member_does_not_get_the_agent_of_a_person_who_has_gone_by_signing_its_birth() {
    story(1, |s| {
        let [gone, thief] = [(); 2].map(|()| s.colleague(0));
        let tab = s.agent(gone, "ann");
        let ann = s.world.keepers[&tab].agent;
        s.spread(0, Remove { node: "n1".into() });
        s.world.work_offline(thief, |replica| {
            replica.create_agent(ann, None, "stolen".parse().unwrap()).unwrap();
            replica.commit().unwrap();
        });
        s.run_for(5 * SECOND);
        assert!(!s.world.replica(0).roster().speaks_for(s.id(thief), &Party::Agent(ann)));
        assert_eq!(s.listed(0, "ann").state, AgentState::Stopped);
    });
}
