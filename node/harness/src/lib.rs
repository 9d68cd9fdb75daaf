//! The agent CLIs. What differs between them is data, in `builtin/` and the user's config;
//! the code here reads that data to wire one launch, to wire a workspace, and to check either.
//!
//! It knows nothing of the hub or the node. The caller reads config.toml, and passes in the
//! [`Descriptions`] and [`Rules`] that it finds there.

mod call;
mod conversation;
mod edit;
pub mod file;
mod launch;
mod limit;
mod rules;
mod setup;
mod template;
mod trust;
pub mod usage;
mod workspace;

use std::{collections::BTreeMap, path::Path, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value};
use tabmesh_protocol::{
    Code, Error, Name, Result,
    request::{Dialog, JobMark},
};
use tabmesh_terminal::{door, profile::Profile, transcript};

pub use self::{
    launch::{BIN_VARIABLE, Launch},
    rules::{Rule, Rules, resolve},
    setup::{Change, Plan},
    trust::checkup,
    workspace::Workspace,
};

/// Descriptions as they are written, by name.
pub type Descriptions = BTreeMap<Name, Map<String, Value>>;

/// They have the keys that `[harness.NAME]` takes in config.toml.
const BUILTIN: [(&str, &str); 9] = [
    ("claude", include_str!("builtin/claude.toml")),
    ("codex", include_str!("builtin/codex.toml")),
    ("gemini", include_str!("builtin/gemini.toml")),
    ("opencode", include_str!("builtin/opencode.toml")),
    ("grok", include_str!("builtin/grok.toml")),
    ("copilot", include_str!("builtin/copilot.toml")),
    ("qwen", include_str!("builtin/qwen.toml")),
    ("pi", include_str!("builtin/pi.toml")),
    ("native", include_str!("builtin/native.toml")),
];

fn builtin(name: &str) -> Option<Map<String, Value>> {
    let (_, text) = BUILTIN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some(toml_edit::de::from_str(text).expect("the tests read the built-in descriptions"))
}

/// The built-in ones, then the user's.
fn names(own: &Descriptions) -> impl Iterator<Item = &str> {
    let builtin = BUILTIN.map(|(name, _)| name);
    let own = own.keys().map(Name::as_str).filter(move |name| !builtin.contains(name));
    builtin.into_iter().chain(own)
}

/// `docs/custom-harness.md` says what each field means.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Harness {
    #[serde(skip)]
    pub name: String,
    pub program: String,
    /// In place of a program, this verb of tabmesh itself.
    verb: Option<String>,
    package: Option<String>,
    pub note: Option<String>,
    switches: Vec<String>,
    env: BTreeMap<String, String>,
    model: Vec<String>,
    resume: Vec<String>,
    resume_in: Vec<String>,
    resumes: Vec<String>,
    never_resumes: Vec<String>,
    turn: Option<Vec<String>>,
    conversations: Option<conversation::Folder>,
    pub title: Option<String>,
    pub transcript: Option<transcript::Format>,
    pub limit: Option<limit::Limit>,
    pub usage: Option<usage::Format>,
    queue: Vec<String>,
    pub door: Option<door::Variables>,
    job_mark: Option<String>,
    enter_pause_ms: Option<u64>,
    empty_box: Option<String>,
    busy: Option<String>,
    startup_dialogs: Vec<String>,
    box_first: bool,
    before_at: Option<char>,
    no_mail_at: Vec<Meaning>,
    one_stop: bool,
    pub interrupt: Vec<String>,
    pub dialog: Dialog,
    pub dialog_outside_tab: Option<Dialog>,
    pub denial: Denial,
    pub flat_answers: bool,
    pub brief_with_prompt: bool,
    pub server_starts: bool,
    borrowed_by: BTreeMap<String, Vec<String>>,
    trust: Option<trust::Scheme>,
    edits: BTreeMap<String, String>,
    patches: BTreeMap<String, String>,
    pub hooks: BTreeMap<String, Meaning>,
    only_if: BTreeMap<String, BTreeMap<String, String>>,
    fields: BTreeMap<String, String>,
    handler: Map<String, Value>,
    handlers: BTreeMap<Meaning, Map<String, Value>>,
    launch: Option<launch::Wiring>,
    setup: BTreeMap<String, Value>,
}

/// What one of a harness's hook events tells tabmesh.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    /// A conversation starts, or has lost its context.
    Start,
    Prompt,
    /// A tool is about to run.
    Tool,
    Permission,
    ToolDone,
    /// The turn is ending, unless the hook gives it more to do.
    Stop,
    /// The turn is over.
    Halt,
    /// The turn is over, and has failed.
    Fail,
    /// It waits for a prompt, which is news only if its transcript says that the turn has failed.
    Idle,
    /// The person has turned to another conversation.
    Switch,
    /// A request to a model has ended, and the call has its tokens.
    Usage,
    End,
}

/// The field by which a hook refuses a tool call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Denial {
    #[default]
    PermissionDecision,
    Decision,
}

impl Harness {
    pub fn names(own: &Descriptions) -> Vec<String> {
        names(own).map(String::from).collect()
    }

    pub fn builtin(name: &str) -> Result<Self> {
        Self::named(&Descriptions::new(), name)
    }

    /// Every hook comes this way, so it reads one description and not all.
    pub fn named(own: &Descriptions, name: &str) -> Result<Self> {
        let name = name.trim();
        let Some(known) = names(own).find(|known| known.eq_ignore_ascii_case(name)) else {
            let hint = format!(
                "the harnesses are {}; `[harness.NAME]` in config.toml adds one, and any other \
                 program can call `tabmesh ready`",
                Vec::from_iter(names(own)).join(", ")
            );
            return Err(Error::new(Code::Invalid, format!("no harness named {name:?}"), hint));
        };
        Self::describe(own, known)
    }

    pub fn all(own: &Descriptions) -> Result<Vec<Self>> {
        let checked = |harness: Self| harness.profile().map(|_| harness);
        names(own).map(|name| Self::describe(own, name).and_then(checked)).collect()
    }

    /// One of the user's starts from the built-in one that it is `like` or whose name it has, and
    /// replaces the keys that it gives.
    fn describe(own: &Descriptions, name: &str) -> Result<Self> {
        let mut given = own.get(&name.parse()?).cloned().unwrap_or_default();
        let mut keys = match given.remove("like") {
            Some(like) => (like.as_str().and_then(|like| builtin(like.trim())))
                .ok_or_else(|| invalid(name, format!("{like} is no built-in harness")))?,
            None => builtin(name).unwrap_or_default(),
        };
        keys.extend(given);
        let mut harness = Self::deserialize(Value::Object(keys)).map_err(|it| invalid(name, it))?;
        harness.name = name.into();
        if harness.program.is_empty() {
            harness.program = name.into();
        }
        Ok(harness)
    }

    /// The program that must be installed, unless tabmesh itself is the harness.
    pub fn needed_program(&self) -> Option<&String> {
        self.verb.is_none().then_some(&self.program)
    }

    /// Whether its hooks bring its tokens, in place of a transcript.
    pub fn logs_usage(&self) -> bool {
        self.hooks.values().any(|&meaning| meaning == Meaning::Usage)
    }

    /// What its keeper needs. Patterns are compiled only here, since every hook reads a description.
    pub fn profile(&self) -> Result<Profile> {
        let pattern =
            |source: &Option<String>| source.as_ref().map(|it| self.pattern(it)).transpose();
        let mut conditions = self.only_if.values().flat_map(BTreeMap::values);
        conditions.try_for_each(|source| self.pattern(source).map(drop))?;
        Ok(Profile {
            harness: self.name.clone(),
            enter_pause: self.enter_pause_ms.map(Duration::from_millis),
            empty_box: pattern(&self.empty_box)?,
            busy: pattern(&self.busy)?,
            startup_dialogs: self.startup_dialogs.clone(),
            title: pattern(&self.title)?,
            transcript: self.transcript.clone(),
            box_first: self.box_first,
            before_at: self.before_at,
        })
    }

    /// Whether mail that this hook hands over is sure to reach the agent's model, as it was
    /// written. `is_continued` says that a stop hook has kept this turn going already.
    pub fn takes_mail_at(&self, meaning: Meaning, is_continued: bool) -> bool {
        let may_be_overruled = meaning == Meaning::Stop && self.one_stop && is_continued;
        !may_be_overruled && !self.no_mail_at.contains(&meaning)
    }

    /// What the commands that it runs in this conversation have in their environment. A variable
    /// that does not name the conversation is the same in every copy, so it needs the workspace.
    pub fn job_mark(
        &self,
        conversation: Option<&str>,
        workspace: Option<&Path>,
    ) -> Option<JobMark> {
        const PLACEHOLDER: &str = "{conversation}";
        let template = self.job_mark.as_ref()?;
        Some(if template.contains(PLACEHOLDER) {
            let conversation = conversation.filter(|id| !id.is_empty())?;
            JobMark { variable: template.replace(PLACEHOLDER, conversation), workspace: None }
        } else {
            JobMark { variable: template.clone(), workspace: Some(workspace?.into()) }
        })
    }

    /// The variable in which it tells its children of the conversation.
    pub fn conversation_variable(&self) -> Option<&str> {
        self.job_mark.as_ref()?.strip_suffix("={conversation}")
    }

    /// The files and folders in a workspace from which a built-in harness takes commands to run.
    pub fn settings_names() -> Vec<String> {
        let all = BUILTIN.iter().filter_map(|(name, _)| Self::builtin(name).ok());
        let paths =
            all.flat_map(|harness| harness.setup.into_keys()).filter(|path| !path.ends_with(".md"));
        paths.filter_map(|path| path.split('/').next().map(Into::into)).collect()
    }

    /// The files that a tool call is about to change, as far as its input says.
    pub fn edited<'a>(&self, tool: &str, input: &'a Value) -> Vec<&'a str> {
        const HEADS: [&str; 4] = ["Add File", "Update File", "Delete File", "Move to"];
        let field = |fields: &BTreeMap<String, String>| input[fields.get(tool)?].as_str();
        // A tool that takes free text has no fields.
        let text = input.as_str().filter(|_| self.patches.contains_key(tool));
        let patch = field(&self.patches).or(text).and_then(|it| it.split_once("*** Begin Patch"));
        let patched = patch.into_iter().flat_map(|(_, patch)| patch.lines()).filter_map(|line| {
            let (head, path) = line.trim().strip_prefix("*** ")?.split_once(':')?;
            HEADS.contains(&head).then(|| path.trim())
        });
        field(&self.edits).into_iter().chain(patched).collect()
    }

    /// What a tool call is about: its command, its files or its address, or else all its input.
    pub fn subject(&self, tool: &str, input: &Value) -> String {
        let named = ["command", "file_path", "filePath", "url"].map(|field| input[field].as_str());
        match (self.edited(tool, input), named.into_iter().flatten().next().or(input.as_str())) {
            (_, Some(command)) if !command.starts_with("*** Begin Patch") => command.into(),
            (files, _) if !files.is_empty() && tool != "Bash" => files.join("\n"),
            _ => input.to_string(),
        }
    }
}

fn invalid(name: &str, cause: impl std::fmt::Display) -> Error {
    let message = format!("cannot read [harness.{name}] in config.toml: {cause}");
    Error::new(Code::Invalid, message, "docs/custom-harness.md lists its keys")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    pub(super) fn builtin(name: &str) -> Harness {
        Harness::builtin(name).unwrap()
    }

    fn own(config: &str) -> Result<Vec<Harness>> {
        Harness::all(&toml_edit::de::from_str(config).unwrap())
    }

    #[test]
    fn a_users_harness_starts_from_the_one_it_is_like_and_its_mistakes_are_named() {
        let given = toml_edit::de::from_str("Work = { like = ' Claude', program = 'work-claude' }")
            .unwrap();
        let work = Harness::named(&given, "work ").unwrap();
        assert_eq!((&*work.program, work.hooks), ("work-claude", builtin("claude").hooks));
        assert!(Harness::named(&given, "clod").unwrap_err().hint.contains("native, work"));
        for (config, cause) in [
            ("a.like = 'clod'", "clod"),
            ("a.progam = 'x'", "progam"),
            ("a.busy = '('", "unclosed"),
            ("a.only_if.Stop.reason = '('", "unclosed"),
        ] {
            assert!(own(config).unwrap_err().message.contains(cause));
        }
    }

    #[test]
    fn the_files_of_an_edit_or_a_patch_are_found_and_those_of_a_read_are_not() {
        let file = json!({ "file_path": "/a.rs" });
        assert_eq!(builtin("claude").edited("Write", &file), ["/a.rs"]);
        assert!(builtin("claude").edited("Read", &file).is_empty());
        let patch = "*** Begin Patch\r\n*** Update File: a b.rs\r\n*** Move to: c.rs\r\n\
                     +*** Add File: quoted\r\n*** End Patch";
        let call = json!({ "command": patch });
        assert_eq!(builtin("codex").edited("apply_patch", &call), ["a b.rs", "c.rs"]);
        assert_eq!(builtin("copilot").edited("Edit", &patch.into()), ["a b.rs", "c.rs"]);
    }
}
