//! A branch and its uncommitted work, as git bundles.
//!
//! The history goes as a chain of bundles, and each is attached again for as long as the branch
//! descends from its last commit. Peers know it by its hash, so it crosses to each once. A last
//! bundle holds the uncommitted work. Together they need no remote and no clone.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use tabmesh_protocol::{
    Code, Error, Result,
    reply::{Attachment, Snapshot, WorkTree},
};

use super::{
    blobs::{self, Blobs, store_error},
    files,
    locks::Locks,
    unfinished::Unfinished,
};
use crate::{
    git::{self, Git},
    secrets,
    storage::{self, unusable},
};

pub const BUNDLES: usize = 16;
/// The first bundle stops this many commits short, so that a rebase seldom reaches into it.
const UNSETTLED: usize = 20;
/// Bytes of the list of changes that a message carries.
const LISTED: usize = 16 << 10;
/// Bytes at the start of an untracked file that are searched for a credential.
const SCANNED: u64 = 1 << 20;
/// Withheld files that a message names.
const NAMED: usize = 32;

/// Writes nothing in the repository: new objects and refs go to one made for the purpose.
pub async fn pack(
    blobs: &Blobs,
    folder: &Path,
    caller_env: Option<&BTreeMap<String, String>>,
) -> Result<Vec<Attachment>> {
    let (top, place) = git::locate(folder).await?;
    let scratch = Arc::new(blobs.scratch()?);
    let own = caller_env.into_iter().fold(Git::at(&top), Git::for_caller).keeping(scratch.clone());
    let (head, branch) =
        (own.run(&[&"rev-parse", &"HEAD"]).await?, own.run(&[&"branch", &"--show-current"]).await?);
    let objects = top.join(own.run(&[&"rev-parse", &"--git-path", &"objects"]).await?);
    // The index says what is tracked, and so what the ignore rules cover.
    let index = top.join(own.run(&[&"rev-parse", &"--git-path", &"index"]).await?);
    copy_index(&index, &scratch.path().join("index")).map_err(|error| unusable(&index, error))?;
    let bare = Git::at(scratch.path()).keeping(scratch.clone());
    bare.run(&[&"init", &"--bare", &object_format(&head)]).await?;
    fs::write(
        scratch.path().join("objects/info/alternates"),
        objects.as_os_str().as_encoded_bytes(),
    )
    .map_err(store_error)?;

    let author = [
        ("GIT_AUTHOR_NAME", "tabmesh"),
        ("GIT_COMMITTER_NAME", "tabmesh"),
        ("GIT_AUTHOR_EMAIL", "tabmesh"),
        ("GIT_COMMITTER_EMAIL", "tabmesh"),
    ];
    let staging = author.into_iter().fold(own, |git, (name, value)| git.with(name, value));
    let staging = staging
        .with("GIT_INDEX_FILE", scratch.path().join("index"))
        .with("GIT_OBJECT_DIRECTORY", scratch.path().join("objects"));
    let (withheld, pathspecs) =
        (untracked_credentials(&staging, &top).await?, scratch.path().join("pathspecs"));
    let exclusions = withheld.iter().map(|path| format!(":(exclude,literal){path}\0"));
    fs::write(&pathspecs, String::from_iter([".\0".into()].into_iter().chain(exclusions)))
        .map_err(store_error)?;
    staging
        .run(&[&"add", &"--all", &"--pathspec-file-nul", &"--pathspec-from-file", &pathspecs])
        .await
        .map_err(|error| Error {
            hint: "nothing was sent; correct that path, or have git ignore it".into(),
            ..error
        })?;
    let tree = staging.run(&[&"write-tree"]).await?;
    let work = staging
        .run(&[&"commit-tree", &"--no-gpg-sign", &"-p", &head, &"-m", &"Uncommitted work", &tree])
        .await?;

    let listing = bare.run(&[&"diff-tree", &"-r", &"-z", &"--name-status", &head, &work]).await?;
    let fields = Vec::from_iter(listing.split_terminator('\0'));
    let mut room = LISTED;
    let fits =
        |change: &String| room.checked_sub(change.len() + 4).map(|left| room = left).is_some();
    let changes = fields.chunks(2).map(|change| change.join(" ")).take_while(fits).collect();

    let bundle = async |name: &str, commit: &str, base: Option<&str>| {
        let file = scratch.path().join(format!("{name}.bundle"));
        bare.run(&[&"update-ref", &"refs/heads/sent", &commit]).await?;
        let range = base.map_or("sent".into(), |base| format!("{base}..sent"));
        bare.run(&[&"bundle", &"create", &file, &range]).await?;
        files::attach(blobs, &file).await
    };
    let memo = blobs.folder().join(format!("history-{}.json", place.root_commit));
    let mut chain = reusable(blobs, &bare, &memo, &head).await;
    let mut tips = vec![head.clone()];
    if chain.is_empty() {
        tips.extend(bare.run(&[&"rev-parse", &"--verify", &format!("{head}~{UNSETTLED}")]).await);
    }
    while let Some(tip) = tips.pop().filter(|tip| chain.last().is_none_or(|(last, _)| last != tip))
    {
        if chain.len() + 1 == BUNDLES {
            chain.truncate(1);
        }
        let link = bundle("history", &tip, chain.last().map(|(base, _)| base.as_str())).await?;
        chain.push((tip, link));
        storage::write_whole(&memo, serde_json::json!(chain).to_string().as_bytes())?;
    }
    let rest = bundle("work", &work, Some(&head)).await?;
    let (root_commit, branch) =
        (place.root_commit, Some(branch).filter(|branch| !branch.is_empty()));
    let (changed, withheld) = (fields.len() / 2, withheld.into_iter().take(NAMED).collect());
    let snapshot = Snapshot { root_commit, branch, head, work, changes, changed, withheld };
    let brief = Snapshot { changes: Vec::new(), withheld: Vec::new(), ..snapshot.clone() };
    let history =
        chain.into_iter().map(|(_, link)| Attachment { code: Some(brief.clone()), ..link });
    Ok(history.chain([Attachment { code: Some(snapshot), ..rest }]).collect())
}

/// The files that git neither tracks nor ignores, and that look like credentials.
async fn untracked_credentials(git: &Git, top: &Path) -> Result<Vec<String>> {
    let listing = git.run(&[&"ls-files", &"-z", &"--others", &"--exclude-standard"]).await?;
    let top = top.to_owned();
    let holds_one = move |path: &str| {
        let (path, mut start) = (top.join(path), Vec::new());
        let is_file = path.symlink_metadata().is_ok_and(|it| it.is_file());
        is_file
            && File::open(path).and_then(|it| it.take(SCANNED).read_to_end(&mut start)).is_ok()
            && secrets::holds_a_credential(&start)
    };
    let search = move || {
        let paths = listing.split_terminator('\0');
        let found =
            paths.filter(|path| secrets::names_a_credential(path.as_ref()) || holds_one(path));
        found.map(String::from).collect()
    };
    tokio::task::spawn_blocking(search).await.map_err(store_error)
}

/// With its time, by which git knows which files may have changed since without a sign.
fn copy_index(from: &Path, to: &Path) -> std::io::Result<()> {
    let written = from.metadata()?.modified()?;
    fs::copy(from, to)?;
    File::options().write(true).open(to)?.set_modified(written)
}

/// The bundles last made of this repository, each with its last commit, as far as `head` descends
/// from them. So nothing is attached that the branch has since dropped.
async fn reusable(blobs: &Blobs, git: &Git, memo: &Path, head: &str) -> Vec<(String, Attachment)> {
    let made: Option<Vec<(String, Attachment)>> =
        fs::read(memo).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let mut chain = Vec::new();
    for (tip, link) in made.unwrap_or_default() {
        if !blobs::of(&link).is_ok_and(|blob| blobs.has(&blob))
            || git.run(&[&"merge-base", &"--is-ancestor", &tip, &head]).await.is_err()
        {
            break;
        }
        chain.push((tip, link));
    }
    chain
}

fn object_format(commit: &str) -> &'static str {
    if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" }
}

/// In the new work tree, `HEAD` is the sender's and its uncommitted work is uncommitted.
pub async fn check_out(
    blobs: &Blobs,
    checkouts: &Locks<PathBuf>,
    bundles: &[Attachment],
    caller_cwd: Option<PathBuf>,
    path: PathBuf,
) -> Result<WorkTree> {
    let is_commit =
        |id: &&String| [40, 64].contains(&id.len()) && id.chars().all(|c| c.is_ascii_hexdigit());
    let snapshot = bundles
        .iter()
        .rev()
        .find_map(|bundle| bundle.code.clone())
        .filter(|it| [&it.head, &it.work].iter().all(is_commit));
    let snapshot = snapshot.ok_or_else(|| {
        Error::new(Code::Invalid, "the attached code names no commit", "ask for it again")
    })?;
    let (tree, Snapshot { head, work, .. }) = (Git::at(&path), &snapshot);
    let turn = checkouts.lock(path.clone()).await;
    if fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_some()) {
        let marked = tree.run(&[&"rev-parse", &"--verify", &MARK]).await;
        if path.join(".git").exists() && marked.is_ok_and(|marked| marked == *work) {
            return Ok(WorkTree { path, snapshot });
        }
        return Err(Error::new(
            Code::Conflict,
            format!("{} is not empty", path.display()),
            "name a new folder",
        ));
    }

    let mut clone = None;
    if let Some(cwd) = caller_cwd
        && let Ok((top, place)) = git::locate(&cwd).await
    {
        clone = (place.root_commit == snapshot.root_commit).then_some(top);
    }
    let unfinished = Unfinished::begin(&path, clone.clone(), turn);
    let unfinished = Arc::new(unfinished.map_err(|error| unusable(&path, error))?);
    let tree = tree.keeping(unfinished.clone());
    let clone = clone.map(|top| Git::at(top).keeping(unfinished.clone()));
    if clone.is_none() {
        tree.run(&[&"init", &object_format(head)]).await?;
    }
    let (repository, scratch) = (clone.as_ref().unwrap_or(&tree), blobs.scratch()?);
    for (index, bundle) in bundles.iter().enumerate() {
        let file = scratch.path().join(index.to_string());
        blobs.export(bundle, &file).await?;
        // Unlike `bundle unbundle`, this skips a bundle whose commits are all here.
        repository
            .run(&[
                &"fetch",
                &"--no-tags",
                &"--no-write-fetch-head",
                &"--no-recurse-submodules",
                &"--no-auto-gc",
                &file,
                &"refs/heads/sent",
            ])
            .await?;
    }
    match &clone {
        Some(clone) => {
            clone.run(&[&"worktree", &"add", &"--force", &"--detach", &path, work]).await?
        }
        None => tree.run(&[&"checkout", &"--detach", work]).await?,
    };
    tree.run(&[&"reset", &"--mixed", &"--intent-to-add", head]).await?;
    tree.run(&[&"update-ref", &MARK, work]).await?;
    unfinished.finish();
    Ok(WorkTree { path, snapshot })
}

/// Says what a work tree was made of. Refs under `refs/worktree/` are its own.
const MARK: &str = "refs/worktree/tabmesh";
