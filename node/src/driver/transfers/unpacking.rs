//! Putting the objects of attached code in a repository.

use std::sync::Arc;

use tabmesh_protocol::{Code, Error, Result, is_commit, reply::Done, request::History};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::{Transfers, blobs::store_error};
use crate::{
    driver::exchange,
    git::{Tree, clone, history, pack::Receiver},
    hub::code_job::Parcel,
};

/// Bytes in the head of a bundle.
const LONGEST_HEAD: u64 = 1 << 20;

impl Transfers {
    /// Nothing that the repository has is unsealed or read again.
    pub async fn unpack(&self, parcel: &Parcel, receiver: &Receiver) -> Result<()> {
        let works =
            Vec::from_iter(parcel.bundles.iter().flat_map(|it| &it.code).map(|it| it.work.clone()));
        let (held, scratch) = (history::held(&receiver.git, &works).await?, self.scratch()?);
        for bundle in &parcel.bundles {
            let Some(code) = bundle.code.as_ref().filter(|code| !held.contains(&code.work)) else {
                continue;
            };
            self.fetch_intact(&parcel.id.to_string(), std::slice::from_ref(bundle)).await?;
            let path = scratch.path().join("bundle");
            self.blobs.export(bundle, &path).await?;
            let mut file = BufReader::new(tokio::fs::File::open(&path).await.map_err(store_error)?);
            let needs = read_head(&mut file).await.map_err(store_error)?;
            self.get_history(parcel, receiver, &scratch, &receiver.lacking(&needs).await?).await?;
            if let Some(commit) = receiver.refuses(&code.shallow).await? {
                // If that fails, reading the pack says what is wrong.
                let _ = self.get_history(parcel, receiver, &scratch, &[commit]).await;
            }
            if !needs.contains(&code.work) {
                receiver.read(&code.shallow, &mut file).await?;
            }
        }
        clone::keep(receiver, &parcel.snapshot.root_commit, &parcel.snapshot.head).await
    }

    /// The sender left these out, since it took the reader to have them.
    async fn get_history(
        &self,
        parcel: &Parcel,
        receiver: &Receiver,
        scratch: &Arc<TempDir>,
        commits: &[String],
    ) -> Result<()> {
        let Some(first) = commits.first() else { return Ok(()) };
        let ours = clone::find(&self.home, &parcel.snapshot.root_commit, &[]).await;
        for top in parcel.clones.iter().chain(&ours) {
            if let Ok(tree) = Tree::around(top, None).await
                && Receiver::of(&tree).lacking(commits).await?.is_empty()
            {
                return exchange::copy(&tree, scratch, commits, receiver).await;
            }
        }
        for &node in &parcel.sources {
            let fetched = async {
                let call = History { id: parcel.id.to_string(), commits: commits.into() };
                let mut stream = exchange::open(&self.peers, node, call).await?;
                exchange::receive::<Done>(&mut stream).await?;
                exchange::take(&mut stream, receiver).await
            };
            if fetched.await.is_ok() && receiver.lacking(commits).await?.is_empty() {
                return Ok(());
            }
        }
        let message =
            format!("the code of {} builds on {first:.12}, which no node in reach has", parcel.id);
        let hint = "`git fetch` in your clone, or try again when its sender is back; if it answers a \
                    question that has been retracted or pruned, ask for it afresh";
        Err(Error::new(Code::Unreachable, message, hint))
    }
}

/// The commits that a bundle needs. Its pack follows.
async fn read_head(file: &mut BufReader<tokio::fs::File>) -> std::io::Result<Vec<String>> {
    let (mut head, mut line, mut needs) = (file.take(LONGEST_HEAD), Vec::new(), Vec::new());
    while head.read_until(b'\n', &mut line).await? > 1 {
        let text = String::from_utf8_lossy(&line);
        let commit = text.strip_prefix('-').and_then(|rest| rest.split_whitespace().next());
        needs.extend(commit.filter(|it| is_commit(it)).map(String::from));
        line.clear();
    }
    Ok(needs)
}
