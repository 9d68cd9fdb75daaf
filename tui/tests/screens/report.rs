//! The report, and its charts.

use ratatui::style::Color;
use serde_json::{Value, json};
use tabmesh_protocol::Size;
use tabmesh_tui::Input;

use crate::{
    node::{NOW, offers, task},
    projects::BASE,
    rig::{Rig, golden},
};

const HOUR: u64 = 3_600_000;
const SINCE: u64 = NOW - 12 * HOUR;

/// From stretches that end now: what it did, in which words, and for how many hours.
fn agent(name: &str, node: &str, state: &str, night: &[(&str, &str, u64)]) -> Value {
    let mut at = NOW - night.iter().map(|it| it.2 * HOUR).sum::<u64>();
    let timeline = Vec::from_iter(night.iter().map(|&(doing, _, hours)| {
        at += hours * HOUR;
        json!({ "since": at - hours * HOUR, "until": at, "doing": doing })
    }));
    let spent = |&(doing, label, hours): &(&str, &str, u64)| json!({ "doing": doing, "label": label, "millis": hours * HOUR });
    json!({
        "name": name, "node": node, "state": state, "finished": [], "answered": 0, "to_land": [],
        "used": { "series": [] }, "time": Vec::from_iter(night.iter().map(spent)),
        "timeline": timeline,
    })
}

fn night() -> Value {
    let used = json!({
        "input": 1_150_000, "cached": 8_400_000, "output": 96_400, "cost": 4.1,
        "series": [120_000, 400_000, 310_000, 250_000, 166_399, 0, 0, 0, 0, 0, 0, 1],
    });
    let stretches = [
        ("working", "working", 5),
        ("usage_limit", "at its usage limit", 3),
        ("awaits_answer", "blocked on reviewer", 2),
        ("idle", "idle", 2),
    ];
    let mut builder = agent("builder", "laptop", "working", &stretches);
    builder["used"] = used.clone();
    builder["finished"] = json!([
        { "task": "1abcdefghjkm", "title": "Reproduce the storm", "failed": false,
          "note": "It takes 3 clients.", "at": SINCE + 2 * HOUR },
        { "task": "5abcdefghjkm", "title": "Migrate", "failed": true, "note": "", "at": NOW - HOUR },
    ]);
    builder["to_land"] = json!([{
        "name": "1abcdefghjkm", "task": "1abcdefghjkm", "title": "Reproduce the storm",
        "changes": { "base": BASE, "files": 2, "added": 12, "removed": 3 }, "command": "",
    }]);
    let stretches = [("awaits_you", "blocked on you", 4), ("paused", "paused", 2)];
    let mut tester = agent("tester", "desk", "blocked", &stretches);
    tester["answered"] = 2.into();
    let mut failed = task(5, "Migrate", "failed", None);
    failed["actions"] = offers(&["reopen"]);
    failed["why"] = json!({
        "cause": "failed", "agents": [], "tasks": [], "offers": 1, "needs_you": true,
        "reason": "builder could not do it, as the old database refuses every connection; reopen it",
    });
    json!({
        "since": SINCE, "until": NOW, "step": HOUR, "agents": [builder, tester], "used": used,
        "tasks": [failed], "has_more_tasks": false, "offline": ["cloud"],
        "needs": { "approvals": [], "stalled": [], "requests": [], "mail": [], "count": 0 },
    })
}

fn morning(rows: u16, settings: &str) -> Rig {
    let mut rig = Rig::new(80, rows, settings);
    rig.node.replies["report"] = night();
    rig.keys("Y");
    rig
}

#[test]
fn the_report_tells_the_night_without_any_colour() {
    let rig = morning(42, "theme = 'plain'");
    golden!("report", rig);
    rig.find("used unknown");
    assert!(rig.app.draw().cells.content().iter().all(|cell| cell.fg == Color::Reset));
    assert_eq!(rig.frame(), morning(42, "").frame(), "colour adds no words or shapes");
}

#[test]
fn nothing_needs_you_only_if_no_task_does_either() {
    let mut rig = morning(42, "");
    (rig.node.agents[1]["needs_you"], rig.node.inbox["to_answer"]) = (false.into(), json!([]));
    assert!(!rig.changed("people").frame().contains("Nothing needs you"));
    rig.find("1 for you");
    rig.node.replies["report"]["tasks"] = json!([]);
    rig.keys("wY").find("Nothing needs you.");
}

#[test]
fn a_small_screen_scrolls_to_every_row() {
    let mut rig = morning(24, "");
    let mut seen = rig.frame();
    for _ in 0..12 {
        seen += &rig.keys("j").frame();
    }
    for row in morning(42, "").frame().lines().skip(1).take(39) {
        assert!(seen.contains(row.trim_start_matches(['▎', ' '])), "{row}");
    }
    for cols in 1..40 {
        rig.feed(Input::Resize(Size { cols, rows: 50 })).frame();
    }
}

#[test]
fn the_report_opens_by_name_too_and_its_period_can_be_chosen() {
    for keys in [":report\r", " report\r"] {
        let mut rig = Rig::small();
        rig.keys(keys).find("You had no agents in this period.");
        rig.asked("report", json!({ "since": null }));
    }
    let mut rig = morning(24, "");
    golden!("report-period", rig.keys("."));
    rig.keys("2").asked("report", json!({ "since": NOW - 8 * HOUR }));
}

#[test]
fn a_row_leads_to_its_task_its_diff_or_its_landing() {
    let mut rig = morning(24, "");
    let changes = &night()["agents"][0]["to_land"][0]["changes"];
    rig.node.replies["land"] = json!({
        "name": "1abcdefghjkm", "folder": "/home/me/blog", "branch": "main", "commit": BASE,
        "landed": true, "withheld": [], "changes": changes,
    });
    rig.keys("jj\r").asked("task_show", json!({ "id": "1abcdefghjkm" }));
    rig.keys("\r").keys("jj\r").asked("diff", json!({ "name": "1abcdefghjkm" }));
    rig.keys("L").asked("land", json!({ "name": "1abcdefghjkm", "dry_run": true }));
    rig.node.replies["report"]["agents"][0]["to_land"] = json!([]);
    rig.keys("y").asked("land", json!({ "name": "1abcdefghjkm", "dry_run": false }));
    rig.keys("\rg").find("0 to land");
    rig.keys("GkkO").asked("task_reopen", json!({ "id": "5abcdefghjkm" }));
}

#[test]
fn the_report_is_fetched_only_while_it_shows_and_once_for_many_events() {
    let mut rig = Rig::small();
    assert!(rig.changed("task").feed(Input::Tick(NOW + 60_000)).all("report").is_empty());
    let mut rig = morning(24, "");
    assert_eq!(rig.feed(Input::Tick(NOW + 5_000)).all("report").len(), 1, "nothing has happened");
    rig.changed("usage").changed("usage").set_state(0, "working");
    assert_eq!(rig.feed(Input::Tick(NOW + 10_000)).all("report").len(), 2);
    assert_eq!(rig.feed(Input::Tick(NOW + 70_000)).all("report").len(), 3, "time has passed");
}

#[test]
fn a_task_says_why_it_is_not_done_on_the_board_and_when_opened() {
    let (mut rig, failed) = (Rig::small(), &night()["tasks"][0]);
    (rig.node.replies["task_list"], rig.node.replies["task_show"]) =
        (json!([failed]), failed.clone());
    golden!("task-why", rig.changed("task").keys("t"));
    rig.keys("\r").find("builder could not do it, as the old database refuses");
}
