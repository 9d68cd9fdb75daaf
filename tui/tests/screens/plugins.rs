//! What plugins add: the `:` line, keys and themes.

use ratatui::style::Color;
use serde_json::{Value, json};
use tabmesh_protocol::{Code, Error};
use tabmesh_tui::{Input, View};

use crate::rig::{Rig, UP, golden, gone};

pub fn extensions() -> Value {
    let command = |name, description| json!({ "plugin": "stock", "name": name, "description": description, "for_agent": false });
    let view = |name, title, slot| json!({ "plugin": "stock", "name": name, "title": title, "slot": slot });
    json!({
        "revision": 1,
        "commands": [
            command("theme", "Choose a theme"),
            command("todo", "Add to this agent's list"),
            command("undo", "Take back the edits of this agent's last turn, keeping your own"),
        ],
        "keys": [
            { "key": "B", "line": "dashboard" }, { "key": "ctrl-g", "line": "theme next" },
            { "key": "w", "line": "undo" }, { "key": "no key", "line": "undo" },
        ],
        "views": [view("dashboard", "Dashboard", "page"), view("todo", "Todo", "panel")],
        "dialogs": [],
    })
}

/// The usual extensions, with these fields replaced.
pub fn offer(rig: &mut Rig, fields: Value) -> &mut Rig {
    let mut extensions = extensions();
    extensions.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    rig.feed(Input::Item(rig.stream("follow_extensions").0, extensions))
}

pub fn extended(mut rig: Rig) -> Rig {
    rig.node.replies = json!({ "run_command": "", "render": { "items": [] } });
    offer(&mut rig, json!({}));
    rig
}

#[test]
fn the_line_completes_names_and_runs_a_command_on_the_selected_agent() {
    let mut rig = extended(Rig::small());
    golden!("line", rig.keys(":t\t"));
    rig.node.replies["run_command"] = "the theme is nord".into();
    rig.keys("nord\r").asked("run_command", json!({ "line": "theme nord", "agent": "tester" }));
    rig.find("the theme is nord");
    rig.keys("1").output("").command(":").keys(" :UN\r");
    rig.asked("run_command", json!({ "line": "undo", "agent": "builder" }));
    rig.command(":")
        .keys("Todo  Fix  It \r")
        .asked("run_command", json!({ "line": "todo Fix  It" }));
    rig.command(":").keys("t\t\t\x1b[Z").find(":theme");
    rig.click("Todo (panel)").keys("ship\r").asked("run_command", json!({ "line": "todo ship" }));
    assert_eq!(rig.typed(), "");
}

#[test]
fn built_in_actions_and_agents_have_names_on_the_line() {
    let mut rig = extended(Rig::small());
    rig.keys(":tasks\r").find("━ Tasks");
    rig.keys(":zoom in\r").find(":zoom takes no argument");
    rig.keys(":agent nobody\r").find("\"nobody\" names no one agent");
    assert_eq!(*rig.keys(":agent Reviewer\r").app.view(), View::Tab("reviewer".into()));
    assert!(rig.all("run_command").is_empty());
}

#[test]
fn a_command_that_fails_says_why_and_comes_back_with_up() {
    let mut rig = extended(Rig::small());
    (rig.node.refused, rig.node.refusal) = ("run_command", "init.lua:7: no theme is named nrod");
    rig.keys(":theme nrod\r").find("init.lua:7: no theme is named nrod; do this");
    rig.keys(":").keys(UP).keys("\x17nord\r").asked("run_command", json!({ "line": "theme nord" }));
    rig.node.down = true;
    rig.keys(":undo\r").find(":undo may have run");
}

#[test]
fn a_long_answer_opens_in_a_box_unless_the_person_has_gone_on_typing() {
    let mut rig = extended(Rig::small());
    rig.node.replies["run_command"] = "Restored 2 files:\na.rs\nb.rs".into();
    golden!("answer", rig.keys(":undo\r"));
    rig.keys("\x1b").keys("1").output("").slow = true;
    rig.command(":").keys("undo\rab").find(":undo…");
    rig.slow = false;
    assert_eq!(rig.tick().keys("c").typed(), "abc");
    rig.command("a").find("b.rs");
}

#[test]
fn the_palette_and_the_help_list_what_plugins_add() {
    let mut rig = extended(Rig::small());
    golden!("plugin-palette", rig.keys(" "));
    rig.keys("choose a th\r").asked("run_command", json!({ "line": "theme" }));
    rig.keys(" todo: add\rship\r").asked("run_command", json!({ "line": "todo ship" }));
    golden!("plugin-help", rig.keys("?\x1b[6~\x1b[6~jjjjjj"));
    rig.keys("\x1b").keys("%dash\r");
    assert_eq!(rig.app.sides[1], View::Page("dashboard".into()));
}

#[test]
fn a_plugins_key_works_only_where_it_is_free() {
    let mut rig = extended(Rig::small());
    assert_eq!(*rig.keys("B").app.view(), View::Page("dashboard".into()));
    rig.keys("w").find("Needs you");
    assert_eq!(rig.keys("1").output("").keys("B\x07").typed(), "B\x07");
    rig.command("#").keys("B\x07").find("› B");
    assert!(rig.all("run_command").is_empty());
    rig.command("\x07").asked("run_command", json!({ "line": "theme next" }));

    let mut rig = extended(Rig::new(80, 24, "[keys]\noverview = 'B'"));
    assert_ne!(*rig.keys("B").app.view(), View::Page("dashboard".into()));
    rig.keys("w").asked("run_command", json!({ "line": "undo" }));
}

#[test]
fn extensions_are_followed_again_after_a_restart_and_an_older_node_has_none() {
    let mut rig = extended(Rig::small());
    let (events, first) = (rig.keys("B").stream("events").0, rig.stream("follow_extensions").0);
    rig.feed(Input::Ended(first, gone())).feed(Input::Ended(events, gone())).tick();
    let second = rig.stream("follow_extensions").0;
    assert_ne!(first, second);
    let before = rig.all("render").len();
    offer(&mut rig, json!({ "revision": 0 }));
    assert_eq!(rig.all("render").len(), before + 1);

    rig.feed(Input::Ended(second, Error::new(Code::Usage, "unknown op", "upgrade"))).pause();
    assert_eq!(rig.stream("follow_extensions").0, second);
    rig.find("No plugin offers this page now");
    assert_eq!(rig.keys("w").frame(), Rig::small().frame());
}

fn themed(settings: &str, env: &[(&str, &str)]) -> Rig {
    let mut rig = Rig::new(80, 24, settings);
    rig.app.origin.env.extend(env.iter().map(|&(name, value)| (name.into(), value.into())));
    let colours = json!({
        "background": "#2e3440", "surface": "#3b4252", "selection": "#005f87", "text": "#ECEFF4",
        "warning": "#ffd700", "good": "green",
    });
    offer(&mut rig, json!({ "theme": { "name": "nord", "dark": true, "colours": colours } }));
    rig
}

#[test]
fn a_theme_recolours_all_but_a_program_that_expects_the_opposite_background() {
    let mut rig = themed("", &[("COLORTERM", "truecolor")]);
    let (text, ground) = (Color::from_u32(0xeceff4), Color::from_u32(0x2e3440));
    assert_eq!((rig.cell("Channels").fg, rig.cell("Channels").bg), (text, ground));
    assert_eq!(rig.cell("a dialog is open").bg, Color::from_u32(0x005f87));
    assert_eq!(rig.cell("▲").fg, Color::from_u32(0xffd700));
    assert_eq!(rig.cell("help").bg, Color::from_u32(0x3b4252));
    assert_eq!(rig.keys("c").cell("Start an agent").bg, Color::from_u32(0x3b4252));
    let cell = rig.keys("\x1b").keys("1").output("its own").cell("its own");
    assert_eq!((cell.fg, cell.bg), (text, ground));
    let cell = rig.keys("\x1b]11;rgb:ffff/ffff/ffff\x07").cell("its own");
    assert_eq!((cell.fg, cell.bg), (Color::Reset, Color::Reset));
    offer(&mut rig, json!({}));
    assert_eq!(rig.command("w").app.draw().cells[(0, 1)].bg, Color::Reset);
}

#[test]
fn a_theme_has_the_nearest_of_256_colours_and_yields_to_a_wish_for_none() {
    let rig = themed("", &[]);
    assert_eq!(rig.cell("a dialog is open").bg, Color::Indexed(24));
    assert_eq!(rig.cell("▲").fg, Color::Indexed(220));
    assert_eq!(rig.cell("Channels").bg, Color::Indexed(237));
    for rig in [themed("theme = 'plain'", &[]), themed("", &[("NO_COLOR", "1")])] {
        let cells = rig.app.draw().cells;
        assert!(cells.content().iter().all(|it| (it.fg, it.bg) == (Color::Reset, Color::Reset)));
    }
}
