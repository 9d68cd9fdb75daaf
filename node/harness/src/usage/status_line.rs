//! Claude Code tells its quotas only to the command that draws its status line. So where a user has
//! such a command, tabmesh's takes its place, and runs it. A user who has none gets none, since any
//! status line takes the hints out of the footer.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Value, json};

const LONGEST_SCRIPT: u64 = 64 << 10;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatusLine {
    /// A wrapper around this could pass settings of its own, which ours would replace.
    program: String,
    /// The setting, which has a `command`.
    key: String,
    /// The option that takes settings as JSON, above those of any file.
    option: String,
    /// With one of these, the user has chosen other settings, and is left with them.
    unless: Vec<String>,
    /// The JSON pointer to the workspace, in the command's input.
    workspace: String,
    /// Settings files in the workspace, the one that wins first.
    files: Vec<PathBuf>,
    /// The user's own, which comes last: in the folder that `variable` names, or else in `default`.
    variable: String,
    default: PathBuf,
    file: PathBuf,
}

impl StatusLine {
    /// The argument that puts `command` in the place of the user's own, if there is one.
    pub(crate) fn argument(
        &self,
        command: &str,
        given: &[String],
        folder: &Path,
        env: &BTreeMap<String, String>,
    ) -> Option<String> {
        self.own_command(folder, env).filter(|_| !self.has_other_settings(given, folder, env))?;
        // The harness merges this with the user's setting, whose other fields stay.
        let setting = json!({ "type": "command", "command": command });
        Some(format!("{}={}", self.option, json!({ &self.key: setting })))
    }

    /// The user's own command for this input, as the files have it now.
    pub fn command_for(&self, input: &Value, env: &BTreeMap<String, String>) -> Option<String> {
        let workspace = input.pointer(&self.workspace).and_then(Value::as_str);
        self.own_command(Path::new(workspace.unwrap_or(".")), env)
    }

    /// Whether this command line, or a script that it runs, may choose the settings.
    fn has_other_settings(
        &self,
        given: &[String],
        folder: &Path,
        env: &BTreeMap<String, String>,
    ) -> bool {
        let chooses = |text: &str| self.unless.iter().any(|option| text.contains(option));
        let Some(program) = given.first().filter(|it| Path::new(it).ends_with(&self.program))
        else {
            return true;
        };
        let on_path = env.get("PATH").into_iter().flat_map(std::env::split_paths);
        let found = match program.contains('/') {
            true => Some(folder.join(program)),
            false => on_path.map(|it| it.join(program)).find(|it| it.is_file()),
        };
        let script = found.filter(|it| it.metadata().is_ok_and(|it| it.len() < LONGEST_SCRIPT));
        given.iter().any(|word| chooses(word))
            || script.and_then(|it| fs::read_to_string(it).ok()).is_some_and(|it| chooses(&it))
    }

    fn own_command(&self, folder: &Path, env: &BTreeMap<String, String>) -> Option<String> {
        let named = |name: &str| env.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let own = named(&self.variable).or_else(|| Some(named("HOME")?.join(&self.default)));
        let files = self.files.iter().map(|file| folder.join(file));
        files.chain(own.map(|own| own.join(&self.file))).find_map(|path| {
            let text = fs::read_to_string(path).ok()?;
            let settings: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
            settings[&self.key]["command"].as_str().map(Into::into)
        })
    }
}
