//! Carrying out what clients and peers ask of attachments.

mod blobs;
mod code;
mod download;
mod files;
mod locks;
mod unfinished;

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::Serialize;
use tabmesh_protocol::{
    Code, Envelope, Error, Home, Line, Result, limits,
    reply::{Attachment, Done, Progress},
    request::{Fetch, Import},
};
use tabmesh_sync::{NodeId, mail::Blob};
use tokio::{
    io::BufReader,
    task::{AbortHandle, spawn_blocking},
    time::{Instant, sleep, timeout_at},
};

use self::{blobs::Blobs, download::Downloader, locks::Locks};
use super::{
    handle::HubHandle,
    jsonl::{self, Socket, closed, write, write_error},
    peers::Peers,
};
use crate::{
    hub::{Act, Erasure, Input, Transfer, Want},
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
    /// One checkout into a folder at a time.
    checkouts: Locks<PathBuf>,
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
        }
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
            Transfer::Import(import) => answer(socket, self.import(import)).await?,
            Transfer::Fetch { id, wanted } => {
                match self.fetch_with_progress(socket, &id, &wanted).await? {
                    Ok(()) => write(socket, &Line::<()>::End {}).await?,
                    Err(error) => write_error(socket, error).await?,
                }
            }
            Transfer::Of { id, owner, attachments, act } => match act {
                Act::SendAhead(peers) => self.send_ahead(socket, &id, &attachments, peers).await?,
                Act::Save(call) => {
                    let folder = call
                        .folder
                        .unwrap_or_else(|| self.home.path().join("saved").join(owner.to_string()));
                    let saved = async {
                        self.fetch_intact(&id, &attachments).await?;
                        files::save(&self.blobs, &attachments, &folder).await
                    };
                    answer(socket, saved).await?
                }
                Act::CheckOut(call) => {
                    let folder = call.folder.unwrap_or_else(|| {
                        self.home.path().join("checkouts").join(owner.to_string())
                    });
                    let made = async {
                        self.fetch_intact(&id, &attachments).await?;
                        code::check_out(
                            &self.blobs,
                            &self.checkouts,
                            &attachments,
                            call.caller_cwd,
                            folder,
                        )
                        .await
                    };
                    answer(socket, made).await?
                }
            },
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
    ) -> Result<Vec<Attachment>> {
        if files.len() + code.as_ref().map_or(0, |_| code::BUNDLES) > limits::ATTACHMENTS {
            let message = format!(
                "a message has at most {} attachments, of which code takes {}",
                limits::ATTACHMENTS,
                code::BUNDLES
            );
            return Err(Error::new(Code::TooLarge, message, "put them in an archive"));
        }
        files.iter().try_for_each(|file| files::check(file, within.as_deref()))?;
        let mut attachments = Vec::new();
        for file in &files {
            attachments.push(files::attach(&self.blobs, file).await?);
        }
        if let Some(folder) = code {
            attachments.extend(code::pack(&self.blobs, &folder, caller_env.as_ref()).await?);
        }
        Ok(attachments)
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

/// The work is dropped if its client goes.
async fn answer<T: Serialize>(
    socket: &mut BufReader<impl Socket>,
    work: impl Future<Output = Result<T>>,
) -> io::Result<()> {
    let result = tokio::select! {
        result = work => result,
        () = closed(socket) => return Err(io::ErrorKind::BrokenPipe.into()),
    };
    write(socket, &result.map_or_else(Line::Error, Line::Ok)).await
}
