//! Golden frames of the agent's screen, from events and scripts of keys.

#![cfg(test)]

use std::time::Duration;

use serde_json::{Value, json};
use tabmesh_agent::{Answer, Effect, Ending, Entry, Event, Input, Request, Screen};
use tabmesh_protocol::Size;
use tabmesh_terminal::input::Parser;

const DIFF: &str = "--- src/net.rs\n+++ src/net.rs\n@@ -1,3 +1,3 @@\n fn retry() {\n-    loop { dial() }\n+    for _ in 0..3 { dial() }\n }\n";

fn screen(rows: u16) -> Screen {
    let mut screen = Screen::new(Size { cols: 72, rows }, Default::default());
    screen.update(Event::Ready { model: "ollama/qwen3".into() });
    screen
}

fn keys(screen: &mut Screen, script: &str) -> Vec<Effect> {
    Parser::default().read(script.as_bytes()).iter().filter_map(|key| screen.press(key)).collect()
}

fn record(screen: &mut Screen, entry: Value) {
    screen.update(Event::Recorded(serde_json::from_value::<Entry>(entry).unwrap()));
}

fn begin(screen: &mut Screen, prompt: &str) {
    screen.update(Event::Began);
    record(screen, json!({ "type": "prompt", "text": prompt }));
}

fn ask(screen: &mut Screen, command: &str) {
    screen.update(Event::Asked(Request {
        id: 7,
        tool: "bash".into(),
        subject: command.into(),
        input: json!({ "command": command }),
        diff: None,
        is_routine: false,
        only_reads: false,
        cwd: "/work".into(),
        turn: "1".into(),
    }));
}

fn frame(screen: &Screen) -> String {
    let cells = screen.draw().cells;
    let row = |row: ratatui::layout::Rect| {
        String::from_iter(row.positions().map(|at| cells[at].symbol()))
    };
    Vec::from_iter(cells.area.rows().map(|it| row(it).trim_end().to_owned())).join("\n")
}

fn runtime(input: Input) -> [Effect; 1] {
    [Effect::Runtime(input)]
}

#[test]
fn a_turn_shows_tools_diffs_and_markdown_as_it_streams_and_can_be_steered() {
    let mut screen = screen(32);
    assert_eq!(
        keys(&mut screen, "bound the rertx\x7f\x7f\x7ftry \r"),
        runtime(Input::Prompt("bound the retry".into()))
    );
    begin(&mut screen, "bound the retry");
    let result = |tool, subject, text: &str, failed, diff: Option<&str>| json!({ "type": "result", "tool": tool, "subject": subject, "text": text, "failed": failed, "diff": diff });
    record(&mut screen, result("edit", "src/net.rs", "changed", false, Some(DIFF)));
    record(&mut screen, result("bash", "cargo test", "1\n2\n3\n4\n5\n6", true, None));
    screen.update(Event::Context { used: 30, window: 200 });
    for piece in ["## Done\n\nThe **retry** ", "is bounded:\n\n- three tries\n- no `loop`"] {
        screen.update(Event::Streamed(piece.into()));
    }
    assert_eq!(keys(&mut screen, "make it five\r"), runtime(Input::Prompt("make it five".into())));
    screen.update(Event::Queued("make it five".into()));
    insta::assert_snapshot!("turn", frame(&screen));
    assert_eq!(keys(&mut screen, "\x1b"), runtime(Input::Cancel));
}

#[test]
fn a_request_shows_all_of_its_command_and_no_stray_key_allows_it() {
    let mut screen = screen(14);
    begin(&mut screen, "(tabmesh) ask from builder@laptop, id 7k2m9x4qd1ab, 3s ago:\n| Ship it?");
    keys(&mut screen, "wait, wh");
    ask(&mut screen, "cargo publish\r\x1b[2K\nrm -r target");
    insta::assert_snapshot!("request", frame(&screen));
    assert_eq!(
        keys(&mut screen, "y\r"),
        runtime(Input::Answer(7, Answer::Deny("wait, why".into())))
    );
    assert_eq!(keys(&mut screen, "\ry"), []);
    assert_eq!(keys(&mut screen, "ES \r"), runtime(Input::Answer(7, Answer::Allow)));
}

#[test]
fn retries_and_failures_give_their_cause() {
    let mut screen = screen(10);
    begin(&mut screen, "hello");
    screen.update(Event::Streamed("Hal".into()));
    screen.update(Event::Retrying {
        cause: "ollama (503): busy".into(),
        pause: Duration::from_secs(2),
    });
    insta::assert_snapshot!("retry", frame(&screen));
    let ending = Ending::Failed("ollama (503): busy; try again".into());
    screen.update(Event::Recorded(Entry::End { ending: ending.clone(), resets_at: None }));
    screen.update(Event::Ended(ending));
    insta::assert_snapshot!("failure", frame(&screen));
}

#[test]
fn a_view_that_is_scrolled_back_stays_while_more_comes() {
    let mut screen = screen(10);
    begin(&mut screen, &Vec::from_iter((1..=20).map(|line| format!("line {line}"))).join("\n"));
    keys(&mut screen, "\x1b[5~\x1b[200~two\r\nlines\x1b[201~");
    screen.update(Event::Streamed("later".into()));
    insta::assert_snapshot!("scrolled", frame(&screen));
    keys(&mut screen, "\x1b[6~\x1b[6~\x1b[6~");
    assert!(frame(&screen).contains("● later"));
}

#[test]
fn commands_are_told_from_paths_and_what_was_sent_or_dropped_can_be_recalled() {
    let mut screen = screen(10);
    assert_eq!(keys(&mut screen, "/Model  a/b\r"), runtime(Input::Model("a/b".into())));
    assert_eq!(keys(&mut screen, "/plan on\r"), [Effect::Command("plan on".into())]);
    assert_eq!(keys(&mut screen, "/etc/hosts?\r"), runtime(Input::Prompt("/etc/hosts?".into())));
    assert_eq!(
        keys(&mut screen, "draft\x1b[A\x03\x1b[A\r"),
        runtime(Input::Prompt("draft".into()))
    );
    assert_eq!(keys(&mut screen, "\x04"), runtime(Input::Quit));
}

#[test]
fn no_text_reaches_the_terminal_as_a_control_and_no_size_is_too_small() {
    const HOSTILE: &str = "x\x1b]52;c;eA==\x07\u{9b}2J\u{202e}\r日本y";
    let mut screen = screen(20);
    begin(&mut screen, HOSTILE);
    record(
        &mut screen,
        json!({ "type": "result", "tool": HOSTILE, "subject": HOSTILE, "text": HOSTILE, "failed": false }),
    );
    screen.update(Event::Streamed(HOSTILE.into()));
    screen.update(Event::Queued(HOSTILE.into()));
    let shown = frame(&screen);
    assert!(
        shown.contains("52;c;eA==")
            && !shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}', '\r'])
    );
    for (cols, rows) in (1..6).flat_map(|cols| (1..7).map(move |rows| (cols, rows))) {
        screen.resize(Size { cols, rows });
        keys(&mut screen, "\x1b[5~a");
        assert_eq!(frame(&screen).split('\n').count(), usize::from(rows));
    }
}
