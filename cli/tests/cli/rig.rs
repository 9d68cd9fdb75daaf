//! A node in a temporary home, and ways to run verbs against it.

use std::{
    fmt,
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const BIN: &str = env!("CARGO_BIN_EXE_tabmesh");
const PATIENCE: Duration = Duration::from_secs(60);

/// A script that declares, and then reads what is typed. The terminal's echo shows it.
pub const LISTENER: &str = r#""$TABMESH" ready; while read -r line; do :; done"#;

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

/// A zombie counts as gone: reaping it is up to init.
pub fn is_running(pid: u64) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    state.stdout.trim_ascii().first().is_some_and(|&state| state != b'Z')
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
        let folder = tempfile::tempdir().unwrap();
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
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).env_clear().envs(self.env()).current_dir(self.folder.path());
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in
                [("NAME", "test"), ("EMAIL", "test@example.org"), ("DATE", "2020-01-01T00:00Z")]
            {
                shell.env(format!("GIT_{role}_{field}"), value);
            }
        }
        Output::of(shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()).ok()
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

    /// Runs a shell script as an agent, and returns its pid.
    pub fn script(&self, name: &str, script: &str) -> u64 {
        self.json(&["run", name, "--detach", "--", "sh", "-c", script])["pid"].as_u64().unwrap()
    }

    /// An agent that has a mailbox, but into whose tab nothing is typed.
    pub fn mute(&self, name: &str) -> u64 {
        self.script(name, "read -r line")
    }

    pub fn listener(&self, name: &str) -> u64 {
        let pid = self.script(name, LISTENER);
        self.await_state(name, "idle");
        pid
    }

    #[track_caller]
    pub fn await_state(&self, name: &str, state: &str) -> Value {
        until(&format!("{name} to be {state}"), || {
            let agents = self.json(&["agents"]);
            let mut agents = agents.as_array().unwrap().iter();
            agents.find(|agent| agent["name"] == name && agent["state"] == state).cloned()
        })
    }

    #[track_caller]
    pub fn await_screen(&self, name: &str, text: &str) -> String {
        until(&format!("{text:?} on the screen of {name}"), || {
            Some(self.ok(&["screen", name, "--history"])).filter(|screen| screen.contains(text))
        })
    }

    #[track_caller]
    pub fn await_delivery(&self, id: &str, stage: &str) {
        until(stage, || (self.json(&["show", id])["delivery"] == stage).then_some(()));
    }

    /// The id of the oldest question that `agent` owes.
    pub fn await_question(&self, agent: &str) -> String {
        until("a question", || {
            self.json(&["inbox", "--as", agent])["to_answer"][0]["id"].as_str().map(Into::into)
        })
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let output = self.run(&["down", "--all"]);
        assert!(output.status == 0 || thread::panicking(), "{output}");
    }
}

pub fn keys(object: &Value) -> Vec<&str> {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}

#[track_caller]
pub fn assert_has(object: &Value, fields: &[&str]) {
    assert!(fields.iter().all(|field| object.get(field).is_some()), "{fields:?} in {object}");
}

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self}");
        self.stdout
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.stdout)?;
        if !self.stderr.is_empty() {
            write!(f, "[stderr]\n{}", self.stderr)?;
        }
        write!(f, "[exit {}]", self.status)
    }
}

/// A snapshot with ids, pids and ages masked.
macro_rules! snapshot {
    ($($arguments:tt)*) => {
        insta::with_settings!({ filters => vec![
            (r"\b[0-9a-hjkmnp-tv-z]{12}\b", "ID"),
            (r"pid \d+", "pid PID"),
            (r"\d+[sm] ago", "AGE"),
        ]}, { insta::assert_snapshot!($($arguments)*) })
    };
}
pub(crate) use snapshot;

/// A verb that runs on while the test talks to it. Dropping it ends it.
pub struct Running {
    pub child: Child,
    pub stdin: Option<ChildStdin>,
    lines: mpsc::Receiver<String>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::inherit()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Self { stdin: child.stdin.take(), child, lines }
    }

    pub fn write(&mut self, text: &str) {
        self.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    /// Returns once no process holds its standard output open.
    pub fn await_end_of_output(&self) {
        assert_eq!(self.lines.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
    }

    /// Closes its input, and waits for its exit status.
    pub fn finish(&mut self) -> Option<i32> {
        self.stdin = None;
        until("the verb to exit", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
