use serde_json::{Value, json};
use tabmesh_tui::Effect;

use crate::{
    node::{id, offers, task},
    panels::{layout, show},
    projects::{BASE, with_projects},
    rig::{Rig, golden},
};

fn on_coder() -> Rig {
    let mut rig = with_projects(Rig::small());
    rig.app.origin.env.insert("PATH".into(), "/bin".into());
    let mut opened = layout(json!({}));
    opened["pane"] = 1.into();
    rig.node.replies = json!({
        "layout": layout(json!({})), "focus": opened, "open": opened,
        "land": {
            "name": "blog/coder", "folder": "/home/me/blog", "branch": "main", "commit": BASE,
            "landed": true, "check": "cargo test", "withheld": [".env"],
            "changes": { "base": BASE, "files": 2, "added": 12, "removed": 3 },
        },
    });
    rig
}

fn work_panel() -> Value {
    let mut layout = layout(json!({ "title": "work since 01234567" }));
    layout["focus"] = 1.into();
    layout
}

fn catch_up(rig: &mut Rig) -> &mut Rig {
    rig.slow = false;
    rig.tick()
}

#[test]
fn work_goes_from_diff_to_comment_to_landing() {
    let mut rig = on_coder();
    rig.keys("V").asked("open", json!({ "agent": "blog/coder", "diff": BASE }));
    show(&mut rig, work_panel());
    golden!("work", rig);
    rig.keys("rWhy?\r").asked("comment_add", json!({ "agent": "blog/coder", "pane": "1" }));

    golden!("land", rig.command("L"));
    rig.keys("\r").asked("land", json!({ "name": "blog/coder", "dry_run": true }));
    let real = json!({ "name": "blog/coder", "dry_run": false, "caller_env": { "PATH": "/bin" } });
    rig.keys("y").asked("land", real);
    golden!("landed", rig);
}

#[test]
fn an_agent_has_one_panel_of_its_work() {
    let mut rig = on_coder();
    rig.slow = true;
    assert_eq!(catch_up(rig.keys("VV")).all("open").len(), 1);
    rig.node.replies["layout"] = work_panel();
    assert_eq!(rig.command("V").all("open").len(), 1);
    assert!(rig.all("close").is_empty());

    rig.node.agents[3]["changes"]["base"] = "fedcba9876".into();
    rig.changed("branch").command("V").asked("close", json!({ "pane": "1" }));
    rig.asked("open", json!({ "diff": "fedcba9876" }));
}

#[test]
fn a_diff_that_cannot_be_opened_says_why_and_can_be_tried_again() {
    let mut rig = on_coder();
    rig.node.refused = "layout";
    rig.keys("V").find("no; do this");
    rig.node.refused = "";
    assert_eq!(rig.keys("V").all("open").len(), 1);
    rig.command("w").keys("GkV").find("that does not apply to scout");
}

#[test]
fn a_confirmation_that_comes_after_another_key_is_dropped() {
    let mut rig = on_coder();
    rig.slow = true;
    assert_eq!(catch_up(rig.keys("Lj")).keys("y").all("land").len(), 1);
}

#[test]
fn a_landing_leaves_the_screen_free_and_its_failure_waits_for_whoever_is_typing() {
    let mut rig = on_coder();
    rig.keys("1").output("").command("L");
    (rig.slow, rig.node.refused) = (true, "land");
    rig.node.refusal = "the check failed:\n\x1b[2Jone\ntwo\nthree\nfour\ntest tax ... FAILED";
    assert_eq!(rig.keys("yls").typed(), "ls");
    rig.find("landing blog/coder…");
    rig.command("d").find("Quitting calls off landing blog/coder.");

    assert_eq!(catch_up(rig.keys("\x1b")).keys("\r").typed(), "\r");
    assert_eq!(rig.effects, [Effect::Notify("blog/coder did not land".into())]);
    rig.find("blog/coder did not land: ctrl-b a");
    golden!("not-landed", rig.command("a"));
}

#[test]
fn a_finished_task_is_read_and_landed() {
    let mut rig = on_coder();
    let mut done = task(1, "Tax", "done", None);
    (done["work"], done["actions"]) = (id(5).into(), offers(&["diff", "land", "edit", "delete"]));
    rig.node.replies["task_list"] = json!([done]);
    rig.node.replies["diff"] = json!({
        "base": BASE, "files": 1, "added": 1, "removed": 1, "paths": [], "withheld": [],
        "patch": "diff --git a/tax b/tax\n@@ -1 +1 @@\n-19\n+20\x1b[2J\n",
        "lines": [
            [{ "text": "diff --git a/tax b/tax", "role": "heading" }],
            [{ "text": "@@ -1 +1 @@", "role": "hunk" }],
            [{ "text": "-", "role": "removed" }, { "text": "19", "role": "number" }],
        ],
    });
    rig.changed("task").keys("t").find("V diff  L land");
    golden!("task-diff", rig.keys("V"));
    rig.asked("diff", json!({ "colour": true }));
    let [sign, number, added] = ["-19", "19", "+20"].map(|text| rig.cell(text));
    assert!(sign.fg != number.fg && sign.bg == number.bg && added.bg != sign.bg);
    rig.keys("qLy")
        .asked("land", json!({ "name": "1abcdefghjkm", "dry_run": false, "if_match": "land" }));
}

#[test]
fn an_agent_is_moved_from_the_palette() {
    let mut rig = on_coder();
    rig.node.replies["move"] =
        json!({ "name": "blog/coder", "node": "laptop", "pid": 9, "notes": [] });
    rig.keys(" move this\r\r")
        .asked("move", json!({ "name": "blog/coder", "to": "laptop", "if_match": "move" }));
    rig.find("It now runs on laptop.");
}

#[test]
fn an_agent_moves_only_to_where_the_node_offers() {
    let mut rig = on_coder();
    rig.node.agents[3]["actions"] = json!({ "move": { "choices": ["attic"] } });
    rig.changed("branch").keys(" move this\r\r").asked("move", json!({ "to": "attic" }));
}

#[test]
fn work_that_is_offered_before_it_is_counted_is_read_as_a_patch() {
    let mut rig = on_coder();
    (rig.node.agents[3]["changes"], rig.node.agents[3]["actions"]) =
        (Value::Null, offers(&["diff"]));
    rig.node.replies["diff"] = json!({
        "base": BASE, "files": 1, "added": 1, "removed": 0, "paths": [], "withheld": [],
        "patch": "+early\n",
    });
    rig.changed("branch").find("V diff");
    rig.keys("V").find("+early");
}

#[test]
fn a_tab_follows_the_layout_of_its_agents_new_host() {
    let mut rig = on_coder();
    let before = rig.keys("1").stream("follow_layout").0;
    rig.node.agents[3]["node"] = "laptop".into();
    assert_ne!(rig.set_state(3, "idle").stream("follow_layout").0, before);
}
