//! A new user's first minutes, with nothing but the binary and without root. `.ci/install` runs
//! these on what `cargo install` makes.

#![allow(clippy::unwrap_used)]

use std::{fs, os::unix::fs::PermissionsExt};

use tabmesh_chaos_tests::{Host, Lan, tabmesh, until};

/// It needs no account.
const UID: &str = "54321";

/// A host that belongs to an unprivileged user, with `tabmesh` and two agent CLIs on the `PATH`.
struct Machine(Host);

impl Machine {
    fn on(lan: &Lan, name: &str) -> Self {
        let host = lan.host(name);
        let bin = host.path("user/bin");
        fs::create_dir(&bin).unwrap();
        fs::copy(tabmesh(), bin.join("tabmesh")).unwrap();
        for cli in ["claude", "codex"] {
            fs::write(bin.join(cli), include_str!("agent.sh")).unwrap();
            fs::set_permissions(bin.join(cli), fs::Permissions::from_mode(0o755)).unwrap();
        }
        host.sh(&format!("chown -R {UID}:{UID} .."));
        Self(host)
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = self.0.program("setpriv");
        shell.args(["--reuid", UID, "--regid", UID, "--clear-groups", "--no-new-privs"]);
        let script = format!("PATH=$HOME/bin:/usr/bin:/bin; {script}");
        self.0.output(shell.args(["sh", "-ec", &script]).env_remove("TABMESH_HOME")).ok()
    }

    /// Runs a line that the README gives for this machine.
    #[track_caller]
    fn follow_readme(&self, line: &str, ticket: &str) -> String {
        let prompt = format!("{}$", self.0.name);
        let mut lines = include_str!("../../../README.md").lines();
        let is_it =
            |it: &str| it.strip_prefix(&prompt).is_some_and(|it| it.trim().starts_with(line));
        assert!(lines.any(is_it), "the README no longer says {prompt} {line}");
        self.sh(&line.replace("TICKET", ticket.trim()))
    }

    #[track_caller]
    fn await_output(&self, script: &str, text: &str) {
        until(text, || self.sh(script).contains(text).then_some(()));
    }
}

#[test]
#[ignore = "needs root, to make the hosts"]
fn the_demo_plays_to_its_end() {
    let story = Machine::on(&Lan::default(), "desk").sh("tabmesh demo");
    assert_eq!(story.matches("to builder: received").count(), 2, "{story}");
}

#[test]
#[ignore = "needs root, to make the hosts"]
fn the_quick_start_brings_an_answer_from_the_other_machine() {
    let lan = Lan::default();
    let [desk, laptop] = ["desk", "laptop"].map(|name| Machine::on(&lan, name));
    let ticket = desk.follow_readme("tabmesh invite --mine", "");
    laptop.follow_readme("tabmesh join --mine TICKET", &ticket);
    desk.follow_readme("tabmesh run reviewer --harness codex", "");
    laptop.follow_readme("tabmesh run builder --harness claude", "");

    laptop.await_output("tabmesh agents", "reviewer");
    laptop.sh("tabmesh send builder 'ask reviewer whether this is safe to merge'");
    laptop.await_output("tabmesh screen builder | tr -d '\\n'", &format!("says uid {UID} on desk"));
}
