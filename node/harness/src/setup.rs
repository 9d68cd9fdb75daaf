//! Wiring a workspace, and taking that back.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde::Serialize;
use tabmesh_protocol::{Code, Error, Home, Result};

use super::{
    Harness,
    edit::Edit,
    file::{self, utf8},
    template::Callback,
    workspace::{Wired, Workspace, read, record, unreadable},
};

/// A file's text now and as it is to be; `None` where there is no file.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// All that a `setup` will do. It is worked out whole first, so a file that cannot be read stops
/// it before any is touched.
pub struct Plan {
    pub changes: Vec<Change>,
    home: Home,
    /// The record as it was read, and as it is to be.
    read: Option<String>,
    workspaces: Vec<Workspace>,
    emptied: Vec<PathBuf>,
}

impl Plan {
    fn new(home: &Home) -> Result<Self> {
        let read = read(&record(home))?;
        let workspaces = Workspace::parse(home, read.as_deref())?;
        Ok(Self { changes: Vec::new(), home: home.clone(), read, workspaces, emptied: Vec::new() })
    }

    pub fn setup(
        home: &Home,
        exe: &Path,
        harness: &Harness,
        folder: &Path,
        agent: &str,
    ) -> Result<Self> {
        let (mut plan, folder) = (Self::new(home)?, workspace_folder(folder, harness)?);
        let same = |it: &mut Workspace| it.folder == folder && it.harness == harness.name;
        let mut workspace =
            plan.workspaces.extract_if(.., same).next().unwrap_or_else(|| Workspace {
                folder: folder.clone(),
                harness: harness.name.clone(),
                ..Default::default()
            });
        if !workspace.agents.iter().any(|known| known == agent) {
            workspace.agents.push(agent.into());
        }

        // Where it can, it names no path of this machine, so that the files can be committed.
        let is_on_path = find_program("tabmesh") == fs::canonicalize(exe).ok();
        workspace.program = if is_on_path { "tabmesh" } else { utf8(exe)? }.into();
        let mut options = vec!["--setup".into(), harness.name.clone()];
        if env::var_os(Home::VARIABLE).is_some() {
            options.extend(["--home".into(), utf8(home.path())?.into()]);
        }
        let callback = Callback {
            harness,
            program: &workspace.program,
            quoted: &shell_words::quote(&workspace.program),
            hook: options.clone(),
            mcp: options,
            files: utf8(&folder)?,
        };
        for (name, template) in &harness.setup {
            let (path, content) = (folder.join(name), callback.fill(template));
            let now = read(&path)?;
            let edit = Edit { path: &path, harness: &harness.name, content: &content };
            let add = |text: &Option<String>| {
                edit.add(text.as_deref().unwrap_or_default()).map_err(|e| unreadable(&path, e))
            };
            if let Some(shared) = plan.wired(&harness.name, &path) {
                workspace.files.entry(path.clone()).or_insert_with(|| shared.clone());
            }
            let before = match workspace.files.get(&path) {
                Some(_) if Some(add(&now)?) == now => continue,
                Some(earlier) => earlier.without(&path, &harness.name, now.as_deref())?,
                None => now.clone(),
            };
            let after = add(&before)?;
            let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
            workspace.made.extend(missing.map(Path::to_owned));
            plan.change(&path, now, Some(after.clone()));
            workspace.files.insert(path, Wired { content, before, after });
        }
        plan.workspaces.push(workspace);
        Ok(plan)
    }

    /// Takes `agent` out of a folder's workspaces. The files go with the last agent.
    pub fn undo(home: &Home, harness: Option<&str>, folder: &Path, agent: &str) -> Result<Self> {
        let mut plan = Self::new(home)?;
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.into());
        let chosen = |it: &&mut Workspace| {
            it.folder == folder && harness.is_none_or(|harness| it.harness == harness)
        };
        let mut agents = Vec::new();
        for workspace in plan.workspaces.iter_mut().filter(chosen) {
            agents.extend(workspace.agents.clone());
            workspace.agents.retain(|known| known != agent);
        }
        if !agents.iter().any(|known| known == agent) {
            let message = format!("{agent} is not set up in {}", folder.display());
            let hint = match agents[..] {
                [] => "no agent is; name its workspace with --cwd".into(),
                _ => format!("set up there: {}", agents.join(", ")),
            };
            return Err(Error::new(Code::NotFound, message, hint));
        }
        let unused = Vec::from_iter(plan.workspaces.extract_if(.., |it| it.agents.is_empty()));
        // Two harnesses' files may be links to one, so the later edit is the first undone.
        for Workspace { harness, files, made, .. } in unused.into_iter().rev() {
            for (path, wired) in files {
                if plan.wired(&harness, &path).is_some() {
                    continue;
                }
                let real = fs::canonicalize(&path).unwrap_or(path.clone());
                let pending = plan.changes.iter().rfind(|change| change.path == real);
                let now = pending.map_or_else(|| read(&real), |change| Ok(change.after.clone()))?;
                let after = wired.without(&path, &harness, now.as_deref())?;
                plan.change(&real, now, after);
            }
            plan.emptied.extend(made);
        }
        Ok(plan)
    }

    /// What a workspace of the plan has put into this file, by whatever link it reaches it.
    fn wired(&self, harness: &str, path: &Path) -> Option<&Wired> {
        let real = fs::canonicalize(path).ok()?;
        let mut files =
            self.workspaces.iter().filter(|it| it.harness == harness).flat_map(|it| &it.files);
        files.find(|(path, _)| fs::canonicalize(path).is_ok_and(|it| it == real)).map(|(_, it)| it)
    }

    fn change(&mut self, path: &Path, before: Option<String>, after: Option<String>) {
        if before != after {
            self.changes.push(Change { path: path.into(), before, after });
        }
    }

    /// Files are written in place, which keeps their links, owner and mode. What they held is
    /// on record before the first is touched, and until the last has been put back.
    pub fn apply(mut self) -> Result<Vec<Change>> {
        self.home.create()?;
        let (state, record) = (self.home.state(), record(&self.home));
        let lock = File::open(&state).and_then(|folder| folder.lock().map(|()| folder));
        let _lock = lock.map_err(|error| file::unusable(&state, error))?;
        if read(&record)? != self.read {
            return Err(Error::new(Code::Conflict, "another setup came in between", "try again"));
        }
        let json = serde_json::to_vec(&self.workspaces).map_err(|e| unreadable(&record, e))?;
        let undoing = self.changes.iter().any(|change| !self.is_wired(&change.path));
        if !undoing {
            file::write_whole(&record, &json)?;
        }
        for Change { path, after, .. } in &self.changes {
            let written = match after {
                Some(text) => (path.parent().map_or(Ok(()), fs::create_dir_all))
                    .and_then(|()| fs::write(path, text)),
                None => fs::remove_file(path),
            };
            written.map_err(|error| file::unusable(path, error))?;
        }
        self.emptied.sort();
        // A folder that has since been given other files stays.
        self.emptied.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        if undoing {
            file::write_whole(&record, &json)?;
        }
        Ok(self.changes)
    }

    fn is_wired(&self, path: &Path) -> bool {
        self.workspaces.iter().any(|workspace| workspace.files.contains_key(path))
    }
}

fn workspace_folder(folder: &Path, harness: &Harness) -> Result<PathBuf> {
    let hint = "run it in the folder of your project";
    let folder = fs::canonicalize(folder)
        .map_err(|e| Error::cannot(format_args!("use {}", folder.display()), e, hint))?;
    // tabmesh's own needs none, and is set up only so that it can be driven there.
    if harness.verb.is_some() {
        return Ok(folder);
    }
    if harness.setup.is_empty() {
        let hint = format!("give [harness.{}] a `setup` in config.toml", harness.name);
        return Err(Error::new(
            Code::Invalid,
            format!("{} has no files to set up", harness.name),
            hint,
        ));
    }
    if env::home_dir().and_then(|home| fs::canonicalize(home).ok()).as_ref() == Some(&folder) {
        let message = "in your home folder, these would be the settings of every project";
        return Err(Error::new(Code::Invalid, message, hint));
    }
    Ok(folder)
}

/// The file that a command with this first word would run.
pub(super) fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|folder| folder.join(name)).find(|it| it.is_file());
    fs::canonicalize(found?).ok()
}
