//! Verbs and git in the folder `repo`, and agents that work on it.

use serde_json::Value;

use super::{Node, Output};

/// A listener for any node: one that another has started has none of the test's variables.
pub const CODER: &str = "tabmesh ready; while read -r line; do :; done";

/// All that a verb must leave alone when it fails.
const STATE: &str =
    "git rev-parse HEAD; git status --porcelain; git ls-files -s; git diff; git stash list";

impl Node {
    /// Runs a script in `repo`, with `tabmesh` as a command.
    #[track_caller]
    pub fn in_repo(&self, script: &str) -> String {
        self.try_in("repo", script).ok()
    }

    pub fn try_in(&self, folder: &str, script: &str) -> Output {
        self.try_sh(&format!("tabmesh() {{ \"$TABMESH\" \"$@\"; }}; cd '{folder}'; {script}"))
    }

    #[track_caller]
    pub fn json_in(&self, folder: &str, verb: &str) -> Value {
        serde_json::from_str(&self.try_in(folder, &format!("tabmesh --json {verb}")).ok()).unwrap()
    }

    /// The id of what a verb has sent or made.
    #[track_caller]
    pub fn id_in(&self, folder: &str, verb: &str) -> String {
        self.json_in(folder, verb)["id"].as_str().unwrap().into()
    }

    /// What a verb says as it fails in `repo` with this status, and leaves all as it was.
    #[track_caller]
    pub fn fails_harmlessly(&self, verb: &str, status: i32) -> String {
        let before = self.in_repo(STATE);
        let output = self.try_in("repo", &format!("tabmesh {verb}"));
        assert_eq!(output.status, status, "{output}");
        assert_eq!(self.in_repo(STATE), before);
        output.stderr
    }

    /// Starts a listener in a work tree of its own, and returns that.
    #[track_caller]
    pub fn coder(&self, name: &str, options: &str) -> String {
        let launched =
            self.json_in("repo", &format!("run {name} -d --worktree {options} -- sh -c '{CODER}'"));
        self.await_state(name, "idle");
        folder_in(&launched)
    }
}

/// Where `run` or `move` has said that the agent works.
#[track_caller]
pub fn folder_in(launched: &Value) -> String {
    let mut notes = launched["notes"].as_array().unwrap().iter();
    notes.find_map(|note| Some(note.as_str()?.split_once(" works in ")?.1.into())).unwrap()
}
