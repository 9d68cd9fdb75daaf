//! What reaches the terminal, and when.

use std::time::{Duration, Instant};

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use ratatui::style::{Color, Modifier};
use serde_json::json;
use tabmesh_protocol::Size;
use tabmesh_tui::{Input, Pace, changes};

use crate::{node::message, rig::Rig};

#[test]
fn a_frame_writes_only_what_changed() {
    let mut rig = Rig::small();
    let before = rig.keys("1").output("$ ").app.draw();
    assert_eq!(changes(Some(&before), &rig.tick().keys("x").app.draw()).unwrap(), b"");
    let echo = changes(Some(&before), &rig.output("x").app.draw()).unwrap();
    assert!(echo.contains(&b'x') && echo.len() < 100, "{:?}", String::from_utf8(echo));
}

#[test]
fn a_lone_change_is_drawn_at_once_and_the_next_a_frame_later() {
    let (mut pace, start) = (Pace::default(), Instant::now());
    let at = |milliseconds| start + Duration::from_millis(milliseconds);
    assert_eq!(pace.due(), None);
    // A key for a tab changes nothing until its echo comes.
    pace.stir(at(0));
    pace.looked(at(0), false);
    pace.stir(at(1));
    assert_eq!(pace.due(), Some(at(1)));
    pace.looked(at(1), true);
    (2..10).for_each(|moment| pace.stir(at(moment)));
    assert_eq!(pace.due(), Some(at(17)));
}

#[test]
fn text_from_peers_sends_nothing_to_the_terminal() {
    const HOSTILE: &str = "x\x1b]52;c;eA==\x07\u{9b}2J\u{202e}\r\x08y";
    let mut rig = Rig::wide();
    let ask = message(1, "ask", HOSTILE, "operator", HOSTILE);
    rig.node.inbox["to_answer"] = json!([ask]);
    (rig.node.posts, rig.node.agents[0]["held"]) = (vec![ask], HOSTILE.into());
    rig.node.agents[0]["roles"] = json!([HOSTILE]);
    rig.event(json!({ "type": "settled", "id": message(1, "", "", "", "")["id"] }));
    for keys in ["", "i", "\r", "\x1b", "#"] {
        let output = String::from_utf8(changes(None, &rig.keys(keys).app.draw()).unwrap()).unwrap();
        assert!(output.contains("52;c;eA=="), "it is shown as text");
        assert!(!output.replace("\x1b[", "").contains(|c: char| c.is_control() || c == '\u{202e}'));
    }
}

#[test]
fn the_theme_follows_the_background_unless_it_is_set() {
    const WHITE: &str = "\x1b]11;rgb:ffff/ffff/ffff\x1b\\";
    let selected =
        |settings, answer| Rig::new(80, 24, settings).keys(answer).cell("a dialog is open").bg;
    assert_eq!(selected("", "\x1b]11;rgb:1c/1c/1c\x07"), Color::Indexed(237));
    assert_eq!(selected("", WHITE), Color::Indexed(253));
    assert_eq!(selected("theme = 'dark'", WHITE), Color::Indexed(237));
}

#[test]
fn the_plain_theme_has_no_colour_and_still_shows_the_selection() {
    let mut rig = Rig::new(150, 24, "theme = 'plain'");
    assert!(rig.cell("a dialog is open").modifier.contains(Modifier::REVERSED));
    for keys in ["", "i", "t", "C", "P", "#", "\x02?"] {
        let cells = rig.keys(keys).app.draw().cells;
        assert!(
            cells.content().iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset))
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_keys_at_any_size_break_it_or_put_the_cursor_off_the_screen(
        steps in prop::collection::vec((
            prop_oneof![
                4 => "\x02?[ -~\r\t\x1b語]",
                1 => select(&["\x1b[A", "\x1b[5~", "\x7f", "\x1b[13;2u", "\x021", "\x02%\r", "\x02#"][..]).prop_map(String::from),
                1 => "\x1b\\[<(0|32|64|65);[1-9][0-9]?;[1-9][Mm]",
            ],
            prop::option::weighted(0.2, (prop_oneof![1..8u16, 1..160u16], 1..12u16)),
        ), 40),
    ) {
        let mut rig = Rig::small();
        for (keys, size) in steps {
            if let Some((cols, rows)) = size {
                rig.feed(Input::Resize(Size { cols, rows }));
            }
            if rig.keys(&keys).followed.iter().any(|followed| followed.1["op"] == "attach") {
                rig.output("語 words\r\n");
            }
            let canvas = rig.app.draw();
            prop_assert!(canvas.cursor.is_none_or(|cursor| canvas.cells.area.contains(cursor)));
        }
    }
}
