//! Viewers: what the keeper sends them, and what `view` does with a terminal.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
};

use rustix::process::Signal;
use tabmesh_protocol::{FromViewer, Size, ToViewer};
use tabmesh_terminal::wire::{self, Purpose};

use crate::{
    puppet::{self, Cue},
    rig::*,
};

#[test]
fn a_new_viewer_gets_the_modes_and_its_keys_keep_their_modifiers() {
    let (tab, mut agent) = Tab::with_agent();
    agent.take_terminal();
    let modes = ["\x1b[>1u", "\x1b[>4;2m", "\x1b[?1002h", "\x1b[?1006h", "\x1b[?2004h"];
    agent.print(&(modes.concat() + "drawn"));
    tab.shows("drawn");
    for _ in 0..2 {
        let mut viewer = tab.viewer(SIZE);
        let snapshot = viewer.sees("drawn");
        assert!(modes.iter().all(|mode| snapshot.contains(mode)), "{snapshot:?}");
        viewer.types("\x1b[13;2u");
        assert_eq!(agent.read_to("u"), "\x1b[13;2u");
    }
}

#[test]
fn a_split_query_is_answered_once_with_any_number_of_viewers() {
    let (tab, mut agent) = Tab::with_agent();
    agent.take_terminal();
    let mut viewers = Vec::new();
    for count in 0..3 {
        agent.print(&format!("\x1b[H<{count}>\x1b[6"));
        tab.shows(&format!("<{count}>"));
        agent.print(&format!("n\x1b[5n({count})"));
        assert_eq!(agent.read_to("\x1b[0n"), "\x1b[1;4R\x1b[0n");
        for viewer in &mut viewers {
            assert!(!Viewer::sees(viewer, &format!("({count})")).contains('n'));
        }
        viewers.push(tab.viewer(SIZE));
    }
}

#[test]
fn a_copy_reaches_live_viewers_of_any_size_and_a_read_reaches_nobody() {
    let (tab, mut agent) = Tab::with_agent();
    agent.take_terminal();
    agent.print("first");
    let mut live = [tab.viewer(Size { cols: 30, rows: 5 }), tab.viewer(SIZE)];
    live.iter_mut().for_each(|viewer| drop(viewer.sees("first")));
    agent.print("\x1b]52;c;aGk=\x07\x1b]52;c;?\x07\x1b[5n last");
    for viewer in &mut live {
        let seen = viewer.sees("last");
        assert!(seen.contains("\x1b]52;c;aGk=\x07") && !seen.contains(";?"));
    }
    assert_eq!(agent.read_to("n"), "\x1b[0n");
    assert!(!tab.viewer(SIZE).sees("last").contains("]52"));
}

#[test]
fn a_viewer_that_does_not_read_slows_nothing_and_then_gets_a_fresh_screen() {
    let (tab, mut agent) = Tab::with_agent();
    agent.print("first");
    let mut slow = tab.viewer(SIZE);
    slow.sees("first");
    let flood = format!("\x1b]2;{}\x07", "x".repeat(4_000)).repeat(1_000);
    agent.tell(Cue::Print(flood.clone() + " last"));
    tab.shows("first last");
    assert!(slow.sees("first last").len() < flood.len() / 2);
}

#[test]
fn the_tab_follows_the_size_of_the_last_active_viewer() {
    let tab = Tab::run("while read line; do stty size; done");
    let mut large = tab.viewer(SIZE);
    let mut small = tab.viewer(Size { cols: 30, rows: 9 });
    small.sees("\x1b[H");
    small.types("\r");
    large.sees("9 30");
    large.send(FromViewer::Resize(Size { cols: 1, rows: 1 }));
    large.send(FromViewer::Resize(Size { cols: 50, rows: 10 }));
    large.types("\r");
    small.sees("10 50");
}

/// The node's end of a `view` that runs in a tab, which serves as its terminal.
struct Node(BufReader<UnixStream>);

impl Node {
    fn send(&mut self, message: ToViewer) {
        writeln!(self.0.get_mut(), "{}", serde_json::to_string(&message).unwrap()).unwrap();
    }

    fn next(&mut self) -> FromViewer {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

#[test]
fn view_relays_both_ways_and_restores_the_terminal_however_it_ends() {
    for (how, says) in [
        ("\x1c", "Ok(Detached)"),
        ("\x1b[92;5u", "Ok(Detached)"),
        ("\x1b[27;5;92~", "Ok(Detached)"),
        ("exit", "Ok(Exited(7))"),
        ("close", "Ok(Lost)"),
        ("signal", "status 143"),
    ] {
        let view = puppet::command("viewer");
        let tab = Tab::run(&format!(
            "before=$(stty -g); sh -c 'echo $$ > pid; exec \"$@\"' - {view} >/dev/null; echo \" status $?\"
             test $before = $(stty -g) && echo restored; cat"
        ));
        let mut node = Node(BufReader::new(tab.next_puppet()));
        assert_eq!(node.next(), FromViewer::Resize(SIZE));
        let modes = ["\x1b[>7u", "\x1b[>4;2m", "\x1b[?1003h", "\x1b[?2004h", "\x1b[?25l"];
        node.send(ToViewer::Output(format!("\x1b[?1049h{}inside", modes.concat()).into()));
        tab.shows("inside");

        let size = Size { cols: 80, rows: 20 };
        let mut person = tab.viewer(size);
        assert_eq!(node.next(), FromViewer::Resize(size));
        person.types("\x03");
        assert_eq!(node.next(), FromViewer::Input(vec![3]));
        match how {
            "exit" => node.send(ToViewer::Exited(7)),
            "close" => drop(node),
            "signal" => {
                let pid = std::fs::read_to_string(tab.home.path().join("pid")).unwrap();
                signal(pid.trim().parse().unwrap(), Signal::TERM);
            }
            key => person.types(key),
        }
        let screen = tab.shows("restored");
        assert!(screen.contains(says) && !screen.contains("inside"), "{screen}");
        let snapshot = tab.viewer(size).sees("restored");
        assert!(!modes.iter().any(|mode| snapshot.contains(mode)), "{snapshot:?}");
    }
}

#[test]
fn the_key_that_a_hook_waits_for_does_not_reach_the_program() {
    let (tab, mut agent) = Tab::with_agent();
    agent.take_terminal();
    let mut hook = greet(&tab.home, Purpose::AnyKey);
    let mut viewer = tab.viewer(SIZE);
    viewer.types("a");
    assert_eq!(wire::read::<tabmesh_protocol::Result<()>>(&mut hook).unwrap(), Ok(()));
    viewer.types("b");
    assert_eq!(agent.read_to("b"), "b");
}
