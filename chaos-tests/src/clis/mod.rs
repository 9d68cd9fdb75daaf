//! The real agent CLIs, each with a fresh home, a dummy key and a scripted model.

mod claude;
mod codex;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use tabmesh_protocol::reply::AgentState;

pub use self::{claude::CLAUDE, codex::CODEX};
use crate::{Host, model::Model};

/// Names the folder that was given to `npm install --prefix`.
const PREFIX_VARIABLE: &str = "TABMESH_AGENT_CLIS";
const DUMMY_KEY: &str = "dummy-key-for-the-scripted-model";

pub struct Cli {
    /// Of the harness, and of its program.
    pub name: &'static str,
    /// Writes the settings of a user who has used it before, and returns its variables.
    settle_in: fn(&Setting) -> Vec<(&'static str, String)>,
    /// What tabmesh's wiring makes it ask at first: text of each dialog, and the user's keys.
    dialogs: &'static [(&'static str, &'static [&'static str])],
}

struct Setting<'a> {
    home: &'a Path,
    project: &'a Path,
    model_url: &'a str,
}

impl Host {
    /// `tabmesh run NAME --harness CLI`, as far as its first idle prompt.
    #[track_caller]
    pub fn harness(&self, name: &str, cli: &Cli) -> Model {
        assert!(self.machine().is_some(), "a real CLI runs only on a host that has no way out");
        let model = Model::on(self);
        let (home, project) = (self.path("user"), self.path("user/project"));
        self.sh("git init --quiet project");
        let variables =
            (cli.settle_in)(&Setting { home: &home, project: &project, model_url: &model.url });

        let mut run = self.verb(&["run", name, "--detach", "--harness", cli.name, "--"]);
        self.output(run.arg(cli.program()).envs(variables).current_dir(&project)).ok();
        for (question, keys) in cli.dialogs {
            self.await_screen(name, question);

            let mut terminal = self.attach(name);
            keys.iter().for_each(|key| terminal.press(key));
            terminal.detach();
        }
        self.await_agent(name, AgentState::Idle);
        model
    }

    /// Types a prompt into an agent's tab, as its person would.
    #[track_caller]
    pub fn prompt(&self, agent: &str, text: &str) {
        let mut terminal = self.attach(agent);
        terminal.press(&format!("\x1b[200~{text}\x1b[201~"));
        self.await_screen(agent, text);
        terminal.press("\r");
        terminal.detach();
    }
}

impl Cli {
    /// Never one from `PATH`, which could be logged in to somebody's account.
    fn program(&self) -> PathBuf {
        let prefix = env::var_os(PREFIX_VARIABLE)
            .unwrap_or_else(|| panic!("set {PREFIX_VARIABLE}, as chaos-tests/README.md says"));
        Path::new(&prefix).join("node_modules/.bin").join(self.name)
    }
}

fn put(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().expect("a folder")).expect("a folder");
    fs::write(path, content).expect("a settings file");
}
