use ratatui::style::Color;
use serde_json::json;
use tabmesh_protocol::{FromViewer, Size, ToViewer};
use tabmesh_tui::{Effect, Input, View};

use crate::rig::{PREFIX, Rig, golden, gone};

fn attached() -> Rig {
    let mut rig = Rig::small();
    rig.keys("2").output("");
    rig
}

#[test]
fn tabs_of_two_hosts_sit_side_by_side_and_keys_go_to_one() {
    let mut rig = Rig::wide();
    rig.keys("1").output("\x1b[38;2;1;2;3mtrue\x1b[m 日本語 e\u{301} end");
    let first = rig.stream("attach").0;
    golden!("side-by-side", rig.command("%").keys("reviewer\r").output("on desk$ "));
    assert_eq!((rig.cell("true").fg, rig.find("end").0), (Color::Rgb(1, 2, 3), 25 + 14));
    assert_eq!(rig.effects, [Effect::Send(first, FromViewer::Resize(Size { cols: 62, rows: 22 }))]);
    assert_eq!(rig.keys("ls\r").keys(PREFIX).keys(PREFIX).typed(), "ls\r\x02");
    assert_eq!(rig.app.draw().cursor, Some((25 + 63 + 9, 1).into()));
    assert!(!rig.command("o").command("z").frame().contains("on desk$"));
}

#[test]
fn the_mouse_goes_to_a_program_that_wants_it_in_its_own_cells() {
    let mut rig = Rig::wide();
    rig.keys("1").output("\r\n  here\x1b[?1000h\x1b[?1006h");
    assert_eq!(rig.click("  here").typed(), "\x1b[<0;1;2M\x1b[<0;1;2m");
    assert_eq!(
        rig.output("\x1b[?1000l\x1b[?1049h").keys("\x1b[<65;40;5M").typed(),
        "\x1b[B".repeat(3)
    );
}

#[test]
fn scrollback_is_searched_and_copied_without_a_key_reaching_the_program() {
    let mut rig = attached();
    rig.output(&String::from_iter((1..=200).map(|line| format!("row {line} (a+b)\r\n"))));
    golden!("scrollback", rig.command("[").keys("/7 (a+\rnnnnn"));
    assert_eq!(rig.keys("y").effects.pop(), Some(Effect::Copy("7 (a+".into())));
    rig.command("[").keys("gvjlly");
    assert_eq!(rig.effects.pop(), Some(Effect::Copy("row 1 (a+b)\nrow".into())));
    assert_eq!(rig.typed(), "");
    rig.keys(&"\x1b[<64;5;5M".repeat(10)).find("scrollback 30/");
    rig.keys("x").find("row 200");
    assert_eq!(rig.typed(), "x");
}

#[test]
fn a_drag_copies_and_a_click_does_not() {
    let mut rig = attached();
    assert_eq!(rig.output("copy these words").click("these").effects, []);
    rig.keys("\x1b[<0;6;2M\x1b[<32;10;2M\x1b[<0;10;2m");
    assert_eq!(rig.effects, [Effect::Copy("these".into())]);
}

#[test]
fn a_copy_and_a_notification_pass_and_a_clipboard_read_does_not() {
    let mut rig = attached();
    rig.output("\x1b]52;c;aGk=\x07\x1b]52;c;?\x07\x1b]9;4;1;50\x07\x1b]9;done\x07\x1b[6n");
    assert_eq!(rig.effects, [Effect::Copy("hi".into()), Effect::Notify("done".into())]);
    assert_eq!(rig.typed(), "");
}

#[test]
fn a_dead_link_greys_the_tab_drops_keys_and_recovers() {
    let mut rig = attached();
    assert_eq!(rig.output("\x1b[31mlast seen").cell("last seen").fg, Color::Indexed(1));
    golden!("unreachable", rig.set_state(0, "unreachable").keys("yd\r"));
    assert_ne!(rig.cell("last seen").fg, Color::Indexed(1));
    assert_eq!((rig.typed(), rig.effects.len()), (String::new(), 0));
    rig.set_state(0, "idle").find("last seen");
    assert!(!rig.output("fresh").frame().contains("last seen"));
    assert_eq!(rig.keys("y").typed(), "y");
}

#[test]
fn after_a_restart_of_the_node_events_resume_from_the_cursor_and_tabs_come_back() {
    let mut rig = attached();
    assert_eq!(rig.stream("events").1["since"], 40);
    rig.event(json!({ "type": "peer", "name": "desk", "online": true })).node.down = true;
    let (events, viewer) = (rig.stream("events").0, rig.stream("attach").0);
    rig.feed(Input::Ended(events, gone())).feed(Input::Ended(viewer, gone()));
    rig.tick().find("the node is down");
    rig.node.down = false;
    rig.node.agents[0]["state"] = "working".into();
    assert_eq!(rig.tick().stream("events").1["since"], 41);
    rig.output("back").find("reviewer on desk  ● working");
    assert!(!rig.frame().contains("down"));
}

#[test]
fn an_ended_tab_keeps_its_screen_and_offers_to_start_again() {
    let mut rig = attached();
    let viewer = rig.output("it broke").stream("attach").0;
    golden!(
        "exited",
        rig.feed(Input::Shown(viewer, ToViewer::Exited(3))).set_state(0, "stopped").tick()
    );
    for meant_for_the_program in ["pecho WRONG", "1ls", "tod", "q1ls", "w Xq"] {
        assert_eq!(rig.keys(meant_for_the_program).typed(), "");
        assert_eq!(rig.app.sides, [View::Tab("reviewer".into())]);
        assert!(rig.effects.is_empty() && rig.app.dialogs.is_empty());
    }
    rig.keys("\r\r").asked("run", json!({ "name": "reviewer", "on": "desk" }));
    rig.set_state(1, "stopped").command("3").find("its last words");
}

#[test]
fn a_half_drawn_update_is_not_shown_and_an_unfinished_one_is_not_kept_for_ever() {
    let mut rig = attached();
    assert!(!rig.output("\x1b[?2026hhalf").frame().contains("half"));
    rig.tick().find("half");
}

#[test]
fn output_that_breaks_the_emulator_costs_only_a_fresh_screen() {
    let mut rig = attached();
    rig.output(&"\x1b[>1u".repeat(5_000)).output("alive").find("alive");
    assert!(matches!(rig.effects[..], [Effect::Send(_, FromViewer::Resize(_))]));
}
