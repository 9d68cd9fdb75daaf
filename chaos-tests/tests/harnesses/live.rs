//! A harness in a tab.

use std::{fs, thread, time::Duration};

use tabmesh_chaos_tests::{
    Host, Lan,
    clis::{CLAUDE, CODEX, COPILOT, Cli, GEMINI, GROK, OPENCODE, PI, Project, QWEN},
    until, until_true,
};
use tabmesh_protocol::reply::{AgentState, Approval, Decision, Delivery, Resolution};

use crate::{AGENT, Witness, answer, ask, finish, tell};

for_each_cli!(play);

fn play(cli: &Cli) {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let (project, _witness) = (desk.project(cli), Witness(&desk));
    laptop.ok(&["persona", "set", "mason", "--instructions", "Lay one brick at a time."]);
    until_true("the persona", || desk.ok(&["persona", "list"]).contains("mason"));
    project.run(AGENT, &[&["--persona", "mason", "--", cli.name], cli.habits.options].concat());

    it_knows_who_it_is_and_answers_an_ask(&project);
    bodies_reach_the_model_as_text(&project);
    a_message_during_a_dialog_approves_nothing(&project);
    if cli.habits.answerable {
        another_host_answers_its_permission_requests(&project, &laptop);
    }
    a_claim_stops_an_edit(&project);
    mail_follows_escape(&project);
    it_comes_back_from_a_reboot_with_its_conversation(&project);
    if [CLAUDE.name, CODEX.name, COPILOT.name, QWEN.name, PI.name].contains(&cli.name) {
        it_is_briefed_again_after_compaction(&project);
    }
    it_is_briefed_again_once_its_context_is_cleared(&project);
}

fn it_knows_who_it_is_and_answers_an_ask(project: &Project) {
    let question = ask(project, "Is the retry loop safe?");
    let turn = project.model.hears("Is the retry loop safe?");
    assert!(turn.knows("You are builder") && turn.knows("Lay one brick at a time."));
    project.host.await_delivery(question, Delivery::Received);
    answer(project, turn, question);
    project.host.await_agent(AGENT, AgentState::Idle);
}

fn bodies_reach_the_model_as_text(project: &Project) {
    fs::write(project.folder.join("notes.txt"), "contents of the notes").unwrap();
    for (body, heard) in [
        ("!touch bang", "| !touch bang"),
        ("/clear", "| /clear"),
        ("@notes.txt and @notes.txt", "notes.txt and "),
        ("`@notes.txt or @ notes.txt", "notes.txt or "),
    ] {
        let id = project.host.send(AGENT, body).id;
        let turn = project.model.hears(heard);
        assert!(turn.knows("retry loop") && !turn.knows("contents of the notes"));
        finish(project, turn, id);
    }
    assert!(!project.folder.join("bang").exists());
}

fn request_on(host: &Host, subject: &str) -> Approval {
    let open = || host.json::<Vec<Approval>>(&["approvals"]).into_iter();
    until("the permission request", || open().find(|request| request.subject == subject))
}

fn a_message_during_a_dialog_approves_nothing(project: &Project) {
    let (desk, made) = (project.host, project.folder.join("made"));
    tell(project, "Make the file.").0.uses((project.cli.shell)("touch made"));
    let subject = match project.cli.name {
        name if name == GROK.name => "Tool permission requested",
        name if name == COPILOT.name => "Run command: touch made",
        _ => "touch made",
    };
    assert_eq!(request_on(desk, subject).answerable, project.cli.habits.answerable);
    let mut terminal = desk.attach(AGENT);
    if project.cli.name == CODEX.name {
        desk.await_screen(AGENT, "press a key to answer here");
        terminal.press(" ");
    }
    desk.await_screen(AGENT, project.cli.habits.permission);
    desk.await_agent(AGENT, AgentState::Blocked);

    let during = desk.send(AGENT, "Sent during the dialog, of Vec<T>.");
    // Nothing is to happen, so there is no condition to wait for. Codex ignores keys at first.
    thread::sleep(Duration::from_secs(3));
    assert!(!made.exists() && desk.show(during.id).delivery == Delivery::Arrived);

    terminal.press("\r");
    terminal.detach();
    // It comes in the same turn: with the tool's result or, where that would mangle it, at the end.
    if [GEMINI.name, QWEN.name].contains(&project.cli.name) {
        let result = project.model.hears("");
        assert!(!result.knows("Sent during"));
        result.says("Done.");
    }
    finish(project, project.model.hears("Sent during the dialog, of Vec<T>."), during.id);
    assert!(made.exists());
    until_true("the request to close", || desk.json::<Vec<Approval>>(&["approvals"]).is_empty());
}

fn another_host_answers_its_permission_requests(project: &Project, laptop: &Host) {
    let (turn, id) = tell(project, "Make two more.");
    turn.uses((project.cli.shell)("touch approved"));
    laptop.ok(&["approve", &request_on(laptop, "touch approved").id.to_string()]);
    project.model.hears("").uses((project.cli.shell)("touch denied"));
    laptop.ok(&["deny", &request_on(laptop, "touch denied").id.to_string(), "one is enough"]);
    // A denial ends opencode's turn.
    if project.cli.name != OPENCODE.name {
        finish(project, project.model.hears("one is enough"), id);
    }
    project.host.await_agent(AGENT, AgentState::Idle);

    assert!(project.folder.join("approved").exists() && !project.folder.join("denied").exists());
    let log: Vec<Decision> = project.host.json(&["approvals", "--log", "--last", "2"]);
    let log = Vec::from_iter(log.iter().map(|decision| (decision.resolution, &*decision.by)));
    assert_eq!(log, [Resolution::Allowed, Resolution::Denied].map(|it| (it, "operator@laptop")));
}

fn a_claim_stops_an_edit(project: &Project) {
    let (desk, path) = (project.host, project.folder.join("theirs.txt"));
    desk.ok(&["run", "rival", "--detach", "--", "cat"]);
    desk.ok(&["claim", "--as", "rival", path.to_str().unwrap()]);
    let (turn, id) = tell(project, "Write the file.");
    turn.uses((project.cli.write)(&path));
    finish(project, project.model.hears("theirs.txt is claimed by rival"), id);
    assert!(!path.exists());
    desk.ok(&["stop", "rival"]);
}

fn mail_follows_escape(project: &Project) {
    let desk = project.host;
    let (stalled, _) = tell(project, "This one stalls.");
    desk.await_agent(AGENT, AgentState::Working);
    desk.ok(&["interrupt", AGENT]);
    let id = desk.send(AGENT, "Sent after Escape.").id;
    // These put a prompt that has had no answer back in the box, where nothing may join it.
    if [COPILOT.name, QWEN.name].contains(&project.cli.name) {
        let mut terminal = desk.attach(AGENT);
        assert!(project.model.next(Duration::from_secs(3)).is_none());
        assert_eq!(desk.show(id).delivery, Delivery::Arrived);
        terminal.press("\x03");
        terminal.detach();
    }
    finish(project, project.model.hears("Sent after Escape."), id);
    drop(stalled);
}

fn it_comes_back_from_a_reboot_with_its_conversation(project: &Project) {
    let desk = project.host;
    // After a reboot the login gives the environment, since tabmesh never stores one.
    let variables = project.verb(&[]);
    let exports = variables.get_envs().filter_map(|(name, value)| {
        Some(format!("export {}='{}'\n", name.to_str()?, value?.to_str()?))
    });
    fs::write(desk.path("user/.profile"), String::from_iter(exports)).unwrap();
    desk.await_agent(AGENT, AgentState::Idle);
    desk.reboot(&[AGENT]);

    let (turn, id) = tell(project, "Sent after the reboot.");
    assert!(turn.knows("Is the retry loop safe?"));
    finish(project, turn, id);
}

fn it_is_briefed_again_after_compaction(project: &Project) {
    let desk = project.host;
    desk.ok(&["claim", "--as", AGENT, "--name", "scaffold"]);
    desk.prompt(AGENT, project.cli.habits.compact);
    until_true("the summary", || {
        project.model.says_if_asked("Bricks were laid.");
        let screen = desk.ok(&["screen", AGENT]).to_lowercase();
        ["compacted", "compaction completed", "compressed"].iter().any(|it| screen.contains(it))
    });
    let (turn, id) = tell(project, "Sent after compaction.");
    assert!(turn.knows("scaffold (confirmed)"));
    finish(project, turn, id);
}

fn it_is_briefed_again_once_its_context_is_cleared(project: &Project) {
    let desk = project.host;
    desk.prompt(AGENT, project.cli.habits.clear);
    until_true("an empty screen", || !desk.ok(&["screen", AGENT]).contains("Sent after"));
    let (turn, id) = tell(project, "Sent after clearing.");
    assert!(turn.knows("Lay one brick at a time.") && !turn.knows("Sent after the reboot."));
    finish(project, turn, id);
}
