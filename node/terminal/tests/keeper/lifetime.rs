//! How a tab starts and ends.

use std::{env, fs, io::Write, os::unix::fs::PermissionsExt};

use tabmesh_protocol::{Code, ToViewer, socket};
use tabmesh_terminal::{platform, wire::*};

use crate::rig::*;

#[test]
fn a_launch_that_fails_says_why_and_leaves_nothing() {
    for (program, folder, code, cause) in [
        ("no-such-command", ".", Code::NotFound, "no such command"),
        ("./missing", ".", Code::NotFound, "no such file"),
        ("./plain", ".", Code::Denied, "not executable"),
        ("./script", ".", Code::NotFound, "interpreter"),
        ("true", "missing", Code::NotFound, "cannot enter the folder"),
        ("true", "plain", Code::Invalid, "cannot enter the folder"),
    ] {
        let mut tab = Tab::launch(|launch| {
            fs::write(launch.cwd.join("plain"), "").unwrap();
            // Written by another process: a file that any fork of this one holds open for
            // writing cannot be run.
            let script = launch.cwd.join("script");
            let write = ["-c", r"printf '#!/bin/sh\r\n' > $0", "script"];
            std::process::Command::new("sh").args(write).current_dir(&launch.cwd).status().unwrap();
            fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
            launch.command = vec![program.into()];
            launch.cwd.push(folder);
        });
        let error = tab.started.clone().unwrap_err();
        assert!(error.code == code && error.message.contains(cause), "{error:?}");
        assert_eq!(tab.exit(), None);
    }
}

#[test]
fn a_later_version_is_refused_where_it_cannot_be_understood() {
    let tab = Tab::launch(|launch| launch.version += 1);
    assert_eq!(tab.started.clone().unwrap_err().code, Code::Version);

    let tab = Tab::run("cat");
    let hello = |frame: Vec<u8>| {
        let mut stream = socket::connect(&tab.home.tab_socket(TAB)).unwrap();
        stream.write_all(&frame).unwrap();
        read::<Welcome>(&mut stream).map(|welcome| welcome.map_err(|error| error.code)).ok()
    };
    assert_eq!(hello(vec![0xff; 4]), None);
    assert_eq!(hello(encode(&(VERSION + 1, 99u32))), Some(Err(Code::Version)));
    assert_eq!(
        hello(encode(&Hello { version: VERSION + 1, purpose: Purpose::Node })),
        Some(Ok(VERSION))
    );
}

#[test]
fn the_program_gets_the_tabs_environment_and_not_the_outer_terminals() {
    let mut tab = Tab::launch(|launch| {
        launch.command = vec!["env".into()];
        launch.size.cols = 1_000;
        let outer = [("TMUX", "x"), ("KITTY_PID", "1"), ("TERM", "dumb"), ("KEPT", "yes")];
        launch.env.extend(outer.map(|(name, value)| (name.into(), value.into())));
    });
    let screen = tab.exit().unwrap().screen;
    let home = format!("TABMESH_HOME={}", tab.home.path().display());
    for line in ["KEPT=yes", "TERM=xterm-256color", "TABMESH_TAB=000000000001", &home] {
        assert!(screen.lines().any(|it| it == line), "{screen}");
    }
    assert!(
        screen.contains(&format!(":{}\n", env::current_exe().unwrap().parent().unwrap().display()))
    );
    assert!(!screen.contains("TMUX") && !screen.contains("KITTY"));
}

#[test]
fn an_exit_reaches_viewers_and_the_file_with_the_last_output() {
    let mut tab = Tab::run("read line; echo goodbye; exit 3");
    let mut viewer = tab.viewer(SIZE);
    viewer.types("\r");
    viewer.sees("goodbye");
    until(|| viewer.next(), |message| *message == ToViewer::Exited(3));
    let exit = tab.exit().unwrap();
    assert_eq!((exit.status, exit.screen.trim()), (3, "goodbye"));
}

#[test]
fn stop_ends_even_the_jobs_that_ignore_a_hang_up() {
    let mut tab =
        Tab::run("exec bash -mc '(trap \"\" HUP; echo $BASHPID.; exec sleep 600) & wait'");
    let job = tab.shows(".").trim().trim_end_matches('.').parse().unwrap();
    assert_eq!(platform::parent(job), tab.started.clone().ok());
    tab.order(Order::Stop);
    assert_eq!(tab.exit().unwrap().status, 129);
    assert_eq!(platform::parent(job), None);
}

#[test]
fn a_tab_ends_when_its_home_is_deleted() {
    let mut tab = Tab::run("exec sleep 600");
    fs::remove_dir_all(tab.home.path()).unwrap();
    assert_eq!(tab.exit(), None);
    assert_eq!(platform::parent(tab.started.clone().unwrap()), None);
}
