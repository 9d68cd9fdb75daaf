//! From a key in a viewer until the program on another host has echoed it there.

use std::time::{Duration, SystemTime};

use tabmesh_chaos_tests::{Host, Lan};
use tabmesh_protocol::reply::AgentState;

use crate::{
    baselines::{ssh::Sshd, tmux::Tmux},
    report::Finding,
    timing::in_turns,
    viewer::Viewer,
};

/// The program does the echoing, as a harness does.
const ECHO: &str = "stty raw -echo; printf listening; cat; exit";
/// In no escape sequence.
const KEY: &str = "+";

pub fn measure(samples: usize) -> Vec<Finding> {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let measure = "Key to echo in a tab on another host";
    let direct = compare(measure, &desk, &Sshd::start(&desk), &laptop, samples);

    let lan = Lan::default();
    let (desk, laptop) = (lan.host("desk"), lan.host("laptop"));
    desk.link().admit_only_ssh_from(&laptop);
    let sshd = Sshd::start(&desk);
    sshd.add_to(&laptop, &desk);
    let tunnelled =
        compare("The same, where the link rides on SSH", &desk, &sshd, &laptop, samples);
    vec![direct.at_most(1.5), tunnelled.at_most(2.0)]
}

fn compare(measure: &str, desk: &Host, sshd: &Sshd, laptop: &Host, samples: usize) -> Finding {
    desk.ok(&["run", "echo", "--detach", "--", "sh", "-c", &format!("tabmesh ready; {ECHO}")]);
    laptop.await_agent("echo", AgentState::Idle);
    let tmux = Tmux::start(desk, "tmux", &["sh", "-c", ECHO]);
    let [mut ours, mut theirs] =
        [laptop.verb(&["attach", "echo"]), sshd.from(laptop, &tmux.command(&["attach"]))]
            .map(|attach| Viewer::attach(laptop, &attach, "listening"));

    let [ours, theirs] =
        in_turns(samples, [&mut |_| until_echoed(&mut ours), &mut |_| until_echoed(&mut theirs)]);
    for screen in [desk.ok(&["screen", "echo", "--history"]), tmux.screen()] {
        assert_eq!(screen.matches(KEY).count(), samples + 1, "{screen}");
    }
    Finding::new(measure, ours.median(), "ssh to tmux", theirs.median())
}

fn until_echoed(viewer: &mut Viewer) -> Duration {
    let mut began = SystemTime::now();
    let echoed = viewer.watch(KEY, |pty| {
        began = SystemTime::now();
        pty.press(KEY);
    });
    echoed.duration_since(began).expect("an echo that came after its key")
}
