use serde_json::json;
use tabmesh_tui::Effect;

use crate::{
    node::{id, message},
    rig::{Rig, UP, golden},
};

#[test]
fn a_post_is_written_with_completion_and_line_breaks() {
    let mut rig = Rig::small();
    golden!("channel", rig.keys("#one\x1b[13;2utwo @RE"));
    rig.keys("\t\x1b[200~a\r\nb\x1b[201~");
    assert!(rig.all("send").is_empty(), "a pasted line break sends nothing");
    rig.keys("\r").asked("send", json!({ "to": "#commons", "text": "one\ntwo @reviewer a\nb" }));
}

#[test]
fn a_reply_to_any_post_of_a_thread_goes_to_its_root() {
    let mut rig = Rig::small();
    golden!("thread", rig.keys("#").keys(UP).keys("r"));
    rig.asked("log", json!({ "thread": id(21) }));
    rig.keys("Agreed\r").asked("reply", json!({ "id": id(21), "text": "Agreed" }));
    rig.keys("\x1b").find("Write to #commons");
}

#[test]
fn direct_messages_show_each_stage_as_it_is_reached() {
    let mut rig = Rig::small();
    golden!("direct", rig.keys("jjjm"));
    rig.node.direct[1]["delivery"] = "received".into();
    rig.event(json!({ "type": "delivery", "id": id(12), "delivery": "received" }))
        .find("received ●●●●");
    rig.keys("\x14Well?\r").asked("ask", json!({ "to": "@reviewer", "text": "Well?" }));
    rig.keys("\x14So you know\r").asked("send", json!({ "fyi": true }));
}

#[test]
fn a_message_that_fails_comes_back_and_is_sent_again_under_its_key() {
    let mut rig = Rig::small();
    rig.node.refused = "send";
    rig.keys("#precious\r").find("› precious");
    rig.find("no; do this");
    rig.node.refused = "";
    let keys = Vec::from_iter(rig.keys("\rprecious\r").all("send").iter().map(|it| &it["key"]));
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

#[test]
fn a_draft_survives_a_look_elsewhere_and_quitting_asks_first() {
    let mut rig = Rig::small();
    rig.keys("#half a thought").command("w").keys("d").find("has not been sent");
    assert!(rig.effects.is_empty());
    rig.keys("\x1b").keys("#").find("› half a thought");
    assert_eq!(rig.keys("\x15").command("d").effects, [Effect::Quit]);
}

#[test]
fn a_long_channel_is_fetched_a_page_at_a_time_and_holds_still_while_it_is_read() {
    let mut rig = Rig::small();
    rig.node.history = 100_000;
    rig.keys("#").find("post 99999.");
    assert_eq!(rig.all("log").len(), 1);
    rig.asked("channel_set", json!({ "channel": "commons", "read": true }));
    rig.keys(&UP.repeat(300)).find("post 99700.");
    assert_eq!(rig.all("log").len(), 4);

    rig.node.history += 1;
    let posted =
        json!({ "type": "message", "id": id(0), "kind": "post", "from": "a", "to": "commons" });
    rig.event(posted).find("more below");
    assert_eq!(rig.keys("y").effects, [Effect::Copy("post 99700.".into())]);
    rig.keys("G").find("post 100000.");
}

#[test]
fn a_flood_of_events_keeps_one_request_in_flight() {
    let mut rig = Rig::small();
    rig.keys("#").slow = true;
    for _ in 0..1_000 {
        rig.event(
            json!({ "type": "message", "id": id(0), "kind": "post", "from": "a", "to": "commons" }),
        );
    }
    rig.slow = false;
    assert_eq!(rig.tick().all("log").len(), 3, "the first, one in flight, and one to catch up");
}

#[test]
fn a_long_message_shows_its_opening_and_opens_whole() {
    let mut rig = Rig::small();
    let body = String::from_iter((1..=500).map(|line| format!("line {line}\n")));
    rig.node.posts = vec![message(1, "post", "builder", "commons", &body)];
    rig.keys("#").find("open it to read the rest");
    rig.keys(UP).keys("\rG").find("line 500");
}

#[test]
fn a_search_lists_messages_with_their_channels() {
    let mut rig = Rig::small();
    golden!("search", rig.keys("fback\r"));
    rig.asked("search", json!({ "text": "back" }));
}

#[test]
fn the_same_search_again_finds_what_has_come_since() {
    let mut rig = Rig::small();
    rig.keys("fback\rw");
    rig.node.posts.push(message(23, "post", "builder", "commons", "Back again."));
    rig.keys("fback\r").find("Back again.");
}
