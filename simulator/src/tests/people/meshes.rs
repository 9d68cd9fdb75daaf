//! A machine that leaves one mesh for another.

use tabmesh_protocol::{
    Code,
    reply::AgentState,
    request::{
        Agents, ChannelCreate, ChannelList, ChannelSet, FileGet, FilePut, Invite, Join, Leave,
        PersonaGet, PersonaSet, Stop, StoreGet, StoreSet,
    },
};
use tabmesh_sync::{Lane, mail::Stage};

use super::{post, send};
use crate::{
    tests::story::{SECOND, Simulation, story},
    world::Host,
};

fn notes() -> FileGet {
    FileGet { name: "notes".into(), ..Default::default() }
}

/// Gives everything that a mesh shares the same words.
fn fill(s: &mut Simulation, host: Host, words: &str) {
    let (channel, text) = (String::from("plans"), Some(String::from(words)));
    s.spread(host, StoreSet { key: "key".into(), value: words.into(), ..Default::default() });
    s.spread(host, ChannelCreate { channel, topic: text.clone(), private: false });
    s.spread(host, post("plans", words));
    s.spread(host, PersonaSet { name: "critic".into(), description: text, ..Default::default() });
    s.spread(host, FilePut { name: "notes".into(), text: format!("{words}\n"), base: None });
}

#[test]
fn the_mesh_that_a_machine_has_left_neither_shows_in_its_next_nor_is_sent_there() {
    story(2, |s| {
        let new = s.machine();
        fill(s, new, "the-new-mesh");
        fill(s, 1, "the-old-mesh");
        s.spread(
            1,
            ChannelSet { channel: "plans".into(), archived: Some(true), ..Default::default() },
        );
        let mail = s.spread(0, send("operator@n1", "my-own-mail")).id;
        s.ok(1, Leave::default());
        s.refused(1, notes(), Code::NotFound, "notes");
        let ticket = s.ok(new, Invite { mine: true, ..Default::default() }).ticket;
        s.spread(1, Join { ticket, mine: true, accept: false });

        let value = s.ok(1, StoreGet { key: "key".into() });
        assert_eq!((value.value, value.conflicts), ("the-new-mesh".into(), Vec::new()));
        let plans = s.ok(1, ChannelList {}).into_iter().find(|it| it.name == "plans").unwrap();
        assert_eq!(
            (&*plans.topic, plans.archived, plans.other_topics.len()),
            ("the-new-mesh", false, 0)
        );
        assert_eq!(s.ok(1, PersonaGet { name: "critic".into() }).description, "the-new-mesh");
        let text = s.ok(1, notes()).text + "more\n";
        s.spread(1, FilePut { name: "notes".into(), text, base: None });
        assert_eq!(s.ok(new, notes()).text, "the-new-mesh\nmore\n");

        assert_eq!(s.world.replica(1).mail().body(mail).unwrap(), "my-own-mail");
        for words in [&b"the-old-mesh"[..], b"my-own-mail"] {
            assert_eq!(
                [1, new].map(|host| s.world.image(host).holds(words)),
                [true, false],
                "{}",
                words.escape_ascii()
            );
        }
    });
}

#[test]
fn mail_that_was_sealed_for_an_agents_former_person_holds_up_no_later_mail() {
    story(1, |s| {
        let other = s.colleague(0);
        s.agent(other, "ann");
        s.ok(other, Leave::default());
        let early = s.ok(0, send("ann", "while it was away")).id;
        let ticket = s.ok(0, Invite::default()).ticket;
        s.spread(other, Join { ticket, mine: false, accept: true });
        let late = s.ok(0, send("ann", "now that it is back")).id;
        s.run_for(5 * SECOND);
        let stage = |id| s.world.replica(0).mail().get(id).unwrap().unwrap().stage;
        assert!(stage(early) < Stage::Unconfirmed && stage(late) == Stage::Typed);
    });
}

#[test]
fn a_machine_that_leaves_keeps_what_it_sent_though_that_is_still_held_for_consent() {
    story(1, |s| {
        let other = s.colleague(0);
        s.agent(0, "ann");
        let id = s.spread(other, send("ann", "held")).id;
        s.ok(other, Leave::default());
        assert_eq!(s.world.replica(other).mail().body(id).unwrap(), "held");
    });
}

#[test]
fn held_mail_stays_held_on_a_machine_that_kept_it_and_comes_back_as_the_agents_person() {
    story(1, |s| {
        let other = s.colleague(0);
        s.agent(0, "ann");
        let id = s.spread(other, send("ann", "held")).id;
        s.ok(other, Leave::default());
        let ticket = s.ok(0, Invite { mine: true, ..Default::default() }).ticket;
        s.spread(other, Join { ticket, mine: true, accept: false });
        assert!(s.world.replica(other).mail().get(id).unwrap().unwrap().is_gated);
    });
}

#[test]
fn a_machine_joins_as_another_person_only_once_the_agents_that_it_took_along_are_its_own() {
    story(2, |s| {
        let ann = s.agent(1, "ann");
        s.ok(1, Leave::default());
        let said = s.ok(ann, send("operator", "while away")).id;
        let join = Join { ticket: s.ok(0, Invite::default()).ticket, mine: false, accept: true };
        s.refused(1, join.clone(), Code::Conflict, "still n0's agent");
        assert_eq!(s.world.replica(0).members().current().count(), 1);

        s.ok(1, Leave { copy: true, ..Default::default() });
        s.spread(1, join);
        assert_eq!(s.world.replica(1).mail().body(said).unwrap(), "while away");
        let id = s.spread(0, send("ann@n1", "welcome back")).id;
        s.run_for(5 * SECOND);
        assert_eq!(s.world.replica(0).mail().get(id).unwrap().unwrap().stage, Stage::Typed);
        assert_eq!(s.listed(0, "ann").state, AgentState::Stopped);
    });
}

#[test]
fn a_machine_that_comes_back_as_the_same_person_keeps_the_agents_that_it_took_along() {
    story(2, |s| {
        s.agent(1, "ann");
        s.ok(1, Leave::default());
        let ticket = s.ok(0, Invite { mine: true, ..Default::default() }).ticket;
        s.spread(1, Join { ticket, mine: true, accept: false });
        let [ann] = &s.ok(0, Agents {})[..] else { panic!() };
        assert_eq!((&*ann.node, ann.state), ("n1", AgentState::Idle));
    });
}

#[test]
fn mail_that_a_machine_kept_waits_for_no_move_of_the_mesh_that_it_left() {
    story(2, |s| {
        s.agent(1, "ann");
        s.spread(1, Stop { name: "ann".into() });
        for _ in 0..3 {
            s.ok(1, Leave::default());
            s.ok(1, Invite::default());
        }
        let id = s.ok(1, send("ann", "kept")).id;
        s.ok(1, Leave { copy: true, ..Default::default() });
        let ticket = s.ok(0, Invite { mine: true, ..Default::default() }).ticket;
        s.spread(1, Join { ticket, mine: true, accept: false });
        s.agent(1, "ann");
        s.run_for(5 * SECOND);
        assert_eq!(s.world.replica(1).mail().get(id).unwrap().unwrap().stage, Stage::Typed);
    });
}

#[test]
fn a_file_outlasts_the_return_of_the_agent_that_saved_it_to_its_first_person() {
    story(3, |s| {
        // An inviter that knew of the agent would refuse.
        s.world.withhold(0, 1, Lane::AGENTS);
        let ann = s.agent(1, "ann");
        s.ok(1, Leave::default());
        s.ok(ann, FilePut { name: "notes".into(), text: "kept\n".into(), base: None });
        let ticket = s.ok(0, Invite::default()).ticket;
        s.spread(1, Join { ticket, mine: false, accept: false });
        s.world.pass_withheld();
        s.run_for(5 * SECOND);
        assert_eq!(s.listed(1, "ann").state, AgentState::Stopped);
        assert_eq!([0, 1].map(|host| s.ok(host, notes()).text), ["kept\n"; 2]);
    });
}
