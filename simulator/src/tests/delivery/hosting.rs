//! What the roster says of where an agent runs.

use tabmesh_protocol::{
    Code, TabId,
    reply::AgentState,
    request::{Agents, Ask, Forget, Leave, Remove, Run, Show},
};
use tabmesh_sync::{
    Lane,
    mail::Stage,
    roster::{Agent, Placement, Tenure},
};

use super::{fyi, message};
use crate::{
    tests::story::{MOMENT, SECOND, Simulation, assert_says, story},
    world::Host,
};

fn forget(name: &str) -> Forget {
    Forget { name: name.into() }
}

fn roster(s: &Simulation, host: Host, tab: TabId) -> Agent {
    s.world.replica(host).agents().get(s.world.keepers[&tab].agent).unwrap().clone()
}

#[test]
fn an_agent_keeps_its_term_on_one_host_and_gets_a_higher_one_with_each_move() {
    story(2, |s| {
        let terms = [0, 0, 1, 0].map(|host| {
            let tab = s.tab(host, "ann");
            s.exit(tab, &[]);
            let Agent { place, former, .. } = roster(s, host, tab);
            assert_eq!(place.tenure, Tenure::Stopped);
            assert!(former.values().all(|place| place.tenure == Tenure::Yielded));
            place.term
        });
        assert!(terms[0] == terms[1] && terms[1] < terms[2] && terms[2] < terms[3], "{terms:?}");
    });
}

#[test]
fn reports_and_restarts_of_the_node_add_nothing_to_the_roster() {
    story(2, |s| {
        let [ann, bob, _] = ["ann", "bob", "cyd"].map(|name| s.tab(0, name));
        s.exit(bob, &[]);
        let records = [Lane::AGENTS, Lane::MEMBERS].map(|lane| s.records(0, lane));
        s.report(ann, &[]);
        s.restart_and_link(0);
        s.connect(ann);
        s.run_for(10 * SECOND);
        assert_eq!([Lane::AGENTS, Lane::MEMBERS].map(|lane| s.records(0, lane)), records);
    });
}

#[test]
fn a_launch_that_fails_creates_no_agent_and_displaces_none() {
    story(2, |s| {
        s.tab(0, "ann");
        for name in ["ann", "bob"] {
            let (name, command) = (name.into(), vec!["missing".into()]);
            let run = Run { name, command, takeover: true, ..Default::default() };
            s.refused(1, run, Code::NotFound, "no such command");
        }
        s.run_for(SECOND);
        let [ann] = &s.ok(0, Agents {})[..] else { panic!() };
        assert_eq!((&*ann.node, ann.state), ("n0", AgentState::Idle));
    });
}

#[test]
fn only_a_person_can_forget_an_agent_and_only_one_that_is_stopped() {
    story(2, |s| {
        let (ann, bob) = (s.tab(0, "ann"), s.tab(1, "bob"));
        for host in [0, 1] {
            s.refused(host, forget("ann"), Code::Conflict, "ann is running on n0; `tabmesh stop");
        }
        s.exit(ann, &[]);
        s.refused(bob, forget("ann"), Code::Denied, "an agent cannot forget");
        s.spread(1, forget("ann"));
        s.refused(0, message("ann"), Code::NotFound, "ann");
        assert!(s.notices_to_operator(0).is_empty());
    });
}

#[test]
fn forgetting_an_agent_on_its_host_lasts_and_settles_its_debts() {
    story(1, |s| {
        let ann = s.tab(0, "ann");
        let id = s.ok(0, Ask { to: "ann".into(), text: "?".into(), ..Default::default() }).id;
        s.exit(ann, &[]);
        let term = roster(s, 0, ann).place.term;
        s.spread(0, forget("ann"));
        assert_eq!(s.ok(0, Agents {}), []);
        assert!(roster(s, 0, ann).place.term > term);
        assert!(!s.ok(0, Show { id: id.to_string(), peek: false }).owed);
        let unanswered = format!("your question {id} will get no answer");
        assert_says(s.notices_to_operator(0), &["ann has exited", &unanswered]);
    });
}

#[test]
fn an_agent_that_was_forgotten_elsewhere_while_it_started_again_loses_its_tab() {
    story(2, |s| {
        let ann = s.tab(0, "ann");
        s.exit(ann, &[]);
        s.isolate(1);
        s.ok(1, forget("ann"));
        let ann = s.tab(0, "ann");
        s.heal();
        assert_says([s.messages(ann)[0].opening.clone()], &["ann was forgotten on n1"]);
        assert_eq!(s.ok(0, Agents {}), []);
    });
}

#[test]
fn two_agents_that_got_one_name_while_apart_are_each_told_once_and_no_other_is() {
    story(2, |s| {
        s.isolate(1);
        let (first, bob) = (s.tab(0, "ann"), s.tab(0, "bob"));
        (0..5).for_each(|_| _ = s.send(1, "operator"));
        let second = s.tab(1, "ann");
        s.heal();
        s.report(first, &[]);
        assert_says(s.notices_to_agent(first), &["You are ann, and the one on n1 is ann@n1."]);
        assert_says(s.notices_to_agent(second), &["You are ann@n1, and the one on n0 is ann."]);
        assert!(s.notices_to_agent(bob).is_empty());
    });
}

#[test]
fn a_restored_node_stops_an_agent_whose_tab_is_gone_and_doubts_all_its_mail() {
    story(1, |s| {
        let ann = s.silent_tab(0, "ann");
        let ids = [s.ok(0, fyi("ann")).id, s.send(0, "ann")];
        s.world.back_up(0);
        s.exit(ann, &[]);
        s.world.replace_store(0, false);
        s.run_for(MOMENT);
        assert_eq!(roster(s, 0, ann).place.tenure, Tenure::Stopped);
        let ann = s.tab(0, "ann");
        assert!(ids.iter().all(|&id| s.stage(0, id) == Stage::Doubtful));
        assert_eq!(s.repeats(ann), ids.map(|id| (id, true)));
    });
}

#[test]
fn a_tab_that_outlives_the_store_puts_its_agent_back_on_the_roster_under_the_same_term() {
    story(1, |s| {
        let ann = s.tab(0, "ann");
        let place = roster(s, 0, ann).place;
        s.world.replace_store(0, false);
        s.connect(ann);
        assert_eq!(roster(s, 0, ann).place, place);
    });
}

#[test]
fn a_node_that_knows_it_is_removed_says_no_more_of_its_agents() {
    story(2, |s| {
        let ann = s.tab(1, "ann");
        s.spread(0, Remove { node: "n1".into() });
        let records = s.records(1, Lane::AGENTS);
        s.run_for(10 * SECOND);
        s.exit(ann, &[]);
        assert_eq!(s.records(1, Lane::AGENTS), records);
        s.refused(1, forget("ann"), Code::Denied, "no longer a member");
    });
}

#[test]
fn a_roster_that_calls_an_agent_stopped_while_its_tab_is_open_is_put_right() {
    story(1, |s| {
        let ann = s.tab(0, "ann");
        let Agent { id, place, .. } = roster(s, 0, ann);
        // As a copy of this node's home would say, having no such tab.
        s.world.work_offline(0, |replica| {
            replica
                .place_agent(id, Placement { tenure: Tenure::Stopped, ..place.clone() })
                .unwrap();
            replica.commit().unwrap();
        });
        s.run_for(MOMENT);
        assert_eq!(roster(s, 0, ann).place, place);
    });
}

#[test]
fn an_agent_that_no_member_had_heard_of_stays_on_its_removed_node_and_goes_along_when_that_leaves()
{
    story(2, |s| {
        s.world.withhold(0, 1, Lane::AGENTS);
        s.tab(1, "ann");
        let records = s.records(1, Lane::AGENTS);
        s.spread(0, Remove { node: "n1".into() });
        assert_eq!((s.ok(0, Agents {}), s.records(1, Lane::AGENTS)), (Vec::new(), records));
        assert_eq!(s.listed(1, "ann").state, AgentState::Idle);
        s.spread(1, Leave { force: false, copy: false });
        assert_eq!(s.listed(1, "ann").state, AgentState::Idle);
    });
}
