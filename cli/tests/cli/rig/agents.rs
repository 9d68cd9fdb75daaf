//! Shell scripts as agents, and waits for what becomes of them and their mail.

use serde_json::Value;

use super::{Node, until};

/// A script that declares, and then reads what is typed. The terminal's echo shows it.
pub const LISTENER: &str = r#""$TABMESH" ready; while read -r line; do :; done"#;

impl Node {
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
