//! Carrying out what clients and peers ask of attachments.

mod apply;
mod blobs;
mod bundles;
mod checkout;
mod download;
mod files;
mod memo;
mod packing;
mod tidy;
mod unfinished;
mod unpacking;
mod workspace;

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use tabmesh_protocol::{
    Code, Envelope, Error, Home, Line, MessageId, Result, limits,
    reply::{Attachment, Done, Progress},
    request::{Fetch, Import, Save},
};
use tabmesh_sync::{
    NodeId,
    mail::{Blob, Party},
};
use tempfile::TempDir;
use tokio::{
    io::BufReader,
    task::{AbortHandle, spawn_blocking},
    time::{Instant, sleep, timeout_at},
};

use self::{blobs::Blobs, download::Downloader};
use super::{
    handle::HubHandle,
    jsonl::{self, Socket, answer, write, write_error},
    peers::Peers,
};
use crate::{
    hub::{
        Erasure, Input, Transfer, Want,
        code_job::{Fetched, Packing, Step},
    },
    locks::Locks,
    mutex::lock,
};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// A sender waits no longer for a peer that makes no progress. The peer goes on by itself.
const AHEAD_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Transfers {
    home: Home,
    hub: HubHandle,
    peers: Peers,
    blobs: Arc<Blobs>,
    downloader: Downloader,
    /// The fetches that nobody is waiting for, by hash.
    background: Mutex<HashMap<String, AbortHandle>>,
    /// One change to a folder at a time.
    checkouts: Locks<PathBuf>,
    /// One use of a repository's memo at a time, by its root commit.
    packings: Locks<String>,
}

impl Transfers {
    pub fn new(home: Home, hub: HubHandle, peers: Peers) -> Self {
        let blobs = Arc::new(Blobs::new(home.clone(), hub.clone()));
        let downloader = Downloader::new(blobs.clone(), peers.clone());
        Self {
            home,
            hub,
            peers,
            blobs,
            downloader,
            background: Mutex::default(),
            checkouts: Locks::new(),
            packings: Locks::new(),
        }
    }

    pub fn scratch(&self) -> Result<Arc<TempDir>> {
        self.blobs.scratch().map(Arc::new)
    }

    /// Learns from the hub's inputs which peers are linked.
    pub fn observe(&self, input: &Input) {
        self.downloader.observe(input);
    }

    /// Tells the hub when the blob is here.
    pub fn fetch_in_background(self: &Arc<Self>, want: Want) {
        let (transfers, hash) = (self.clone(), want.blob.hash.clone());
        let mut background = lock(&self.background);
        let task = tokio::spawn(async move {
            transfers.downloader.fetch_eventually(&want).await;
            lock(&transfers.background).remove(&want.blob.hash);
            transfers.hub.tell(Input::Fetched(want.blob.hash)).await;
        });
        background.insert(hash, task.abort_handle()).inspect(AbortHandle::abort);
    }

    pub fn check(&self, held: Vec<Blob>) {
        let blobs = self.blobs.clone();
        tokio::spawn(async move {
            let looker = blobs.clone();
            let lost = spawn_blocking(move || {
                Vec::from_iter(held.into_iter().filter(|it| !looker.has(it)))
            });
            for blob in lost.await.unwrap_or_default() {
                blobs.drop_damaged(&blob).await;
            }
        });
    }

    /// The files are gone when this returns, so before the request that caused it is answered.
    pub fn erase(&self, erasure: Erasure) {
        for hash in &erasure.blobs {
            lock(&self.background).remove(hash).inspect(AbortHandle::abort);
        }
        match self.blobs.erase(&erasure) {
            Ok(()) => {
                let hub = self.hub.clone();
                tokio::spawn(async move { hub.tell(Input::Erased(erasure)).await });
            }
            Err(error) => {
                tracing::error!(%error, "cannot erase a file; the next start tries again")
            }
        }
    }

    /// Returns whether the connection can take another request.
    pub async fn serve(
        &self,
        socket: &mut BufReader<impl Socket>,
        transfer: Transfer,
    ) -> io::Result<bool> {
        match transfer {
            Transfer::Import(import, packing) => {
                answer(socket, self.import(import, &packing)).await?
            }
            Transfer::Fetch { id, wanted } => {
                match self.fetch_with_progress(socket, &id, &wanted).await? {
                    Ok(()) => write(socket, &Line::<()>::End {}).await?,
                    Err(error) => write_error(socket, error).await?,
                }
            }
            Transfer::SendAhead { id, attachments, peers } => {
                self.send_ahead(socket, &id, &attachments, peers).await?
            }
            Transfer::Save { call, owner, holder, files } => {
                answer(socket, self.save(call, owner, holder, &files)).await?
            }
            Transfer::CheckOut { call, holder, parcel } => {
                answer(socket, self.check_out(call, holder, parcel)).await?
            }
            Transfer::Apply { call, agent, parcel } => {
                answer(socket, self.apply(call, agent, parcel)).await?;
                if let Some(agent) = agent {
                    let _ = self.hub.step::<Done>(Step::Touched(agent)).await;
                }
            }
            Transfer::Serve { blob, offset } => {
                write(socket, &Line::Ok(Done {})).await?;
                return self.blobs.serve(socket, &blob, offset).await.map(|()| false);
            }
        }
        Ok(true)
    }

    async fn import(
        &self,
        Import { files, code, within, caller_env, .. }: Import,
        packing: &Packing,
    ) -> Result<Vec<Attachment>> {
        if files.len() + code.as_ref().map_or(0, |_| bundles::MOST) > limits::ATTACHMENTS {
            let message = format!(
                "a message has at most {} attachments, of which code takes {}",
                limits::ATTACHMENTS,
                bundles::MOST
            );
            return Err(Error::new(Code::TooLarge, message, "put them in an archive"));
        }
        files.iter().try_for_each(|file| files::check(file, within.as_deref()))?;
        let mut attachments = Vec::new();
        for file in &files {
            attachments.push(files::attach(&self.blobs, file).await?);
        }
        if let Some(folder) = code {
            attachments.extend(self.pack_work(&folder, &caller_env, packing).await?);
        }
        Ok(attachments)
    }

    async fn save(
        &self,
        call: Save,
        id: MessageId,
        holder: Party,
        attachments: &[Attachment],
    ) -> Result<Vec<PathBuf>> {
        self.fetch_intact(&call.id, attachments).await?;
        let (None, Some(within)) = (&call.folder, &call.workspace) else {
            let folder =
                call.folder.unwrap_or_else(|| self.home.path().join("saved").join(id.to_string()));
            return files::save(&self.blobs, attachments, &folder).await;
        };
        let path = workspace::folder(within, &format!("{id}-files"))?;
        let saved = files::save(&self.blobs, attachments, &path).await?;
        let files =
            saved.iter().cloned().zip(attachments.iter().map(|it| it.hash.clone())).collect();
        self.hub
            .step::<Done>(Step::Fetched(Fetched {
                path,
                id,
                holder,
                tree: None,
                files,
                is_temporary: true,
            }))
            .await?;
        Ok(saved)
    }

    /// With any that this node holds, and that turn out to be damaged.
    async fn fetch_intact(&self, id: &str, attachments: &[Attachment]) -> Result<()> {
        for attachment in attachments {
            let blob = blobs::of(attachment)?;
            if !self.blobs.has_intact(&blob).await {
                self.fetch(id, &[Want { blob, is_carried: false }]).await?;
            }
        }
        Ok(())
    }

    async fn fetch(&self, id: &str, wanted: &[Want]) -> Result<()> {
        for want in wanted {
            if !self.downloader.fetch(want).await? {
                let hint = "this node fetches them by itself when one that has them is back; try \
                            again then";
                return Err(Error::new(
                    Code::Unreachable,
                    format!("no node in reach has all the attachments of {id}"),
                    hint,
                ));
            }
            self.hub.tell(Input::Fetched(want.blob.hash.clone())).await;
        }
        Ok(())
    }

    async fn fetch_with_progress(
        &self,
        socket: &mut impl Socket,
        id: &str,
        wanted: &[Want],
    ) -> io::Result<Result<()>> {
        let mut fetching = std::pin::pin!(self.fetch(id, wanted));
        let blobs = || wanted.iter().map(|want| &want.blob).filter(|blob| blob.is_sound());
        let total = blobs().map(|blob| blob.size).sum();
        loop {
            tokio::select! {
                fetched = &mut fetching => return Ok(fetched),
                () = sleep(PROGRESS_EVERY) => {
                    let bytes = blobs().map(|blob| self.blobs.bytes_held(blob)).sum();
                    write(socket, &Line::Item(Progress { bytes, total })).await?
                }
            }
        }
    }

    /// The peers fetch at the same time, each because the message has reached it. This follows
    /// one after another.
    async fn send_ahead(
        &self,
        socket: &mut impl Socket,
        id: &str,
        attachments: &[Attachment],
        peers: Vec<NodeId>,
    ) -> io::Result<()> {
        let size: u64 = attachments.iter().map(|attachment| attachment.size).sum();
        let (mut done, total) = (0, size * peers.len() as u64);
        let fetch = Envelope::new(Fetch { id: id.into() });
        for peer in peers {
            let (mut held, mut deadline) = (0, Instant::now() + AHEAD_TIMEOUT);
            let Ok(Ok(mut stream)) = timeout_at(deadline, self.peers.request(peer, &fetch)).await
            else {
                continue;
            };
            while let Ok(Ok(line)) =
                timeout_at(deadline, jsonl::read::<Progress>(&mut stream)).await
            {
                let Some(Progress { bytes, .. }) = line else {
                    held = size;
                    break;
                };
                if bytes.min(size) > held {
                    (held, deadline) = (bytes.min(size), Instant::now() + AHEAD_TIMEOUT);
                    write(socket, &Line::Item(Progress { bytes: done + held, total })).await?;
                }
            }
            done += held;
        }
        write(socket, &Line::Item(Progress { bytes: done, total })).await?;
        write(socket, &Line::<()>::End {}).await
    }
}
