//! What panels show, and how it is kept fresh.

use std::fs;

use crate::{
    panes::desk,
    rig::{is_running, snapshot, until},
};

#[test]
fn markdown_is_rendered_and_its_rows_know_their_source_lines() {
    let node = desk();
    let plan = "---\nowner: me\n---\n# Plan\n\nSome **bold** words and `code` that run\non to a \
                [second](https://example.org) line.\n\n- one\n  1. nested, and long enough to wrap \
                around\n- [x] two\n\n> quoted\n>\n> twice\n\n```rust\nfn main() {\n\n\tgo();\n}\n```\n\n\
                | a | long |\n|---|---|\n| 日本 | b |\n\n***\nEnd &#27;[2J\n";
    let show = |text: &str| {
        fs::write(node.folder.path().join("plan.md"), text).unwrap();
        node.on_tab("highlight 1 7,19").ok();
        node.on_tab("panel 1 --width 32").ok()
    };
    node.on_tab("open plan.md").ok();
    snapshot!(show(plan), @r"
        owner: me

      # Plan

      Some bold words and code that
    > run on to a second
    > (https://example.org) line.

      • one
        1. nested, and long enough to
           wrap around
      • [x] two

      │ quoted
      │
      │ twice

        fn main() {
    >
            go();
        }

      a    │ long
      日本 │ b

      ────────────────────────────────

      End [2J
    ");
    assert_eq!(show(&format!("\u{feff}{}", plan.replace('\n', "\r\n"))), show(plan));
}

#[test]
fn code_is_coloured_reloads_and_comes_back_after_its_file_has_gone() {
    let node = desk();
    node.sh(r"printf 'let a = 1; // \033[2J\n' > a.RS");
    node.on_tab("open a.RS").ok();
    let mut rows = node.json(&["panel", "1", "--tab", "coder"]);
    rows.sort_all_objects();
    snapshot!(rows["rows"].to_string(), @r#"[{"comment":null,"highlighted":false,"place":{"line":1,"old":false,"path":"a.RS"},"spans":[{"role":"gutter","text":"1 "},{"role":"keyword","text":"let"},{"role":"plain","text":" a = "},{"role":"number","text":"1"},{"role":"plain","text":"; "},{"role":"remark","text":"// [2J"}]}]"#);
    node.sh("rm a.RS");
    assert!(node.on_tab("layout").ok().contains("cannot read"));
    node.sh("seq 50000 > a.RS");
    node.on_tab("highlight 1 49990-49991").ok();
    snapshot!(node.on_tab("panel 1 --count 4").ok(), @r"
      49989 49989
    > 49990 49990
    > 49991 49991
      49992 49992
    ");
    node.on_tab("highlight 1").ok();
    assert_eq!(node.on_tab("panel 1 --count 1").ok(), "      1 1\n");
}

#[test]
fn a_diff_has_untracked_files_follows_the_work_and_runs_nothing_of_the_repository() {
    let node = desk();
    node.repository();
    node.on_tab("open repo --diff").ok();
    assert_eq!(node.on_tab("panel 1").ok(), "  no changes\n");
    node.sh(
        r#"cd repo; printf -- '-- two\n++ three\n' > src/a.rs; echo new > 'né w.txt'; touch secret
        echo '* filter=x diff=x' > .git/info/attributes
        for key in filter.x.clean diff.x.textconv diff.external core.fsmonitor; do
            git config $key "touch $HOME/ran; cat"
        done"#,
    );
    snapshot!(node.await_panel("1", "+new"), @r"
    repo/src/a.rs
    @@ -1 +1,2 @@
        1 -one
        1 +-- two
        2 +++ three

    repo/né w.txt
    untracked
    @@ -0,0 +1,1 @@
        1 +new
    ");
    assert_eq!(node.tab_refusal("open repo --diff --base=--output=ran"), "not_found");
    assert!(!node.folder.path().join("ran").exists());
    node.sh("cd repo; git diff || :; test -e ../ran");
}

#[test]
fn a_tail_shows_the_end_of_a_file_or_a_pipe_without_its_escapes() {
    let node = desk();
    node.sh(
        r"seq 400000 > build.log; printf '1%%\r\033[32mok\033[0m\tdone\033]0;x\007\n' >> build.log",
    );
    node.on_tab("open build.log").ok();
    assert_eq!(node.on_tab("panel 1 --count 2").ok(), "  400000\n  ok  done\n");

    let mut pipe = node.spawn(&["open", "-", "--tab", "coder", "--json"]);
    assert_eq!(pipe.json()["pane"], 2);
    pipe.write("first\n");
    node.await_panel("2", "first");
    node.kill();
    node.await_panel("2", "first");
    pipe.write(&("日本語\n".repeat(150_000) + "last"));
    assert_eq!(pipe.finish(), Some(0));
    let end = node.on_tab("panel 2 --count 1000").ok();
    assert_eq!(end, "  日本語\n".repeat(999) + "  last\n");
}

#[test]
fn an_update_replaces_a_panel_and_is_kept() {
    let node = desk();
    node.on_tab("open --title status.md").ok();
    node.on_tab("update status.md old").ok();
    node.feed(&["update", "1", "--tab", "coder"], "**new**").ok();
    node.on_tab("update 1 er --append").ok();
    node.kill();
    assert_eq!(node.on_tab("panel 1").ok(), "  newer\n");
}

#[test]
fn a_command_runs_again_on_time_or_on_an_event_until_its_pane_is_closed() {
    let node = desk();
    let open = |command, flags: &[&str]| {
        node.ok(&[&["open", "--tab", "coder", "--command", command], flags].concat())
    };
    open("cat word; echo trouble >&2; exit 3", &["--every", "200ms"]);
    open("cat word; echo read", &["--on", "task"]);
    node.await_panel("2", "read");
    node.sh("echo fresh > word");
    snapshot!(node.await_panel("1", "fresh"), @r"
    fresh
    trouble
    [exit status: 3]
    ");
    assert!(!node.on_tab("panel 2").ok().contains("fresh"));
    node.ok(&["task", "add", "Build"]);
    node.await_panel("2", "fresh");

    node.kill();
    node.sh("echo again > word");
    node.await_panel("1", "again");
    open("sleep 120 & echo $! > pid; wait", &[]);
    let pid = until("a pid", || {
        fs::read_to_string(node.folder.path().join("pid")).ok()?.trim().parse().ok()
    });
    node.on_tab("close 3").ok();
    until("the command to end", || (!is_running(pid)).then_some(()));
}
