//! What a panel is to show, from the request that opened it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};
use tabmesh_protocol::{
    Code, EventKind, Name,
    reply::{Format, Subject},
    request::Open,
};
use tabmesh_terminal::text::safe;

use crate::{
    hub::{
        error::{Result, refuse},
        validate,
    },
    panel::{Lines, extension, shown},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Panel {
    pub source: Source,
    pub format: Format,
    pub title: String,
    /// Nothing outside it is read, whatever a link comes to point at.
    pub within: Option<PathBuf>,
    pub highlight: Vec<Lines>,
    /// Counts the calls of `highlight`.
    pub pointed: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Source {
    File(PathBuf),
    /// Of the repository around `path`: all of it, or that path alone.
    Diff {
        base: String,
        path: PathBuf,
        whole: bool,
    },
    Command(Command),
    /// What `update` gives it.
    Fed,
    /// A plugin's panel of this name.
    View(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub line: String,
    pub cwd: PathBuf,
    pub every: Option<Duration>,
    pub on: Vec<String>,
}

impl Panel {
    pub(in crate::hub) fn new(call: &Open, folder: &Path) -> Result<Self> {
        let source = Source::new(call, call.caller_cwd.as_deref().unwrap_or(folder))?;
        let title = match (&call.title, &source) {
            (Some(title), _) => validate::label("title", title)?,
            (None, Source::File(path)) => shown(path, folder),
            (None, Source::Diff { base, whole: true, .. }) => format!("diff {base}"),
            (None, Source::Diff { base, path, .. }) => {
                format!("diff {base} {}", shown(path, folder))
            }
            (None, Source::Command(command)) => command.line.chars().take(60).collect(),
            (None, Source::Fed) => "text".into(),
            (None, Source::View(name)) => name.clone(),
        };
        let title = safe(&title).replace(['\n', '\t'], " ");
        let by_name = |name: &Path, otherwise| match extension(name).as_str() {
            "md" | "markdown" => Format::Markdown,
            "diff" | "patch" => Format::Diff,
            "log" => Format::Tail,
            "" => otherwise,
            _ => Format::Code,
        };
        let format = call.format.unwrap_or_else(|| match &source {
            Source::File(path) => by_name(path, Format::Code),
            Source::Diff { .. } => Format::Diff,
            _ => by_name(call.title.as_deref().unwrap_or_default().as_ref(), Format::Text),
        });
        let within = call.within.clone();
        Ok(Self { source, format, title, within, highlight: Vec::new(), pointed: 0 })
    }

    pub fn view(&self) -> Option<&str> {
        if let Source::View(name) = &self.source { Some(name) } else { None }
    }

    /// The request that opens it from `cwd`, wherever it is put.
    pub(in crate::hub) fn request(&self, cwd: &Path) -> Open {
        let mut open =
            Open { format: Some(self.format), title: Some(self.title.clone()), ..Open::default() };
        match self.source.clone() {
            Source::File(path) => open.path = Some(shown(&path, cwd).into()),
            Source::Diff { base, path, whole } => {
                (open.diff, open.path) = (Some(base), (!whole).then(|| shown(&path, cwd).into()));
            }
            Source::Command(Command { line, every, on, .. }) => {
                (open.command, open.on) = (Some(line), on);
                open.every = every.as_ref().map(Duration::as_secs_f64);
            }
            Source::View(name) => open.view = Some(name),
            Source::Fed => {}
        }
        open
    }
}

impl Source {
    fn new(call: &Open, cwd: &Path) -> Result<Self> {
        let path = call.path.as_ref().map(|path| cwd.join(path).components().collect());
        let repeats = call.every.is_some() || !call.on.is_empty();
        Ok(match (path, &call.diff, &call.command) {
            (None, None, None) if let Some(view) = call.view.as_ref().filter(|_| !repeats) => {
                Self::View(view.parse::<Name>()?.to_string())
            }
            _ if call.view.is_some() => {
                let hint = "a plugin fills its own panel, so leave out the rest";
                return refuse(Code::Usage, "a panel has one source", hint);
            }
            (None, None, Some(line)) => Self::Command(Command {
                line: validate::prose("command", line)?,
                cwd: cwd.into(),
                every: call.every.map(validate::seconds).transpose()?,
                on: call.on.iter().map(|kind| event_type(kind)).collect::<Result<_>>()?,
            }),
            (_, _, Some(_)) => {
                return refuse(Code::Usage, "a panel has one source", "give a path or a command");
            }
            _ if repeats => {
                let hint = "a file or a diff reloads by itself";
                return refuse(Code::Usage, "only a command can be repeated", hint);
            }
            (path, Some(base), None) => Self::Diff {
                base: validate::label("commit", base)?,
                whole: path.is_none() && call.within.is_none(),
                path: path.unwrap_or_else(|| cwd.into()),
            },
            (Some(path), None, None) => Self::File(path),
            (None, None, None) => Self::Fed,
        })
    }
}

/// The type of an event, or the subject of a `changed` one.
fn event_type(typed: &str) -> Result<String> {
    let kind = typed.trim().to_lowercase();
    // A known type fails here for want of its fields.
    let is_type = !matches!(from_value(json!({ "type": kind })), Ok(EventKind::Unknown));
    if is_type || from_value::<Subject>(json!(kind)).is_ok() {
        return Ok(kind);
    }
    let hint = "give a `type` or `subject` of `tabmesh events --json`, such as message or task";
    refuse(Code::Usage, format!("{typed:?} is no type of event"), hint)
}
