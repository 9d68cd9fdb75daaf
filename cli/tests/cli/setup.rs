use std::{collections::BTreeMap, fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};

use crate::harness::Toy;
use crate::rig::Node;

const SETTINGS: &str = "\u{feff}{\r\n\t\"zebra\" :  1.50,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [ {\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]} ]\r\n\t},\r\n\t\"apple\": \"\\u00e9\"\r\n}";

/// Every file and folder under `folder`, with each file's text.
fn tree(folder: &Path) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        all.insert(path.display().to_string(), fs::read_to_string(&path).unwrap_or_default());
        if path.is_dir() {
            all.extend(tree(&path));
        }
    }
    all
}

fn project(node: &Node, files: &[(&str, &str)]) -> std::path::PathBuf {
    let project = node.folder.path().join("project");
    for (name, text) in files {
        fs::create_dir_all(project.join(name).parent().unwrap()).unwrap();
        fs::write(project.join(name), text).unwrap();
    }
    project
}

fn setup(node: &Node, agent: &str, options: &[&str]) -> String {
    node.ok(&[&["setup", agent, "--cwd", "project"], options].concat())
}

fn json_of(path: &Path) -> Value {
    serde_json::from_str(fs::read_to_string(path).unwrap().trim_start_matches('\u{feff}')).unwrap()
}

#[test]
fn setup_only_adds_can_be_repeated_and_is_undone_byte_for_byte() {
    let node = Node::named("desk");
    let project = project(
        &node,
        &[
            ("dotfiles/claude.json", SETTINGS),
            (".codex/config.toml", "# mine\r\nmodel='x'\r\n[mcp_servers.docs]\r\ncommand='d'"),
            (".gemini/settings.json", "{\n  // mine\n  \"ui\": {},\n}\n"),
            ("AGENTS.md", "# Mine"),
        ],
    );
    fs::create_dir(project.join(".claude")).unwrap();
    symlink("../dotfiles/claude.json", project.join(".claude/settings.json")).unwrap();
    symlink("AGENTS.md", project.join("GEMINI.md")).unwrap();
    let (before, harnesses) = (
        tree(&project),
        ["claude", "codex", "gemini", "opencode", "grok", "copilot", "qwen", "pi"],
    );

    assert!(
        setup(&node, "claude", &["--harness", "claude", "--dry-run"])
            .contains("+\t\t\"SessionStart\"")
    );
    assert_eq!((tree(&project), node.json(&["agents"])), (before.clone(), json!([])));

    harnesses.iter().for_each(|harness| drop(setup(&node, harness, &["--harness", harness])));
    let wired = tree(&project);
    for (path, text) in &before {
        let mut now = wired[path].chars();
        assert!(text.chars().all(|kept| now.any(|c| c == kept)), "{path} lost something");
    }
    assert!(project.join(".claude/settings.json").is_symlink());
    let stop = &json_of(&project.join("dotfiles/claude.json"))["hooks"]["Stop"];
    assert!(stop[0]["hooks"][0]["command"] == "mine" && stop[1].is_object() && stop[2].is_null());
    node.await_state("codex", "stopped");

    for harness in harnesses {
        assert_eq!(setup(&node, harness, &["--harness", harness]), "no file needs to change\n");
    }
    setup(&node, "second", &["--harness", "claude"]);
    setup(&node, "second", &["--undo"]);
    assert_eq!(tree(&project), wired);
    harnesses.iter().for_each(|harness| drop(setup(&node, harness, &["--undo"])));
    assert_eq!(tree(&project), before);
}

#[test]
fn undo_keeps_what_the_user_has_changed_since() {
    let node = Node::named("desk");
    let project = project(
        &node,
        &[(".claude/settings.json", r#"{"permissions": {"allow": ["mcp__tabmesh"]}}"#)],
    );
    setup(&node, "builder", &["--harness", "claude"]);
    let (settings, servers) = (project.join(".claude/settings.json"), project.join(".mcp.json"));
    for (path, key) in [(&settings, "hooks"), (&servers, "mcpServers")] {
        let mut edited = json_of(path);
        edited[key]["Mine"] = json!([]);
        fs::write(path, edited.to_string()).unwrap();
    }
    setup(&node, "builder", &["--undo"]);
    let kept = json!({ "permissions": { "allow": ["mcp__tabmesh"] }, "hooks": { "Mine": [] } });
    assert_eq!(json_of(&settings), kept);
    assert_eq!(json_of(&servers), json!({ "mcpServers": { "Mine": [] } }));
}

#[test]
fn hooks_that_another_machine_committed_are_replaced_and_not_doubled() {
    let node = Node::named("desk");
    let theirs = json!([{ "hooks": [{ "type": "command", "command": "/opt/tabmesh hook --setup claude" }] }]);
    let project = project(
        &node,
        &[(".claude/settings.json", &json!({ "hooks": { "Stop": theirs } }).to_string())],
    );
    setup(&node, "builder", &["--harness", "claude"]);
    let stop = &json_of(&project.join(".claude/settings.json"))["hooks"]["Stop"];
    assert!(stop[1].is_null() && stop != &theirs, "{stop}");
}

#[test]
fn a_file_that_cannot_be_read_stops_setup_before_it_changes_anything() {
    for (harness, file, text) in [
        ("claude", ".mcp.json", "{\"a\": 1 \"b\": 2}"),
        ("claude", ".claude/settings.json", "{\"hooks\": []}"),
        ("claude", ".claude/settings.json", "{\"hooks\": {}, \"hooks\": {}}"),
        ("codex", ".codex/config.toml", "model = "),
    ] {
        let node = Node::unstarted();
        let project = project(&node, &[(file, text)]);
        let before = tree(&project);
        let refusal = node.run(&["setup", "builder", "--harness", harness, "--cwd", "project"]);
        assert!(refusal.status == 1 && refusal.stderr.contains(file), "{refusal}");
        assert!(tree(&project) == before && !node.home.exists());
    }
}

#[test]
fn run_wires_the_harness_that_its_command_names_unless_the_workspace_has() {
    let node = Node::named("desk");
    let (toy, program) = (node.toy("seat"), node.install_toy("").with_file_name("toy"));
    let run = ["run", "builder", "--detach", "--cwd", "project", "--", program.to_str().unwrap()];
    node.ok(&run);
    assert!(toy.await_start(1).contains("--plugin-dir="));
    node.await_state("builder", "working");
    // A workspace's hook, such as one in a folder above, stands down.
    assert_eq!(toy.context("SessionStart"), "");
    node.ok(&["stop", "builder"]);

    node.set_up_toy("builder");
    node.ok(&run);
    assert!(!toy.await_start(2).contains("--plugin-dir="));
    assert!(toy.context("SessionStart").contains("You are builder"));
}

#[test]
fn each_harness_started_by_hand_is_one_of_the_workspaces_agents_and_gets_mail_by_its_hooks() {
    let node = Node::named("desk");
    node.install_toy("");
    ["builder", "reviewer"].into_iter().for_each(|agent| node.set_up_toy(agent));
    let [first, second, third] = ["first", "second", "third"].map(|seat| node.toy(seat));
    let _reviewer = first.by_hand(&[("TABMESH_AGENT", "Reviewer")]);
    assert!(first.context("SessionStart").contains("You are reviewer"));
    let builder = second.by_hand(&[]);
    assert!(second.context("SessionStart").contains("You are builder"));
    let _nobody = third.by_hand(&[]);
    assert_eq!(third.context("SessionStart"), "");

    let sent = node.json(&["send", "builder", "first news"]);
    assert!(sent["held"].as_str().unwrap().contains("cannot be woken"));
    node.ok(&["restart"]);
    for verb in ["approve 0", "invite", "send builder hello"] {
        assert!(third.start(&format!("\"$TABMESH\" {verb}")).text().contains("an agent cannot"));
    }
    assert_eq!(first.context("UserPromptSubmit"), "");
    assert!(second.context("UserPromptSubmit").contains("first news"));
    node.await_delivery(sent["id"].as_str().unwrap(), "received");
    node.await_state("builder", "working");
    node.ok(&["send", "builder", "second news"]);
    let reason = second.hook("Stop", json!({}))["reason"].to_string();
    assert!(reason.contains("second news") && !reason.contains("first news"));

    // Its shell is that agent too, and no person.
    second.start("\"$TABMESH\" send operator hello").text();
    assert_eq!(node.json(&["inbox"])["unread"][0]["from"], "builder");
    assert!(second.start("\"$TABMESH\" invite").text().contains("an agent cannot"));
    assert_eq!(node.refusal(&["run", "builder", "--detach"]), "conflict");
    assert_eq!(node.refusal(&["stop", "builder"]), "invalid");
    drop(builder);
    node.await_state("builder", "stopped");
    assert!(third.context("SessionStart").contains("You are builder"));
    assert!(third.start("\"$TABMESH\" invite").text().contains("an agent cannot"));

    node.ok(&["down"]);
    assert_eq!(first.context("SessionStart"), "");
    assert_eq!(node.run(&["status"]).status, 1);
}

/// A job of the toy's that has left it for init. It runs each line that it is given.
fn orphan<'a>(node: &'a Node, toy: &Toy, name: &str, variable: &str) -> Toy<'a> {
    let job = node.toy(name);
    let script = r#"cd "$1"; while read -r number line; do
        sh -c "$line" >"$0/part" 2>&1; mv "$0/part" "$0/$number"; done <"$0/pipe""#;
    fs::write(node.folder.path().join("job"), script).unwrap();
    let start = format!(r#"{variable} sh -c "$(cat ../job)" "$HOME/{name}" "$HOME""#);
    toy.start(&format!("({start} &)")).text();
    job
}

#[test]
fn an_orphaned_job_of_a_harness_started_by_hand_is_its_agent_and_later_no_person() {
    let node = Node::named("desk");
    node.install_toy("");
    node.set_up_toy("builder");
    let toy = node.toy("seat");
    let builder = toy.by_hand(&[]);
    toy.context("UserPromptSubmit");
    let job = orphan(&node, &toy, "own", "CLAUDE_CODE_SESSION_ID=talk-1");
    let unrelated = orphan(&node, &toy, "unrelated", "CLAUDE_CODE_SESSION_ID=talk-2");
    let approve = |job: &Toy| job.start("\"$TABMESH\" approve 0").text();

    node.ok(&["restart"]);
    assert!(approve(&job).contains("an agent cannot answer"));
    job.start("\"$TABMESH\" send operator hello").text();
    assert_eq!(node.json(&["inbox"])["unread"][0]["from"], "builder");
    assert!(approve(&unrelated).contains("no open request"));
    assert_eq!(node.refusal(&["approve", "0"]), "not_found");

    drop(builder);
    node.await_state("builder", "stopped");
    assert!(approve(&job).contains("an agent cannot act as the operator"));

    // The mark passes to a harness that resumes the conversation, whose own hooks have it too.
    let next = node.toy("next");
    let _builder = next.by_hand(&[("CLAUDE_CODE_SESSION_ID", "talk-1")]);
    assert!(next.context("SessionStart").contains("You are builder"));
    assert!(approve(&job).contains("an agent cannot answer"));
}

#[test]
fn a_mark_that_names_no_conversation_counts_only_in_the_workspace_while_it_is_set_up() {
    let node = Node::named("desk");
    node.install_toy("job_mark = 'TOY=1'");
    ["builder", "reviewer"].into_iter().for_each(|agent| node.set_up_toy(agent));
    let [first, second] = ["first", "second"].map(|seat| node.toy(seat));
    let _builder = first.by_hand(&[("TOY", "1")]);
    assert!(first.context("SessionStart").contains("You are builder"));
    let job = orphan(&node, &first, "own", "");
    let approve = || job.start("\"$TABMESH\" approve 0").text();
    assert!(approve().contains("an agent cannot answer"));
    assert!(node.sh("TOY=1 \"$TABMESH\" approve 0 2>&1 || :").contains("no open request"));
    assert!(node.sh("cd project; \"$TABMESH\" approve 0 2>&1 || :").contains("no open request"));

    // It could be the job of either.
    let _reviewer = second.by_hand(&[("TOY", "1")]);
    assert!(second.context("SessionStart").contains("You are reviewer"));
    assert!(approve().contains("an agent cannot act as the operator"));

    for agent in ["builder", "reviewer"] {
        node.ok(&["setup", agent, "--undo", "--cwd", "project"]);
    }
    assert!(approve().contains("no open request"));
}

#[test]
fn a_file_that_two_workspaces_share_is_put_back_with_the_last_and_a_wrong_name_is_refused() {
    let node = Node::named("desk");
    node.sh("echo {} >shared; for it in a b; do mkdir -p $it/.claude; ln -s ../../shared $it/.claude/settings.json; done");
    for [first, last] in [["a", "b"], ["b", "a"]] {
        for name in ["a", "b"] {
            node.ok(&["setup", name, "--harness", "claude", "--cwd", name]);
        }
        let wrong = node.run(&["setup", "c", "--undo", "--cwd", "a"]);
        assert!(wrong.status != 0 && wrong.stderr.contains("set up there: a"), "{wrong}");
        node.ok(&["setup", first, "--undo", "--cwd", first]);
        assert!(node.sh("cat shared").contains("hook --setup claude"));
        node.ok(&["setup", last, "--undo", "--cwd", last]);
        assert_eq!(node.sh("cat shared"), "{}\n");
    }
}

#[test]
fn setup_keeps_the_command_of_an_agent_that_has_run_that_harness() {
    let node = Node::named("desk");
    node.sh(
        r"mkdir project; printf '#!/bin/sh\necho given $*; read -r line' >claude; chmod +x claude",
    );
    let program = node.folder.path().join("claude");
    setup(&node, "builder", &["--harness", "claude"]);
    node.ok(&["run", "builder", "-d", "--cwd", "project", "--", program.to_str().unwrap(), "plan"]);
    node.ok(&["stop", "builder"]);
    setup(&node, "builder", &["--harness", "claude"]);
    // With this PATH, a recipe that has been lost cannot start an installed harness.
    let mut again = node.command(&["run", "builder", "-d"]);
    crate::rig::Output::of(again.env("PATH", node.folder.path()).spawn().unwrap()).ok();
    node.await_screen("builder", "given plan");
}

#[test]
fn the_stored_conversation_replaces_the_one_that_the_command_chose() {
    let node = Node::named("desk");
    let (toy, program) = (node.toy("seat"), node.install_toy("").with_file_name("toy"));
    node.set_up_toy("builder");
    let run = ["run", "builder", "-d", "--cwd", "project", "--", program.to_str().unwrap()];
    node.ok(&[&run[..], &["--resume", "old", "-c", "hello"]].concat());
    assert!(toy.await_start(1).ends_with("/project --resume old -c hello"));
    toy.context("UserPromptSubmit");
    node.ok(&["stop", "builder"]);
    node.ok(&["run", "builder", "-d"]);
    assert!(toy.await_start(2).ends_with("/project --resume=talk-1 hello"));
}
