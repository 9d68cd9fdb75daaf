use serde_json::json;

use crate::rig::{Node, folder_in, until};

const STATE: &str = "git log --format=%s; git branch --show-current; git status --porcelain; git diff; git diff --cached; cat new";

#[test]
fn an_agent_moves_with_its_work_claims_and_task_and_back_again() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    let there = laptop.coder("coder", "--on desk --role build");
    let task = laptop.id_in("repo", "task add edit");
    desk.await_json(&["task", "next", "--as", "coder"], |_| true);
    let edit = "tabmesh claim src --as coder; git commit -qm empty --allow-empty; echo staged >> src/a.rs; git add .; echo more >> src/a.rs; echo new > new; rm .gitignore";
    desk.try_in(&there, edit).ok();
    let (before, patch) = (desk.try_in(&there, STATE).ok(), laptop.ok(&["diff", "coder"]));
    desk.try_in(&there, "echo hunter2 > .env").ok();

    let moved = laptop.json(&["move", "coder", "--to", "laptop"]);
    let here = folder_in(&moved);
    assert!(moved["notes"].to_string().contains(".env"), "{moved}");
    assert_eq!(laptop.try_in(&here, STATE).ok(), before);
    assert_eq!(
        (laptop.ok(&["diff", "coder"]), laptop.in_repo("git status --porcelain")),
        (patch, "".into())
    );
    let claims = laptop.json(&["claims"]);
    assert_eq!(
        Vec::from_iter(claims.as_array().unwrap().iter().map(|it| [&it["node"], &it["status"]])),
        [["laptop", "confirmed"]; 2]
    );
    assert_eq!(laptop.await_state("coder", "idle")["roles"], json!(["build"]));
    desk.ok(&["send", "coder", "still there?"]);
    laptop.await_screen("coder", "still there?");

    laptop.try_in(&here, "echo newer > new; git checkout -q src").ok();
    let before = laptop.try_in(&here, STATE).ok();
    let back = laptop.json(&["move", "coder", "--to", "desk"]);
    assert!(!back["notes"].to_string().contains("kept"), "{back}");
    assert_eq!(desk.try_in(&there, &format!("rm .env; {STATE}")).ok(), before);
    desk.try_in(&there, &format!("tabmesh task done {task} --as coder")).ok();
    laptop.ok(&["worktree", "remove", "coder", "--on", "laptop"]);
}

#[test]
fn work_that_was_left_on_a_node_is_kept_when_the_agent_returns() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    let left = laptop.coder("coder", "");
    laptop.ok(&["move", "coder", "--to", "desk"]);
    laptop.try_in(&left, "echo by-hand > stray").ok();
    desk.ok(&["move", "coder", "--to", "laptop"]);
    assert_eq!(laptop.in_repo("git show $(git branch --list '*kept*'):stray"), "by-hand\n");
}

#[test]
fn a_move_waits_for_the_turn_and_if_called_off_the_agent_goes_on() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    desk.sh("mkfifo turn");
    let working = r#"printf "\033]7501;state=working\033\134"; test -e done || { cat ~/turn; touch done; }; printf "\033]7501;state=idle\033\134"; while read x; do :; done"#;
    laptop.in_repo(&format!(
        r#"tabmesh run coder -d --worktree --on desk -- sh -c 'tabmesh ready; {working}'"#
    ));
    let pid = laptop.await_state("coder", "working")["pid"].clone();
    laptop.ok(&["send", "coder", "for later"]);
    let await_hold = |is_moving: bool| {
        laptop.await_json(&["agents"], |all| {
            all[0]["held"].to_string().contains("moving") == is_moving
        })
    };

    let called_off = laptop.spawn(&["move", "coder", "--to", "laptop"]);
    await_hold(true);
    drop(called_off);
    assert_eq!(await_hold(false)[0]["pid"], pid);

    let moving = laptop.command(&["--json", "move", "coder", "--to", "laptop"]).spawn().unwrap();
    await_hold(true);
    desk.sh("echo > turn");
    let moved = serde_json::from_str(&crate::rig::Output::of(moving).ok()).unwrap();
    laptop.try_in(&folder_in(&moved), "test -e done").ok();
    laptop.await_screen("coder", "for later");
}

#[test]
fn whichever_node_is_killed_and_whenever_the_agent_ends_up_whole_on_one() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    let tree = laptop.coder("coder", "");
    laptop.try_in(&tree, "echo work > work; tabmesh claim src --as coder").ok();
    let began = std::time::Instant::now();
    laptop.ok(&["move", "coder", "--to", "desk"]);
    let (whole, mut nodes) = (began.elapsed(), [(&desk, "desk"), (&laptop, "laptop")]);
    for round in 0..12 {
        let ([(from, _), (to, name)], pid) = (nodes, nodes[round % 2].0.pid());
        let moving = to.command(&["move", "coder", "--to", name]).spawn().unwrap();
        // This only spreads the kills over the move. Any moment must do.
        std::thread::sleep(whole * (round as u32 + 1) / 12);
        crate::rig::signal(pid, rustix::process::Signal::KILL);
        until("the node to die", || (!crate::rig::is_running(pid)).then_some(()));
        nodes[round % 2].0.ok(&["up"]);
        crate::rig::Output::of(moving);
        let agent = until("both to agree on one host", || {
            let [a, b] = [from, to].map(|node| node.json(&["agents"])[0].clone());
            (a["state"] == "idle" && b["state"] == "idle" && a["pid"] == b["pid"]).then_some(a)
        });
        nodes.sort_by_key(|(_, name)| agent["node"] != *name);
        let tabs =
            |node: &Node| node.sh(r#"ls "$TABMESH_HOME"/run/*.sock | wc -l"#).trim().to_owned();
        until("one tab in all", || (nodes.map(|(node, _)| tabs(node)) == ["2", "1"]).then_some(()));
        assert!(
            to.await_json(&["diff", "coder"], |_| true)["patch"]
                .as_str()
                .unwrap()
                .contains("+work")
        );
        for node in [from, to] {
            node.await_json(&["claims"], |all| {
                all[0]["holder"] == "coder" && all[0]["node"] == agent["node"]
            });
        }
    }
}

#[test]
fn a_move_that_cannot_work_is_refused_while_the_agent_runs_on() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let _anna = desk.admit("anna", &[]);
    desk.sh(r#"printf '#!/bin/sh\n"$TABMESH" ready; read x\n' > program; chmod +x program"#);
    let pid = desk.json(&[
        "run",
        "coder",
        "-d",
        "--",
        desk.folder.path().join("program").to_str().unwrap(),
    ])["pid"]
        .clone();
    desk.sh("mv program elsewhere");
    laptop.await_state("coder", "idle");
    for (to, cause) in
        [("anna", "another person"), ("desk", "already"), ("laptop", "is not installed")]
    {
        let output = desk.run(&["move", "coder", "--to", to]);
        assert!(output.status == 1 && output.stderr.contains(cause), "{output}");
    }
    assert_eq!(desk.await_state("coder", "idle")["pid"], pid);
}

#[test]
fn its_commits_are_still_its_work_after_a_move_and_large_files_are_not_left_behind() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    let tree = laptop.coder("coder", "");
    laptop.try_in(&tree, "echo x > x; git add x; git commit -qm x").ok();
    let tree = folder_in(&laptop.json(&["move", "coder", "--to", "desk"]));
    assert!(laptop.ok(&["diff", "coder"]).contains("+x"));

    let pointer = format!("oid sha256:{}", "ab".repeat(32));
    desk.try_in(
        &tree,
        &format!("echo '*.psd filter=lfs' > .gitattributes; echo {pointer} > a.psd"),
    )
    .ok();
    assert!(laptop.run(&["move", "coder", "--to", "laptop"]).stderr.contains("contents of a.psd"));
    desk.await_state("coder", "idle");
}

#[test]
fn a_setup_that_fails_on_the_new_host_is_reported_and_the_agent_runs() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    laptop.in_repo(
        "echo 'setup = \"test -e $HOME/tool\"' > tabmesh.toml; git add .; git commit -qm setup
         tabmesh trust; touch ~/tool",
    );
    laptop.coder("coder", "");
    let notes = laptop.json(&["move", "coder", "--to", "desk"])["notes"].to_string();
    assert!(notes.contains("tool` failed") && !notes.contains("stays there"), "{notes}");
    desk.await_state("coder", "idle");

    desk.ok(&["stop", "coder"]);
    laptop.await_state("coder", "stopped");
    let notes = laptop.json_in("repo", "run coder -d")["notes"].to_string();
    assert!(notes.contains("any work that coder did on desk stays there"), "{notes}");
}
