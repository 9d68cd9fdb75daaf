//! `read`, `write` and `edit`.

use std::{
    fs::{self, Permissions},
    io::{self, Write as _},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    rc::Rc,
};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, Arguments, LONGEST_RESULT, Output, Workspace, clip};

pub const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 2_000;
/// Comparing takes time in proportion to the lines times those that differ.
const MOST_COMPARED: usize = 20_000;

#[derive(Deserialize, JsonSchema)]
pub struct Read {
    path: String,
    /// The first line, counted from 1.
    #[serde(default)]
    offset: usize,
    /// How many lines.
    #[serde(default)]
    limit: usize,
}

impl Arguments for Read {
    const NAME: &str = "read";
    const DESCRIPTION: &str = "Read a text file. Each line comes after its number and a tab.";

    fn prepare(self, workspace: Rc<Workspace>) -> Result<Action, String> {
        let path = workspace.resolve(&self.path)?;
        let (subject, is_routine) = (path.display().to_string(), workspace.may_read(&path));
        let run = async move {
            let bytes =
                contents(&path)?.ok_or_else(|| format!("there is no file {}", self.path))?;
            if bytes.contains(&0) {
                return Err(format!("{} is not UTF-8 text", self.path));
            }
            workspace.note_seen(&path);
            let text = String::from_utf8_lossy(&bytes);
            Ok(self.page(text.trim_start_matches('\u{feff}'), workspace.longest_result()).into())
        };
        Ok(Action { is_routine, only_reads: true, ..Action::new(subject, run) })
    }
}

impl Read {
    fn page(&self, text: &str, room: usize) -> String {
        let (first, total, mut page) = (self.offset.max(1), text.lines().count(), String::new());
        for (number, line) in (1..).zip(text.lines()).skip(first - 1) {
            let line = format!("{number}\t{}\n", clip(line.into(), LONGEST_LINE.min(room / 2)));
            let is_enough = self.limit > 0 && number - first == self.limit;
            if is_enough || page.len() + line.len() > room - 100 {
                return page + &format!("[{total} lines in all; go on with offset {number}]");
            }
            page += &line;
        }
        if page.is_empty() { format!("[the file has {total} lines]") } else { page }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Write {
    path: String,
    content: String,
}

impl Arguments for Write {
    const NAME: &str = "write";
    const DESCRIPTION: &str = "Create a file and its folders, or replace all of one.";

    fn prepare(self, workspace: Rc<Workspace>) -> Result<Action, String> {
        let path = workspace.resolve(&self.path)?;
        if workspace.has_changed(&path) {
            return Err(format!("{} has changed since you read it; read it again", self.path));
        }
        change(workspace, contents(&path)?, path, self.content)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Edit {
    path: String,
    /// Exact text that occurs once in the file, without line numbers.
    old: String,
    new: String,
}

impl Arguments for Edit {
    const NAME: &str = "edit";
    const DESCRIPTION: &str = "Replace one passage of a file.";

    fn prepare(self, workspace: Rc<Workspace>) -> Result<Action, String> {
        let Self { path: name, mut old, mut new } = self;
        let path = workspace.resolve(&name)?;
        let before = contents(&path)?.ok_or_else(|| format!("there is no file {name}"))?;
        let text = str::from_utf8(&before).map_err(|_| format!("{name} is not UTF-8 text"))?;
        // `read` shows no carriage returns.
        if text.contains("\r\n") && !(old.contains('\n') && text.contains(&old)) {
            (old, new) = (with_crlf(&old), with_crlf(&new));
        }
        let after = match (text.find(&old), text.rfind(&old)) {
            (None, _) => return Err(format!("`old` is not in {name}; read the file again")),
            (first, last) if first == last => text.replacen(&old, &new, 1),
            _ => {
                return Err(format!(
                    "`old` is in {name} more than once; give more of what is around it"
                ));
            }
        };
        change(workspace, Some(before), path, after)
    }
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// What runs is the very change that was shown, or nothing.
fn change(
    workspace: Rc<Workspace>,
    before: Option<Vec<u8>>,
    path: PathBuf,
    after: String,
) -> Result<Action, String> {
    let name = workspace.shown(&path).to_string();
    let diff = diff(&name, &String::from_utf8_lossy(before.as_deref().unwrap_or_default()), &after);
    let (subject, is_routine) = (path.display().to_string(), workspace.may_change(&path));
    let change = Some((path.clone(), diff.clone()));
    let run = async move {
        if workspace.resolve(&path.to_string_lossy())? != path || contents(&path)? != before {
            return Err(format!("{name} has just changed, and was left alone; read it again"));
        }
        let was_current = !workspace.has_changed(&path);
        replace(&path, after.as_bytes())
            .map_err(|cause| format!("cannot write {name}: {cause}"))?;
        if was_current {
            workspace.note_seen(&path);
        }
        let verb = if before.is_some() { "changed" } else { "created" };
        Ok(Output { text: format!("{verb} {name}"), diff: Some(clip(diff, LONGEST_RESULT)) })
    };
    Ok(Action { is_routine, change, ..Action::new(subject, run) })
}

fn diff(name: &str, before: &str, after: &str) -> String {
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename(name.to_owned()).set_modified_filename(name.to_owned());
    let (old, new) = (Vec::from_iter(before.lines()), Vec::from_iter(after.lines()));
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b);
    let is_large = old.len() + new.len() - 2 * (head + tail.count()) > MOST_COMPARED;
    options.create_patch(if is_large { "" } else { before }, after).to_string()
}

/// `None` if there is no such file. A pipe or a device could be read for ever.
pub fn contents(path: &Path) -> Result<Option<Vec<u8>>, String> {
    let name = path.display();
    let read = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(it) if !it.is_file() => return Err(format!("{name} is no plain file")),
        Ok(it) if it.len() > LARGEST_FILE => {
            return Err(format!("{name} is over 16 MiB; use bash"));
        }
        _ => fs::read(path),
    };
    read.map(Some).map_err(|cause| format!("cannot read {name}: {cause}"))
}

/// So that a crash or a full disk leaves the old file or the new.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (folder, old) =
        (path.parent().unwrap_or(path), fs::metadata(path).map(|it| it.permissions()));
    if old.as_ref().is_ok_and(Permissions::readonly) {
        return Err(io::Error::other("it is read-only"));
    }
    fs::create_dir_all(folder)?;
    // The umask narrows this, as for any new file.
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    old.map_or(Ok(()), |old| file.as_file().set_permissions(old))?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
