//! The terminal UI inside tmux, with real programs in tabs of another host.

mod plugins;
mod report;
mod tmux;

use std::fs;

use tabmesh_chaos_tests::{Host, Lan, clis::CLAUDE, tabmesh, until_true};
use tabmesh_protocol::reply::{AgentState, Task, TaskState};

use crate::tmux::Tmux;

const SHIFT_ENTER: &str = "\x1b[13;2u";

#[test]
#[ignore = "needs root, tmux and vim"]
fn vim_on_another_host_is_usable_through_a_cut_and_a_restart() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let notes = desk.path("user/notes.txt");
    let mut tmux = Tmux::open(&laptop);
    tmux.sees("no agents");
    tmux.press("ceditor\t\tvim --clean -n -c 'set mouse=a ttymouse=sgr' ");
    tmux.press(&format!("{}\tdesk\r", notes.display()));
    tmux.sees("[New]");

    tmux.press("ione two\r\x1b[200~日本語 pasted\x1b[201~");
    tmux.sees("日本語 pasted");
    tmux.escape("-- INSERT --");
    tmux.click("two");
    tmux.press("D:w\r");
    tmux.sees("written");
    assert_eq!(fs::read_to_string(&notes).unwrap(), "one \n日本語 pasted\n");

    desk.link().cut();
    tmux.sees("desk is out of reach");
    tmux.press("dGlost");
    tmux.sees("日本語 pasted");
    desk.link().heal();
    tmux.loses("Reconnecting");

    laptop.kill_node();
    tmux.sees("the node is down");
    laptop.ok(&["up"]);
    tmux.loses("Reconnecting");
    tmux.press("Goback");
    tmux.sees("back");
    tmux.escape("-- INSERT --");
    tmux.press(":wq\r");
    tmux.sees("stopped");
    assert_eq!(fs::read_to_string(&notes).unwrap(), "one \n日本語 pasted\nback\n");
    tmux.press("\x02d");
    tmux.is_restored();
}

#[test]
#[ignore = "needs root, tmux and the agent CLIs"]
fn claude_on_another_host_is_prompted_approved_and_reviewed() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let project = desk.project(&CLAUDE);
    project.run("builder", &["--", "claude", "--permission-mode=default"]);
    laptop.await_agent("builder", AgentState::Idle);
    let mut tmux = Tmux::open(&laptop);
    tmux.sees("○ builder");
    tmux.press("1");
    tmux.sees("Claude Code");

    for (keys, shown) in [("first line", "first line"), (&format!("{SHIFT_ENTER}second"), "second")]
    {
        tmux.press(keys);
        tmux.sees(shown);
    }
    tmux.press("\r");
    project.model.hears("first line\nsecond").uses((CLAUDE.shell)("echo retries = 3 > made.toml"));
    tmux.sees("asks to use Bash");
    tmux.press("\x02a");
    tmux.sees("Allow it once");
    tmux.press("y");
    project.model.hears("").says("It is made.");
    tmux.sees("It is made.");

    tmux.press("\x02emade.toml\r");
    tmux.sees("│1 retries = 3");
    tmux.sees("r comment");
    tmux.press("rToo few.\r");
    tmux.sees("1 unsent");
    tmux.press("\x02S\r");
    let review = project.model.hears("Too few.");
    assert!(review.text.contains("made.toml:1") && review.text.contains("retries = 3"));
    review.says("Raising it.");
    tmux.sees("Raising it.");
}

#[test]
#[ignore = "needs tmux"]
fn mail_scrollback_and_copy_work_and_a_signal_restores_the_terminal() {
    let desk = Host::loopback("desk");
    let agent = desk.agent("reviewer");
    agent.print(&String::from_iter((1..=300).map(|line| format!("line {line}.\r\n"))));
    let mut tmux = Tmux::open(&desk);
    tmux.sees("○ reviewer");
    tmux.press(&format!("mone{SHIFT_ENTER}two\r"));
    agent.await_letter("one\ntwo");
    tmux.sees("you → reviewer");

    tmux.press("\x021");
    tmux.sees("line 300.");
    tmux.press("\x02[/line 17.\ry");
    until_true("the copy", || tmux.run(&["show-buffer"]).stdout == "line 17.");

    let pid = fs::read_to_string(desk.path("user/pid")).unwrap();
    desk.signal(pid.trim().parse().unwrap(), "TERM");
    tmux.is_restored();
    desk.await_agent("reviewer", AgentState::Idle);
}

#[test]
#[ignore = "needs tmux"]
fn another_persons_mail_is_held_until_one_key_accepts_them() {
    let [desk, ada] = ["desk", "ada"].map(Host::loopback);
    ada.ok(&["join", desk.ok(&["invite"]).trim()]);
    let builder = desk.agent("builder");
    ada.await_agent("builder", AgentState::Idle);
    let mut tmux = Tmux::open(&desk);
    tmux.sees("○ builder");
    ada.send("builder", "Please rebase.");
    tmux.sees("ada is another person, and has 1 message held for builder");
    tmux.sees("Please rebase.");
    assert_eq!(builder.input(), "");

    tmux.press("A");
    until_true("the mail", || builder.input().contains("Please rebase."));
    tmux.loses("Needs you");
    tmux.press("P");
    tmux.sees("ada  accepted");
    ada.ok(&["accept", "desk"]);
    tmux.sees("accepts you");
    tmux.press("x");
    tmux.sees("ada  not accepted");
}

#[test]
fn the_demo_plays_in_the_ui_on_a_terminal_and_leaves_nothing() {
    let host = Host::loopback("desk");
    let mut terminal = host.terminal(&host.verb(&["demo"]));
    terminal.await_output("]9;tabmesh: builder asks: Reviewed and tested.");
    terminal.press("\x02d");
    assert_eq!(terminal.await_exit(), 0, "{:?}", terminal.output());
    assert_eq!(fs::read_dir(host.path("tmp")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs tmux"]
fn work_on_another_host_goes_from_diff_to_comment_to_landing() {
    let [desk, laptop] = ["desk", "laptop"].map(Host::loopback);
    laptop.ok(&["join", "--mine", desk.ok(&["invite", "--mine"]).trim()]);
    let coder = "echo retries = 3 >> retry.toml; echo written; exec cat";
    laptop.sh(&format!(
        "git init -q -b main shop; cd shop; touch retry.toml; git add .
        git -c user.name=a -c user.email=a@b commit -qm first
        '{}' run coder -d --worktree --on desk -- sh -c '{coder}'",
        tabmesh().display()
    ));
    until_true("the edit", || laptop.ok(&["agents"]).contains("1 file +1 -0"));
    let mut tmux = Tmux::open_in(&laptop, "shop");
    tmux.sees("1 file +1 -0");
    tmux.press("V");
    tmux.sees("retries = 3");
    tmux.press("GrEnough.\r");
    tmux.sees("1 unsent");

    tmux.press("\x02L");
    tmux.sees("Branch  main");
    tmux.press("y");
    tmux.sees("Landed coder");
    assert_eq!(laptop.sh("cat shop/retry.toml"), "retries = 3\n");

    tmux.press("\r\x02TShip it\r");
    tmux.sees("added task");
    assert_eq!(laptop.json::<Vec<Task>>(&["task", "list"])[0].project.as_deref(), Some("shop"));
}

#[test]
#[ignore = "needs tmux"]
fn a_shell_opens_in_an_agents_folder_and_starting_it_elsewhere_asks_first() {
    let [desk, laptop] = ["desk", "laptop"].map(Host::loopback);
    laptop.ok(&["join", "--mine", desk.ok(&["invite", "--mine"]).trim()]);
    desk.sh(&format!(
        "git init -q -b main shop; cd shop; echo retries = 3 > retry.toml; git add .
        git -c user.name=a -c user.email=a@b commit -qm first
        '{}' run coder -d -- sh -c 'echo ready; exec cat'",
        tabmesh().display()
    ));
    laptop.await_agent("coder", AgentState::Undeclared);
    let mut tmux = Tmux::open(&laptop);
    tmux.sees("◇ coder");
    tmux.press("1");
    tmux.sees("ready");
    tmux.press("\x02$cat retry.toml\r");
    tmux.sees("retries = 3");
    tmux.press("exit\r");
    tmux.loses("coder-sh");

    tmux.press("\x02&y");
    tmux.sees("its program was stopped");
    tmux.sees("■ stopped");
    tmux.press("\x02ccoder\r");
    assert!(!tmux.sees("1  Start coder on desk").contains("--"));
    tmux.press("1");
    tmux.sees("coder on desk  ◇ undeclared");
    tmux.press("hello");
    tmux.sees("hello");
}

#[test]
#[ignore = "needs tmux"]
fn text_outlives_an_outage_and_a_signal_and_its_task_is_taken_and_finished() {
    let desk = Host::loopback("desk");
    let mut tmux = Tmux::open(&desk);
    tmux.sees("no agents");
    desk.kill_node();
    tmux.sees("the node is down");
    tmux.press("TShip it\r");
    tmux.sees("the node is not running");
    let pid = fs::read_to_string(desk.path("user/pid")).unwrap();
    desk.signal(pid.trim().parse().unwrap(), "HUP");
    tmux.is_restored();
    drop(tmux);

    let mut tmux = Tmux::open(&desk);
    tmux.sees("1 draft from the last time");
    tmux.press("tT\r\r\r");
    tmux.sees("Ready  1");
    tmux.press("KK");
    tmux.sees("Claimed  1");
    tmux.press("FShipped.\r");
    tmux.sees("Finished  1");
    let tasks = desk.json::<Vec<Task>>(&["task", "list"]);
    let [Task { title, state, .. }] = &tasks[..] else { panic!("{tasks:?}") };
    assert_eq!((&**title, *state), ("Ship it", TaskState::Done));
    tmux.press("d");
    tmux.is_restored();
    assert_eq!(fs::read_dir(desk.home().path().join("tui-drafts")).unwrap().count(), 0);
}

/// What each run has on disk.
fn kept_drafts(host: &Host) -> Vec<String> {
    let runs = fs::read_dir(host.home().path().join("tui-drafts")).into_iter().flatten().flatten();
    runs.filter_map(|run| fs::read_to_string(run.path().join("drafts.json")).ok()).collect()
}

#[test]
#[ignore = "needs tmux"]
fn a_draft_outlives_two_kills_and_no_other_ui_takes_it_meanwhile() {
    let desk = Host::loopback("desk");
    let kill = |tmux: Tmux| {
        let pid = fs::read_to_string(desk.path("user/pid")).unwrap();
        desk.signal(pid.trim().parse().unwrap(), "KILL");
        tmux.sees("status 137");
    };
    let mut tmux = Tmux::open(&desk);
    tmux.sees("no agents");
    tmux.press("THalf a thought");
    until_true("the draft", || kept_drafts(&desk).concat().contains("Half a thought"));

    let mut other = desk.terminal(&desk.verb(&[]));
    other.await_output("Overview");
    other.press("d");
    assert_eq!(other.await_exit(), 0, "{:?}", other.output());
    kill(tmux);

    let tmux = Tmux::open(&desk);
    tmux.sees("1 draft from the last time");
    until_true("one copy", || kept_drafts(&desk).len() == 1);
    kill(tmux);

    let mut tmux = Tmux::open(&desk);
    tmux.sees("from the last time");
    tmux.press("T");
    tmux.sees("Title    Half a thought");
}

#[test]
#[ignore = "needs tmux"]
fn a_draft_that_cannot_be_kept_is_warned_of_and_printed_at_the_end() {
    let desk = Host::loopback("desk");
    fs::write(desk.home().path().join("tui-drafts"), "in the way").unwrap();
    let mut tmux = Tmux::open(&desk);
    tmux.sees("# commons");
    tmux.press("#Half a thought");
    tmux.sees("cannot keep your unsent text");
    tmux.press("\x02dy");
    assert!(tmux.sees("copy it from here").contains("Half a thought"));
}
