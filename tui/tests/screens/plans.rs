//! Plugins' pages, panels and status line.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use ratatui::style::Color;
use serde_json::{Value, json};
use tabmesh_protocol::Size;
use tabmesh_tui::{Input, View};

use crate::{
    panels::{layout, show},
    plugins::{extended, extensions, offer},
    rig::{Rig, golden},
};

const SELECTED: Color = Color::Indexed(237);

fn at([x, y, width, height]: [u16; 4], mut item: Value) -> Value {
    item["rect"] = json!({ "x": x, "y": y, "width": width, "height": height });
    item
}

fn text(words: &str, wrap: bool) -> Value {
    json!({ "kind": "text", "lines": [[{ "text": words }]], "wrap": wrap })
}

/// A row for each name, which runs `todo NAME`.
fn table(names: &[&str]) -> Value {
    let row = |name: &&str| {
        let cells = json!([{ "text": name }, { "text": "open", "tone": "good" }]);
        json!({ "cells": cells, "command": format!("todo {name}") })
    };
    let note = json!({ "cells": [{ "text": "(a note)" }] });
    let rows = Vec::from_iter([note].into_iter().chain(names.iter().map(row)));
    json!({ "kind": "table", "header": ["Item", "State"], "rows": rows })
}

fn dashboard() -> Value {
    let prose = json!([[
        { "text": "A long line breaks between words, " },
        { "text": "and keeps its tones. 日本語の文も幅で折り返されます。", "tone": "bad" },
    ]]);
    json!({ "items": [
        at([0, 0, 40, 8], json!({ "kind": "box", "title": "Items" })),
        at([2, 1, 36, 6], table(&["alpha", "日本語の名前", "gamma"])),
        at([40, 0, 40, 8], json!({ "kind": "box", "title": "Notes" })),
        at([42, 1, 27, 6], json!({ "kind": "text", "lines": prose, "wrap": true })),
        at([2, 9, 36, 1], json!({ "kind": "gauge", "ratio": 0.25, "label": "1 of 4", "tone": "good" })),
        at([42, 9, 12, 1], text("This one is cut off", false)),
        at([2, 11, 20, 1], text("語語語語語語語語語語", false)),
        at([5, 11, 4, 1], text("over", false)),
        at([2, 13, 20, 3], table(&["delta"])),
    ] })
}

fn on_page(mut rig: Rig) -> Rig {
    rig = extended(rig);
    rig.node.replies["render"] = dashboard();
    rig.keys(":dashboard\r");
    rig
}

fn with_status(rig: &mut Rig) {
    let mut views = extensions()["views"].clone();
    let status = json!({ "plugin": "stock", "name": "cost", "title": "", "slot": "status" });
    views.as_array_mut().unwrap().push(status);
    offer(rig, json!({ "views": views, "revision": 20 }));
}

#[test]
fn a_page_draws_each_component_and_is_in_the_sidebar() {
    let rig = on_page(Rig::small());
    golden!("page", rig);
    let size = json!({ "cols": 80, "rows": 22 });
    rig.asked("render", json!({ "view": "dashboard", "agent": null, "size": size }));
    assert_eq!((rig.cell("keeps").fg, rig.cell("█").fg), (Color::Red, Color::Green));
    let mut rig = extended(Rig::wide());
    assert_eq!(*rig.click("Dashboard").app.view(), View::Page("dashboard".into()));
}

#[test]
fn rows_are_selected_by_keys_and_clicks_and_run_their_commands() {
    let mut rig = on_page(Rig::small());
    assert_eq!(rig.cell("alpha").bg, SELECTED);
    rig.keys("jjj\r").asked("run_command", json!({ "line": "todo delta", "agent": null }));
    assert_eq!(rig.click("gamma").all("run_command").len(), 1);
    rig.click("gamma").asked("run_command", json!({ "line": "todo gamma" }));

    let names = Vec::from_iter((0..50).map(|number| format!("item{number}")));
    let names = Vec::from_iter(names.iter().map(String::as_str).chain(["gamma"]));
    rig.node.replies["render"] = json!({ "items": [at([0, 0, 30, 5], table(&names))] });
    assert_eq!(offer(&mut rig, json!({ "revision": 2 })).cell("gamma").bg, SELECTED);
    assert_eq!(rig.keys("g").cell("item0").bg, SELECTED);
}

#[test]
fn only_what_shows_is_rendered_and_one_request_at_a_time() {
    let mut rig = on_page(Rig::small());
    rig.pause().slow = true;
    for revision in 2..9 {
        offer(&mut rig, json!({ "revision": revision })).find("alpha");
    }
    rig.feed(Input::Resize(Size { cols: 60, rows: 10 }));
    assert_eq!(rig.all("render").len(), 2);
    rig.slow = false;
    rig.tick().asked("render", json!({ "size": { "cols": 60, "rows": 8 } }));
    offer(rig.keys("w"), json!({ "revision": 9 }));
    assert_eq!(rig.all("render").len(), 3);
    assert_eq!(rig.keys("B").all("render").len(), 4);
}

#[test]
fn a_panel_opens_in_the_tab_once_and_follows_its_pane() {
    let mut rig = extended(Rig::small());
    let (mut opened, panel) = (layout(json!({})), json!({ "view": "todo", "title": "Todo" }));
    opened["pane"] = 1.into();
    (rig.node.replies["layout"], rig.node.replies["focus"]) = (opened.clone(), opened.clone());
    rig.node.replies["open"] = opened;
    rig.node.replies["render"] = json!({ "items": [at([1, 0, 40, 9], table(&["tests", "docs"]))] });
    rig.keys("2").output("the terminal").command(":").keys("todo\r");
    rig.asked("open", json!({ "agent": "reviewer", "view": "todo" }));
    show(&mut rig, layout(panel.clone()));
    let size = json!({ "cols": 80, "rows": 13 });
    rig.asked("render", json!({ "view": "todo", "agent": "reviewer", "size": size }));
    golden!("plugin-panel", rig);
    rig.keys("j\r").asked("run_command", json!({ "line": "todo docs", "agent": "reviewer" }));
    rig.keys("B").find("here, that is ctrl-b B");
    assert_eq!(rig.keys("qj").typed(), "j");
    assert_eq!(rig.click("docs").all("run_command").len(), 1, "that only took the keyboard");

    rig.node.replies["layout"] = layout(panel);
    assert_eq!(rig.command(":").keys("todo\r").all("open").len(), 1);
    show(&mut rig, layout(json!({ "view": "todo", "revision": 1 })));
    assert_eq!((rig.all("render").len(), rig.all("rows").len()), (2, 0));
    rig.command("X").asked("close", json!({ "pane": "1" }));
}

#[test]
fn the_status_line_takes_what_it_needs_beside_what_needs_you() {
    let mut rig = extended(Rig::small());
    assert!(rig.all("render").is_empty());
    let items = [at([0, 0, 8, 1], text("$1.20", false)), at([7, 0, 25, 1], text("計画", false))];
    rig.node.replies["render"] = json!({ "items": items });
    with_status(&mut rig);
    rig.asked("render", json!({ "view": null, "size": { "cols": 32, "rows": 1 } }));
    golden!("status", rig);
}

#[test]
fn an_error_shows_in_its_views_place_until_the_view_works() {
    let mut rig = on_page(Rig::small());
    rig.node.refused = "render";
    rig.node.refusal =
        "plugin mine: /home/ann/.tabmesh/lua/mine/board.lua:12: attempt to index a nil value";
    with_status(&mut rig);
    golden!("render-error", rig);
    assert!(rig.keys("\r").all("run_command").is_empty());
    rig.keys("w").click("board.lua:12").find("/home/ann/.tabmesh");
    rig.keys("\x1b").keys("B").node.refused = "";
    offer(&mut rig, json!({ "revision": 3 })).find("alpha");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_plan_at_any_size_breaks_it_or_draws_outside_its_view(
        items in prop::collection::vec(
            (prop::array::uniform4(prop_oneof![4 => 0..12u16, 1 => any::<u16>()]), 0..4, "[a 語é]{0,20}"),
            1..8,
        ),
        (cols, rows) in (1..40u16, 1..12u16),
        keys in select(&["", "jG", ":", ":t\t", "?", " "][..]),
    ) {
        let items = Vec::from_iter(items.into_iter().map(|(rect, kind, words)| at(rect, match kind {
            0 => text(&words, rect[0] % 2 == 0),
            1 => json!({ "kind": "box", "title": words }),
            2 => json!({ "kind": "gauge", "ratio": 1.5, "label": words }),
            _ => table(&[&words, "b"]),
        })));
        let mut rig = extended(Rig::new(cols, rows, ""));
        let bare = rig.keys("B").frame();
        rig.node.replies["render"] = json!({ "items": items });
        let drawn = offer(&mut rig, json!({ "revision": 2 })).frame();
        prop_assert_eq!(drawn.lines().next().filter(|_| rows > 1), bare.lines().next().filter(|_| rows > 1));
        with_status(&mut rig);
        let canvas = rig.keys(keys).app.draw();
        prop_assert!(canvas.cursor.is_none_or(|cursor| canvas.cells.area.contains(cursor)));
    }
}
