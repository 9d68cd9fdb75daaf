use ratatui::style::Color;
use serde_json::{Value, json};
use tabmesh_protocol::{FromViewer, Size};
use tabmesh_tui::{Effect, Input};

use crate::rig::{Rig, golden};

/// Shows a terminal above a panel, and gives the panel these fields.
fn lay_out(rig: &mut Rig, fields: Value) {
    show(rig, layout(fields));
}

pub fn show(rig: &mut Rig, layout: Value) {
    rig.feed(Input::Item(rig.stream("follow_layout").0, layout));
}

pub fn layout(fields: Value) -> Value {
    let rect = |y, height| json!({ "x": 0, "y": y, "width": 80, "height": height });
    let pane = |id, title, rect, inner| {
        json!({
            "id": id, "title": title, "rect": rect, "inner": inner, "rows": 0, "overflow_rows": 0,
            "revision": 0, "pointed": 0,
        })
    };
    let mut panel = pane(1, "a.rs", rect(8, 14), rect(9, 13));
    panel.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let panes = [pane(0, "", rect(0, 8), rect(0, 8)), panel];
    json!({ "size": Size::default(), "focus": 0, "panes": panes, "unsent": 2 })
}

fn selection(revision: u32, anchor: usize, cursor: usize) -> Value {
    json!({ "revision": revision, "width": 80, "anchor": anchor, "cursor": cursor })
}

/// The file has changed, and the node has found the selection there.
fn change(rig: &mut Rig, revision: u32, selection: Value) {
    rig.node.replies["rows"] = Value::Null;
    let mut rows = rig.node.answer(&json!({ "op": "rows", "count": 60 }));
    (rows["revision"], rows["selection"]) = (revision.into(), selection);
    rig.node.replies["rows"] = rows;
    lay_out(rig, json!({ "revision": revision }));
}

fn in_panel() -> Rig {
    let mut rig = Rig::small();
    rig.keys("2").output("the terminal");
    lay_out(&mut rig, json!({}));
    rig.command("o");
    rig
}

#[test]
fn a_panel_takes_its_share_of_the_terminal_and_then_the_keyboard() {
    let mut rig = in_panel();
    golden!("panel", rig.keys("jj"));
    assert!(matches!(
        rig.effects[..],
        [Effect::Send(_, FromViewer::Resize(Size { cols: 80, rows: 8 }))]
    ));
    rig.asked("focus", json!({ "agent": "reviewer", "pane": "1" }));
    assert_eq!(
        rig.keys("vjy").effects.pop(),
        Some(Effect::Copy("let line = 3;\nlet line = 4;".into()))
    );
    assert_eq!(rig.keys("qj").typed(), "j");
    rig.command("o").command("X").asked("close", json!({ "pane": "1" }));
    assert_eq!(rig.keys("j").typed(), "j");
}

#[test]
fn a_long_file_is_fetched_only_around_what_shows() {
    let mut rig = in_panel();
    rig.keys("G").find("let line = 50000;");
    rig.keys("/= 42000\r").find("let line = 42000;");
    rig.asked("find", json!({ "text": "= 42000", "from": 49_999, "backwards": false }));
    rig.keys(&"\x1b[6~".repeat(3)).find("let line = 42033;");
    let fetched: u64 = rig.all("rows").iter().map(|rows| rows["count"].as_u64().unwrap()).sum();
    assert!(fetched < 500, "{fetched}");
}

#[test]
fn a_tail_stays_at_its_end_until_it_is_scrolled() {
    let mut rig = in_panel();
    rig.keys("G").node.lines += 10;
    lay_out(&mut rig, json!({ "format": "tail", "revision": 1 }));
    rig.find("let line = 50010;");
    rig.keys("g").node.lines += 10;
    lay_out(&mut rig, json!({ "format": "tail", "revision": 2 }));
    rig.find("let line = 1;");
}

#[test]
fn lines_are_quoted_before_the_comment_is_written_and_the_review_is_submitted() {
    let mut rig = in_panel();
    golden!("comment", rig.keys("jvjjrWhy three?"));
    let add =
        json!({ "agent": "reviewer", "pane": "1", "selection": selection(0, 1, 3), "text": "" });
    rig.asked("comment_add", add);
    rig.keys("\r").asked("comment_edit", json!({ "id": 5, "text": "Why three?" }));
    rig.keys("r").keys("\x1b").asked("comment_edit", json!({ "id": 5, "text": "" }));
    rig.command("S").find("Send 2 comments to reviewer");
    rig.keys("Nearly.\r").asked("review_submit", json!({ "agent": "reviewer", "text": "Nearly." }));
}

#[test]
fn a_comment_that_outruns_a_slow_link_is_kept_once() {
    let mut rig = in_panel();
    rig.slow = true;
    rig.keys("rdone quickly\r").slow = false;
    rig.tick().asked("comment_add", json!({ "text": "done quickly" }));
    rig.asked("comment_edit", json!({ "id": 5, "text": "" }));
}

#[test]
fn others_move_the_keyboard_only_while_it_rests() {
    let mut rig = in_panel();
    let mut moved = layout(json!({}));
    moved["focus"] = 1.into();
    rig.keys("qec").tick().tick().tick().tick();
    show(&mut rig, moved.clone());
    assert_eq!(rig.keys("ho").typed(), "echo");

    lay_out(&mut rig, json!({}));
    rig.tick().tick().tick().tick().tick();
    show(&mut rig, moved);
    assert_eq!(rig.keys("pecho 1").typed(), "");
    rig.find("reviewer on desk");
}

#[test]
fn keys_meant_for_a_panel_that_has_closed_do_not_reach_the_terminal() {
    let mut rig = in_panel();
    let mut closed = layout(json!({}));
    closed["panes"].as_array_mut().unwrap().pop();
    show(&mut rig, closed);
    rig.find("the panel was closed");
    assert_eq!(rig.tick().tick().tick().tick().keys("\r").typed(), "");
    rig.find("the panel was closed");
    assert_eq!(rig.tick().keys("\r").typed(), "\r");
}

#[test]
fn a_selection_goes_where_the_node_finds_its_lines_or_is_dropped_with_a_word() {
    let mut rig = in_panel();
    change(rig.keys("jvj"), 1, selection(1, 6, 7));
    rig.asked("rows", json!({ "selection": selection(0, 1, 2) }));
    rig.keys("r").asked("comment_add", json!({ "selection": selection(1, 6, 7) }));

    change(rig.keys("\x1b").keys("vj"), 2, Value::Null);
    rig.find("the selected lines have changed");
    assert_eq!(rig.keys("y").effects.pop(), Some(Effect::Copy("let line = 9;".into())));
}

#[test]
fn a_selection_that_grows_while_the_node_is_asked_is_asked_about_again() {
    let mut rig = in_panel();
    rig.keys("jv").slow = true;
    change(&mut rig, 1, selection(1, 6, 6));
    rig.keys("j").slow = false;
    rig.tick().asked("rows", json!({ "selection": selection(0, 1, 2) }));
}

#[test]
fn a_comment_on_refused_lines_says_why_at_once_and_is_kept_as_a_draft() {
    let mut rig = in_panel();
    (rig.node.refused, rig.node.refusal) = ("comment_add", "two files");
    rig.keys("vjr").find("two files");
    rig.keys("Well put\r").find("two files");
    let drafts = rig.keys("\x1b").app.unsent();
    assert_eq!(Vec::from_iter(drafts.iter().map(|draft| draft.text())), ["Well put"]);
}

#[test]
fn a_changed_line_has_the_colours_of_its_code_on_that_of_its_change() {
    let mut rig = in_panel();
    let spans = json!([{ "text": "+", "role": "added" }, { "text": "while", "role": "keyword" }]);
    let row = json!({ "spans": spans, "highlighted": false, "change": "added" });
    let rows = json!([{ "spans": [], "highlighted": false }, row]);
    rig.node.replies["rows"] = json!({ "from": 0, "total": 2, "revision": 1, "rows": rows });
    lay_out(&mut rig, json!({ "revision": 1 }));
    let [sign, word] = ["+while", "while"].map(|text| rig.cell(text));
    assert!(sign.fg != word.fg && sign.bg == word.bg && word.bg != Color::Reset);
}
