//! Crashes, moves and being driven.

use std::{fs, process::Stdio};

use serde_json::json;
use tabmesh_chaos_tests::{Host, clis::NATIVE, until, until_true};
use tabmesh_protocol::reply::{AgentState, Delivery, Sent};

use crate::{AGENT, await_request, start};

#[test]
fn a_killed_agent_leaves_no_command_running_and_goes_on_with_its_turn() {
    let host = Host::loopback("desk");
    host.configure("approvals.allow = ['bash']");
    let project = host.project(&NATIVE);
    project.run(AGENT, &["--harness", "native", "--restart", "on-failure"]);
    host.send(AGENT, "the long job");
    project
        .model
        .hears("the long job")
        .uses((NATIVE.shell)("sleep 300 & echo $! $PPID >pids; wait"));
    let pids = until("the command", || {
        fs::read_to_string(project.folder.join("pids")).ok().filter(|it| it.ends_with('\n'))
    });
    let [sleeper, agent] =
        [0, 1].map(|at| pids.split_whitespace().nth(at).unwrap().parse().unwrap());
    host.signal(agent, "KILL");

    let turn = project.model.hears("may or may not have run");
    assert!(turn.knows("the long job"));
    turn.says("Went on.");
    until_true("the command to end", || host.footprint(sleeper).is_none());
    host.await_screen(AGENT, "Went on.");

    host.prompt(AGENT, "/clear");
    until_true("an empty screen", || !host.ok(&["screen", AGENT]).contains("Went on."));
    host.send(AGENT, "afresh");
    assert!(!project.model.hears("afresh").knows("the long job"));
}

#[test]
fn it_moves_with_its_conversation_and_its_persona() {
    let (desk, laptop) = (Host::loopback("desk"), Host::loopback("laptop"));
    laptop.join(&desk);
    let (here, there) = (desk.project(&NATIVE), laptop.install(&NATIVE).at_login());
    desk.sh("printf -- '---\\nname: critic\\n---\\nDistrust every loop.\\n' > critic.md");
    desk.ok(&["persona", "import", "critic.md"]);
    here.run(AGENT, &["--harness", "native", "--persona", "critic", "--worktree"]);
    desk.send(AGENT, "remember the walrus");
    here.model.hears("the walrus").uses(("write", json!({ "path": "notes", "content": "tusks" })));
    here.model.hears("created notes").says("I will.");
    desk.await_screen(AGENT, "I will.");

    desk.ok(&["move", AGENT, "--to", "laptop"]);
    desk.send(AGENT, "what was it?");
    let turn = there.model.hears("what was it?");
    assert!(turn.knows("remember the walrus") && turn.knows("Distrust every loop."));
    turn.uses(("read", json!({ "path": "notes" })));
    there.model.hears("tusks").says("A walrus.");
    assert_eq!(desk.await_agent(AGENT, AgentState::Idle).node, "laptop");
}

#[test]
fn it_is_driven_with_one_conversation_and_the_meshs_approvals() {
    let host = Host::loopback("desk");
    let project = host.project(&NATIVE);
    host.output(&mut project.verb(&["setup", AGENT, "--harness", "native"])).ok();
    let drive = || {
        host.spawn(
            project.verb(&["drive", AGENT, "--once"]).stdout(Stdio::null()).stderr(Stdio::null()),
        )
    };

    let question = host.json::<Sent>(&["ask", AGENT, "what is 6 times 7?"]).id;
    let mut driver = drive();
    project.model.hears("6 times 7").uses((NATIVE.shell)("echo $((6*7))"));
    let request = await_request(&host);
    let later = host.send(AGENT, "no hurry").id;
    host.ok(&["approve", &request.id.to_string()]);
    let turn = project.model.hears("42");
    assert!(turn.text.contains("no hurry"));
    turn.calls("reply", json!({ "id": question, "text": "42" }));
    project.model.hears("to operator").says("Done.");
    assert!(driver.child.wait().unwrap().success());
    host.await_delivery(later, Delivery::Received);

    host.send(AGENT, "and again");
    let mut driver = drive();
    let turn = project.model.hears("and again");
    assert!(turn.knows("6 times 7"));
    turn.fails();
    assert_eq!(driver.child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_stopped_agent_keeps_its_conversation_and_does_not_take_up_the_turn_again() {
    let host = Host::loopback("desk");
    let project = start(&host);
    host.send(AGENT, "the first job");
    let _turn = project.model.hears("the first job");
    host.ok(&["stop", AGENT]);
    project.run(AGENT, &[]);
    host.await_screen(AGENT, "Interrupted.");
    host.send(AGENT, "the second job");
    let turn = project.model.hears("the second job");
    assert!(turn.knows("the first job") && !turn.knows("has been started again"));
}
