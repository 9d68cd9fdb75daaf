//! The node says what may be done, and each thing is done once.

use serde_json::{Value, json};
use tabmesh_protocol::{Code, Error, Listing, Remedy, hint, reply::Action};
use tabmesh_tui::Input;

use crate::{
    node::{NOW, id, offers, refusal, task},
    rig::{Rig, UP, golden, gone},
};

fn on_task(actions: Value) -> Rig {
    let (mut rig, mut task) = (Rig::small(), task(1, "Tax", "ready", None));
    task["actions"] = actions;
    rig.node.replies["task_list"] = json!([task]);
    rig.changed("task").keys("t");
    rig
}

fn keys_of(rig: &Rig, op: &str) -> Vec<String> {
    rig.all(op).iter().map(|it| it["idempotency_key"].as_str().unwrap().into()).collect()
}

#[test]
fn a_task_is_taken_finished_released_and_reopened_as_it_was_offered() {
    let mut rig = on_task(offers(&["take", "finish", "release", "reopen"]));
    let on = |offer: &str| json!({ "id": "1abcdefghjkm", "if_match": offer });
    rig.keys("K").asked("task_next", on("take"));
    rig.keys("FNo rates.\ty\r").asked("task_finish", on("finish"));
    rig.asked("task_finish", json!({ "note": "No rates.", "failed": true }));
    rig.keys("Uy").asked("task_release", on("release"));
    rig.keys("O").asked("task_reopen", on("reopen"));
    let place = json!([{ "root_commit": "abc", "folder": "src/retry.rs" }]);
    rig.keys("CUy").asked("release", json!({ "places": place, "if_match": "release" }));
}

#[test]
fn what_is_refused_is_in_no_hint_or_palette_and_its_key_says_why() {
    let mut rig = on_task(json!({ "release": refusal("it was taken on desk"), "edit": {} }));
    rig.find("enter details  T add  E edit  esc back");
    let palette = rig.keys(" this task").frame();
    assert!(palette.contains("Edit this") && !palette.contains("Release this"), "{palette}");
    rig.keys("\x1b").keys("U").find("it was taken on desk; ask them");
    rig.keys("K").find("that does not apply to this task, which is ready");
    assert!(rig.app.dialogs.is_empty() && rig.all("task_next").is_empty());
}

#[test]
fn an_empty_inbox_hints_at_no_reply() {
    let mut rig = Rig::small();
    for list in ["to_answer", "unread", "waiting_on"] {
        rig.node.inbox[list] = json!([]);
    }
    rig.changed("people").keys("i").find("? help  esc back");
}

#[test]
fn without_the_arbiter_a_task_is_taken_provisionally() {
    let mut rig = on_task(offers(&["take"]));
    rig.node.replies["task_list"][0]["actions"] =
        json!({ "take": refusal("desk is asleep"), "take_provisionally": {} });
    rig.event(json!({ "type": "peer", "name": "desk", "online": false }));
    golden!("provisional", rig.keys("K"));
    rig.keys("y").asked("task_next", json!({ "provisional": true }));
    rig.node.replies["task_list"][0]["actions"] = offers(&["take"]);
    rig.feed(Input::Tick(NOW + 5_000)).find("K take  T add");
}

#[test]
fn a_question_that_cannot_be_declined_is_resolved() {
    let mut rig = Rig::small();
    let gone = refusal("builder has been forgotten");
    rig.node.inbox["to_answer"][0]["actions"] =
        json!({ "answer": gone, "decline": gone, "resolve": {} });
    rig.changed("people").keys("i").find("enter read  x resolve");
    rig.keys("xy").asked("resolve", json!({ "id": id(1) }));
}

#[test]
fn an_answer_names_the_state_that_its_form_was_opened_on() {
    let mut rig = Rig::small();
    rig.keys("i\rYes.").node.inbox["to_answer"][0]["actions"]["answer"]["if_match"] = "new".into();
    rig.changed("people").keys("\r").asked("reply", json!({ "if_match": "answer" }));
    rig.keys("TShip\r").asked("task_add", json!({ "if_match": null }));
}

#[test]
fn a_question_that_is_settled_while_it_is_selected_stops_offering_an_answer() {
    let mut rig = Rig::small();
    let question = &mut rig.node.inbox["to_answer"][0];
    rig.node.direct = vec![question.clone()];
    rig.keys(" @builder\r").keys(UP).find("r answer  x decline");
    (rig.node.direct[0]["owed"], rig.node.direct[0]["actions"]) = (false.into(), json!({}));
    let frame = rig.event(json!({ "type": "settled", "id": id(1) })).frame();
    assert!(!frame.contains("r answer") && !frame.contains("open"), "{frame}");
    assert!(rig.keys("r").app.dialogs.is_empty());
}

#[test]
fn a_post_that_asks_the_person_is_answered_until_it_is_settled() {
    let mut rig = Rig::small();
    rig.node.posts[1]["actions"] = offers(&["answer", "decline"]);
    rig.keys("#").keys(UP).keys("rYes.\r");
    rig.asked("reply", json!({ "id": id(22), "if_match": "answer" }));
    rig.node.posts[1]["actions"] = offers(&["reply"]);
    rig.event(json!({ "type": "settled", "id": id(77) })).keys("r").find("#commons › thread");
}

#[test]
fn a_retry_after_a_lost_reply_has_the_same_key_and_a_new_request_has_another() {
    let mut rig = Rig::small();
    (rig.node.refused, rig.node.error) = ("task_add", Some(gone()));
    rig.keys("TShip\r").keys("\x1b").node.refused = "deliver";
    rig.keys("T\rTShip\r");
    rig.keys("jjjD").node.refused = "";
    rig.keys("D").pause().keys("D");
    for keys in [keys_of(&rig, "task_add"), keys_of(&rig, "deliver")] {
        assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
    }
}

#[test]
fn a_second_key_or_click_does_nothing_more_nor_does_one_before_the_reply() {
    let mut rig = on_task(offers(&["take"]));
    assert_eq!(rig.keys("KK").all("task_next").len(), 1);
    let (x, y) = rig.keys("j").find("K take");
    let click = format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", x + 1, y + 1);
    rig.keys(&click).app.notice = None;
    assert_eq!(rig.keys(&click).all("task_next").len(), 2);
    rig.slow = true;
    assert_eq!(rig.keys("K").pause().keys("K").all("task_next").len(), 3);
}

#[test]
fn a_hint_names_keys_and_fields_in_place_of_commands_and_options() {
    let mut rig = Rig::small();
    let hint = hint!(
        "{} lists them; or set {}",
        Remedy::list(Listing::Tasks),
        Remedy::give("role", "role")
    );
    (rig.node.refused, rig.node.error) = ("task_add", Some(Error::new(Code::Invalid, "no", hint)));
    rig.keys("TShip\r").find("no; `t` lists them; or set the field Role");
}

#[test]
fn the_selection_goes_with_a_task_that_is_taken() {
    let mut rig = on_task(offers(&["take"]));
    let mut taken = task(1, "Tax", "claimed", Some("operator"));
    taken["actions"] = offers(&["finish"]);
    rig.keys("K").node.replies["task_list"] = json!([taken, task(2, "Ship", "ready", None)]);
    rig.changed("task").keys("F\r").asked("task_finish", json!({ "id": "1abcdefghjkm" }));
}

#[test]
fn an_error_in_the_bar_names_no_command_for_what_can_be_done_here() {
    let on_old = |action| (Remedy::act(action, "channel verb", "old"), "`ctrl-b =` on old");
    let remedies = [Action::Join, Action::Archive, Action::Unarchive].map(on_old);
    for (remedy, way) in remedies.into_iter().chain([(Remedy::show(id(1)), "opening that message")])
    {
        let mut rig = Rig::small();
        let error = Error::new(Code::Invalid, "no", hint!("{} helps", remedy.clone()));
        (rig.node.refused, rig.node.error) = ("send", Some(error));
        rig.keys("#hello\r").find(&format!("no; {way} helps"));
    }
}

#[test]
fn a_channel_is_joined_left_and_archived_as_far_as_that_is_offered() {
    let mut rig = Rig::small();
    let old = json!({
        "name": "old", "topic": "", "archived": false, "members": [], "joined": true, "unread": 0,
        "actions": offers(&["leave", "archive"]),
    });
    (rig.node.channels, rig.node.replies["channel_set"]) = (vec![old.clone()], old);
    rig.changed("channel").keys(" #old\r").command("=").keys("1");
    rig.asked("channel_set", json!({ "joined": false, "archived": null, "if_match": "leave" }));
    rig.command("=").keys("2").asked("channel_set", json!({ "joined": null, "archived": true }));
    rig.node.channels[0]["actions"] = json!({ "join": {}, "unarchive": refusal("it is ada's") });
    assert!(!rig.changed("channel").command("=").frame().contains("Unarchive"));
    rig.keys("1").asked("channel_set", json!({ "channel": "old", "joined": true }));
}
