//! `usage` shows exactly the tokens that the model has served.

use std::{fs, thread};

use serde_json::json;
use tabmesh_chaos_tests::{
    Host, Lan, PATIENCE,
    clis::{CLAUDE, CODEX, Cli, DEAF_AT_FIRST, NATIVE, Project},
    model::{Model, Served, Tokens},
    until, until_true, within,
};
use tabmesh_protocol::reply::{AgentState, UsageRow};

use crate::{AGENT, Witness, finish, tell};

fn rows(host: &Host) -> Vec<UsageRow> {
    host.json(&["usage"])
}

pub fn served_by(models: &[&Model]) -> Served {
    let mut all = Served::new();
    for (model, tokens) in models.iter().flat_map(|model| model.served()) {
        *all.entry(model).or_default() += tokens;
    }
    all
}

#[track_caller]
pub fn assert_counts(host: &Host, served: Served) {
    assert!(!served.is_empty());
    within(PATIENCE, || (Tokens::by_model(&rows(host)) == served).then_some(()));
    assert_eq!(Tokens::by_model(&rows(host)), served);
}

/// Returns the size of the context after it.
#[track_caller]
fn take_turn(project: &Project, text: &str) -> u64 {
    let (turn, id) = tell(project, text);
    let Tokens { input, cached, output } = turn.tokens;
    finish(project, turn, id);
    input + cached + output
}

fn restart(project: &Project) {
    project.host.ok(&["stop", AGENT]);
    project.host.output(&mut project.verb(&["run", AGENT, "--detach"])).ok();
    project.await_box(AGENT);
}

fn clear(project: &Project, shown: &str) {
    project.host.prompt(AGENT, project.cli.habits.clear);
    until_true("an empty screen", || !project.host.ok(&["screen", AGENT]).contains(shown));
}

mod turns {
    use super::*;

    for_each_cli!(play: claude_code CLAUDE, codex CODEX, gemini_cli GEMINI, opencode OPENCODE, native NATIVE,
        copilot COPILOT, qwen_code QWEN, pi PI);

    fn play(cli: &Cli) {
        let desk = Lan::default().host("desk");
        let (project, _witness) = (desk.project(cli), Witness(&desk));
        let model = &project.model;
        project.run(AGENT, &["--harness", cli.name]);
        assert_eq!(rows(&desk)[0].input, None);

        let (turn, id) = tell(&project, "The first.");
        turn.calls("agents", json!({}));
        let turn = model.hears(AGENT);
        // In the middle of a turn.
        assert_counts(&desk, model.served());
        finish(&project, turn, id);
        let used = take_turn(&project, "The second.");
        assert_counts(&desk, model.served());
        assert_eq!(rows(&desk)[0].context.unwrap().used, used);
        assert_eq!(rows(&desk)[0].cost.is_some(), cli.name == "opencode");

        restart(&project);
        let (turn, _) = tell(&project, "Resumed.");
        assert!(turn.knows("The first."));
        desk.kill_node();
        turn.says("Said to no node.");
        desk.await_screen(AGENT, "Said to no node.");
        desk.await_agent(AGENT, AgentState::Idle);
        assert_counts(&desk, model.served());

        clear(&project, "Said to no node.");
        take_turn(&project, "Cleared.");
        restart(&project);
        take_turn(&project, "Resumed again.");
        assert_counts(&desk, model.served());
    }
}

/// It records a turn only as it ends, and not which model took it.
#[test]
#[ignore = "needs root and the agent CLIs"]
fn grok_counts_whole_turns() {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(&tabmesh_chaos_tests::clis::GROK), Witness(&desk));
    project.run(AGENT, &["--harness", "grok"]);
    let (turn, id) = tell(&project, "The first.");
    turn.calls("agents", json!({}));
    finish(&project, project.model.hears(AGENT), id);
    restart(&project);
    take_turn(&project, "Resumed.");
    let Tokens { input, cached, output } = project.model.served()["scripted"];
    until_true("the counts", || {
        let row = rows(&desk).remove(0);
        [row.input, row.cached, row.output] == [input, cached, output].map(Some)
    });
}

mod long_conversations {
    use super::*;

    for_each_cli!(play: claude_code CLAUDE, codex CODEX, native NATIVE);

    fn play(cli: &Cli) {
        let desk = Lan::default().host("desk");
        let (project, _witness) = (desk.project(cli), Witness(&desk));
        project.run(AGENT, &[&["--harness", cli.name, "--"], cli.habits.options].concat());
        take_turn(&project, "The first.");
        if cli.name != NATIVE.name {
            delegate(&project);
        }

        // Straight after a resume, when Codex has run no hook yet.
        restart(&project);
        let before = project.model.served();
        desk.prompt(AGENT, cli.habits.compact);
        until_true("a summary", || {
            project.model.says_if_asked("Work was done.");
            project.model.served() != before && desk.agents()[0].state == AgentState::Idle
        });
        take_turn(&project, "Compacted.");

        // Claude Code tells of that summary only as it leaves the conversation.
        if cli.name != NATIVE.name {
            fork(&project);
            take_turn(&project, "Forked.");
        }
        assert_counts(&desk, project.model.served());
        restart(&project);
        take_turn(&project, "The last.");
        assert_counts(&desk, project.model.served());
    }

    fn fork(project: &Project) {
        let desk = project.host;
        let transcripts = || desk.sh("find . -name '*-*.jsonl' -not -path '*/subagents/*' | sort");
        let before = transcripts();
        if project.cli.name == CODEX.name {
            desk.prompt(AGENT, "/fork");
            desk.await_screen(AGENT, "Use current Git worktree");
            let mut terminal = desk.attach(AGENT);
            thread::sleep(DEAF_AT_FIRST);
            terminal.press("\r");
            terminal.detach();
        } else {
            desk.prompt(AGENT, "/branch");
        }
        until_true("the fork's transcript", || transcripts() != before);
    }

    fn delegate(project: &Project) {
        let (desk, model) = (project.host, &project.model);
        tell(project, "Delegate.").0.uses(match project.cli.name {
            "codex" => ("spawn_agent", json!({ "message": "Dig." })),
            _ => ("Agent", json!({ "description": "a test", "prompt": "Dig." })),
        });
        let mut turns = [model.hears(""), model.hears("")];
        turns.sort_by_key(|turn| !turn.knows("Delegate."));
        let [own, subagents] = turns;
        own.says("Delegated.");
        desk.await_screen(AGENT, "Delegated.");
        subagents.says("Dug.");
        if project.cli.name == CLAUDE.name {
            model.hears("Dug.").says("Noted.");
            desk.await_screen(AGENT, "Noted.");
        }
        // Codex tells its model of the subagent's end only if its own turn has yet to end then.
        until_true("both to end", || {
            model.says_if_asked("Noted.");
            desk.agents()[0].state == AgentState::Idle
        });
        assert_counts(desk, model.served());
    }
}

mod moving {
    use super::*;

    for_each_cli!(play: claude_code CLAUDE, codex CODEX, native NATIVE);

    fn play(cli: &Cli) {
        let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
        let _witness = Witness(&desk);
        let (here, there) = (desk.project(cli).at_login(), laptop.install(cli).at_login());
        here.run(AGENT, &["--harness", cli.name]);
        take_turn(&here, "At the desk.");
        desk.output(&mut here.verb(&["move", AGENT, "--to", "laptop"])).ok();
        there.trust(AGENT);
        let (turn, id) = tell(&there, "On the laptop.");
        assert!(turn.knows("At the desk."));
        finish(&there, turn, id);
        desk.output(&mut here.verb(&["move", AGENT, "--to", "desk"])).ok();
        desk.await_agent(AGENT, AgentState::Idle);
        let (turn, id) = tell(&here, "Back again.");
        assert!(turn.knows("On the laptop."));
        finish(&here, turn, id);
        desk.ok(&["stop", AGENT]);
        for host in [&desk, &laptop] {
            assert_counts(host, served_by(&[&here.model, &there.model]));
        }
    }
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn a_conversation_counts_from_when_its_agent_takes_it_up_by_hand_or_is_driven() {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(&CLAUDE), Witness(&desk));
    let headless = |options: &[&str], prompt: &str| {
        thread::scope(|scope| {
            let (desk, mut claude) = (&desk, project.program());
            scope.spawn(move || desk.output(claude.args(options).args(["--print", prompt])).ok());
            let mut turn = project.model.hears(prompt);
            // These are nobody's, and would stand out.
            turn.tokens.input += if options.is_empty() { 10_000 } else { 0 };
            let tokens = turn.tokens;
            turn.says("Done.");
            tokens
        })
    };
    let earlier = headless(&[], "Before tabmesh.");
    desk.output(&mut project.verb(&["setup", AGENT, "--harness", "claude"])).ok();
    headless(&["--continue"], "By hand.");
    headless(&["--continue", "--fork-session"], "Forked.");
    desk.await_agent(AGENT, AgentState::Stopped);
    let _driver = desk.spawn(&mut project.verb(&["drive", AGENT]));
    take_turn(&project, "Driven.");
    take_turn(&project, "Driven again.");

    let mut counted = Served::new();
    within(PATIENCE, || {
        counted = Tokens::by_model(&rows(&desk));
        counted.values_mut().for_each(|tokens| *tokens += earlier);
        (counted == project.model.served()).then_some(())
    });
    assert_eq!(counted, project.model.served());
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn claude_codes_status_line_is_the_users_own_or_none_and_brings_its_quotas() {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(&CLAUDE).subscribed(), Witness(&desk));
    project.run(AGENT, &["--harness", "claude", "--", "--permission-mode=default"]);
    desk.await_screen(AGENT, "? for shortcuts");

    let set = |path: &str, word: &str| {
        let command = format!("grep -o -m1 '\"model\"' | sed 's/.*/{word} has its input/'");
        let setting =
            json!({ "statusLine": { "type": "command", "command": command, "padding": 7 } });
        fs::create_dir_all(desk.path(path).parent().unwrap()).unwrap();
        fs::write(desk.path(path), setting.to_string()).unwrap();
        setting.to_string()
    };
    set("user/.claude/settings.json", "USER");
    restart(&project);
    desk.await_screen(AGENT, "       USER has its input");
    let resets_at = project.model.has_used_of_quota(42);
    take_turn(&project, "Use some quota.");
    let quota = until("the quota", || rows(&desk).pop()?.quotas.pop());
    assert_eq!((quota.used_percent, quota.resets_at), (42, Some(resets_at)));
    assert!(rows(&desk)[0].context.unwrap().window.is_some());

    set("user/project/.claude/settings.local.json", "LOCAL");
    take_turn(&project, "Draw it again.");
    desk.await_screen(AGENT, "LOCAL has its input");

    let settings = format!("--settings={}", set("unused.json", "GIVEN"));
    desk.ok(&["stop", AGENT]);
    project.run(AGENT, &["--harness", "claude", "--", &settings]);
    desk.await_screen(AGENT, "GIVEN has its input");
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn codex_tells_its_quota_and_its_window() {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(&CODEX), Witness(&desk));
    project.run(AGENT, &["--harness", "codex"]);
    let resets_at = project.model.has_used_of_quota(17);
    take_turn(&project, "Use some quota.");
    let quota = until("the quota", || rows(&desk).pop()?.quotas.pop());
    assert_eq!((quota.used_percent, quota.resets_at), (17, Some(resets_at)));
    assert!(rows(&desk)[0].context.unwrap().window.is_some());
}
