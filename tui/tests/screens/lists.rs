use serde_json::json;
use tabmesh_protocol::{limits, reply::Channel};
use tabmesh_tui::{Effect, Input};

use crate::{
    node::{id, message, task},
    rig::{Rig, golden, gone},
};

fn approval(rig: &mut Rig, subject: &str, answerable: bool) {
    let approval = json!({
        "id": id(7), "agent": "tester", "node": "desk", "tool": "Bash", "subject": subject,
        "input": json!({ "command": subject }).to_string(), "at": 0, "answerable": answerable,
    });
    rig.node.approvals = json!([approval]);
    rig.event(json!({ "type": "approval_opened", "approval": approval }));
}

#[test]
fn each_list_is_one_key_away() {
    let mut rig = Rig::small();
    golden!("overview", rig);
    golden!("inbox", rig.keys("i"));
    golden!("claims", rig.keys("C"));
    golden!("tasks", rig.keys("t"));
    golden!("task", rig.keys("ll\r"));
    rig.asked("task_show", json!({ "id": "2abcdefghjkm" }));
    golden!("overview-wide", Rig::wide());
}

#[test]
fn a_count_of_unread_posts_that_stopped_short_says_so() {
    let mut rig = Rig::small();
    rig.node.unread = Channel::MOST_UNREAD;
    let posted =
        json!({ "type": "message", "id": id(0), "kind": "post", "from": "a", "to": "commons" });
    rig.event(posted).find("100+ unread");
}

#[test]
fn looking_at_the_inbox_reads_nothing_and_opening_a_message_does() {
    let mut rig = Rig::small();
    assert!(rig.keys("ij").all("show").is_empty() && rig.all("inbox").is_empty());
    rig.keys("\r").asked("show", json!({ "id": id(2) }));
}

#[test]
fn a_question_is_answered_declined_or_resolved() {
    let mut rig = Rig::small();
    golden!("reply", rig.keys("i\rYes."));
    rig.keys("\r").asked("reply", json!({ "id": id(1), "text": "Yes.", "decline": false }));
    rig.keys("xNot mine.\r").asked("reply", json!({ "text": "Not mine.", "decline": true }));
    rig.keys("Gxy").asked("resolve", json!({ "id": id(3) }));
}

#[test]
fn a_new_need_notifies_once_and_is_one_key_away() {
    let mut rig = Rig::small();
    approval(&mut rig, "rm -rf target", true);
    approval(&mut rig, "rm -rf target", true);
    assert_eq!(rig.effects, [Effect::Notify("tester asks to use Bash: rm -rf target".into())]);
    golden!("approval", rig.keys("a"));
    assert!(rig.keys("\r ").all("decide").is_empty(), "only its own key decides");
    rig.keys("y").asked("decide", json!({ "id": id(7), "allow": true }));
    rig.keys("arToo broad.\r").asked("decide", json!({ "allow": false, "reason": "Too broad." }));
}

#[test]
fn a_call_is_allowed_always_only_where_the_node_could_write_a_rule() {
    let mut rig = Rig::small();
    approval(&mut rig, "cargo test", true);
    assert!(rig.keys("aa").all("decide").is_empty() && !rig.frame().contains("always"));

    rig.keys("\x1b").node.approvals[0]["always_in"] = "shop".into();
    rig.changed("people");
    golden!("approval-always", rig.keys("a"));
    rig.keys("y").asked("decide", json!({ "allow": true, "always": false }));
    rig.keys("an").asked("decide", json!({ "allow": false, "always": false }));
    rig.keys("a").click("Allow exactly this always, in shop");
    rig.asked("decide", json!({ "id": id(7), "allow": true, "always": true }));
}

#[test]
fn holding_the_key_that_opens_an_approval_allows_nothing() {
    let mut rig = Rig::small();
    approval(&mut rig, "rm -rf ~", true);
    rig.node.approvals[0]["always_in"] = "shop".into();
    assert!(rig.changed("people").keys("aaa").all("decide").is_empty());
    rig.keys("!").asked("decide", json!({ "allow": true, "always": true }));
}

#[test]
fn an_approval_hides_nothing_and_offers_only_what_can_be_done() {
    let mut rig = Rig::small();
    approval(&mut rig, "rm -rf ~\r\x1b[Kls \u{202e}", false);
    rig.keys("a").find(r"rm -rf ~\r\u{1b}[Kls \u{202e}");
    assert!(rig.keys("y").all("decide").is_empty());
    assert_eq!(rig.keys("t").stream("attach").1["name"], "tester");
}

#[test]
fn attention_goes_to_a_blocked_agent_and_then_to_the_next_need() {
    let mut rig = Rig::small();
    assert_eq!(rig.keys("a").stream("attach").1["name"], "tester");
    rig.command("a").find("Reply to builder");
}

#[test]
fn the_selection_stays_on_its_agent_when_rows_come_above_it() {
    let mut rig = Rig::small();
    rig.keys("jjj");
    rig.node.inbox["unread"] =
        json!([message(5, "notice", "tabmesh", "operator", "You lost deploy.")]);
    rig.event(json!({ "type": "settled", "id": id(9) })).find("tabmesh says: You lost deploy.");
    assert!(rig.keys("&").all("stop").is_empty());
    rig.keys("y").asked("stop", json!({ "name": "reviewer" }));
    rig.keys("D").asked("deliver", json!({ "name": "reviewer" }));
}

#[test]
fn an_agent_is_started_from_a_form_that_survives_a_refusal() {
    let mut rig = Rig::small();
    rig.node.refused = "run";
    golden!("start", rig.keys("cscout\t\tvim 'a b'\tdesk\r"));
    rig.node.refused = "";
    rig.keys("\r")
        .asked("run", json!({ "name": "scout", "on": "desk", "command": ["vim", "a b"] }));
    rig.find("started scout on desk");
}

#[test]
fn inviting_says_what_it_grants_and_copies_the_command() {
    let mut rig = Rig::small();
    golden!("invite", rig.keys("I"));
    rig.keys("m").asked("invite", json!({ "mine": true }));
    assert_eq!(rig.effects, [Effect::Copy("tabmesh join --mine tabmesh1ticket".into())]);
}

#[test]
fn the_palette_finds_views_and_commands_and_help_lists_the_keys() {
    let mut rig = Rig::small();
    golden!("palette", rig.keys(" rev"));
    assert_eq!(rig.keys("\r").stream("attach").1["name"], "reviewer");
    rig.command(" ").keys("add a t\rShip\r").asked("task_add", json!({ "title": "Ship" }));
    golden!("help", rig.command("?"));
}

#[test]
fn the_mouse_picks_from_the_sidebar_and_from_lists() {
    let mut rig = Rig::wide();
    rig.click("Inbox").click("All 214");
    assert!(rig.all("show").is_empty());
    rig.click("All 214").asked("show", json!({ "id": id(2) }));
}

#[test]
fn a_task_shows_its_ignored_links_and_how_it_ended_before_it_was_reopened() {
    let mut rig = Rig::small();
    let mut tasks = json!([task(1, "Tax", "ready", None), task(2, "Feed", "ready", None)]);
    tasks[0]["ignored"] = json!([tasks[1]["id"]]);
    tasks[0]["earlier"] =
        json!([{ "by": "tester", "node": "desk", "failed": true, "note": "No rates.", "at": 0 }]);
    rig.node.replies = json!({ "task_list": tasks, "task_show": tasks[0] });
    rig.changed("task").keys("t").find("1 link ignored");
    golden!("reopened", rig.keys("\r"));
}

#[test]
fn lists_that_stop_short_say_so_and_the_board_goes_further_back() {
    let mut rig = Rig::small();
    let tasks = |count| {
        let numbered = |number| {
            let mut task = task(1, "Tax", "ready", None);
            task["id"] = id(number).into();
            task
        };
        (0..count).map(numbered).collect()
    };
    rig.node.replies["task_list"] = tasks(limits::TASKS);
    rig.node.inbox["totals"]["to_answer"] = 27.into();
    rig.changed("people").find("and 7 more");
    rig.keys("t").find("only the latest 1000; . shows older ones");
    rig.node.replies["task_list"] = tasks(limits::TASKS + 1);
    rig.keys(".").asked("task_list", json!({ "last": 2 * limits::TASKS }));
    assert!(!rig.frame().contains("only the latest"));
}

#[test]
fn nothing_looks_live_while_the_node_is_down() {
    let mut rig = Rig::wide();
    let live = rig.cell("● builder").fg;
    rig.node.down = true;
    let events = rig.stream("events").0;
    golden!("down", rig.feed(Input::Ended(events, gone())));
    assert_ne!(rig.cell("● builder").fg, live);
    rig.node.down = false;
    assert_eq!(rig.tick().cell("● builder").fg, live);
    rig.find("3 ms");
}
