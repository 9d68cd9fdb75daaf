use std::fs;

use crate::rig::{LISTENER, Node, Output, assert_has, is_running, snapshot};

#[test]
fn without_a_terminal_run_starts_the_agent_and_says_how_to_attach() {
    let node = Node::named("desk");
    snapshot!(node.run(&["run", "Reviewer", "--role", "review", "--", "sh", "-c", LISTENER]), @r"
    started reviewer on desk (pid PID)
    [stderr]
    note: this is no terminal; from one, run `tabmesh attach reviewer`
    [exit 0]
    ");
    assert_has(&node.await_state("reviewer", "idle"), &["name", "node", "state", "held", "pid"]);
    node.await_screen("reviewer", "messages will be typed to sh");
    assert_eq!(node.json(&["send", "role:review", "hi"])["to"], "reviewer");
    snapshot!(node.run(&["attach", "reviewer"]), @r"
    [stderr]
    error: attach needs a terminal
    hint: `tabmesh screen NAME` prints a tab's text
    [exit 1]
    ");
}

#[test]
fn a_tab_gets_the_callers_folder_and_environment() {
    let node = Node::named("desk");
    fs::create_dir(node.folder.path().join("sub")).unwrap();
    let script = r#"echo "$GREETING from ${PWD##*/}"; read -r line"#;
    let mut run = node.command(&["run", "a", "-d", "--cwd", "sub", "--", "sh", "-c", script]);
    Output::of(run.env("GREETING", "hello").spawn().unwrap()).ok();
    node.await_screen("a", "hello from sub");
}

#[test]
fn launch_errors_reach_the_caller() {
    let node = Node::named("desk");
    snapshot!(node.run(&["run", "a", "--harness", "clod"]), @r#"
    [stderr]
    error: no harness named "clod"
    hint: the harnesses are claude, codex, gemini, opencode, grok, copilot, qwen, pi, native; `[harness.NAME]` in config.toml adds one, and any other program can call `tabmesh ready`
    [exit 1]
    "#);
    for (flags, cause) in
        [(["--", "no-such-program"], "no-such-program"), (["--cwd", "void"], "void")]
    {
        let output = node.run(&[&["run", "a"][..], &flags].concat());
        assert!(output.status == 1 && output.stderr.contains(cause), "{output}");
    }
}

#[test]
fn a_running_agent_is_taken_over_only_on_request() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.mute("a");
    laptop.await_state("a", "undeclared");
    for node in [&desk, &laptop] {
        assert_eq!(node.run(&["run", "a", "--", "cat"]).status, 3);
    }
    laptop.ok(&["run", "a", "--takeover", "--", "cat"]);
    assert_eq!(laptop.await_state("a", "undeclared")["node"], "laptop");
}

#[test]
fn held_mail_says_why_and_waits_for_the_next_run() {
    let node = Node::named("desk");
    let pid = node.mute("reviewer");
    snapshot!(node.run(&["send", "reviewer", "still there?"]), @r"
    ID to reviewer: arrived
    held: nothing in the tab has declared that it reads messages; a program does that with `tabmesh ready`; for a harness, answer any start-up dialog, or start it with `tabmesh run reviewer --harness …`
    [exit 0]
    ");
    snapshot!(node.run(&["agents"]), @r"
    reviewer  on desk  undeclared  held: nothing in the tab has declared that it reads messages; a program does that with `tabmesh ready`; for a harness, answer any start-up dialog, or start it with `tabmesh run reviewer --harness …`
    [exit 0]
    ");
    assert_ne!(node.run(&["forget", "reviewer"]).status, 0);

    snapshot!(node.run(&["stop", "reviewer"]), @r"
    stopped reviewer
    [exit 0]
    ");
    assert!(!is_running(pid));
    node.listener("reviewer");
    node.await_screen("reviewer", "still there?");

    node.ok(&["stop", "reviewer"]);
    snapshot!(node.run(&["forget", "reviewer"]), @r"
    forgot reviewer; its messages stay in the history
    [exit 0]
    ");
    for verb in ["stop", "forget", "screen", "deliver"] {
        assert_eq!(node.refusal(&[verb, "reviewer"]), "not_found");
    }
}

#[test]
fn screen_shows_history_only_on_request() {
    let node = Node::named("desk");
    node.script("a", "echo first; seq 200; echo last; read -r line");
    assert!(node.await_screen("a", "last").starts_with("first\n"));
    assert!(!node.ok(&["screen", "a"]).contains("first"));
}

#[test]
fn ready_needs_a_tab() {
    snapshot!(Node::unstarted().run(&["ready"]), @r"
    [stderr]
    error: `ready` works only inside a tab
    hint: call it from a program started with `tabmesh run NAME -- PROGRAM`
    [exit 1]
    ");
}

#[test]
fn verbs_in_a_tab_act_as_its_agent_which_cannot_invite_or_grant() {
    let (desk, _laptop) = Node::pair(&[]);
    let script = r#""$TABMESH" ready >/dev/null; "$TABMESH" send operator hi
        for verb in invite "allow laptop"; do env -u TABMESH_TAB "$TABMESH" $verb --json; done
        echo finished; read -r line"#;
    desk.script("builder", script);
    let screen = desk.await_screen("builder", "finished");
    assert_eq!(screen.matches(r#""code":"denied""#).count(), 2, "{screen}");
    assert_eq!(desk.json(&["inbox"])["unread"][0]["from"], "builder");
    assert_eq!(desk.json(&["status"])["peers"][0]["allowed"], false);
}
