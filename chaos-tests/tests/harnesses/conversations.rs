//! `stop` and `run` bring an agent back in the conversation that its person left it in.

use std::{thread, time::Duration};

use tabmesh_chaos_tests::{
    Lan,
    clis::{CLAUDE, CODEX, COPILOT, Cli, GROK, OPENCODE, PI, Project, QWEN},
    until_true,
};
use tabmesh_protocol::reply::Inbox;

use crate::{AGENT, Witness, finish, tell};

const FIRST: &str = "Remember the aardvark.";

for_each_cli!(play);

fn play(cli: &Cli) {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(cli), Witness(&desk));
    project.run(AGENT, &["--harness", cli.name]);
    let (turn, id) = tell(&project, FIRST);
    finish(&project, turn, id);

    desk.prompt(AGENT, cli.habits.clear);
    until_true("an empty screen", || !desk.ok(&["screen", AGENT]).contains(FIRST));
    // Grok can resume one that is empty.
    assert_eq!(restart(&project, "true").contains("fresh conversation"), cli.name != GROK.name);

    it_comes_back_in_one_that_was_only_opened(&project);

    let delete = "rm -rf .claude/projects .codex/sessions .gemini/tmp/*/chats .local/share/opencode \
                  .grok/sessions .copilot/session-state .qwen/projects .pi/agent/sessions";
    let mut said = restart(&project, delete);
    let (turn, id) = tell(&project, "Sent after the loss.");
    assert!(!turn.knows(FIRST));
    finish(&project, turn, id);
    said.extend(desk.json::<Inbox>(&["inbox"]).unread.into_iter().map(|notice| notice.body));
    assert!(said.contains("a fresh"), "{said}");
}

fn it_comes_back_in_one_that_was_only_opened(project: &Project) {
    let (desk, cli) = (project.host, project.cli);
    project.await_box(AGENT);
    assert!(!desk.ok(&["screen", AGENT]).contains(FIRST));
    let (command, entry) = match cli.name {
        name if name == OPENCODE.name => ("/sessions", "Untitled"),
        name if name == CODEX.name => ("/resume", "enter resume"),
        name if name == CLAUDE.name => ("/resume", "enter to resume"),
        name if name == GROK.name => ("/resume", "e expand"),
        name if name == COPILOT.name => ("/resume", "enter open"),
        name if name == QWEN.name => ("/resume", "to preview"),
        name if name == PI.name => ("/resume", "Resume Session"),
        _ => ("/resume", "Chat Sessions"),
    };
    desk.prompt(AGENT, command);
    desk.await_screen(AGENT, entry);
    let mut terminal = desk.attach(AGENT);
    // The list is filled in after it opens, and nothing says when.
    thread::sleep(Duration::from_secs(2));
    // Its list begins with the conversation that is open.
    if cli.name == COPILOT.name {
        terminal.press("\x1b[B");
    }
    terminal.press("\r");
    desk.await_screen(AGENT, "Done.");
    terminal.detach();

    assert!(!restart(project, "true").contains("fresh conversation"));
    let (turn, id) = tell(project, "Sent after resuming.");
    assert!(turn.knows(FIRST));
    finish(project, turn, id);
}

/// Stops the agent, runs `meanwhile` in the user's home, and returns what `run` says.
fn restart(project: &Project, meanwhile: &str) -> String {
    // No person is quicker, and nothing shows that the harness has told of its conversation.
    thread::sleep(Duration::from_secs(2));
    project.host.ok(&["stop", AGENT]);
    project.host.sh(meanwhile);
    let run = project.host.output(&mut project.verb(&["run", AGENT, "--detach"]));
    assert_eq!(run.status, Some(0), "{run}");
    run.stderr
}
