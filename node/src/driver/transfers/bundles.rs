//! A snapshot as git bundles: the history that its reader lacks, then those of its uncommitted files
//! that may well go again, then the rest.
//!
//! An earlier bundle is attached again only if all that it holds belongs to this snapshot, so nothing
//! goes that the branch has since dropped.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use tabmesh_protocol::{
    Result,
    reply::{Attachment, Snapshot},
};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use super::{
    blobs::{Blobs, store_error},
    files,
    memo::{Bundle, Contents, Memo},
};
use crate::git::{
    Argument, Git, Tree, diff, history,
    pack::{self, Lacking, Span},
};

pub const MOST: usize = HISTORY + FILES + 1;
const HISTORY: usize = 10;
const FILES: usize = 5;
/// A whole history is cut where this many other branches leave it, since each may be sent next.
const FORKS: usize = 5;
/// It is also cut this many commits short, so that a rebase seldom reaches into the bulk of it.
const UNSETTLED: usize = 20;
/// Bytes of files that are worth a bundle of their own.
const LARGE: u64 = 64 << 10;

pub struct Bundler<'a> {
    pub blobs: &'a Blobs,
    pub scratch: &'a Arc<TempDir>,
    pub tree: &'a Tree,
    pub snapshot: Snapshot,
    pub memo: &'a mut Memo,
}

impl Bundler<'_> {
    /// `held` are commits that the reader has.
    pub async fn bundle(mut self, held: &[String]) -> Result<Vec<Attachment>> {
        let work = [self.snapshot.work.clone()];
        let mut lacking = Lacking::find(self.tree, self.scratch, &work, held).await?;
        // What leaves out a question's files is of no use to any other reader.
        let mut attachments = match self.snapshot.base {
            Some(_) => Vec::new(),
            None => self.history(&mut lacking).await?,
        };

        let span = lacking.span(&work);
        let asked = self.snapshot.base.iter().map(|base| format!("{base}^{{tree}}"));
        let range = history::lines(&work, &Vec::from_iter(span.needs.iter().cloned().chain(asked)));
        let mut objects =
            lacking.git.feed(&[&"rev-list", &"--objects-edge", &"--stdin"], range).await?;
        if self.snapshot.changed > 0
            && self.snapshot.base.is_none()
            && span.needs == [&*self.snapshot.head]
        {
            attachments.extend(self.files(&lacking.git, &mut objects).await?);
        }
        let needs = Vec::from_iter(span.needs.into_iter().chain(self.snapshot.base.clone()));
        let edge = self.snapshot.base.as_ref().map(|base| format!("-{base}\n")).unwrap_or_default();
        let objects = pack::Contents::Objects(format!("{edge}{objects}\n").trim_start().into());
        let rest = self.write(&lacking.git, "work", &work[0], &needs, objects).await?;
        attachments.push(Attachment {
            code: Some(Snapshot { shallow: span.shallow, ..self.snapshot }),
            ..rest
        });
        Ok(attachments)
    }

    async fn history(&mut self, lacking: &mut Lacking) -> Result<Vec<Attachment>> {
        let places = HashMap::<_, _>::from_iter(lacking.order.iter().cloned().zip(0..));
        let oldest_first = |commit: &String| std::cmp::Reverse(places.get(commit).copied());
        let (mut earlier, mut chain) = (self.memo.bundles.clone(), Vec::new());
        earlier.retain(|bundle| lacking.contains(&bundle.tip));
        earlier.sort_by_key(|bundle| oldest_first(&bundle.tip));
        for (index, bundle) in earlier.iter().enumerate() {
            let span = lacking.span(std::slice::from_ref(&bundle.tip));
            if bundle.contents != contents_of(&span) {
                continue;
            }
            // A chain that has grown too long has its newer part packed afresh, as one.
            if chain.len() == FORKS + 1 && earlier.len() - index >= HISTORY - chain.len() {
                self.memo.bundles.retain(|it| !earlier[index..].contains(it));
                break;
            }
            lacking.take(&span);
            chain.push(bundle.clone());
        }

        let mut tips = vec![self.snapshot.head.clone()];
        if chain.is_empty() && lacking.span(&tips).needs.is_empty() {
            tips.extend(self.cuts().await?);
        }
        tips.sort_by_key(oldest_first);
        for tip in tips {
            let span = lacking.span(std::slice::from_ref(&tip));
            if span.commits.is_empty() {
                continue;
            }
            let range =
                pack::Contents::Range(history::lines(std::slice::from_ref(&tip), &span.needs));
            let attachment = self.write(&lacking.git, "history", &tip, &span.needs, range).await?;
            let (root_commit, shallow) = (self.snapshot.root_commit.clone(), span.shallow.clone());
            let code = Snapshot {
                root_commit,
                head: tip.clone(),
                work: tip.clone(),
                shallow,
                ..Snapshot::default()
            };
            lacking.take(&span);
            chain.push(Bundle {
                tip,
                contents: contents_of(&span),
                attachment: Attachment { code: Some(code), ..attachment },
            });
        }
        chain.iter().for_each(|bundle| self.memo.note_used(bundle));
        Ok(chain.into_iter().map(|bundle| bundle.attachment).collect())
    }

    async fn cuts(&self) -> Result<Vec<String>> {
        let (git, head) = (&self.tree.git, &self.snapshot.head);
        let list: [Argument; _] = [
            &"for-each-ref",
            &"--count=16",
            &"--sort=-committerdate",
            &"--format=%(objectname)",
            &"refs/heads",
            &"refs/remotes",
        ];
        let mut cuts = Vec::new();
        for branch in git.run(&list).await?.lines() {
            let fork = history::bases(git, head, &[branch.into()]).await.pop();
            cuts.extend(
                fork.filter(|fork| fork != head && !cuts.contains(fork) && cuts.len() < FORKS),
            );
        }
        cuts.extend(git.run(&[&"rev-parse", &"--verify", &format!("{head}~{UNSETTLED}")]).await);
        Ok(cuts)
    }

    /// Takes files out of `objects`, and gives the bundles that hold them.
    async fn files(&mut self, git: &Git, objects: &mut String) -> Result<Vec<Attachment>> {
        let Snapshot { root_commit, head, work, .. } = self.snapshot.clone();
        let mut left = uncommitted(git, &head, &work, objects).await?;
        let before = std::mem::replace(&mut self.memo.files, left.keys().cloned().collect());
        let mut chosen = Vec::new();
        for bundle in self.memo.bundles.clone() {
            if let Contents::Files { ids, is_thin } = &bundle.contents
                && chosen.len() < FILES - 2
                && ids.iter().all(|id| left.contains_key(id))
                && (!is_thin || history::is_ancestor(git, &bundle.tip, &head).await)
            {
                left.retain(|id, _| !ids.contains(id));
                chosen.push(bundle);
            }
        }

        // Those that go for the second time part from those that are being edited.
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (id, file) in &left {
            let is_repeated = before.contains(id);
            if is_repeated || file.size >= LARGE {
                groups.entry((file.is_modified, !is_repeated)).or_default().push((id, file));
            }
        }
        groups.retain(|_, files| files.iter().map(|(_, file)| file.size).sum::<u64>() >= LARGE);
        for ((is_thin, _), files) in groups.into_iter().take(FILES - chosen.len()) {
            let needs = Vec::from_iter(is_thin.then(|| head.clone()));
            let lines = files.iter().map(|(id, file)| format!("{id} {}\n", file.path));
            let listing = needs.iter().map(|commit| format!("-{commit}\n")).chain(lines).collect();
            let attachment =
                self.write(git, "files", &head, &needs, pack::Contents::Objects(listing)).await?;
            let ids = files.into_iter().map(|(id, _)| id.clone()).collect();
            chosen.push(Bundle {
                tip: head.clone(),
                contents: Contents::Files { ids, is_thin },
                attachment,
            });
        }

        let (code, mut attachments) =
            (Snapshot { root_commit, head, work, ..Snapshot::default() }, Vec::new());
        for bundle in chosen {
            if let Contents::Files { ids, .. } = &bundle.contents {
                let is_left =
                    |line: &&str| line.split(' ').next().is_none_or(|id| !ids.contains(id));
                *objects = Vec::from_iter(objects.lines().filter(is_left)).join("\n");
            }
            self.memo.note_used(&bundle);
            attachments.push(Attachment { code: Some(code.clone()), ..bundle.attachment });
        }
        Ok(attachments)
    }

    /// Git would write the head itself only for commits that a ref names.
    async fn write(
        &self,
        git: &Git,
        name: &str,
        tip: &str,
        needs: &[String],
        contents: pack::Contents,
    ) -> Result<Attachment> {
        let signature = if tip.len() == 64 {
            "# v3 git bundle\n@object-format=sha256"
        } else {
            "# v2 git bundle"
        };
        let needs = String::from_iter(needs.iter().map(|commit| format!("-{commit}\n")));
        let path = self.scratch.path().join(format!("{name}.bundle"));
        let mut file = tokio::fs::File::create(&path).await.map_err(store_error)?;
        file.write_all(format!("{signature}\n{needs}{tip} refs/heads/sent\n\n").as_bytes())
            .await
            .map_err(store_error)?;
        pack::write(git, contents, &mut file).await?;
        file.flush().await.map_err(store_error)?;
        files::attach(self.blobs, &path).await
    }
}

struct File {
    path: String,
    size: u64,
    is_modified: bool,
}

/// The files among `objects`, by their ids.
async fn uncommitted(
    git: &Git,
    head: &str,
    work: &str,
    objects: &str,
) -> Result<BTreeMap<String, File>> {
    let named = String::from_iter(
        objects.lines().filter(|it| !it.starts_with('-')).flat_map(|it| [it, "\n"]),
    );
    let look: [Argument; _] =
        [&"cat-file", &"--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)"];
    let (listing, changes) =
        tokio::try_join!(git.feed(&look, named), diff::names(git, head, work))?;
    let modified =
        HashSet::<_>::from_iter(changes.iter().filter(|it| it.status == "M").map(|it| &*it.path));
    let read = |line: &str| {
        let [id, "blob", size, path] = Vec::from_iter(line.splitn(4, ' '))[..] else { return None };
        Some((
            id.into(),
            File {
                path: path.into(),
                size: size.parse().ok()?,
                is_modified: modified.contains(path),
            },
        ))
    };
    Ok(listing.lines().filter_map(read).collect())
}

fn contents_of(span: &Span) -> Contents {
    Contents::History { commits: span.commits.len(), shallow: span.shallow.clone() }
}
