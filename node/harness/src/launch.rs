//! A harness's command lines: live in a tab, for one headless turn, and for its queue.
//!
//! The wiring of one launch is arguments and variables, each of a kind that adds to the user's
//! own instead of replacing it. No trust is granted for the user.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tabmesh_protocol::{
    Code, Error, Home, Result,
    reply::{Conversation, Model},
};

use super::{
    Descriptions, Harness, Plan,
    file::{self, utf8},
    template::{Callback, words},
};

/// Names the binary in a launch that brings its own hooks, so that their text never changes.
/// Where it is set, a workspace's hooks stand down.
pub const BIN_VARIABLE: &str = "TABMESH_BIN";

/// Programs that run the one named among their arguments.
const RUNNERS: [&str; 6] = ["bunx", "env", "nice", "npx", "pnpm", "pnpx"];

/// One start of an agent in a tab.
#[derive(Debug, Clone)]
pub struct Launch {
    pub agent: String,
    /// Empty for the harness's own command.
    pub command: Vec<String>,
    pub model: Option<Model>,
    /// To resume, if it is this harness's.
    pub conversation: Option<Conversation>,
    /// The folder that it will really run in.
    pub cwd: PathBuf,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Wiring {
    /// A table becomes `KEY=VALUE`, with the value in TOML.
    arguments: Vec<Value>,
    /// A table becomes JSON, here and in `files`.
    env: BTreeMap<String, Value>,
    /// As `env`, for a variable that the harness can do without. The user's own value stays.
    optional_env: BTreeMap<String, Value>,
    files: BTreeMap<PathBuf, Value>,
}

impl Harness {
    /// The harness that a launch asks for, or else the one that its command runs.
    pub fn of(own: &Descriptions, name: Option<&str>, command: &[String]) -> Result<Option<Self>> {
        match name {
            Some(name) => Self::named(own, name).map(Some),
            None => Ok(Self::all(own)?.into_iter().find(|it| it.is_run_by(command))),
        }
    }

    pub fn is_run_by(&self, command: &[String]) -> bool {
        let is_runner = |word: &str| RUNNERS.iter().any(|name| Path::new(word).ends_with(name));
        let mut words = command.iter().filter(|word| {
            !(is_runner(word) || word.starts_with('-') || word.contains('=') || *word == "dlx")
        });
        let is_tabmesh = |word: &String| Path::new(word).ends_with("tabmesh");
        (self.verb.is_none() || words.next().is_some_and(is_tabmesh))
            && words.next().is_some_and(|word| self.is_named_by(word))
    }

    fn is_named_by(&self, word: &str) -> bool {
        if let Some(verb) = &self.verb {
            return word == verb;
        }
        let version = self.package.as_ref().and_then(|package| word.strip_prefix(package));
        Path::new(word).ends_with(&self.program)
            || version.is_some_and(|version| version.is_empty() || version.starts_with('@'))
    }

    fn command(&self, exe: &Path) -> Result<Vec<String>> {
        Ok(match &self.verb {
            Some(verb) => vec![utf8(exe)?.into(), verb.clone()],
            None => vec![self.program.clone()],
        })
    }

    /// Adds the wiring to a launch's command and to `env`, and returns what the user should expect.
    pub fn wire(
        &self,
        home: &Home,
        exe: &Path,
        launch: &mut Launch,
        env: &mut BTreeMap<String, String>,
    ) -> Result<Vec<String>> {
        let mut notes = Vec::from_iter(self.note.clone());
        let command = &mut launch.command;
        if command.first().is_none_or(|word| word.starts_with('-')) {
            command.splice(..0, self.command(exe)?);
        }
        for (name, value) in &self.env {
            env.entry(name.clone()).or_insert_with(|| value.clone());
        }
        let mut added = self.options(command, launch.model.as_ref());
        match &self.launch {
            _ if self.is_set_up_in(&launch.cwd) => {}
            Some(wiring) => added.extend(self.wire_once(wiring, home, utf8(exe)?, env)?),
            None if self.setup.is_empty() => {}
            None => {
                Plan::setup(home, exe, self, &launch.cwd, &launch.agent)?.apply()?;
                notes.push(format!(
                    "{} takes hooks only from its workspace, which is now set up; `tabmesh setup \
                     {} --undo` there takes that back",
                    self.name, launch.agent
                ));
            }
        }
        if let Some(status_line) = self.usage.as_ref().and_then(|it| it.status_line.as_ref()) {
            let ours = [utf8(exe)?, "hook", "--status-line", "--harness", &self.name];
            added.extend(status_line.argument(&shell_words::join(ours), command, &launch.cwd, env));
        }

        // Straight after the program, so before any subcommand, prompt or `--`. A command that
        // does not name the harness is taken for a wrapper that passes its arguments on.
        let program = command.iter().position(|word| self.is_named_by(word)).unwrap_or(0);
        let mut given = command.split_off(program + 1);
        let may_resume =
            !self.resume.is_empty() && !given.iter().any(|word| self.never_resumes.contains(word));
        if let Some(last) =
            launch.conversation.take().filter(|it| may_resume && it.harness == self.name)
        {
            match self.find_conversation(last, env) {
                Ok(conversation) => {
                    let is_given =
                        given.iter().any(|word| word.starts_with("-C") || is_option(word, "--cd"));
                    let folder = launch.cwd.to_str().filter(|_| !is_given);
                    added.extend(words(&self.resume_in, "{folder}", folder));
                    added.extend(self.resume(Some(&conversation)));
                }
                Err(note) => notes.push(note),
            }
            given = self.without_choice(given);
        }
        command.extend(added.into_iter().chain(given));
        Ok(notes)
    }

    /// Drops the user's choice of a conversation, which held for the first launch alone.
    fn without_choice(&self, given: Vec<String>) -> Vec<String> {
        let (mut given, mut kept) = (given.into_iter().peekable(), Vec::new());
        while let Some(word) = given.next_if(|word| word != "--") {
            match self.resumes.iter().find(|it| is_option(&word, it.trim_end_matches(" ID"))) {
                Some(choice) if choice.ends_with(" ID") && !word.contains('=') => {
                    given.next_if(|value| !value.starts_with('-'));
                }
                Some(_) => {}
                None => kept.push(word),
            }
        }
        kept.into_iter().chain(given).collect()
    }

    /// The switches and the model, less what the user gave, since a repeat can be an error.
    fn options(&self, given: &[String], model: Option<&Model>) -> Vec<String> {
        let has = |option: &str| given.iter().any(|word| is_option(word, option));
        let model = model.filter(|model| model.harness.as_ref().is_none_or(|it| *it == self.name));
        let model = model.map(|model| model.name.as_str());
        let model = model.filter(|&model| model != "inherit" && !has("--model") && !has("-m"));
        let switches = self.switches.iter().filter(|switch| !has(switch)).cloned();
        switches.chain(words(&self.model, "{model}", model)).collect()
    }

    fn resume(&self, conversation: Option<&Conversation>) -> Vec<String> {
        let own = conversation.filter(|it| it.harness == self.name && !it.id.is_empty());
        words(&self.resume, "{conversation}", own.map(|conversation| conversation.id.as_str()))
    }

    fn wire_once(
        &self,
        wiring: &Wiring,
        home: &Home,
        exe: &str,
        env: &mut BTreeMap<String, String>,
    ) -> Result<Vec<String>> {
        let folder = home.run().join("wiring").join(&self.name);
        let callback = Callback {
            harness: self,
            program: exe,
            quoted: &format!("\"${BIN_VARIABLE}\""),
            hook: vec!["--harness".into(), self.name.clone()],
            mcp: vec!["--harness".into(), self.name.clone()],
            files: utf8(&folder)?,
        };
        let text = |template| match callback.fill(template) {
            Value::String(text) => text,
            value => value.to_string(),
        };
        for (name, template) in &wiring.files {
            let path = folder.join(name);
            let created = path.parent().map_or(Ok(()), fs::create_dir_all);
            created.map_err(|error| file::unusable(&path, error))?;
            file::write_whole(&path, text(template).as_bytes())?;
        }
        for (name, template) in &wiring.env {
            // An agent that starts another passes on the value that it was given itself.
            if env.insert(name.clone(), text(template)).is_some_and(|own| !own.contains("tabmesh"))
            {
                let message = format!("wiring {} would replace your {name}", self.name);
                return Err(Error::new(Code::Invalid, message, "run `tabmesh setup` first"));
            }
        }
        for (name, template) in &wiring.optional_env {
            env.entry(name.clone()).or_insert_with(|| text(template));
        }
        env.insert(BIN_VARIABLE.into(), exe.into());
        let arguments =
            wiring.arguments.iter().flat_map(|template| match callback.fill(template) {
                Value::Object(settings) => {
                    Vec::from_iter(settings.iter().filter_map(|(key, value)| {
                        let value = value.serialize(toml_edit::ser::ValueSerializer::new()).ok()?;
                        Some(format!("{key}={value}"))
                    }))
                }
                _ => vec![text(template)],
            });
        Ok(arguments.collect())
    }

    /// The command for one headless turn, which reads its prompt on standard input.
    pub fn turn(
        &self,
        exe: &Path,
        options: &[String],
        model: Option<&Model>,
        conversation: Option<&Conversation>,
    ) -> Result<Vec<String>> {
        let turn = self.turn.clone().ok_or_else(|| {
            let hint = format!("give [harness.{}] a `turn` in config.toml", self.name);
            Error::new(Code::Invalid, format!("{} has no headless mode", self.name), hint)
        })?;
        let resume = self.resume(conversation);
        let program = self.command(exe)?;
        Ok([program, self.options(options, model), turn, options.to_vec(), resume].concat())
    }

    pub fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    /// The command that starts a turn in a running conversation, without typing.
    pub fn queue(&self, conversation: &str, text: &str) -> Vec<String> {
        words(&words(&self.queue, "{conversation}", Some(conversation)), "{text}", Some(text))
    }
}

fn is_option(word: &str, option: &str) -> bool {
    word.split('=').next() == Some(option)
}

#[cfg(test)]
mod tests {
    use super::{super::tests::builtin, *};

    fn split(command: &str) -> Vec<String> {
        command.split_whitespace().map(Into::into).collect()
    }

    fn wired(command: &str, exe: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let mut launch = Launch {
            agent: "builder".into(),
            command: split(command),
            model: Some(Model { name: "small".into(), harness: None }),
            conversation: Some(Conversation {
                harness: "codex".into(),
                id: "c1".into(),
                transcript: Some(folder.path().into()),
            }),
            cwd: folder.path().into(),
        };
        let home = Home::at(folder.path());
        builtin("codex").wire(&home, exe.as_ref(), &mut launch, &mut BTreeMap::new()).unwrap();
        launch.command
    }

    #[test]
    fn the_wiring_follows_the_program_and_repeats_nothing_that_the_user_gave() {
        for (command, before, after) in [
            ("", "codex --no-daemon --model=small", "resume c1"),
            ("--model big --no-daemon", "codex", "resume c1 --model big --no-daemon"),
            ("/opt/codex resume --last", "/opt/codex --no-daemon --model=small", "resume c1"),
            ("npx -y @openai/codex@1 -m x", "npx -y @openai/codex@1 --no-daemon", "resume c1 -m x"),
            ("./wrapper hi", "./wrapper --no-daemon --model=small", "resume c1 hi"),
        ] {
            let mut line = wired(command, "/bin/tabmesh");
            assert_eq!(line.extract_if(.., |word| word.contains("terminal_title")).count(), 1);
            assert_eq!(line.extract_if(.., |word| word.starts_with("--cd=/")).count(), 1);
            let line = line.join(" ");
            assert!(line.starts_with(&format!("{before} -c hooks=")), "{line}");
            assert!(line.ends_with(&format!("}} {after}")), "{line}");
        }
    }

    #[test]
    fn a_command_is_a_harness_only_if_it_runs_one() {
        let runs = |command| builtin("codex").is_run_by(&split(command));
        assert!(["codex", "/opt/codex -x", "env A=b npx -y @openai/codex"].into_iter().all(runs));
        assert!(!["", "vim codex", "sh -c codex", "my-codex"].into_iter().any(runs));
    }

    #[test]
    fn codex_hooks_hash_the_same_wherever_the_binary_is() {
        let odd = "/a b/it's \"é\"\\/tabmesh";
        let settings = wired("", odd).into_iter().filter(|word| word.contains("={"));
        let config: Value = toml_edit::de::from_str(&Vec::from_iter(settings).join("\n")).unwrap();
        assert_eq!(config["mcp_servers"]["tabmesh"]["command"], odd);
        let command = "\"$TABMESH_BIN\" hook --harness codex";
        let trusted = serde_json::json!({ "type": "command", "command": command, "timeout": 10 });
        assert_eq!(config["hooks"]["Stop"][0]["hooks"][0], trusted);
    }
}
