use serde_json::json;
use tabmesh_protocol::{
    Code,
    request::{Caps, Tokens},
};
use tabmesh_sync::Document;

use super::*;
use crate::hub::{caller::Caller, error::Result, outcome::Outcome, peers::Peers, testing::*};

struct Rig(Context, Suspensions);

impl Rig {
    /// With the agents a1 and a2.
    fn new() -> Self {
        let mut cx = context();
        (1..=2).for_each(|number| drop(add_agent(&mut cx, number)));
        let part = Suspensions::load(&cx).unwrap();
        Self(cx, part)
    }

    fn ask(&mut self, request: serde_json::Value) -> Result<Outcome> {
        let person = operator(&self.0);
        self.1.serve(&mut self.0, &Peers::default(), &person, &call::<Caps>(request))
    }

    fn suspended(&mut self) -> Vec<u64> {
        self.1.mark_dirty();
        self.1.poll(&mut self.0).unwrap();
        self.0.suspensions.keys().map(|agent| agent.0).collect()
    }

    fn after(&mut self, request: serde_json::Value) -> Vec<u64> {
        self.ask(request).unwrap();
        self.suspended()
    }

    /// The budget of a1, once this caller has declared one for it.
    fn declare(&mut self, caller: &Caller, tokens: Option<u64>) -> Option<u64> {
        let (name, tokens) = ("a1".parse().unwrap(), tokens.map(Tokens::Count));
        declare(&mut self.0, caller, None, [(&name, tokens.as_ref())].into_iter()).unwrap();
        let agent = self.0.replica.agents().get(AgentId(1)).unwrap();
        Holder::Agent(agent).cap(&Rules::read(&self.0).unwrap())?.tokens
    }
}

#[test]
fn a_pause_of_all_covers_later_agents_and_one_that_is_resumed_is_excused_only_from_that_pause() {
    let mut rig = Rig::new();
    assert_eq!(rig.after(json!({ "op": "pause", "all": true })), [1, 2]);
    add_agent(&mut rig.0, 3);
    assert_eq!(rig.after(json!({ "op": "resume", "names": ["a1"] })), [2, 3]);
    assert_eq!(rig.after(json!({ "op": "pause", "all": true })), [1, 2, 3]);
    rig.after(json!({ "op": "pause", "names": ["a2"] }));
    assert_eq!(rig.after(json!({ "op": "resume", "all": true })), [0; 0]);

    assert_eq!(refusal(rig.ask(json!({ "op": "pause", "names": ["a1", "zed"] }))), Code::NotFound);
    assert_eq!(refusal(rig.ask(json!({ "op": "pause" }))), Code::Invalid);
    assert_eq!(rig.suspended(), [0; 0]);
}

#[test]
fn a_spent_budget_is_told_of_once_a_day_and_looked_at_again_at_midnight() {
    let mut rig = Rig::new();
    let told = |rig: &Rig| notices(&rig.0, &Party::Operator(rig.0.me())).len();
    assert_eq!(rig.after(json!({ "op": "budget_set", "all": true, "tokens": 0 })), [1, 2]);
    rig.1 = Suspensions::load(&rig.0).unwrap();
    assert_eq!((rig.suspended(), told(&rig)), (vec![1, 2], 1));

    let midnight = rig.1.next_wake(&rig.0).unwrap();
    assert_eq!(midnight, Duration::from_hours(24));
    let rest_of_day = midnight - rig.0.now.steady;
    pass(&mut rig.0, rest_of_day);
    rig.1.poll(&mut rig.0).unwrap();
    assert_eq!(told(&rig), 2);
    assert_eq!(rig.after(json!({ "op": "budget_set", "all": true, "tokens": "1k" })), [0; 0]);
    assert_eq!(rig.1.next_wake(&rig.0), None);
}

#[test]
fn an_agent_can_only_lower_a_declared_budget_and_what_a_person_sets_goes_first() {
    let mut rig = Rig::new();
    let (person, agent) =
        (operator(&rig.0), as_agent(rig.0.replica.agents().get(AgentId(1)).unwrap()));
    let left = [Some(50), Some(90), None, Some(40)].map(|tokens| rig.declare(&agent, tokens));
    assert_eq!(left, [50, 50, 50, 40].map(Some));
    assert_eq!([Some(90), None].map(|tokens| rig.declare(&person, tokens)), [Some(90), None]);
    rig.after(json!({ "op": "budget_set", "agent": "a1", "tokens": 7 }));
    assert_eq!(rig.declare(&person, Some(90)), Some(7));
}

#[test]
fn the_document_that_every_member_holds_shows_neither_a_number_nor_its_length() {
    let mut rig = Rig::new();
    for (agent, tokens) in [("a1", 7u64), ("a2", 987_654_321_000)] {
        rig.after(json!({ "op": "budget_set", "agent": agent, "tokens": tokens }));
    }
    let fields = rig.0.replica.fields(&Document::Person).unwrap();
    let [short, long] = ["budget/agent/1", "budget/agent/2"]
        .map(|field| fields.get::<serde_json::Value>(field).unwrap()["text"].to_string());
    assert!(short.len() == long.len() && !long.contains("987654321"), "{short} {long}");
}

#[test]
fn a_budget_whose_key_has_not_come_counts_as_spent_until_it_is_set_again() {
    let mut rig = Rig::new();
    let sealed = json!({ "by": rig.0.me(), "text": "AAAAAAAAAAAAAAAA" });
    rig.0.replica.set(&Document::Person, "budget/agent/1", &sealed).unwrap();
    assert_eq!(rig.suspended(), [1]);
    assert_eq!(rig.after(json!({ "op": "budget_set", "agent": "a1", "tokens": 5 })), [0; 0]);
}

#[test]
fn a_budget_goes_with_its_agents_table_when_a_person_trusts_the_file() {
    let mut rig = Rig::new();
    rig.0.scope = Some("ab12".into());
    let (person, name, tokens) = (operator(&rig.0), "a1".parse().unwrap(), Tokens::Count(5));
    let robot = Caller { is_agent: true, ..person.clone() };
    declare(&mut rig.0, &person, None, [(&name, Some(&tokens))].into_iter()).unwrap();
    for (caller, is_kept) in [(robot, true), (person, false)] {
        declare(&mut rig.0, &caller, None, [].into_iter()).unwrap();
        assert_eq!(Rules::read(&rig.0).unwrap().has_caps(), is_kept);
    }
}
