//! Counting an agent's changes. Nobody has asked for that, so git runs nothing that its folder names.

use std::{path::Path, sync::Arc, time::Duration};

use tabmesh_protocol::{
    Result, limits,
    reply::{ChangedFile, Changes},
};
use tokio::time::timeout;

use super::Repositories;
use crate::{
    blocking::blocking,
    git::{Isolated, Tree, diff, history},
    hub::{
        Input,
        code_job::{Summary, Workplace},
    },
    secrets,
};

const PATIENCE: Duration = Duration::from_secs(30);
/// Untracked files whose lines are counted.
const MOST_READ: usize = 1_000;

impl Repositories {
    pub fn survey(self: &Arc<Self>, place: Workplace) {
        let repositories = self.clone();
        tokio::spawn(async move {
            let (_turn, mut summary) = (repositories.surveys.acquire().await, Summary::default());
            if let Ok(tree) = repositories.open(&place, &None).await {
                let changes = timeout(PATIENCE, count(&tree, place.started.as_deref())).await;
                summary =
                    Summary { branch: tree.branch, changes: changes.ok().and_then(Result::ok) };
            }
            repositories.hub.tell(Input::Surveyed(place.agent, summary)).await;
        });
    }
}

async fn count(tree: &Tree, started: Option<&str>) -> Result<Changes> {
    let mut base = history::branch_point(tree, &tree.head, started).await?;
    // The files hold what is being merged, although `HEAD` does not yet.
    if let Some(other) = tree.merging() {
        base = history::branch_point(tree, &other, started).await?;
    }
    let git = Isolated::at(&tree.top).await?;
    let counts = git
        .files
        .run(&[&"diff-index", &"-M", &"--numstat", &"--ignore-submodules=dirty", &base])
        .await?;
    let (untracked, top) = (git.untracked(&tree.top).await?, tree.top.clone());
    blocking(move || {
        let mut files = diff::read_counts(&counts);
        for (index, name) in untracked.split_terminator('\0').enumerate() {
            let (file, is_read) = (top.join(name), index < MOST_READ);
            if !is_read || !secrets::is_a_credential(&file) {
                let added = if is_read { lines(&file).unwrap_or(0) } else { 0 };
                files.push(ChangedFile { path: name.into(), added, removed: 0 });
            }
        }
        Ok(diff::total(&base, &files))
    })
    .await
}

/// `None` unless it is a text file of a modest size.
fn lines(file: &Path) -> Option<u64> {
    file.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= limits::BODY as u64)?;
    let text = std::fs::read_to_string(file).ok().filter(|text| !text.contains('\0'))?;
    Some(text.lines().count() as u64)
}
