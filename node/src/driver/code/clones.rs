//! What this machine's clones give to other nodes and take from them, apart from agents' work.

use std::path::{Path, PathBuf};

use tabmesh_protocol::{
    Code, Envelope, Error, Request, Result,
    reply::{Done, Origin},
    request::{Checkout, Provide, Tabs},
};
use tabmesh_sync::NodeId;
use tokio::io::BufReader;

use super::Repositories;
use crate::{
    driver::{exchange, jsonl::Socket, project_file::ProjectFile},
    git::{self, Git, Tree, clone, history, pack::Receiver},
    hub::{Input, code_job::Need},
};

impl Repositories {
    /// Before a `run` is forwarded, gives that node the repository around `folder`, if it needs that.
    pub async fn provide(
        &self,
        node: NodeId,
        envelope: &mut Envelope,
        folder: &Path,
    ) -> Result<()> {
        let Request::Tabs(Tabs::Run(run)) = &mut envelope.request else { return Ok(()) };
        let Ok(tree) = Tree::around(folder, None).await else { return Ok(()) };
        let origin = clone::origin(&tree).await?;
        run.checkout = Some(Checkout {
            root_commit: origin.root_commit.clone(),
            folder: git::split(folder)?.1,
        });
        let call = Provide { name: run.name.clone(), worktree: run.worktree, origin };
        let call = Envelope { project: envelope.project.clone(), ..Envelope::new(call) };
        let mut stream = self.peers.request(node, &call).await.map_err(exchange::cut)?;
        if exchange::receive(&mut stream).await? {
            exchange::give(
                &mut stream,
                &tree,
                &self.transfers.scratch()?,
                std::slice::from_ref(&tree.head),
            )
            .await?;
            exchange::receive::<Done>(&mut stream).await?;
            run.setup = ProjectFile::trusted_setup(&self.hub, &tree, folder).await;
        }
        run.start = Some(tree.head);
        Ok(())
    }

    pub(super) async fn take_head(
        &self,
        stream: &mut BufReader<impl Socket>,
        from: NodeId,
        origin: &Origin,
        need: Need,
        known: &[PathBuf],
    ) -> Result<()> {
        let found = clone::find(&self.home, &origin.root_commit, known).await;
        let usable = found.filter(|top| need == Need::Clone && !clone::is_bare_of_files(top));
        let root_commit = origin.root_commit.clone();
        if let Some(path) = usable {
            self.hub.tell(Input::Clone { root_commit, path }).await;
            return exchange::send(stream, false).await;
        }
        exchange::send(stream, true).await?;
        let (path, _) = self.take_clone(stream, from, origin, known).await?;
        self.hub.tell(Input::Clone { root_commit, path }).await;
        exchange::send(stream, Done {}).await
    }

    /// Takes the peer's `HEAD` into this machine's clone, which it makes if there is none.
    pub(super) async fn take_clone(
        &self,
        stream: &mut BufReader<impl Socket>,
        from: NodeId,
        origin: &Origin,
        known: &[PathBuf],
    ) -> Result<(PathBuf, Receiver)> {
        let (top, receiver) = self.clone_of(&origin.root_commit, &origin.name, known).await?;
        exchange::take(stream, &receiver).await?;
        if receiver.is_ours {
            let _turn = self.landings.lock(receiver.common.clone()).await;
            clone::keep(&receiver, &origin.root_commit, &origin.head).await?;
            clone::follow(&top, origin).await?;
        }
        self.transfers.note_held(&origin.root_commit, from, &origin.head).await?;
        Ok((top, receiver))
    }

    pub(super) async fn clone_of(
        &self,
        root: &str,
        name: &str,
        known: &[PathBuf],
    ) -> Result<(PathBuf, Receiver)> {
        let top = match clone::find(&self.home, root, known).await {
            Some(top) => top,
            None => clone::make(&self.home, root, name).await?,
        };
        clone::receiver(&self.home, &top).await.map(|receiver| (top, receiver))
    }

    pub(super) async fn held(
        &self,
        root: &str,
        commits: &[String],
        known: &[PathBuf],
    ) -> Result<Vec<String>> {
        match clone::find(&self.home, root, known).await {
            Some(top) => history::held(&Git::at(top), commits).await,
            None => Ok(Vec::new()),
        }
    }

    pub(super) async fn give_history(
        &self,
        stream: &mut BufReader<impl Socket>,
        root: &str,
        commits: &[String],
        limit: Option<String>,
        known: &[PathBuf],
    ) -> Result<()> {
        let ours = clone::find(&self.home, root, &[]).await;
        for top in known.iter().chain(&ours) {
            let Ok(tree) = Tree::around(top, None).await else { continue };
            let mut may_give = Receiver::of(&tree).lacking(commits).await?.is_empty();
            for (commit, limit) in commits.iter().zip(limit.iter().cycle()) {
                may_give = may_give && history::is_ancestor(&tree.git, commit, limit).await;
            }
            if may_give {
                exchange::send(stream, Done {}).await?;
                return exchange::give(stream, &tree, &self.transfers.scratch()?, commits).await;
            }
        }
        Err(Error::new(Code::NotFound, "this node does not have those commits", "ask another"))
    }
}
