//! A colleague's machine in the mesh.

use tabmesh_chaos_tests::{Host, Lan, await_links, until, until_true};
use tabmesh_protocol::{
    Code,
    reply::{AgentState, Delivery, Sent, WorkTree},
};

/// `desk` and `laptop` are one person's, and `server` is another's.
fn with_a_colleague(lan: &Lan, server: Host) -> [Host; 3] {
    let (desk, laptop) = (lan.host("desk"), lan.host("laptop"));
    laptop.join(&desk);
    server.ok(&["join", desk.ok(&["invite"]).trim()]);
    await_links(&[&desk, &laptop, &server]);
    [desk, laptop, server]
}

fn traces(host: &Host, text: &str) -> String {
    host.sh(&format!(r#"grep -rlaF -D skip -- '{text}' "$TABMESH_HOME" "$TMPDIR" . || [ $? = 1 ]"#))
}

#[test]
#[ignore = "needs root"]
fn a_colleague_carries_mail_and_code_between_two_machines_that_never_meet_and_reads_none_of_it() {
    let lan = Lan::default();
    let [desk, laptop, server] = with_a_colleague(&lan, lan.host("server"));
    let reviewer = desk.agent("reviewer");
    for host in [&laptop, &server] {
        host.await_agent("reviewer", AgentState::Idle);
    }
    desk.link().cut();
    let commit = laptop.sh("git init --quiet .; echo marked-source > retry.rs; git add retry.rs
        git -c user.name=test -c user.email=test commit --quiet --message marked-commit
        echo marked-attachment > file; git rev-parse HEAD");
    let id =
        laptop.json::<Sent>(&["ask", "reviewer", "marked-text", "--code", "--attach", "file"]).id;
    laptop.link().cut();

    // A bundle is compressed, but it starts with its commit's id and these words in clear.
    for mark in ["marked-", commit.trim(), "git bundle"] {
        assert_eq!(traces(&server, mark), "", "{mark}");
    }
    assert_eq!(server.refusal(&["checkout", &id.to_string()]).code, Code::Denied);

    desk.link().heal();
    until("the question", || reviewer.letters().pop());
    let tree: WorkTree = until("the code", || desk.try_json(&["checkout", &id.to_string()]).ok());
    assert_eq!(desk.sh(&format!("cd {:?}; git rev-parse HEAD", tree.path)), commit);
    desk.ok(&["save", &id.to_string()]);
    assert_ne!(traces(&desk, "marked-attachment"), "");
}

#[test]
#[ignore = "needs root"]
fn attachments_never_fill_a_small_disk_and_are_fetched_once_there_is_room() {
    let lan = Lan::default();
    let small = lan.host("server");
    small.mount_small_disk(16);
    let [desk, laptop, server] = with_a_colleague(&lan, small);
    let (_agent, pid) = (server.agent("own"), server.status().pid);
    server.ok(&["accept", "desk"]);
    desk.await_agent("own", AgentState::Idle);
    laptop.link().cut();
    desk.sh("head -c 30M /dev/urandom > large; head -c 4M /dev/urandom > medium");
    desk.ok(&["send", "operator", "between two others", "--attach", "large"]);
    desk.await_delivery(desk.send("own", "mail flows").id, Delivery::Typed);

    server.sh("head -c 8M /dev/zero > ../disk/filler");
    let id = desk.json::<Sent>(&["send", "own", "for you", "--attach", "medium"]).id;
    server.await_delivery(id, Delivery::Typed);
    assert_eq!(server.refusal(&["save", &id.to_string()]).code, Code::Storage);

    server.free_disk();
    let held = || server.sh(r#"ls "$TABMESH_HOME/state/attachments" 2>/dev/null || true"#);
    until_true("the node to fetch it by itself", || held().lines().any(|name| name.len() == 64));
    desk.link().cut();
    server.ok(&["save", &id.to_string()]);
    server.sh(&format!("cmp medium {:?}", desk.path("user/medium")));
    assert_eq!(server.status().pid, pid);
}
