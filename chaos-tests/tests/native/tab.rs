//! Mail, approvals and claims in a tab.

use serde_json::json;
use tabmesh_chaos_tests::{Host, clis::NATIVE, until_true};
use tabmesh_protocol::reply::{AgentState, Approval, Decision, Delivery, Resolution, Sent};

use crate::{AGENT, await_request, start};

#[test]
fn mail_passes_a_draft_steers_a_turn_and_is_answered_by_the_meshs_tools() {
    let host = Host::loopback("desk");
    let project = start(&host);
    let mut terminal = host.attach(AGENT);
    terminal.press("half a thou");
    host.await_screen(AGENT, "half a thou");

    let question = host.json::<Sent>(&["ask", AGENT, "/clear is it safe?"]).id;
    let turn = project.model.hears("/clear is it safe?");
    host.await_delivery(question, Delivery::Received);
    host.await_agent(AGENT, AgentState::Working);
    let later = host.send(AGENT, "and is it fast?").id;
    until_true("the second message to wait", || host.agents()[0].held.is_some());
    turn.calls("reply", json!({ "id": question, "text": "It is." }));
    let turn = project.model.hears("and is it fast?");
    assert!(turn.text.contains("to operator") && !turn.knows("half a thou"));
    turn.says("Done.");
    host.await_delivery(later, Delivery::Received);
    assert_eq!(host.show(host.show(question).answer.unwrap()).from, AGENT);

    host.await_agent(AGENT, AgentState::Idle);
    terminal.press("ght\r");
    let _turn = project.model.hears("half a thought");
    host.await_agent(AGENT, AgentState::Working);
    host.ok(&["interrupt", AGENT]);
    host.await_screen(AGENT, "Interrupted.");
}

#[test]
fn a_request_is_answered_in_the_tab_or_elsewhere_or_by_a_rule_and_outlasts_the_node() {
    let (desk, laptop) = (Host::loopback("desk"), Host::loopback("laptop"));
    laptop.join(&desk);
    let project = start(&desk);
    let run = |after: &str, command: &str| project.model.hears(after).uses((NATIVE.shell)(command));
    let mut terminal = desk.attach(AGENT);

    desk.send(AGENT, "go");
    run("go", "echo one$((1+1))");
    assert_eq!(await_request(&laptop).subject, "echo one$((1+1))");
    desk.await_agent(AGENT, AgentState::Blocked);
    terminal.press("y\r");

    run("one2", "touch never");
    let first = await_request(&desk).id;
    desk.configure("approvals = { allow = ['Bash(echo *)'], deny = ['Read(*.pem)'] }");
    let again =
        || laptop.json::<Vec<Approval>>(&["approvals"]).into_iter().find(|it| it.id != first);
    laptop.ok(&[
        "deny",
        &tabmesh_chaos_tests::until("it to be asked again", again).id.to_string(),
        "not that",
    ]);

    run("not that", "echo three");
    project.model.hears("three").uses(("read", json!({ "path": "key.pem" })));
    project.model.hears("Denied by the rule Read(*.pem)").says("Done.");
    assert!(!project.folder.join("never").exists());
    let log = desk.json::<Vec<Decision>>(&["approvals", "--log"]);
    let answers = log.iter().filter(|it| it.resolution != Resolution::Closed);
    let answers = Vec::from_iter(answers.map(|it| format!("{} by {}", it.resolution, it.by)));
    let expected = [
        "allowed by the dialog in its tab",
        "denied by operator@laptop",
        "allowed by the rule Bash(echo *)",
        "denied by the rule Read(*.pem)",
    ];
    assert_eq!(answers, expected);
}

#[test]
fn a_claimed_file_is_not_edited_and_a_command_is_the_agent_and_no_person() {
    let host = Host::loopback("desk");
    host.configure("approvals.allow = ['bash']");
    let project = start(&host);
    host.output(&mut project.verb(&["claim", "held.rs"])).ok();
    host.send(AGENT, "go");
    project.model.hears("go").uses((NATIVE.write)(&project.folder.join("held.rs")));
    project.model.hears("held.rs is claimed by operator").uses((NATIVE.shell)("tabmesh invite"));
    project.model.hears("an agent cannot").uses((NATIVE.shell)("tabmesh agent --mock /dev/null"));
    project.model.hears("error:").says("Done.");
    host.await_agent(AGENT, AgentState::Idle);
    assert!(!project.folder.join("held.rs").exists());
    assert_eq!(host.refusal(&["agent"]).code, tabmesh_protocol::Code::Usage);
}

#[test]
fn neither_apply_nor_undo_passes_a_claim_and_a_hidden_file_is_not_sent_unasked() {
    let host = Host::loopback("desk");
    let (project, verb) = (start(&host), |args: &[&str]| {
        host.output(host.verb(args).current_dir(host.path("user/project"))).ok()
    });
    host.sh("cd project; echo key > .env; git clone -q . ../other; echo theirs > ../other/held.rs");
    let mut send = host.verb(&["--json", "send", AGENT, "take this", "--code"]);
    let sent: Sent =
        serde_json::from_str(&host.output(send.current_dir(host.path("user/other"))).ok()).unwrap();
    project.model.hears("take this").uses((NATIVE.write)("mine.rs".as_ref()));
    verb(&["claim", "held.rs"]);
    project.model.hears("created mine.rs").calls("apply", json!({ "id": sent.id }));
    let attach = json!({ "to": "operator", "text": "here", "attach": [".env"] });
    project.model.hears("operator").calls("send", attach);
    host.ok(&["deny", &await_request(&host).id.to_string()]);
    project.model.hears("Denied").says("Done.");
    assert!(!project.folder.join("held.rs").exists());

    host.await_screen(AGENT, "Done.");
    host.await_agent(AGENT, AgentState::Idle);
    verb(&["claim", "mine.rs"]);
    assert!(verb(&["plugin", "run", "undo", "--agent", AGENT]).contains("operator has claimed it"));
    verb(&["release", "mine.rs"]);
    assert!(verb(&["plugin", "run", "undo", "--agent", AGENT]).contains("Removed mine.rs"));
}

#[test]
fn a_plugins_tool_is_offered_from_the_next_turn() {
    let host = Host::loopback("desk");
    let project = start(&host);
    host.sh(r#"cat > "$TABMESH_HOME/init.lua" <<'END'
tabmesh.tool.register({ name = "double", description = "Doubles n", run = function(a) return "got " .. a.n * 2 end })
END"#);
    host.ok(&["plugin", "reload"]);
    host.send(AGENT, "go");
    let turn = project.model.hears("go");
    assert!(turn.knows("Doubles n"));
    turn.calls("double", json!({ "n": 21 }));
    project.model.hears("got 42").says("Done.");
}
