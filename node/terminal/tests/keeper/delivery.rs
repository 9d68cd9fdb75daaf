//! Mail, from the node's offer to the agent's input.

use tabmesh_protocol::Code;
use tabmesh_terminal::{Declarer, HookEvent, wire::*};

use crate::{
    puppet::{Call, Cue},
    rig::*,
};

fn ready() -> (Tab, Agent) {
    let (tab, mut agent) = Tab::with_agent();
    agent.take_terminal();
    agent.ready();
    (tab, agent)
}

fn harness() -> (Tab, Agent) {
    let (tab, mut agent) = Tab::with_agent();
    agent.take_terminal();
    assert_eq!(agent.declare(Declarer::Harness).unwrap().pid, agent.pid);
    agent.hook(HookEvent::SessionStart).unwrap();
    (tab, agent)
}

#[test]
fn enter_waits_for_a_stalled_reader_and_alone_is_repeated_until_the_receipt() {
    let (mut tab, mut agent) = harness();
    tab.offer([message(1, "hello")]);
    tab.held("not reading");
    let paste = agent.read_to(PASTE_END);
    assert!(paste.starts_with("\x1b[200~(tabmesh) message from builder") && !paste.contains('\r'));
    assert_eq!(agent.read_to("\r"), "\r");
    assert_eq!(agent.read_to("\r"), "\r");
    tab.given(Outcome::Unconfirmed);
    agent.hook(HookEvent::Prompt { text: paste }).unwrap();
    assert_eq!(tab.given(Outcome::Received).activity, Activity::Working);
}

#[test]
fn a_persons_keys_wait_behind_mail_on_its_way_into_a_harness_but_not_for_ever() {
    let (mut tab, mut agent) = harness();
    let mut person = tab.viewer(SIZE);
    tab.offer([message(1, "hello")]);
    agent.read_to(PASTE_END);
    person.types("q");
    let input = agent.read_to("q");
    assert!(input.starts_with('\r'), "{input:?}");
}

#[test]
fn a_draft_holds_mail_until_it_is_sent_or_the_operator_delivers() {
    let (mut tab, mut agent) = ready();
    let mut person = tab.viewer(SIZE);
    for id in [1, 2] {
        person.types("half");
        assert_eq!(agent.read_to("half"), "half");
        let hold = tab.offer([message(id, "hello")]).hold.unwrap();
        assert!(hold.contains("draft") && hold.contains("`tabmesh deliver reviewer`"));
        assert_eq!(agent.unread(), 0);
        if id == 1 {
            person.types("\r")
        } else {
            tab.order(Order::Deliver)
        }
        assert_eq!(agent.read_to(PASTE_END).matches("| hello").count(), 1);
        assert_eq!(agent.read_to("\r"), "\r");
    }
}

#[test]
fn a_dialog_gets_nothing_whether_it_opens_before_the_paste_or_after() {
    let (mut tab, mut agent) = ready();
    let (open, close) = ("\x1b]7501;state=blocked\x07", "\x1b]7501;state=idle\x07");
    agent.print(open);
    tab.held("dialog");
    tab.offer([message(1, "hello")]);
    assert_eq!(agent.unread(), 0);

    agent.print(close);
    until(|| agent.unread(), |&unread| unread > 0);
    agent.ask::<Vec<u8>>(Cue::Read(6));
    agent.print(open);
    tab.held("dialog");
    assert!(agent.read_to(PASTE_END).contains("| hello"));
    assert_eq!(tab.offer([message(1, "hello")]).ledger, []);
    assert_eq!(agent.unread(), 0);
    agent.print(close);
    assert_eq!(agent.read_to("\r"), "\r");
    tab.given(Outcome::Typed);
}

#[test]
fn long_text_reaches_a_slow_reader_whole_or_with_a_pointer_to_the_rest() {
    for pasted in [true, false] {
        let (mut tab, mut agent) = Tab::with_agent();
        if pasted {
            agent.take_terminal();
        }
        agent.ready();
        for bytes in [1_100, 4_097, 65_536] {
            let body = "語".repeat(bytes / 3) + &".".repeat(bytes % 3);
            let message = message(bytes as u64, &body);
            let pointer = format!("`tabmesh show {}` has all {bytes} bytes.", message.id);
            tab.offer([message]);
            let input = agent.read_to(if pasted { "\r" } else { "\n" });
            let whole = pasted && bytes == 1_100;
            assert_eq!((input.contains(&body), input.contains(&pointer)), (whole, !whole));
            assert!(input.contains(&"語".repeat(250)) && !input.contains('\u{fffd}'));
        }
    }
}

#[test]
fn a_program_that_never_reads_blocks_nothing() {
    let (mut tab, mut agent) = ready();
    tab.offer([message(1, "hello")]);
    tab.viewer(SIZE).types(&"x".repeat(100_000));
    agent.print(&format!("{}still drawn", "\x1b[6n".repeat(2_000)));
    tab.shows("still drawn");
    assert_eq!(tab.offer([message(1, "hello")]).ledger, []);
    tab.order(Order::Stop);
    assert_eq!(tab.exit().unwrap().ledger[0].outcome, Outcome::Abandoned);
}

#[test]
fn two_hundred_lines_arrive_once_and_in_order_across_lost_nodes() {
    let mut tab = Tab::run(&format!(
        "{} >/dev/null; stty -echo; echo set; cat; true",
        crate::puppet::command("caller")
    ));
    tab.shows("set\n");
    let messages = Vec::from_iter((0..200).map(|id| message(id, &format!("<{id}>"))));
    for batch in messages.chunks(25) {
        tab.offer(batch.to_vec());
        tab.lose_node();
        let report = tab.offer(batch.to_vec());
        if report.ledger.len() < batch.len() {
            tab.report(|report| report.ledger.len() == batch.len());
        }
        tab.order(Order::Forget(batch.iter().map(|message| message.id).collect()));
        tab.report(|report| report.ledger.is_empty());
    }
    let screen = tab.shows("<199>");
    let numbers = screen
        .lines()
        .filter_map(|line| line.split_once('<')?.1.split_once('>')?.0.parse::<u64>().ok());
    assert!(numbers.eq(0..200), "{screen}");
}

#[test]
fn a_hook_hands_mail_over_and_a_killed_one_loses_none() {
    let (mut tab, mut agent) = harness();
    agent.print("\x1b]7501;state=working\x07");
    tab.held("working");
    tab.offer([message(1, "hello")]);
    let lost: tabmesh_protocol::Result<Option<String>> = agent.ask(Cue::Call(Call::KilledHook));
    let mail = agent.hook(HookEvent::Stop).unwrap();
    assert!(lost.unwrap().unwrap().contains("| hello") && mail.unwrap().contains("| hello"));
    tab.given(Outcome::Received);
    assert_eq!((agent.hook(HookEvent::Stop), agent.unread()), (Ok(None), 0));
}

#[test]
fn a_harness_without_hooks_is_held_even_if_its_shell_tool_says_ready() {
    let (mut tab, mut agent) = Tab::with_agent();
    agent.take_terminal();
    agent.declare(Declarer::Harness).unwrap();
    agent.ready();
    assert!(tab.offer([message(1, "hello")]).hold.unwrap().contains("has not reported"));
    assert_eq!(agent.unread(), 0);
}

#[test]
fn a_nested_harness_takes_neither_the_declaration_nor_the_mail() {
    let (mut tab, mut outer) = harness();
    outer.hook(HookEvent::Prompt { text: "work".into() }).unwrap();
    tab.offer([message(1, "hello")]);
    outer.ask::<()>(Cue::Nest);
    let mut inner = tab.next_agent();
    assert!(
        inner.declare(Declarer::Harness).unwrap_err().message.contains("inside the tab's harness")
    );
    assert_eq!(inner.hook(HookEvent::Stop).unwrap_err().code, Code::Denied);
    assert!(outer.hook(HookEvent::Stop).unwrap().is_some());
}

#[test]
fn nothing_is_typed_at_a_password_prompt() {
    let mut tab = Tab::run(&format!(
        "{} >/dev/null 2>&1; stty -echo; printf Password:; read -r p; stty echo; echo \" <$p>\"; cat; true",
        crate::puppet::command("caller")
    ));
    tab.shows("Password:");
    assert!(tab.offer([message(1, "hello")]).hold.unwrap().contains("password"));
    let mut person = tab.viewer(SIZE);
    person.types("secret\r");
    assert!(tab.shows("hello").contains("<secret>"));
}
