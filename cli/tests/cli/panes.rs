//! The split tree: its verbs, frames, and who may do what.

use std::{io::Read, net::Shutdown, time::Duration};

use serde_json::json;
use tabmesh_protocol::{Client, Home, Size, request::FollowLayout};

use crate::{
    mcp::Session,
    rig::{Node, Output, assert_has, snapshot, until},
};

impl Node {
    /// Runs a verb, given as words with spaces between them, on the tab of `coder`.
    pub fn on_tab(&self, words: &str) -> Output {
        self.run(&Vec::from_iter(words.split(' ').chain(["--tab", "coder"])))
    }

    #[track_caller]
    pub fn tab_refusal(&self, words: &str) -> String {
        self.refusal(&Vec::from_iter(words.split(' ').chain(["--tab", "coder"])))
    }

    #[track_caller]
    pub fn await_panel(&self, pane: &str, text: &str) -> String {
        until(text, || {
            Some(self.on_tab(&format!("panel {pane}")).ok()).filter(|it| it.contains(text))
        })
    }
}

pub fn desk() -> Node {
    let node = Node::named("desk");
    node.mute("coder");
    node.sh("seq 100 > long.txt; echo '# Plan' > plan.md");
    node
}

#[test]
fn splits_report_rectangles_and_overflow_without_a_viewer_and_outlive_node_and_program() {
    let node = desk();
    let opened = node.json(&["open", "long.txt", "--tab", "coder", "--ratio", "30"]);
    assert_eq!(opened["pane"], 1);
    assert_has(&opened["panes"][1], &["id", "rect", "overflow_rows"]);
    assert_eq!(opened["panes"][1]["rect"], json!({ "x": 84, "y": 0, "width": 36, "height": 40 }));
    node.on_tab("open plan.md --split 1 --dir V --side first --ratio 25").ok();
    node.on_tab("open --title status --dir v --cells 1").ok();
    let layout = node.on_tab("focus plan.md").ok();
    snapshot!(layout, @r"
    0   84x39 at 0,0    terminal
    1   36x30 at 84,10  long.txt  71 of 100 rows overflow
    2*  36x10 at 84,0   plan.md
    3   84x1 at 0,39    status
    ");

    node.kill();
    node.ok(&["stop", "coder"]);
    assert_eq!(node.on_tab("layout").ok(), layout);
    node.on_tab("close 3").ok();
    node.on_tab("close 2").ok();
    node.on_tab("resize 0 40").ok();
    snapshot!(node.on_tab("open plan.md --side first").ok(), @r"
    opened pane 4
    0*  24x40 at 24,0  terminal
    1   72x40 at 48,0  long.txt  61 of 100 rows overflow
    4   24x40 at 0,0   plan.md
    ");
}

#[test]
fn a_dry_run_foretells_the_result_and_changes_nothing() {
    let node = desk();
    let before = node.on_tab("layout").ok();
    let foretold = node.on_tab("open long.txt --dir v --json --dry-run").ok();
    node.on_tab("open --command >ran --dry-run").ok();
    assert_eq!(node.on_tab("layout").ok(), before);
    assert_eq!(node.on_tab("open long.txt --dir v --json").ok(), foretold);
    assert!(!node.folder.path().join("ran").exists());
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cause_and_uses_no_id() {
    let node = desk();
    node.sh("mkfifo pipe; printf 'a\\0b' > binary; seq 300001 > huge");
    let refused = [
        "open missing.md",
        "open .",
        "open pipe",
        "open binary",
        "open huge",
        "open --diff",
        "open plan.md --ratio 100",
        "open plan.md --split 9",
        "open --command date --on mesage",
        "close 0",
        "focus 9",
    ];
    let said = refused.map(|words| node.on_tab(words).to_string()).join("\n");
    snapshot!(said.replace(node.folder.path().to_str().unwrap(), "~"), @r#"
    [stderr]
    error: cannot read ~/missing.md: No such file or directory (os error 2)
    hint: check the path
    [exit 1]
    [stderr]
    error: ~ is not a file
    hint: `--diff` shows a folder's changes; give a pipe as standard input
    [exit 1]
    [stderr]
    error: ~/pipe is not a file
    hint: `--diff` shows a folder's changes; give a pipe as standard input
    [exit 1]
    [stderr]
    error: ~/binary is not UTF-8 text
    hint: if it is UTF-16, convert it, as with `iconv -f UTF-16 -t UTF-8`
    [exit 1]
    [stderr]
    error: a panel shows at most 16 MiB and 300000 lines
    hint: show less, or its end as a tail
    [exit 1]
    [stderr]
    error: ~ is not in a git repository
    hint: give a path in one
    [exit 1]
    [stderr]
    error: 100 is no ratio
    hint: give 1 to 99 percent
    [exit 2]
    [stderr]
    error: the tab has no pane "9"
    hint: its panes are: 0
    [exit 1]
    [stderr]
    error: "mesage" is no type of event
    hint: give a `type` or `subject` of `tabmesh events --json`, such as message or task
    [exit 2]
    [stderr]
    error: pane 0 is the terminal, not a panel
    hint: give the id of a panel; `tabmesh stop` ends the terminal
    [exit 1]
    [stderr]
    error: the tab has no pane "9"
    hint: its panes are: 0
    [exit 1]
    "#);
    assert_eq!(node.refusal(&["layout"]), "usage");
    assert_eq!(node.json(&["open", "plan.md", "--as", "coder"])["pane"], 1);
    assert_eq!(node.tab_refusal("update 1 text"), "invalid");
    assert_eq!(node.tab_refusal("highlight 1 2"), "not_found");
}

#[test]
fn a_frame_rebuilds_the_layout_and_its_commands_wait_for_trust() {
    let node = desk();
    for words in [
        "open plan.md --ratio 33",
        "open long.txt --split 1 --dir v --side first",
        "open plan.md --split 2 --tail --title end --ratio 20",
        "open --title status --dir v --cells 1",
        "close 2",
        "resize 0 70",
    ] {
        node.on_tab(words).ok();
    }
    let shapes = || {
        let layout = node.on_tab("layout").ok();
        let mut shapes = Vec::from_iter(layout.lines().map(|line| line[3..].trim().to_owned()));
        shapes.sort();
        shapes
    };
    let saved = shapes();
    node.on_tab("frame save plain").ok();
    snapshot!(node.sh("cat plain"), @r#"
    {"dir":"h","format":"markdown","op":"open","path":"plan.md","ratio":33,"side":"second","split":"0","title":"plan.md"}
    {"dir":"v","format":"text","op":"open","ratio":30,"side":"second","split":"0","title":"status"}
    {"dir":"v","format":"tail","op":"open","path":"plan.md","ratio":50,"side":"first","split":"1","title":"end"}
    "#);
    node.on_tab("close end").ok();
    node.sh(r#"printf '\357\273\277' > windows; sed 's/$/\r/' plain >> windows; cp plain bad; echo '{"op":"open","split":"7"}' >> bad"#);
    node.on_tab("frame load windows").ok();
    assert_eq!(shapes(), saved);
    snapshot!(node.on_tab("frame load bad"), @r"
    [stderr]
    error: line 4 of the frame: no earlier line opens pane 7
    hint: in a frame, the Nth request opens pane N
    [exit 1]
    ");

    node.sh(r#"echo '{"op":"open","command":"echo ran"}' > busy"#);
    assert_eq!(node.tab_refusal("frame load busy"), "denied");
    assert_eq!(shapes(), saved);
    node.ok(&["trust", "busy"]);
    node.on_tab("frame load busy").ok();
    node.await_panel("8", "ran");
    node.sh("sed -i.old s/ran/changed/ busy");
    assert_eq!(node.tab_refusal("frame load busy"), "denied");
}

#[test]
fn an_agent_arranges_its_tab_but_neither_runs_nor_reads_through_it() {
    let node = desk();
    node.sh(r#"echo '{"op":"open","command":"date"}' > busy"#);
    node.ok(&["trust", "busy"]);
    let verbs =
        "'open plan.md' 'open --command date' 'frame load busy' 'panel 1' 'review add 1 1 x'";
    let script = format!(
        r#""$TABMESH" ready >/dev/null; until [ -e go ]; do sleep 0.1; done; for verb in {verbs}; do "$TABMESH" $verb; done; echo end; read -r line"#
    );
    node.script("bot", &script);
    node.await_state("bot", "idle");
    node.sh("touch go");
    snapshot!(node.await_screen("bot", "\nend"), @r"
    opened pane 1
    0*  60x40 at 0,0   terminal
    1   60x40 at 60,0  plan.md
    error: only a person can have a panel run a command
    hint: run it yourself, and give its output to `update`
    error: only a person can have a panel run a command
    hint: run it yourself, and give its output to `update`
    error: an agent cannot read through a panel
    hint: ask the operator, who can do it from a terminal outside any agent
    error: an agent cannot write a review
    hint: ask the operator, who can do it from a terminal outside any agent
    end
    ");
}

#[test]
fn the_tool_keeps_to_the_workspace_and_runs_nothing() {
    let (node, outside) = (desk(), tempfile::NamedTempFile::new().unwrap());
    let link = format!("ln -sf {}", outside.path().display());
    node.sh(&format!("{link} link"));
    let mut session = Session::open(&node, &["--as", "coder"]);
    let mut pane = |arguments| session.tool("pane", arguments);
    for path in [outside.path(), "link".as_ref(), "../x".as_ref()] {
        for action in ["open", "tail", "diff"] {
            let refusal = pane(json!({ "action": action, "path": path })).unwrap_err();
            assert!(refusal.contains("outside the workspace"), "{refusal}");
        }
    }
    let frame =
        |line: serde_json::Value| json!({ "action": "load_frame", "text": line.to_string() });
    assert!(
        pane(frame(json!({ "op": "open", "command": "date" })))
            .unwrap_err()
            .contains("only a person")
    );
    let wide = frame(json!({ "op": "open", "path": outside.path(), "within": "/" }));
    assert!(pane(wide).unwrap().contains("outside the workspace"));
    pane(json!({ "action": "close", "id": 1 })).unwrap();

    pane(json!({ "action": "open", "path": "long.txt", "ratio": 40 })).unwrap();
    pane(json!({ "action": "highlight", "id": 2, "text": "70" })).unwrap();
    let shown = json!({ "action": "open", "path": "x.md", "text": "*hi*", "id": 2, "at": "below" });
    snapshot!(pane(shown).unwrap(), @r"
    opened pane 3
    0*  72x40 at 0,0    terminal
    2   48x20 at 72,0   long.txt  81 of 100 rows overflow
    3   48x20 at 72,20  x.md
    ");
    assert_eq!(node.on_tab("panel x.md").ok(), "  hi\n");
    assert!(node.on_tab("panel 2").ok().contains(">  70 70"));
    node.sh(&format!("{link} long.txt"));
    assert!(pane(json!({})).unwrap().contains("outside the workspace"));
}

#[test]
fn a_viewer_on_another_node_needs_consent_and_is_told_of_each_change() {
    let (desk, laptop) = Node::pair(&[]);
    desk.mute("coder");
    desk.sh("echo one > notes.txt");
    laptop.await_state("coder", "undeclared");
    for words in ["open notes.txt", "layout", "layout --follow", "panel 1", "review list"] {
        assert_eq!(laptop.tab_refusal(words), "denied");
    }
    desk.ok(&["allow", "laptop"]);
    let mut client = Client::connect(&Home::at(&laptop.home)).unwrap();
    let follow =
        FollowLayout { agent: Some("coder".into()), size: Some(Size { cols: 80, rows: 24 }) };
    let mut layouts = client.stream(follow.clone()).unwrap();
    assert_eq!(layouts.next().unwrap().unwrap().panes.len(), 1);

    snapshot!(laptop.on_tab("open notes.txt").ok(), @r"
    opened pane 1
    0*  40x24 at 0,0   terminal
    1   40x24 at 40,0  notes.txt
    ");
    let first = layouts.next().unwrap().unwrap().panes.remove(1);
    desk.sh("echo two > new; mv new notes.txt");
    assert_ne!(layouts.next().unwrap().unwrap().panes[1].revision, first.revision);
    assert_eq!(laptop.on_tab("panel 1").ok(), "  1 two\n");

    let mut other = Client::connect(&Home::at(&laptop.home)).unwrap();
    other.stream(follow).unwrap().next().unwrap().unwrap();
    let mut leaving = other.into_stream().into_inner();
    leaving.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    leaving.shutdown(Shutdown::Write).unwrap();
    assert_eq!(leaving.read(&mut [0]).unwrap(), 0, "a stream ends with its viewer");

    desk.ok(&["disallow", "laptop"]);
    assert!(layouts.next().unwrap().is_err());
}

#[test]
fn the_layout_takes_the_size_of_a_viewer_that_remains() {
    let node = desk();
    let view = |cols| {
        let mut client = Client::connect(&Home::at(&node.home)).unwrap();
        let size = Some(Size { cols, rows: 24 });
        let follow = FollowLayout { agent: Some("coder".into()), size };
        client.stream(follow).unwrap().next().unwrap().unwrap();
        client
    };
    let (_staying, leaving) = (view(200), view(60));
    let layout = ["layout", "--tab", "coder"];
    assert_eq!(node.json(&layout)["size"]["cols"], 60);
    drop(leaving);
    node.await_json(&layout, |layout| layout["size"]["cols"] == 200);
    let tried = node.json(&["open", "plan.md", "--dry-run", "--tab", "coder"]);
    assert_eq!(tried["size"]["cols"], 200);
}
