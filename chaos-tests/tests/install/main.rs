//! A new user's first minutes, with nothing but the binary and without root. `.ci/install` runs
//! these on what `cargo install` makes.

#![allow(clippy::unwrap_used)]

use std::{fs, os::unix::fs::PermissionsExt};

use tabmesh_chaos_tests::{Host, Lan, tabmesh, until};

const README: &str = include_str!("../../../README.md");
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
        fs::create_dir(host.path("user/project")).unwrap();
        // An agent that another machine starts gets the environment of a login.
        fs::write(host.path("user/.profile"), "PATH=$HOME/bin:$PATH\n").unwrap();
        host.sh(&format!("chown -R {UID}:{UID} .."));
        Self(host)
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = self.0.program("setpriv");
        shell.args(["--reuid", UID, "--regid", UID, "--clear-groups", "--no-new-privs"]);
        let script = format!("PATH=$HOME/bin:/usr/bin:/bin; cd project; {script}");
        self.0.output(shell.args(["sh", "-ec", &script]).env_remove("TABMESH_HOME")).ok()
    }

    /// Runs a line that the README gives for this machine. Those with no prompt are the laptop's.
    #[track_caller]
    fn follow_readme(&self, line: &str, ticket: &str) -> String {
        let prompt = format!("{}$", self.0.name);
        let is_it = |it: &str| {
            let unprompted = (self.0.name == "laptop").then_some(it);
            it.strip_prefix(&prompt).or(unprompted).is_some_and(|it| it.trim().starts_with(line))
        };
        assert!(README.lines().any(is_it), "the README no longer says {prompt} {line}");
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
    assert!(story.contains("landed builder on main"), "{story}");
}

#[test]
#[ignore = "needs root, to make the hosts"]
fn the_quick_start_lands_work_from_the_other_machine_and_brings_an_answer() {
    let lan = Lan::default();
    let [desk, laptop] = ["desk", "laptop"].map(|name| Machine::on(&lan, name));
    laptop.sh(
        "git init -q -b main; echo 'grep hello greeting' > test.sh; chmod +x test.sh; git add .
        git -c user.name=test -c user.email=test commit -qm first",
    );
    let ticket = desk.follow_readme("tabmesh invite --mine", "");
    laptop.follow_readme("tabmesh join --mine TICKET", &ticket);
    laptop.follow_readme("tabmesh run coder --on desk --worktree --harness claude", "");

    let greeting = format!("hello from uid {UID} on desk\n");
    laptop.sh("tabmesh send coder 'write the greeting'");
    until("the work", || {
        laptop.follow_readme("tabmesh diff coder", "").contains(&greeting).then_some(())
    });
    let landed = laptop.follow_readme("tabmesh land coder --check ./test.sh", "");
    assert!(landed.contains("the check passed"), "{landed}");
    assert_eq!(laptop.sh("git status --porcelain; git show main:greeting"), greeting);

    let review = "tabmesh run reviewer --harness codex";
    assert!(README.contains(review), "the README no longer says {review}");
    laptop.sh(review);
    desk.await_output("tabmesh agents", "reviewer");
    laptop.sh("tabmesh send coder 'ask reviewer whether this is safe to merge'");
    laptop.await_output("tabmesh screen coder | tr -d '\\n'", &format!("says uid {UID} on laptop"));
}
