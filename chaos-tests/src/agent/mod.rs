//! A fake agent: it reads its terminal as a harness does, logs what it gets, and does as the
//! test orders. It declares with `tabmesh ready`, so its mail gets as far as `typed`.

mod folders;
mod letter;
pub mod program;

use std::{fs, os::unix::net::UnixDatagram, path::PathBuf, time::SystemTime};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tabmesh_protocol::{Error, reply::AgentState};
use tempfile::TempDir;

pub use self::{folders::folder_of, letter::Letter};
use crate::{Host, built, host::read_json, until, until_true};

/// In the agent's folder.
const ORDERS: &str = "orders.sock";
const LOG: &str = "log.jsonl";

#[derive(Serialize, Deserialize)]
enum Order {
    Print(String),
    Verb(Vec<String>),
    Follow(Script),
}

/// What the agent does with each message.
#[derive(Default, Serialize, Deserialize)]
pub enum Script {
    #[default]
    Listen,
    /// Replies to each question with this.
    Answer(String),
    /// Thanks this agent, never in the same words.
    Thank(String),
}

#[derive(Serialize, Deserialize)]
enum Entry {
    /// One read of the terminal.
    Input(SystemTime, String),
    /// What Enter submitted.
    Turn(String),
    /// An order is done, and this is what it printed.
    Obeyed(String),
}

/// The test's end. The agent itself lives as long as its tab.
pub struct FakeAgent {
    pub name: String,
    folder: TempDir,
}

impl Host {
    /// Starts a fake agent, and waits until it is idle.
    #[track_caller]
    pub fn agent(&self, name: &str) -> FakeAgent {
        self.agent_with(name, &[])
    }

    /// With these options for `tabmesh run`.
    #[track_caller]
    pub fn agent_with(&self, name: &str, options: &[&str]) -> FakeAgent {
        let agent = FakeAgent::new(name);
        let mut run = self.verb(&["run", name, "--detach"]);
        self.output(run.args(options).arg("--").args(agent.command())).ok();
        agent.await_start();
        self.await_agent(name, AgentState::Idle);
        agent
    }
}

impl FakeAgent {
    /// One that has yet to be started, by [`Self::command`].
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), folder: tempfile::tempdir().expect("a folder") }
    }

    pub fn command(&self) -> [PathBuf; 2] {
        [built("fake-agent"), self.folder.path().into()]
    }

    #[track_caller]
    pub fn await_start(&self) {
        until_true("the fake agent to start", || self.folder.path().join(ORDERS).exists());
    }

    pub fn follow(&self, script: Script) {
        self.order(&Order::Follow(script));
    }

    /// Writes to its terminal.
    pub fn print(&self, text: &str) {
        self.order(&Order::Print(text.into()));
    }

    pub fn start_work(&self) {
        self.print(&program::report("working"));
    }

    pub fn open_dialog(&self) {
        self.print(&(program::report("blocked:kind=permission") + "Allow this? [Y/n]\n"));
    }

    pub fn go_idle(&self) {
        self.print(&program::report("idle"));
    }

    /// Runs a verb in its tab, and returns the verb's output and errors.
    pub fn verb(&self, args: &[&str]) -> String {
        self.order(&Order::Verb(args.iter().map(ToString::to_string).collect()))
    }

    #[track_caller]
    pub fn try_json<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T, Error> {
        read_json(&self.verb(&[&["--json"], args].concat()))
    }

    /// Each read of its terminal, and when it returned.
    pub fn reads(&self) -> Vec<(SystemTime, String)> {
        self.log(|entry| if let Entry::Input(at, text) = entry { Some((at, text)) } else { None })
    }

    pub fn input(&self) -> String {
        self.reads().into_iter().map(|(_, text)| text).collect()
    }

    pub fn turns(&self) -> Vec<String> {
        self.log(|entry| if let Entry::Turn(text) = entry { Some(text) } else { None })
    }

    /// The messages of all its turns.
    pub fn letters(&self) -> Vec<Letter> {
        self.turns().iter().flat_map(|turn| Letter::all_in(turn)).collect()
    }

    pub fn bodies(&self) -> Vec<String> {
        self.letters().into_iter().map(|letter| letter.body).collect()
    }

    #[track_caller]
    pub fn await_letter(&self, body: &str) -> Letter {
        until(&format!("{} to be typed {body:?}", self.name), || {
            self.letters().into_iter().find(|letter| letter.body == body)
        })
    }

    fn order(&self, order: &Order) -> String {
        let obeyed =
            || self.log(|entry| if let Entry::Obeyed(text) = entry { Some(text) } else { None });
        let before = obeyed().len();
        let order = serde_json::to_vec(order).expect("JSON");
        let socket = UnixDatagram::unbound().expect("a socket");
        socket.send_to(&order, self.folder.path().join(ORDERS)).expect("a running agent");
        until("the fake agent to obey", || obeyed().into_iter().nth(before))
    }

    fn log<T>(&self, pick: impl FnMut(Entry) -> Option<T>) -> Vec<T> {
        let log = fs::read(self.folder.path().join(LOG)).unwrap_or_default();
        // The last entry may be half written.
        let entries = serde_json::Deserializer::from_slice(&log).into_iter().map_while(Result::ok);
        entries.filter_map(pick).collect()
    }
}
