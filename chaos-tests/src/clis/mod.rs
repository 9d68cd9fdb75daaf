//! The real agent CLIs, each with a fresh home, a dummy key and a scripted model.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod grok;
mod native;
mod opencode;
mod pi;
mod qwen;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use serde_json::Value;

use tabmesh_protocol::reply::AgentState;

pub use self::{
    claude::CLAUDE, codex::CODEX, copilot::COPILOT, gemini::GEMINI, grok::GROK, native::NATIVE,
    opencode::OPENCODE, pi::PI, qwen::QWEN,
};
use crate::{Host, model::Model};

/// Names the folder that was given to `npm install --prefix`.
const PREFIX_VARIABLE: &str = "TABMESH_AGENT_CLIS";
/// Codex drops the keys that come just as a dialog opens, and gives no sign when that ends.
pub const DEAF_AT_FIRST: Duration = Duration::from_secs(3);
pub const ESCAPE: &str = "\x1b";
const DUMMY_KEY: &str = "dummy-key-for-the-scripted-model";

/// Text of it, and the user's keys.
pub type Dialog = (&'static str, &'static [&'static str]);

pub struct Cli {
    /// Of the harness, and of its program.
    pub name: &'static str,
    /// Writes the settings of a user who has used it before, and returns its variables.
    settle_in: fn(&Setting) -> Vec<(&'static str, String)>,
    /// What tabmesh's wiring makes it ask at first.
    pub dialogs: &'static [Dialog],
    /// What it asks in a work tree of a repository that is new to it.
    trust: &'static [Dialog],
    /// The call by which a model runs a command that needs a permission.
    pub shell: fn(&str) -> (&'static str, Value),
    /// The call by which it creates a file.
    pub write: fn(&Path) -> (&'static str, Value),
    pub habits: Habits,
}

/// What a person meets in it.
pub struct Habits {
    /// They make it ask for permissions.
    pub options: &'static [&'static str],
    /// Text that is drawn with its input box.
    pub input_box: &'static str,
    /// Text of its permission dialog.
    pub permission: &'static str,
    /// A hook can answer that dialog.
    pub answerable: bool,
    /// The commands that empty and that compact its context.
    pub clear: &'static str,
    pub compact: &'static str,
    /// A command that opens a menu, and text of that menu.
    pub menu: (&'static str, &'static str),
    /// How many presses of Shift+Tab go once round its modes.
    pub modes: usize,
    /// The keys that end a turn. The first also refuses a permission.
    pub interrupt: &'static [&'static str],
}

/// A git repository on a host whose user has one CLI installed.
pub struct Project<'a> {
    pub host: &'a Host,
    pub cli: &'a Cli,
    pub folder: PathBuf,
    pub model: Model,
    variables: Vec<(&'static str, String)>,
}

struct Setting<'a> {
    home: &'a Path,
    project: &'a Path,
    model_url: &'a str,
}

impl Host {
    pub fn project<'a>(&'a self, cli: &'a Cli) -> Project<'a> {
        self.sh("git init --quiet project && cd project &&
                 git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m start");
        self.install(cli)
    }

    /// As [`Self::project`], but the project's folder is not there.
    pub fn install<'a>(&'a self, cli: &'a Cli) -> Project<'a> {
        let is_confined = self.machine().is_some() || cli.name == NATIVE.name;
        assert!(is_confined, "a vendor's CLI runs only on a host that has no way out");
        let model = Model::on(self);
        let (home, folder) = (self.path("user"), self.path("user/project"));
        let mut variables =
            (cli.settle_in)(&Setting { home: &home, project: &folder, model_url: &model.url });
        if cli.name != NATIVE.name {
            let path = env::var("PATH").unwrap_or_default();
            let (own, node) = (cli.folder(), prefix().join("node/bin"));
            variables.push(("PATH", format!("{}:{}:{path}", own.display(), node.display())));
        }
        Project { host: self, cli, folder, model, variables }
    }

    /// `tabmesh run NAME --harness CLI`, as far as its first idle prompt.
    #[track_caller]
    pub fn harness(&self, name: &str, cli: &Cli) -> Model {
        let project = self.project(cli);
        project.run(name, &["--harness", cli.name]);
        project.model
    }

    /// Types a prompt into an agent's tab, as its person would.
    #[track_caller]
    pub fn prompt(&self, agent: &str, text: &str) {
        let mut terminal = self.attach(agent);
        terminal.press(&format!("\x1b[200~{text}\x1b[201~"));
        self.await_screen(agent, text);
        // Gemini CLI takes an Enter that comes sooner for part of the paste.
        thread::sleep(Duration::from_millis(300));
        terminal.press("\r");
        terminal.detach();
    }
}

impl Project<'_> {
    /// A verb, as the user would run it there.
    pub fn verb(&self, args: &[&str]) -> Command {
        self.place(self.host.verb(args))
    }

    /// Gives its variables to the user's login too, and so to what other nodes start here.
    pub fn at_login(self) -> Self {
        let lines = self.variables.iter().map(|(name, value)| format!("export {name}='{value}'\n"));
        put(&self.host.path("user/.profile"), &String::from_iter(lines));
        self
    }

    /// As a subscriber, for whom alone Claude Code heeds the end of a usage limit.
    pub fn subscribed(mut self) -> Self {
        for (name, _) in self.variables.iter_mut().filter(|it| it.0 == "ANTHROPIC_AUTH_TOKEN") {
            *name = "CLAUDE_CODE_OAUTH_TOKEN";
        }
        self
    }

    /// The CLI itself.
    pub fn program(&self) -> Command {
        self.place(self.host.program(self.cli.folder().join(self.cli.name)))
    }

    fn place(&self, mut command: Command) -> Command {
        command.envs(self.variables.clone()).current_dir(&self.folder);
        command
    }

    /// `tabmesh run NAME OPTIONS` for the first time, as far as its first idle prompt.
    #[track_caller]
    pub fn run(&self, name: &str, options: &[&str]) {
        self.host.output(self.verb(&["run", name, "--detach"]).args(options)).ok();
        self.await_prompt(name);
    }

    /// Answers the dialogs of an agent's first run.
    #[track_caller]
    pub fn await_prompt(&self, name: &str) {
        self.answer(name, self.cli.dialogs);
    }

    /// The same in a folder that the CLI has not been told to trust.
    #[track_caller]
    pub fn trust(&self, name: &str) {
        self.answer(name, &[self.cli.trust, self.cli.dialogs].concat());
    }

    #[track_caller]
    fn answer(&self, name: &str, dialogs: &[Dialog]) {
        for (question, keys) in dialogs {
            self.host.await_screen(name, question);
            let mut terminal = self.host.attach(name);
            thread::sleep(DEAF_AT_FIRST);
            keys.iter().for_each(|key| terminal.press(key));
            terminal.detach();
        }
        self.await_box(name);
    }

    /// Waits until a person would begin to type. A harness may report that it is idle before it
    /// has drawn its input box, and drop the keys that come in between.
    #[track_caller]
    pub fn await_box(&self, name: &str) {
        self.host.await_agent(name, AgentState::Idle);
        self.host.await_screen(name, self.cli.habits.input_box);
    }
}

impl Cli {
    /// It goes first on `PATH`, where another copy could be logged in to somebody's account.
    fn folder(&self) -> PathBuf {
        let (folder, name) = (prefix().join("node_modules/.bin"), self.name);
        assert!(
            folder.join(name).exists(),
            "no {name} in {folder:?}; run chaos-tests/install-agent-clis"
        );
        folder
    }
}

fn prefix() -> PathBuf {
    let usual = || Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target/agent-clis");
    env::var_os(PREFIX_VARIABLE).map_or_else(usual, PathBuf::from)
}

fn put(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().expect("a folder")).expect("a folder");
    fs::write(path, content).expect("a settings file");
}
