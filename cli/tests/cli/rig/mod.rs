//! A node in a temporary home, and ways to run verbs against it.

mod agents;
mod git;
mod output;
mod requests;
mod running;

use std::{
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) use self::{agents::*, git::*, output::*, requests::*, running::Running};

pub const BIN: &str = env!("CARGO_BIN_EXE_tabmesh");
const PATIENCE: Duration = Duration::from_secs(60);

/// Waits for a condition, and returns what it saw.
#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(seen) = look() {
            return seen;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A zombie counts as gone, since reaping it is up to init, but not while it has threads left.
pub fn is_running(pid: u64) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    let state = state.stdout.trim_ascii();
    state.first().is_some_and(|&first| first != b'Z' || state.contains(&b'l'))
}

pub fn signal(pid: u64, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

pub struct Node {
    pub folder: TempDir,
    pub home: PathBuf,
}

impl Node {
    /// A home in which no node has run.
    pub fn unstarted() -> Self {
        // On macOS it is behind a link, and verbs print real paths.
        let folder = tempfile::tempdir_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
        Self { home: folder.path().join("home"), folder }
    }

    pub fn named(name: &str) -> Self {
        let node = Self::unstarted();
        node.ok(&["up", "--name", name, "--bind", "127.0.0.1:0"]);
        node
    }

    /// `desk` and `laptop` in one mesh, joined with these flags on both sides.
    pub fn pair(flags: &[&str]) -> (Self, Self) {
        let (desk, laptop) = (Self::named("desk"), Self::named("laptop"));
        let ticket = desk.ok(&[&["invite"], flags].concat());
        laptop.ok(&[&["join", ticket.trim()], flags].concat());
        for node in [&desk, &laptop] {
            until("the link", || {
                (node.json(&["status"])["peers"][0]["online"] == true).then_some(())
            });
        }
        (desk, laptop)
    }

    /// One more member, joined with these flags on both sides.
    pub fn admit(&self, name: &str, flags: &[&str]) -> Self {
        let node = Self::named(name);
        node.ok(&[&["join", self.ok(&[&["invite"], flags].concat()).trim()], flags].concat());
        node
    }

    /// The files under the home that hold this text.
    pub fn traces(&self, text: &str) -> String {
        self.sh(&format!(r#"grep -rlaF -D skip -- '{text}' "$TABMESH_HOME" || [ $? = 1 ]"#))
    }

    /// Waits until this node's linked peers have all that it has written.
    pub fn await_sent(&self) {
        self.await_json(&["status"], |status| {
            let mut online =
                status["peers"].as_array().unwrap().iter().filter(|it| it["online"] == true);
            online.clone().count() > 0 && online.all(|peer| peer["backlog"] == 0)
        });
    }

    /// The whole environment of every verb.
    pub fn env(&self) -> [(&str, PathBuf); 6] {
        [
            ("TABMESH_HOME", self.home.clone()),
            ("TABMESH", BIN.into()),
            ("HOME", self.folder.path().into()),
            ("TMPDIR", self.folder.path().into()),
            ("PATH", std::env::var_os("PATH").unwrap().into()),
            ("SHELL", "/bin/sh".into()),
        ]
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BIN);
        command.args(args).env_clear().envs(self.env()).current_dir(self.folder.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a shell script where verbs run, as a user who has git set up.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).ok()
    }

    pub fn try_sh(&self, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).env_clear().envs(self.env()).current_dir(self.folder.path());
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in
                [("NAME", "test"), ("EMAIL", "test@example.org"), ("DATE", "2020-01-01T00:00Z")]
            {
                shell.env(format!("GIT_{role}_{field}"), value);
            }
        }
        Output::of(shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Makes `repo` in the node's folder. Its first commit is the same on every node.
    pub fn repository(&self) {
        self.sh("git init -q -b main repo; cd repo; mkdir src; echo one > src/a.rs; echo secret > .gitignore; git add .; git commit -qm first");
    }

    /// Repeats a verb until it succeeds with a result that `is_it` accepts.
    #[track_caller]
    pub fn await_json(&self, args: &[&str], is_it: impl Fn(&Value) -> bool) -> Value {
        until(&args.join(" "), || {
            serde_json::from_str(&self.run(&[&["--json"], args].concat()).stdout)
                .ok()
                .filter(&is_it)
        })
    }

    pub fn await_alone(&self) {
        self.await_json(&["status"], |status| status["peers"][0]["online"] == false);
    }

    pub fn feed(&self, args: &[&str], input: impl Into<Vec<u8>>) -> Output {
        let mut child = self.command(args).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.into());
        // A verb may refuse its input without reading it all.
        thread::spawn(move || stdin.write_all(&input));
        Output::of(child)
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.feed(args, "")
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).ok()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[&["--json"], args].concat())).unwrap()
    }

    /// The id that a verb prints.
    #[track_caller]
    pub fn id(&self, args: &[&str]) -> String {
        self.json(args)["id"].as_str().unwrap().into()
    }

    /// The code of the error with which a verb fails.
    #[track_caller]
    pub fn refusal(&self, args: &[&str]) -> String {
        let output = self.run(&[&["--json"], args].concat());
        assert!(output.status != 0 && output.stdout.is_empty(), "{output}");
        let report: Value = serde_json::from_str(&output.stderr).unwrap();
        assert_eq!(keys(&report["error"]), ["code", "hint", "message"]);
        report["error"]["code"].as_str().unwrap().into()
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    pub fn pid(&self) -> u64 {
        self.json(&["status"])["pid"].as_u64().unwrap()
    }

    pub fn kill(&self) {
        let pid = self.pid();
        signal(pid, Signal::KILL);
        until("the node to die", || (!is_running(pid)).then_some(()));
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let output = self.run(&["down", "--all"]);
        assert!(output.status == 0 || thread::panicking(), "{output}");
    }
}
