use serde_json::{Value, json};
use tabmesh_tui::Effect;

use crate::{
    node::{agent, id, message, offers, refusal},
    rig::{Rig, UP, golden},
};

fn person(name: &str) -> Value {
    json!({
        "name": name, "machines": [name, "rack"], "you": false, "owner": false,
        "accepted": false, "accepted_for": [], "accepts_you": true, "held": 3,
    })
}

/// From an agent of `ada`, who is another person.
fn theirs(kind: &str, to: &str) -> Value {
    let mut message = message(31, kind, "scout", to, "Please rebase on my branch.");
    message["person"] = "ada".into();
    message["actions"]["retract"] = refusal("those are the words of another person, ada");
    message
}

fn request(person: &str) -> Value {
    let first = theirs("message", "builder");
    json!({ "person": person, "agents": ["builder", "tester"], "held": 3, "first": first })
}

fn announce<'a>(rig: &'a mut Rig, subject: &str) -> &'a mut Rig {
    rig.event(json!({ "type": "changed", "subject": subject, "name": "" }))
}

/// Adds `ada`, and her stopped agent `scout`.
fn with_ada(mut rig: Rig) -> Rig {
    let mut scout = agent("scout", "rack", "stopped");
    (scout["person"], scout["pid"]) = ("ada".into(), Value::Null);
    scout["actions"] = json!({ "start": refusal("only ada can start scout") });
    rig.node.agents.as_array_mut().unwrap().push(scout);
    rig.node.people.as_array_mut().unwrap().push(person("ada"));
    announce(&mut rig, "people");
    rig
}

fn with_requests(people: &[&str]) -> Rig {
    let mut rig = with_ada(Rig::small());
    rig.node.requests = people.iter().map(|person| request(person)).collect();
    announce(&mut rig, "people");
    rig
}

fn with_private_channel(readers: [&str; 2]) -> Rig {
    let mut rig = with_ada(Rig::wide());
    let actions = match readers[0] {
        "desk" => offers(&["readers"]),
        _ => json!({ "readers": refusal("only its maker can change who reads #keys") }),
    };
    rig.node.channels = vec![json!({
        "name": "keys", "topic": "Rotation", "archived": false, "members": [], "joined": true,
        "unread": 0, "readers": readers, "other_topics": ["Signing keys"], "actions": actions,
    })];
    announce(&mut rig, "channel");
    rig
}

#[test]
fn a_held_request_notifies_and_is_one_key_from_accepted() {
    let mut rig = with_requests(&["ada"]);
    let told = "ada is another person, and has 3 messages held for builder, tester";
    assert_eq!(rig.effects, [Effect::Notify(told.into())]);
    golden!("request", rig);
    rig.node.people[1]["accepted"] = true.into();
    rig.keys("A").asked("accept", json!({ "who": "ada", "agents": [], "undo": false }));
    rig.find("ada is accepted");
}

#[test]
fn of_several_requests_only_the_selected_one_is_accepted() {
    let mut rig = with_requests(&["ada", "bob"]);
    assert!(rig.keys("A").all("accept").is_empty());
    rig.keys("jjA").asked("accept", json!({ "who": "bob" }));
}

#[test]
fn a_held_key_accepts_one_person_and_not_the_next() {
    let mut rig = with_requests(&["ada", "bob", "eve"]);
    rig.keys("jA").node.requests = json!([request("bob"), request("eve")]);
    announce(&mut rig, "people");
    for _ in 0..10 {
        rig.tick().keys("AAA");
    }
    assert_eq!(rig.all("accept").len(), 1);
    rig.pause().keys("A").asked("accept", json!({ "who": "bob" }));
}

#[test]
fn a_request_is_refused_or_accepted_only_for_the_agents_written_to() {
    let mut rig = with_requests(&["ada"]);
    golden!("consent", rig.keys("j\r"));
    assert!(rig.keys("\r ").all("accept").is_empty(), "only its own key decides");
    rig.keys("o").asked("accept", json!({ "agents": ["builder", "tester"], "undo": false }));
    rig.keys("\rn").asked("accept", json!({ "who": "ada", "agents": [], "undo": true }));
    rig.keys("\ry").asked("accept", json!({ "agents": [], "undo": false }));
    rig.keys("x").asked("accept", json!({ "who": "ada", "agents": [], "undo": true }));
}

#[test]
fn the_list_of_people_gives_and_withdraws_consent_and_follows_it() {
    let mut rig = with_ada(Rig::small());
    golden!("people", rig.keys("P"));
    assert!(rig.keys("\ro\r").all("accept").is_empty(), "naming no agent does not mean all");
    rig.keys("\robuilder, tester\r").asked("accept", json!({ "agents": ["builder", "tester"] }));
    rig.node.people[1]["accepted_for"] = json!(["builder", "tester"]);
    announce(&mut rig, "people").find("ada  accepted for builder, tester");
    rig.keys("A").asked("accept", json!({ "who": "ada", "agents": [], "undo": false }));
    rig.keys("x").asked("accept", json!({ "who": "ada", "agents": [], "undo": true }));
}

#[test]
fn another_persons_agent_says_so_and_is_not_started() {
    let mut rig = with_ada(Rig::wide());
    rig.find("ada's");
    rig.keys("4").find("scout (another person: ada) on rack");
    assert!(!rig.frame().contains("start again"));
    rig.keys("\r").find("only ada can start scout");
}

#[test]
fn another_persons_mail_says_why_it_is_held_and_is_not_retracted() {
    let mut rig = with_ada(Rig::small());
    rig.node.direct = vec![theirs("message", "builder")];
    rig.node.direct[0]["held"] = "you have not accepted ada for builder".into();
    golden!("held", rig.keys(" @builder\r"));
    rig.keys(UP).keys("R").find("those are the words of another person, ada");
    rig.keys("Ay").asked("accept", json!({ "who": "ada", "undo": false }));
    rig.node.direct[0]["held"] = Value::Null;
    assert!(!announce(rig.keys("j"), "people").frame().contains("held: you"));
}

#[test]
fn only_an_owner_retracts_another_persons_post_or_invites_a_person() {
    let mut rig = with_ada(Rig::small());
    rig.node.posts = vec![theirs("post", "commons")];
    rig.node.posts[0]["actions"] = offers(&["retract"]);
    rig.keys("#").keys(UP).keys("Ry\r").asked("retract", json!({ "id": id(31) }));
    rig.keys("Ia\r").asked("invite", json!({ "mine": false, "accept": true }));

    rig.node.people[0]["owner"] = false.into();
    rig.node.posts = vec![theirs("post", "commons")];
    announce(&mut rig, "people").keys("R").find("those are the words of another person");
    assert_eq!(rig.keys("Ioa").all("invite").len(), 1);
}

#[test]
fn retracting_says_that_it_erases_and_then_what_it_cannot_reach() {
    let mut rig = Rig::small();
    golden!("retract", rig.keys(" @reviewer\r").keys(UP).keys("R"));
    golden!("erased", rig.keys("y"));
    rig.asked("retract", json!({ "id": id(12) }));
    rig.keys("\r").find("Look at the retry loop.");
    let frame = rig.event(json!({ "type": "retracted", "id": id(12) })).frame();
    assert!(frame.contains("(retracted)") && !frame.contains("retry loop"), "{frame}");
}

#[test]
fn a_warning_of_a_credential_is_shown_for_a_message_and_for_a_reply() {
    let mut rig = Rig::small();
    rig.node.warning = Some("that text seems to hold a credential");
    rig.keys("i\rkey\r").find("seems to hold a credential");
    assert!(!rig.keys("#key").frame().contains("credential"));
    rig.keys("\r").find("seems to hold a credential");
}

#[test]
fn a_private_channel_is_made_shows_its_readers_and_topics_and_changes_readers() {
    let mut rig = with_private_channel(["desk", "ada"]);
    rig.keys("*keys\r").asked("channel_create", json!({ "channel": "keys", "private": true }));
    golden!("private", rig);
    let change = json!({ "channel": "keys", "add": ["bob", "eve"], "remove": ["ada"] });
    rig.command("M").keys("bob, eve\tada\r").asked("channel_readers", change);
    rig.command("+").keys("open\r").asked("channel_create", json!({ "private": false }));
}

#[test]
fn only_its_maker_is_offered_to_change_who_reads_a_channel() {
    let mut rig = with_private_channel(["ada", "desk"]);
    rig.keys(" #keys\r").find("private to ada, desk");
    assert!(!rig.frame().contains("changes who"));
    rig.command("M").find("only its maker can change who reads #keys");
}
