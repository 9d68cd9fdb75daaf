//! A harness that cannot go on says so, to its person and to whoever waits on it.

use std::fs;

use serde_json::json;
use tabmesh_chaos_tests::{
    Host, Lan,
    clis::{CODEX, Cli, OPENCODE, Project},
    until, until_true,
};
use tabmesh_protocol::reply::{Agent, AgentState, Delivery, Inbox, Sent};

use crate::{AGENT, Witness, finish, tell};

for_each_cli!(play);

fn play(cli: &Cli) {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let (project, _witness) = (desk.project(cli), Witness(&desk));
    laptop.configure(&format!("notify = 'cat >> {}'", laptop.path("notified").display()));
    if cli.name != OPENCODE.name {
        a_trust_dialog_is_named(&project, &laptop);
    }
    project.run(AGENT, &["--harness", cli.name]);
    a_failed_turn_spends_no_more_mail(&project, &laptop);
    if cli.name == CODEX.name {
        it_works_while_its_subagent_does(&project);
    }
    if cli.name == OPENCODE.name {
        a_question_blocks_it(&project);
    }
}

/// Waits until every place that a person looks at has the reason.
#[track_caller]
fn needs_its_person(host: &Host, name: &str, reason: &str) -> Agent {
    let has_it = |text: &str| text.to_lowercase().contains(reason);
    let is_it =
        |it: &Agent| it.name == name && it.needs_you && it.stalled.as_deref().is_some_and(has_it);
    let agent = until(reason, || host.agents().into_iter().find(is_it));
    assert!(has_it(&host.ok(&["agents"])));
    for verb in [&["doctor"][..], &["wait", name]] {
        let output = host.run(verb);
        assert!(output.status == Some(1) && has_it(&output.to_string()), "{output}");
    }
    until_true("notify", || fs::read_to_string(host.path("notified")).is_ok_and(|it| has_it(&it)));
    agent
}

fn a_trust_dialog_is_named(project: &Project, laptop: &Host) {
    // Pi and Qwen Code ask only where a folder has something for them to run.
    project.host.sh(r#"git init --quiet ../unknown; cd ../unknown; mkdir -p .pi/extensions .qwen
                       echo '{"mcpServers": {"a": {"command": "true"}}}' > .qwen/settings.json"#);
    let mut run = project.verb(&["run", "newcomer", "--detach", "--harness", project.cli.name]);
    project.host.output(run.current_dir(project.host.path("unknown"))).ok();
    assert_eq!(needs_its_person(laptop, "newcomer", "trust").state, AgentState::Blocked);
    project.host.ok(&["stop", "newcomer"]);
    project.host.ok(&["forget", "newcomer"]);
}

fn a_failed_turn_spends_no_more_mail(project: &Project, laptop: &Host) {
    let (desk, model) = (project.host, &project.model);
    laptop.await_agent(AGENT, AgentState::Idle);
    let question = laptop.json::<Sent>(&["ask", AGENT, "This one fails."]).id;
    model.fails_on("This one fails.", || desk.agents()[0].error.is_some());
    let later = laptop.send(AGENT, "Sent after the error.").id;
    needs_its_person(laptop, AGENT, "scripted failure");
    let notice = until("the asker's notice", || laptop.json::<Inbox>(&["inbox"]).unread.pop());
    assert!(
        notice.body.contains(&question.to_string()) && notice.body.contains("scripted failure")
    );

    let retry = model.hears("an earlier turn failed");
    assert!(retry.text.contains(&question.to_string()) && !retry.knows("Sent after the error."));
    assert_eq!(desk.show(later).delivery, Delivery::Arrived);
    retry.says("Done.");
    finish(project, model.hears("Sent after the error."), later);
    until_true("the error to clear", || laptop.agents()[0].error.is_none());
    laptop.ok(&["wait", AGENT]);
}

fn it_works_while_its_subagent_does(project: &Project) {
    let (desk, model) = (project.host, &project.model);
    for fails in [false, true] {
        tell(project, "Delegate.").0.uses(("spawn_agent", json!({ "message": "Dig." })));
        let mut turns = [model.hears(""), model.hears("")];
        turns.sort_by_key(|turn| turn.text.contains("Dig."));
        let [own, subagents] = turns;
        own.says("Delegated.");
        desk.await_screen(AGENT, "Delegated.");
        assert_eq!(desk.run(&["wait", AGENT, "--timeout", "2s"]).status, Some(4));
        if fails {
            subagents.fails()
        } else {
            subagents.says("Dug.")
        }
        let idle = until("the subagent to end", || {
            model.says_if_asked("Noted.");
            desk.agents().into_iter().find(|it| it.state == AgentState::Idle)
        });
        assert_eq!(idle.error, None);
    }
}

fn a_question_blocks_it(project: &Project) {
    let option = json!({ "label": "Tabs", "description": "a test" });
    let question = json!({ "question": "Tabs or spaces?", "header": "Style", "options": [option] });
    let (turn, id) = tell(project, "Ask me.");
    turn.uses(("question", json!({ "questions": [question] })));
    project.host.await_screen(AGENT, "Tabs or spaces?");
    assert!(project.host.await_agent(AGENT, AgentState::Blocked).needs_you);
    let mut terminal = project.host.attach(AGENT);
    terminal.press("\r");
    finish(project, project.model.hears("Tabs"), id);
}
