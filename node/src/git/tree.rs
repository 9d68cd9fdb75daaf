//! One work tree, as it stood when it was opened.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Result, is_commit};

use super::{command::Git, repository};
use crate::{path::real, storage::unusable};

#[derive(Clone)]
pub struct Tree {
    pub top: PathBuf,
    /// At the top.
    pub git: Git,
    pub git_dir: PathBuf,
    /// The git folder that all of the repository's work trees share.
    pub common: PathBuf,
    pub head: String,
    pub branch: Option<String>,
}

/// Commits that tabmesh remembers of a work tree, each kind in a file of its git folder.
#[derive(Clone, Copy)]
pub enum Mark {
    /// Where its agent's own work begins.
    Start,
    /// They are known to be elsewhere: where it started, and what has landed. For a landing in this
    /// repository it is the branch, since that shows whether the landing has been undone.
    Base,
    /// Its uncommitted states that have landed, and are still uncommitted here.
    Draft,
    /// The code of messages that it has taken in.
    Source,
    /// Its uncommitted states that have been taken to be landed.
    Given,
    /// Its state when it became a mere copy of an agent's work on another node.
    Copy,
}

impl Mark {
    const MOST: usize = 16;

    fn file(self) -> &'static str {
        match self {
            Self::Start => "tabmesh-start",
            Self::Draft => "tabmesh-draft",
            Self::Base => "tabmesh-base",
            Self::Source => "tabmesh-source",
            Self::Given => "tabmesh-given",
            Self::Copy => "tabmesh-copy",
        }
    }
}

impl Tree {
    pub async fn around(
        folder: &Path,
        caller_env: Option<&BTreeMap<String, String>>,
    ) -> Result<Self> {
        let outside = |error| Error { hint: "run this in a git work tree".into(), ..error };
        let (top, _) = repository::split(folder).map_err(outside)?;
        Self::open(top.clone(), Git::at(top).for_caller(caller_env)).await
    }

    /// For a work tree whose `.git` a sandboxed agent can rewrite, and so have git run any program.
    pub async fn of_git_dir(top: &Path, git_dir: &Path) -> Result<Self> {
        Self::open(top.into(), Git::at(top).with("GIT_DIR", git_dir).with("GIT_WORK_TREE", top))
            .await
    }

    pub async fn open(top: PathBuf, git: Git) -> Result<Self> {
        let facts = git
            .run(&[
                &"rev-parse",
                &"--git-dir",
                &"--git-common-dir",
                &"--revs-only",
                &"HEAD",
                &"--symbolic-full-name",
                &"HEAD",
            ])
            .await?;
        let [git_dir, common, head, branch] = Vec::from_iter(facts.lines())[..] else {
            return Err(Error::new(
                Code::Invalid,
                format!("{} has no commit yet", top.display()),
                "make one",
            ));
        };
        let [git_dir, common] = [git_dir, common].map(|it| real(&top.join(it)).unwrap_or_default());
        let branch = branch.strip_prefix("refs/heads/").map(Into::into);
        Ok(Self { top, git, git_dir, common, head: head.into(), branch })
    }

    pub async fn reopen(&self) -> Result<Self> {
        Self::open(self.top.clone(), self.git.clone()).await
    }

    /// The other parent of the merge that is under way.
    pub fn merging(&self) -> Option<String> {
        commits_in(&self.git_dir.join("MERGE_HEAD")).into_iter().next()
    }

    pub fn begin_merge(&self, commit: &str) -> Result<()> {
        let message = self.git_dir.join("MERGE_MSG");
        fs::write(&message, format!("Merge {commit:.12}\n"))
            .map_err(|error| unusable(&message, error))?;
        let file = self.git_dir.join("MERGE_HEAD");
        fs::write(&file, format!("{commit}\n")).map_err(|error| unusable(&file, error))
    }

    /// Refuses a tree in which git has stopped halfway. A merge whose conflicts are resolved passes
    /// if `may_be_merging`.
    pub async fn must_be_at_rest(&self, may_be_merging: bool) -> Result<()> {
        let signs = [
            ("rebase-merge", "a rebase"),
            ("rebase-apply", "a rebase"),
            ("CHERRY_PICK_HEAD", "a cherry-pick"),
            ("REVERT_HEAD", "a revert"),
            ("BISECT_LOG", "a bisection"),
        ];
        let what = match signs.into_iter().find(|(file, _)| self.git_dir.join(file).exists()) {
            Some((_, what)) => what,
            None if self.merging().is_some() && !may_be_merging => "a merge",
            None if self.git.run(&[&"ls-files", &"--unmerged"]).await?.is_empty() => return Ok(()),
            None => "a merge with conflicts",
        };
        let message = format!("{what} is in progress in {}", self.top.display());
        Err(Error::new(Code::Invalid, message, "nothing was changed; finish or abort that first"))
    }

    /// The commits whose parents this clone lacks.
    pub fn shallow(&self) -> Vec<String> {
        commits_in(&self.common.join("shallow"))
    }

    /// The latest first.
    pub fn marks(&self, mark: Mark) -> Vec<String> {
        let text = fs::read_to_string(self.git_dir.join(mark.file())).unwrap_or_default();
        let is_mark = |line: &&str| is_commit(line) || line.starts_with("refs/heads/");
        text.lines().filter(is_mark).map(Into::into).collect()
    }

    pub fn mark(&self, mark: Mark, commit: &str) -> Result<()> {
        let older = self.marks(mark).into_iter().filter(|older| older != commit);
        let all = Vec::from_iter([commit.into()].into_iter().chain(older).take(Mark::MOST));
        let file = self.git_dir.join(mark.file());
        fs::write(&file, all.join("\n")).map_err(|error| unusable(&file, error))
    }

    pub fn unmark(&self, mark: Mark) {
        // It seldom has one.
        let _ = fs::remove_file(self.git_dir.join(mark.file()));
    }
}

pub(super) fn commits_in(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines().filter(|line| is_commit(line)).map(Into::into).collect()
}
