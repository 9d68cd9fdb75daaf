use ratatui::style::Modifier;
use serde_json::json;
use tabmesh_protocol::{Code, Error, Remedy, hint, reply::Action};
use tabmesh_tui::Effect;

use crate::{
    node::{id, message, refusal},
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
    let keys = Vec::from_iter(
        rig.keys("\rprecious\r").all("send").iter().map(|it| &it["idempotency_key"]),
    );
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

#[test]
fn a_channel_opens_at_its_first_unread_post_and_is_read_on_from_there() {
    let mut rig = Rig::small();
    (rig.node.history, rig.node.first_unread) = (1_000, Some(700));
    golden!("unread", rig.changed("channel").keys("#d"));
    assert!(rig.all("channel_set").is_empty(), "what is further down stays unread");
    rig.keys("\x1b[B").keys(&"j".repeat(250)).keys("y");
    assert_eq!(rig.effects, [Effect::Copy("post 950.".into())]);
    rig.keys("G").find("post 999.");
    rig.asked("channel_set", json!({ "read": true }));
    rig.find("› d");
}

#[test]
fn unread_posts_that_fit_show_below_those_that_were_read() {
    let mut rig = Rig::small();
    (rig.node.history, rig.node.first_unread) = (1_000, Some(998));
    rig.changed("channel").keys("#");
    let rows = ["post 997.", "─ new ─", "post 998.", "post 999."].map(|text| rig.find(text).1);
    assert!(rows.is_sorted(), "{}", rig.frame());
}

#[test]
fn asks_answers_and_declines_say_what_they_are_and_only_real_mentions_are_marked() {
    let mut rig = Rig::small();
    let post = |number, from, kind: &str, body| {
        let mut post = message(number, "post", from, "commons", body);
        post["post_kind"] = kind.into();
        if kind != "ask" {
            post["re"] = id(1).into();
        }
        post
    };
    rig.node.posts = vec![
        post(1, "operator", "ask", "Is it safe? (@Tester, @role:review, not @builder)"),
        post(2, "tester", "reply", "Yes."),
        post(3, "reviewer", "decline", "Not mine."),
    ];
    rig.node.posts[0]["mentions"] = json!(["tester", "role:review"]);
    golden!("answers", rig.keys("#"));
    let is_marked = |word| rig.cell(word).modifier.contains(Modifier::BOLD);
    assert_eq!(["@Tester", "@role:review", "@builder"].map(is_marked), [true, true, false]);
}

#[test]
fn an_answer_in_the_inbox_quotes_its_question() {
    let mut rig = Rig::small();
    let mut answer = message(4, "decline", "reviewer", "operator", "Not mine.");
    answer["quote"] = "Is the cap right?".into();
    rig.node.inbox["to_consume"] = json!([answer]);
    rig.changed("people").keys("i").find("reviewer  declined  Not mine.");
    rig.find("┃ Is the cap right?");
    rig.keys("j\r").find("│ ┃ Is the cap right?");
}

#[test]
fn a_search_hit_leads_to_its_message_among_those_around_it() {
    let mut rig = Rig::small();
    rig.node.history = 1_000;
    let hit = message(400, "post", "builder", "commons", "post 400.");
    (rig.node.posts, rig.node.first_unread) = (vec![rig.node.direct[0].clone(), hit], Some(900));
    rig.changed("channel").keys("fpost\r");
    rig.asked("search", json!({ "before": id(11) }));
    rig.keys("\r");
    for shown in ["━ #commons", "post 399.", "▎  post 400.", "post 401."] {
        rig.find(shown);
    }
    assert!(rig.all("log").iter().all(|log| log["peek"] == true));
    rig.keys("fpost\rk\r").find("▎  Is the loop safe?");
    rig.find("━ @builder");
}

#[test]
fn a_channel_that_takes_no_posts_says_so_and_keeps_the_text() {
    let mut rig = Rig::small();
    rig.node.channels = vec![json!({
        "name": "old", "topic": "", "archived": true, "members": [], "joined": true, "unread": 0,
        "actions": { "post": refusal("#old is archived") },
    })];
    rig.changed("channel").keys(" #old\r").find("#old is archived");
    rig.keys("hello\r").find("#old is archived; ask them");
    assert!(rig.all("send").is_empty());
    rig.find("› hello");

    let hint = hint!("{} opens it", Remedy::act(Action::Unarchive, "channel unarchive", "old"));
    rig.node.channels[0]["actions"]["post"]["refusal"] =
        json!(Error::new(Code::Invalid, "no", hint));
    rig.changed("channel").keys("\r").find("1  Unarchive old");
    rig.node.replies["channel_set"] = rig.node.channels[0].clone();
    rig.keys("1").asked("channel_set", json!({ "channel": "old", "archived": false }));
    rig.find("› hello");
}
