//! Work that comes home: review across hosts, moving with a conversation, and landing.

use std::path::Path;

use serde_json::json;
use tabmesh_chaos_tests::{
    Host, Lan,
    clis::{CLAUDE, CODEX, Cli, GEMINI, OPENCODE, Project},
    model::Turn,
    ssh::Sshd,
    until, until_true,
};
use tabmesh_protocol::{
    Client, MessageId, Remedy,
    reply::{AgentState, Approval, Inbox, Launched},
    request::Move,
};

use crate::{AGENT, Witness, finish, tell};

const README: &str = include_str!("../../../README.md");
const REPOSITORY: &str = "git config --global user.name test; git config --global user.email test@example.com
    git init -q -b main project; cd project; echo 'echo 3' > sum.sh; echo 'test $(sh sum.sh) = 4 && echo passed' > test.sh
    echo 'check = \"sh test.sh\"' > tabmesh.toml; git add .; git commit -qm start";

/// The hosts of a test lie under `/tmp`, which Codex's sandbox would otherwise leave open.
const SANDBOX: &[&str] =
    &["--sandbox=workspace-write", "--config=sandbox_workspace_write.exclude_slash_tmp=true"];

/// A command in Codex's sandbox, which asks nobody.
fn sandboxed(command: &str) -> (&'static str, serde_json::Value) {
    ("exec_command", json!({ "cmd": command }))
}

fn question_to(host: &Host, agent: &str) -> MessageId {
    host.json::<Inbox>(&["inbox", "--as", agent]).to_answer[0].id
}

/// The work tree that `fetch` has named.
fn fetched_in(turn: &Turn) -> String {
    let path = turn.text.split_whitespace().find(|word| word.contains("/.tabmesh/fetched/"));
    path.unwrap().into()
}

fn decisions(host: &Host) -> usize {
    host.json::<Vec<serde_json::Value>>(&["approvals", "--log"]).len()
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn code_is_written_on_a_box_mended_on_a_desk_and_landed_on_the_laptop() {
    let [laptop, desk, build_box] = Lan::mesh(["laptop", "desk", "box"]);
    let _witness = Witness(&laptop);
    laptop.sh(REPOSITORY);
    desk.sh("mkdir project");
    let (here, there) = (laptop.install(&CLAUDE), build_box.install(&CLAUDE).at_login());
    let reviewer = desk.install(&CODEX);
    reviewer.run("reviewer", &[&["--harness", "codex", "--"], SANDBOX].concat());
    let verb = |args: &[&str]| laptop.output(&mut here.verb(args)).ok();
    verb(&["trust"]);

    verb(&[
        "run",
        AGENT,
        "-d",
        "--on",
        "box",
        "--worktree",
        "--harness",
        "claude",
        "--",
        "--permission-mode=acceptEdits",
    ]);
    there.trust(AGENT);
    laptop.send(AGENT, "Add notes, and remember the aardvark.");
    there
        .model
        .hears("aardvark")
        .uses(("Write", json!({ "file_path": "NOTES", "content": "notes\n" })));
    there
        .model
        .hears("NOTES")
        .calls("ask", json!({ "to": "reviewer", "text": "Does it pass?", "code": true }));
    there.model.hears("A NOTES").says("I have asked.");

    let turn = reviewer.model.hears("Does it pass?");
    let question = question_to(&desk, "reviewer");
    turn.calls("fetch", json!({ "id": question }));
    let turn = reviewer.model.hears("A NOTES");
    let copy = fetched_in(&turn);
    turn.uses(sandboxed(&format!("cd {copy}; sh test.sh || echo 'echo 4' > sum.sh; sh test.sh | tr a-z A-Z; git status --short")));
    reviewer
        .model
        .hears("PASSED")
        .calls("reply", json!({ "id": question, "text": "It does now.", "code": true }));
    reviewer.model.hears("M sum.sh").says("Done.");

    let turn = there.model.hears("It does now.");
    turn.calls("apply", json!({ "id": build_box.show(question).answer.unwrap() }));
    let turn = there.model.hears("M sum.sh");
    until_true("the reviewer's copy to go", || !Path::new(&copy).exists());

    let moving = laptop.spawn(&mut here.verb(&["move", AGENT, "--to", "laptop"]));
    laptop.send(AGENT, "What was the animal?");
    until_true("the move to wait", || {
        laptop.agents().iter().any(|it| it.held.as_ref().is_some_and(|it| it.contains("moving")))
    });
    turn.says("Applied the zebra.");
    until_true("the move", || {
        laptop.agents().iter().any(|it| it.name == AGENT && it.node == "laptop" && it.pid.is_some())
    });
    drop(moving);
    let turn = here.model.hears("What was the animal?");
    assert!(turn.knows("aardvark") && turn.knows("Applied the zebra."));
    turn.says("An aardvark.");

    let patch = verb(&["diff", AGENT]);
    assert!(patch.contains("+echo 4") && patch.contains("+notes"), "{patch}");
    assert!(verb(&["land", AGENT]).contains("the check passed"));
    assert_eq!(
        laptop.sh("cd project; sh test.sh; cat NOTES; git status --porcelain"),
        "passed\nnotes\n"
    );
    assert_eq!([&laptop, &desk, &build_box].map(decisions), [0; 3]);
}

#[test]
#[ignore = "needs root, OpenSSH and the agent CLIs"]
fn the_readmes_three_commands_land_work_from_a_machine_that_admits_only_ssh() {
    let lan = Lan::default();
    let (laptop, desk) = (lan.host("laptop"), lan.host("desk"));
    let _witness = Witness(&laptop);
    desk.link().admit_only_ssh_from(&laptop);
    let sshd = Sshd::start(&desk);
    sshd.introduce_to(&laptop, "");
    laptop.sh(&format!("{REPOSITORY}; git rm -q tabmesh.toml; git commit -qm 'Check nothing'"));
    let there = desk.install(&CLAUDE).at_login();
    let follow = |line: &str, more: &[&str]| {
        assert!(README.contains(&format!("\ntabmesh {line} ")), "the README no longer says {line}");
        let mut verb = laptop.with_ssh(&Vec::from_iter(line.split(' ')));
        laptop.terminal(verb.args(more).current_dir(laptop.path("user/project")))
    };

    let mut adding = follow("add desk", &[]);
    adding.await_output("[y/N]");
    adding.press("y\r");
    assert_eq!(adding.await_exit(), 0);

    let asking = [&["--"], CLAUDE.habits.options].concat();
    let tab = follow("run coder --on desk --worktree --harness claude", &asking);
    until_true("the tab", || desk.agents().iter().any(|it| it.pid.is_some()));
    there.trust("coder");
    laptop.prompt("coder", "Add notes.");
    let write = json!({ "file_path": "NOTES", "content": "notes\n" });
    there.model.hears("Add notes.").uses(("Write", write));
    let request = until("the request", || laptop.json::<Vec<Approval>>(&["approvals"]).pop());
    laptop.ok(&["approve", &request.id.to_string()]);
    there.model.hears("NOTES").says("Written.");
    tab.await_output("Written.");
    laptop.await_agent("coder", AgentState::Idle);
    tab.detach();

    assert_eq!(follow("land coder", &[]).await_exit(), 0);
    assert_eq!(laptop.sh("git -C project show main:NOTES"), "notes\n");
}

for_each_cli!(go_there_and_back: claude_code_moves CLAUDE, codex_moves CODEX);

fn go_there_and_back(cli: &Cli) {
    let [laptop, desk] = Lan::mesh(["laptop", "desk"]);
    let _witness = Witness(&laptop);
    laptop.sh(REPOSITORY);
    let (here, there) = (laptop.install(cli).at_login(), desk.install(cli).at_login());
    here.run(AGENT, &["--worktree", "--harness", cli.name]);
    let mut said = Vec::new();
    for (project, text) in
        [(&here, "aardvark"), (&there, "baboon"), (&here, "camel"), (&there, "dingo")]
    {
        if !said.is_empty() {
            laptop.output(&mut here.verb(&["move", AGENT, "--to", &project.host.name])).ok();
        }
        if said.len() == 1 {
            project.trust(AGENT);
        }
        let (turn, id) = tell(project, text);
        assert!(said.iter().all(|earlier: &&str| turn.count(earlier) == 1), "{text}");
        said.push(text);
        finish(project, turn, id);
    }
}

for_each_cli!(read_what_was_fetched);

/// With each CLI's usual permissions, under which it asks before it leaves its folder.
fn read_what_was_fetched(cli: &Cli) {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(cli), Witness(&desk));
    project.run(AGENT, &[&["--harness", cli.name, "--"], cli.habits.options].concat());
    desk.sh("git clone -q project mine; echo 'the code' > mine/code; echo 'the file' > file");
    let mut ask = desk.verb(&["ask", AGENT, "Read these.", "--code", "--attach", "../file"]);
    desk.output(ask.current_dir(desk.path("user/mine"))).ok();
    let (turn, id) = (project.model.hears("Read these."), question_to(&desk, AGENT));
    turn.calls("fetch", json!({ "id": id }));
    let fetched = project.folder.join(".tabmesh/fetched");
    project.model.hears("A code").uses(read(&project, &fetched.join(format!("{id}/code"))));
    project.model.hears("the code").uses(read(&project, &fetched.join(format!("{id}-files/file"))));
    project.model.hears("the file").says("Done.");
    desk.await_agent(AGENT, AgentState::Idle);
    assert_eq!(desk.json::<Vec<Approval>>(&["approvals"]), []);
}

fn read(project: &Project, path: &Path) -> (&'static str, serde_json::Value) {
    match project.cli.name {
        name if name == CODEX.name => sandboxed(&format!("cat {}", path.display())),
        name if name == GEMINI.name => ("read_file", json!({ "file_path": path })),
        name if name == OPENCODE.name => ("read", json!({ "filePath": path })),
        "grok" => ("read_file", json!({ "target_file": path })),
        "copilot" => ("view", json!({ "path": path })),
        "qwen" => ("read_file", json!({ "file_path": path })),
        "pi" => ("read", json!({ "path": path })),
        _ => ("Read", json!({ "file_path": path })),
    }
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn codex_records_its_work_from_a_sandbox_that_cannot_write_the_repository() {
    let [laptop, desk] = Lan::mesh(["laptop", "desk"]);
    let _witness = Witness(&laptop);
    laptop.sh(REPOSITORY);
    let (here, there) = (laptop.install(&CODEX), desk.install(&CODEX).at_login());
    here.run(AGENT, &[&["--worktree", "--harness", "codex", "--"], SANDBOX].concat());
    let (turn, id) = tell(&here, "Mend the sum.");
    turn.uses(sandboxed("echo 'echo 4' > sum.sh; git config a.b c || echo SHUT | rev"));
    here.model.hears("TUHS").calls("commit", json!({ "message": "Mend the sum" }));
    finish(&here, here.model.hears("committed"), id);
    assert_eq!(
        laptop.sh(&format!("git -C project log -1 --format='%an: %s' tabmesh/{AGENT}")),
        "test: Mend the sum\n"
    );
    assert_eq!(decisions(&laptop), 0);

    // On a node that has never run it, it is still Codex, and in the project.
    laptop.ok(&["stop", AGENT]);
    desk.await_agent(AGENT, AgentState::Stopped);
    laptop.ok(&["run", AGENT, "-d", "--on", "desk"]);
    there.trust(AGENT);
    tell(&there, "Where are you?").0.uses(sandboxed("cat tabmesh.toml"));
    there.model.hears("sh test.sh").says("Here.");
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn a_conversation_that_cannot_be_carried_is_not_dropped_unasked() {
    let [laptop, desk] = Lan::mesh(["laptop", "desk"]);
    let _witness = Witness(&laptop);
    let (here, _there) = (laptop.project(&GEMINI), desk.install(&GEMINI).at_login());
    here.run(AGENT, &["--harness", "gemini"]);
    let (turn, id) = tell(&here, "Remember the aardvark.");
    finish(&here, turn, id);
    let pid = laptop.agents()[0].pid;
    let refusal = laptop.refusal(&["move", AGENT, "--to", "desk"]);
    assert!(refusal.message.contains("would lose its conversation"));
    // Only the node's own answer has the remedy, which a UI offers as a button.
    let moving = Move { name: AGENT.into(), to: "desk".into(), ..Move::default() };
    let refusal = Client::connect(laptop.home()).unwrap().call(moving).unwrap_err();
    assert_eq!(refusal.remedies, [Remedy::retry("fresh")]);
    assert_eq!(laptop.await_agent(AGENT, AgentState::Idle).pid, pid);
    assert_eq!(laptop.json::<Launched>(&["move", AGENT, "--to", "desk", "--fresh"]).node, "desk");
}
