//! `grep` and `ls`.

use std::{
    fs,
    path::{Path, PathBuf},
    rc::Rc,
    thread,
};

use ignore::{DirEntry, WalkBuilder, overrides::OverrideBuilder};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::oneshot;

use super::{Action, Arguments, LONGEST_RESULT, Workspace, files::contents};

const LONGEST_LINE: usize = 300;
const MOST_ENTRIES: usize = 500;

#[derive(Deserialize, JsonSchema)]
pub struct Grep {
    /// A regular expression; `(?i)` ignores case. If empty, it lists the files.
    pattern: String,
    /// A file or a folder.
    #[serde(default)]
    path: String,
    /// Only such files, as `*.rs`.
    #[serde(default)]
    glob: String,
}

impl Arguments for Grep {
    const NAME: &str = "grep";
    const DESCRIPTION: &str = "Search files, but for those that are hidden or that git ignores.";

    fn prepare(self, workspace: Rc<Workspace>) -> Result<Action, String> {
        let root = workspace.resolve(&self.path)?;
        let pattern = Regex::new(&self.pattern).map_err(|cause| cause.to_string())?;
        let mut globs = OverrideBuilder::new(&root);
        let globs = globs.add(&self.glob).and_then(|it| it.build()).map_err(|it| it.to_string())?;
        let mut walk = WalkBuilder::new(&root);
        // Git ignores the code that others have sent.
        walk.parents(!root.iter().any(|part| part == ".tabmesh")).sort_by_file_name(Ord::cmp);
        // As an override, a glob would bring back what is hidden or ignored.
        walk.filter_entry(move |it| !globs.matched(it.path(), it.path().is_dir()).is_ignore());
        let (off_limits, room) = (workspace.off_limits(), workspace.longest_result());

        let (subject, is_routine) = (root.display().to_string(), workspace.may_read(&root));
        let run = async move {
            if !root.exists() {
                return Err(format!("there is no {}", self.path));
            }
            let (found, result) = oneshot::channel();
            let (walk, folder) = (walk.build(), workspace.folder.clone());
            thread::spawn(move || {
                let entries = walk.flatten().take_while(|_| !found.is_closed());
                let files = entries.filter(|it| it.file_type().is_some_and(|kind| kind.is_file()));
                let files = files.map(DirEntry::into_path).filter(|path| !off_limits(path));
                let text = search(files, &pattern, &folder, room);
                found.send(text)
            });
            result.await.map(Into::into).map_err(|_| "the search failed".into())
        };
        Ok(Action { is_routine, only_reads: true, ..Action::new(subject, run) })
    }
}

fn search(
    files: impl Iterator<Item = PathBuf>,
    pattern: &Regex,
    folder: &Path,
    room: usize,
) -> String {
    let mut found = String::new();
    for file in files {
        let name = file.strip_prefix(folder).unwrap_or(&file).display();
        let lines = match pattern.as_str() {
            "" => vec![format!("{name}\n")],
            _ => hits(&file, pattern).iter().map(|hit| format!("{name}:{hit}\n")).collect(),
        };
        for line in lines {
            if found.len() + line.len() > room - 100 {
                return found + "[there is more; narrow the search]";
            }
            found += &line;
        }
    }
    if found.is_empty() { "nothing matches".into() } else { found }
}

/// As `NUMBER:LINE`. More than these would fit in no result.
fn hits(path: &Path, pattern: &Regex) -> Vec<String> {
    let bytes =
        contents(path).ok().flatten().filter(|bytes| !bytes.contains(&0)).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let hit = |(number, line): (usize, &str)| {
        let start = pattern.find(line)?.start().saturating_sub(LONGEST_LINE / 2);
        let rest = &line[line.floor_char_boundary(start)..];
        Some(format!("{number}:{}", &rest[..rest.floor_char_boundary(LONGEST_LINE)]))
    };
    lines.filter_map(hit).take(LONGEST_RESULT / 4).collect()
}

#[derive(Deserialize, JsonSchema)]
pub struct Ls {
    #[serde(default)]
    path: String,
}

impl Arguments for Ls {
    const NAME: &str = "ls";
    const DESCRIPTION: &str = "List a folder.";

    fn prepare(self, workspace: Rc<Workspace>) -> Result<Action, String> {
        let folder = workspace.resolve(&self.path)?;
        let (subject, is_routine) = (folder.display().to_string(), workspace.may_read(&folder));
        let run = async move { list(folder).map(Into::into) };
        Ok(Action { is_routine, only_reads: true, ..Action::new(subject, run) })
    }
}

fn list(folder: PathBuf) -> Result<String, String> {
    let entries =
        fs::read_dir(&folder).map_err(|it| format!("cannot list {}: {it}", folder.display()))?;
    let mut names = Vec::from_iter(entries.flatten().map(|entry| {
        let mark = if entry.path().is_dir() { "/" } else { "" };
        format!("{}{mark}", entry.file_name().display())
    }));
    names.sort();
    match names.len() {
        0 => names.push("[it is empty]".into()),
        total if total > MOST_ENTRIES => {
            drop(names.splice(MOST_ENTRIES.., [format!("[{total} in all]")]))
        }
        _ => {}
    }
    Ok(names.join("\n"))
}
