//! The folder in which a launch runs: found, or made and set up.

use std::path::{Path, PathBuf};

use tabmesh_protocol::{Code, Error, Home, Result};
use tabmesh_terminal::platform;

use crate::{
    blocking::blocking,
    driver::{
        environment::Variables,
        handle::HubHandle,
        project_file::{self, ProjectFile},
        shell,
    },
    git::{self, Mark, Tree, clone, furnish::INCLUDE, history, outside, worktree},
    hub::{Launch, Site},
    storage::unusable,
};

pub struct Finder<'a> {
    pub home: &'a Home,
    pub hub: &'a HubHandle,
    pub launch: &'a Launch,
    pub env: &'a Variables,
    /// What the user should know.
    pub notes: &'a mut Vec<String>,
}

impl Finder<'_> {
    pub async fn site(mut self) -> Result<Site> {
        let mut folder = self.folder().await?;
        if self.launch.worktree {
            folder = self.own_tree(&folder).await?;
        }
        let tree = Tree::around(&folder, None).await.ok();
        let (head, branch) = tree.map(|tree| (tree.head, tree.branch)).unzip();
        if let Some((head, start)) = head.as_ref().zip(self.launch.start.as_ref())
            && head != start
            && clone::ours_around(self.home, &folder).is_some()
        {
            self.notes.push(format!(
                "the clone there is at {head:.12}, and not at your HEAD; `--worktree` starts from that"
            ));
        }
        let head = head.filter(|_| !self.launch.worktree);
        let repository = project_file::repository(&folder).await.map(|(repository, _)| repository);
        Ok(Site { folder, harness: None, repository, head, branch: branch.flatten() })
    }

    async fn folder(&mut self) -> Result<PathBuf> {
        let Launch { cwd, preferred, clones, worktree, agent, .. } = self.launch;
        let user_home = Path::new(self.env.get("HOME").map_or("/", String::as_str));
        let named = user_home.join(cwd.strip_prefix("~").unwrap_or(cwd));
        let may_be_named = preferred.is_empty() || cwd.is_absolute();
        for folder in preferred.iter().chain(may_be_named.then_some(&named)) {
            match clone::ours_around(self.home, folder) {
                Some(_) if *worktree => return Ok(folder.clone()),
                Some(top) if clone::write_files(&top).await? => {
                    self.notes.push(format!(
                        "this node has made a clone for {agent}, in {}",
                        top.display()
                    ));
                }
                _ => {}
            }
            if folder.is_dir() {
                return Ok(folder.clone());
            }
        }
        let gone = preferred.first().unwrap_or(&named);
        let Some(top) = clones.iter().find(|top| top.join(".git").exists()) else {
            if preferred.is_empty() && !worktree {
                return Ok(named);
            }
            let hint =
                format!("if its repository has moved, run `tabmesh run {agent}` in the new place");
            return Err(Error::new(Code::NotFound, format!("{} is gone", gone.display()), hint));
        };
        let below = gone.ancestors().filter_map(|start| gone.strip_prefix(start).ok());
        let folder =
            below.map(|rest| top.join(rest)).filter(|it| it.is_dir()).last().unwrap_or(top.clone());
        self.notes.push(format!(
            "{} is gone, so {} stands in for it",
            gone.display(),
            folder.display()
        ));
        Ok(folder.components().collect())
    }

    /// The place in the agent's work tree that `folder` has in its own.
    async fn own_tree(&mut self, folder: &Path) -> Result<PathBuf> {
        let source = Tree::around(folder, Some(self.env)).await.map_err(|error| {
            let message = format!("cannot make a work tree from {}: {error}", folder.display());
            Error::new(
                Code::Invalid,
                message,
                "--worktree needs a git repository that has a commit",
            )
        })?;
        let agent = &self.launch.agent;
        let (tree, inherited) = match self.earlier_tree(&source).await? {
            Some(found) => found,
            None => {
                let start = history::held(&source.git, self.launch.start.as_slice()).await?.pop();
                let start = start.as_ref().unwrap_or(&source.head);
                (worktree::make(self.home, &source, agent, start).await?, None)
            }
        };
        tree.unmark(Mark::Copy);
        let place = tree.top.join(git::split(folder)?.1).components().collect::<PathBuf>();
        let place = if place.is_dir() { place } else { tree.top.clone() };
        self.notes.push(format!("{agent} works in {}", place.display()));
        self.notes.extend(inherited.map(|why| {
            format!("that is as an earlier {agent} left it, and not at your HEAD, since {why}")
        }));
        if worktree::prepare(&source, &tree).await? {
            self.notes.extend(outside::missing(&tree).await?);
            if clone::is_bare_of_files(&source.top) && tree.top.join(INCLUDE).exists() {
                self.notes
                    .push(format!("it lacks the files of {INCLUDE}: ignored files never travel"));
            }
            self.set_up(&tree, [(&source, folder), (&tree, &place)]).await?;
        }
        Ok(place)
    }

    /// One that a forgotten agent of this name has left goes, or else comes with the reason to keep it.
    async fn earlier_tree(&self, source: &Tree) -> Result<Option<(Tree, Option<String>)>> {
        let found = worktree::find(self.home, source, &self.launch.agent).await?;
        let Some(tree) = found.clone().filter(|_| self.launch.is_new) else {
            return Ok(found.map(|tree| (tree, None)));
        };
        let scratch =
            tempfile::tempdir().map_err(|error| unusable(&std::env::temp_dir(), error))?;
        let top = tree.top.clone();
        let kept = match blocking(move || Ok(platform::is_anyone_in(&top))).await? {
            true => Some("it is in use".into()),
            false => worktree::unlanded(&tree, &scratch.into())
                .await
                .unwrap_or_else(|it| Some(it.message)),
        };
        match kept {
            None => worktree::retire(&tree).await.map(|()| None),
            kept => Ok(Some((tree, kept))),
        }
    }

    /// A tree whose setup has failed, or is not trusted, is set up at a later run.
    async fn set_up(&mut self, tree: &Tree, places: [(&Tree, &Path); 2]) -> Result<()> {
        let mut line = self.launch.setup.clone();
        for (around, folder) in places {
            if line.is_none()
                && let Some((file, commands)) =
                    ProjectFile::commands(self.hub, around, folder).await?
            {
                if commands.setup.is_some() && !commands.is_trusted {
                    let file = file.path.display();
                    self.notes.push(format!("`setup` in {file} has not been run, since that file is not trusted; `tabmesh trust` where you start it allows that"));
                    return Ok(());
                }
                line = commands.setup;
                break;
            }
        }
        if let Some(line) = line
            && let Some(failure) = shell::run(&line, &tree.top, self.env).await?
        {
            if self.launch.is_unattended {
                self.notes.push(format!("it runs all the same, but the setup {failure}"));
                return Ok(());
            }
            let hint = format!("it ran in {}; mend that, and run it again", tree.top.display());
            return Err(Error::new(Code::Failed, format!("the setup {failure}"), hint));
        }
        worktree::note_ready(tree)
    }
}
