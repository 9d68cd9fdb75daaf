//! Finding the objects that another repository lacks, and moving them as a pack.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use tabmesh_protocol::{Code, Error, Result};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::{
    command::{Argument, Git},
    history,
    tree::{Tree, commits_in},
};
use crate::storage::unusable;

/// The latest commits, of which the other side is asked first whether it has any.
const RECENT: usize = 256;
/// If it has none, it is asked about this many more, from all over the history.
const SAMPLED: usize = 512;

/// Commits to ask the other side about, latest first.
pub async fn candidates(git: &Git, tips: &[String], is_first_round: bool) -> Result<Vec<String>> {
    let option = if is_first_round { "--max-count" } else { "--skip" };
    let list: [Argument; _] = [&"rev-list", &format!("{option}={RECENT}"), &"--stdin"];
    let listing = git.feed(&list, history::lines(tips, &[])).await?;
    let step = listing.lines().count().div_ceil(SAMPLED).max(1);
    Ok(listing.lines().step_by(step).map(Into::into).collect())
}

/// The commits that the other side lacks, less those that have been taken.
pub struct Lacking {
    /// It sees as much of the history as is to go.
    pub git: Git,
    /// Children first.
    pub order: Vec<String>,
    parents: HashMap<String, Vec<String>>,
    shallow: Vec<String>,
}

/// Some commits that go together.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Span {
    pub commits: Vec<String>,
    /// Their parents that are not among them.
    pub needs: Vec<String>,
    /// Those whose parents the sender lacks.
    pub shallow: Vec<String>,
}

impl Lacking {
    pub async fn find(
        tree: &Tree,
        scratch: &Arc<TempDir>,
        tips: &[String],
        held: &[String],
    ) -> Result<Self> {
        let (mut git, mut shallow) = (tree.git.clone(), tree.shallow());
        // A partial clone lacks the files of old commits, so to a node that has none it is shallow.
        let promisors = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        if held.is_empty() && git.succeeds(&[&"config", &"--get-regexp", &promisors]).await {
            let published = history::published(&git, &tree.head).await?;
            shallow.extend(if published.is_empty() { vec![tree.head.clone()] } else { published });
            let file = scratch.path().join("shallow");
            fs::write(&file, history::lines(&shallow, &[]))
                .map_err(|error| unusable(&file, error))?;
            git = git.with("GIT_SHALLOW_FILE", file).keeping(scratch.clone());
        }
        let list: [Argument; _] = [&"rev-list", &"--topo-order", &"--parents", &"--stdin"];
        let (mut order, mut parents) = (Vec::new(), HashMap::new());
        for line in git.feed(&list, history::lines(tips, held)).await?.lines() {
            let mut commits = line.split(' ').map(String::from);
            let commit = commits.next().unwrap_or_default();
            order.push(commit.clone());
            parents.insert(commit, commits.collect());
        }
        Ok(Self { git, order, parents, shallow })
    }

    pub fn contains(&self, commit: &str) -> bool {
        self.parents.contains_key(commit)
    }

    /// What is left of the history of these commits.
    pub fn span(&self, tips: &[String]) -> Span {
        let (mut span, mut seen, mut stack) =
            (Span::default(), HashSet::new(), Vec::from_iter(tips));
        while let Some(commit) = stack.pop() {
            match self.parents.get(commit) {
                _ if !seen.insert(commit) => {}
                Some(parents) => {
                    stack.extend(parents);
                    span.commits.push(commit.clone());
                }
                None => span.needs.push(commit.clone()),
            }
        }
        span.shallow.extend(
            self.shallow.iter().filter(|it| seen.contains(it) && self.contains(it)).cloned(),
        );
        span
    }

    pub fn take(&mut self, span: &Span) {
        span.commits.iter().for_each(|commit| drop(self.parents.remove(commit)));
    }
}

/// What goes in a pack, as `git pack-objects` reads it.
pub enum Contents {
    /// From [`history::lines`].
    Range(String),
    /// From `git rev-list --objects-edge`.
    Objects(String),
}

/// Its objects may be deltas against those that the reader is known to have.
pub async fn write(
    git: &Git,
    contents: Contents,
    to: &mut (impl AsyncWrite + Unpin),
) -> Result<()> {
    let mut args: Vec<Argument> =
        vec![&"pack-objects", &"--quiet", &"--stdout", &"--delta-base-offset"];
    let input = match contents {
        Contents::Range(range) => {
            args.extend([&"--revs" as Argument, &"--thin"]);
            range
        }
        Contents::Objects(objects) => objects,
    };
    let mut child = git.spawn_fed(&args, input.into())?;
    let mut output = child.stdout.take().map(|it| tokio::io::BufReader::with_capacity(PIECE, it));
    let copied = async {
        let Some(output) = &mut output else { return Ok(()) };
        tokio::io::copy_buf(output, to).await.map(drop).map_err(cut)
    };
    tokio::try_join!(copied, git.finish(&args, child)).map(drop)
}

/// Bytes that are moved at a time.
const PIECE: usize = 256 << 10;

fn cut(cause: std::io::Error) -> Error {
    Error::cannot("move the git objects", cause, "check the link and the disk, and try again")
}

/// A repository that is to take in objects.
#[derive(Clone)]
pub struct Receiver {
    pub git: Git,
    pub common: PathBuf,
    /// The node has made it, and so may make it shallow.
    pub is_ours: bool,
}

impl Receiver {
    pub fn of(tree: &Tree) -> Self {
        Self { git: tree.git.clone(), common: tree.common.clone(), is_ours: false }
    }

    /// For a repository that may have no commit yet.
    pub fn ours(top: &Path) -> Self {
        Self { git: Git::at(top), common: top.join(".git"), is_ours: true }
    }

    /// Those of a pack's `shallow` commits that would make a whole clone of the user's shallow.
    pub async fn refuses(&self, shallow: &[String]) -> Result<Option<String>> {
        let may_be_cut = self.is_ours || self.common.join("shallow").exists();
        Ok(self.lacking(shallow).await?.pop().filter(|_| !may_be_cut))
    }

    pub async fn lacking(&self, commits: &[String]) -> Result<Vec<String>> {
        let held = history::held(&self.git, commits).await?;
        Ok(commits.iter().filter(|commit| !held.contains(commit)).cloned().collect())
    }

    pub async fn read(
        &self,
        shallow: &[String],
        from: &mut (impl AsyncRead + Unpin),
    ) -> Result<()> {
        if let Some(commit) = self.refuses(shallow).await? {
            let message =
                format!("that code's history stops at {commit:.12}, which this clone lacks");
            return Err(Error::new(
                Code::Invalid,
                message,
                "`git fetch` here, or send it from a whole clone",
            ));
        }
        self.note_shallow(&self.lacking(shallow).await?)?;
        let args: [Argument; _] = [&"index-pack", &"--stdin", &"--fix-thin"];
        let mut child = self.git.spawn(&args, Stdio::piped())?;
        let input = child.stdin.take();
        let copied = async {
            let Some(mut input) = input else { return Ok(()) };
            tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(PIECE, from), &mut input)
                .await?;
            input.shutdown().await
        };
        // If git has refused the pack, that is why the copy has failed.
        match tokio::join!(copied, self.git.finish(&args, child)) {
            (Err(cause), _) if cause.kind() != std::io::ErrorKind::BrokenPipe => Err(cut(cause)),
            (_, finished) => finished.map(drop),
        }
    }

    fn note_shallow(&self, commits: &[String]) -> Result<()> {
        let file = self.common.join("shallow");
        let known = commits_in(&file);
        let new = Vec::from_iter(commits.iter().filter(|it| !known.contains(it)).cloned());
        if new.is_empty() {
            return Ok(());
        }
        let opened = fs::File::options().create(true).append(true).open(&file);
        let written = opened.and_then(|mut it| it.write_all(history::lines(&new, &[]).as_bytes()));
        written.map_err(|error| unusable(&file, error))
    }
}
