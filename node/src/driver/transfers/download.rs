//! Fetching blobs from the peers that are linked.

use std::{collections::BTreeSet, fs, io, sync::Arc, time::Duration};

use tabmesh_protocol::{Envelope, Error, Result, reply, request};
use tabmesh_sync::NodeId;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::{Semaphore, watch},
    task::spawn_blocking,
    time::{sleep, timeout},
};

use super::blobs::{self, Blobs, PIECE, store_error};
use crate::{
    blob_files,
    driver::{jsonl, peers::Peers},
    hub::{Input, Want},
    locks::Locks,
};

/// A peer that adds nothing for this long loses its turn.
const STALL: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// While the disk is short, which costs little to look at.
const STORAGE_PAUSE: Duration = Duration::from_secs(3);
/// Fetches that nobody is waiting for, at once.
const BACKGROUND: usize = 2;

pub struct Downloader {
    blobs: Arc<Blobs>,
    peers: Peers,
    linked: watch::Sender<BTreeSet<NodeId>>,
    /// One fetch of a blob at a time.
    fetches: Locks<String>,
    background: Semaphore,
}

/// Whose fault it is that a fetch has ended early.
enum Failure {
    Peer(io::Error),
    Here(Error),
}

impl Downloader {
    pub fn new(blobs: Arc<Blobs>, peers: Peers) -> Self {
        let (fetches, background) = (Locks::new(), Semaphore::new(BACKGROUND));
        Self { blobs, peers, linked: watch::Sender::default(), fetches, background }
    }

    pub fn observe(&self, input: &Input) {
        match input {
            Input::LinkUp(peer) => self.linked.send_if_modified(|linked| linked.insert(*peer)),
            Input::LinkDown(peer) => self.linked.send_if_modified(|linked| linked.remove(peer)),
            _ => false,
        };
    }

    /// Asks each linked peer in turn for what is still missing. Returns whether it is all here.
    pub async fn fetch(&self, want: &Want) -> Result<bool> {
        if !want.blob.is_sound() {
            return Err(blobs::unsound());
        }
        let _guard = self.fetches.lock(want.blob.hash.clone()).await;
        if self.blobs.has(&want.blob) {
            return Ok(true);
        }
        let peers = self.linked.borrow().clone();
        for peer in peers {
            let is_resumed = self.blobs.bytes_held(&want.blob) > 0;
            // If it turns out wrong, that may be the start, which another peer gave.
            for _ in 0..=usize::from(is_resumed) {
                match self.fetch_from(peer, want).await {
                    Ok(()) if self.finish(want).await.map_err(store_error)? => return Ok(true),
                    Ok(()) => tracing::warn!(?peer, "a peer gave a damaged attachment"),
                    Err(Failure::Peer(error)) => {
                        tracing::debug!(?peer, %error, "a peer did not give an attachment");
                        break;
                    }
                    Err(Failure::Here(error)) => {
                        let _ = fs::remove_file(self.blobs.part(&want.blob.hash));
                        return Err(error);
                    }
                }
            }
        }
        Ok(false)
    }

    async fn fetch_from(
        &self,
        peer: NodeId,
        Want { blob, is_carried }: &Want,
    ) -> Result<(), Failure> {
        let (mut offset, here) = (self.blobs.bytes_held(blob), |it| Failure::Here(store_error(it)));
        let must_have_room = |offset| {
            self.blobs
                .must_have_room(blob.size.saturating_sub(offset), *is_carried)
                .map_err(Failure::Here)
        };
        must_have_room(offset)?;
        let request = Envelope::new(request::Blobs { hash: blob.hash.clone(), offset });
        let mut stream = from_peer(self.peers.request(peer, &request)).await?;
        from_peer(jsonl::read::<reply::Done>(&mut stream)).await?;

        fs::create_dir_all(self.blobs.folder()).map_err(here)?;
        let part = fs::File::options().create(true).append(true).open(self.blobs.part(&blob.hash));
        let (mut part, mut piece) = (tokio::fs::File::from(part.map_err(here)?), Vec::new());
        while offset < blob.size {
            piece.resize((blob.size - offset).min(PIECE as u64) as usize, 0);
            let count = from_peer(stream.read(&mut piece)).await?;
            if count == 0 {
                return Err(Failure::Peer(io::ErrorKind::UnexpectedEof.into()));
            }
            // Others write to this disk too.
            must_have_room(offset)?;
            part.write_all(&piece[..count]).await.map_err(here)?;
            part.flush().await.map_err(here)?;
            offset += count as u64;
        }
        Ok(())
    }

    /// Returns whether what has been fetched is the blob. If not, it is dropped.
    async fn finish(&self, want: &Want) -> io::Result<bool> {
        let (home, blob) = (self.blobs.home().clone(), want.blob.clone());
        let part = self.blobs.part(&blob.hash);
        spawn_blocking(move || match blob_files::is_intact(part.clone(), &blob) {
            true => blob_files::put_in_place(&home, part, &blob).map(|()| true),
            false => fs::remove_file(part).map(|()| false),
        })
        .await?
    }

    /// Tries until some peer has it: again when links change, and ever more seldom otherwise.
    pub async fn fetch_eventually(&self, want: &Want) {
        let (mut links, mut pause) = (self.linked.subscribe(), Duration::from_secs(1));
        let mut has_warned = false;
        loop {
            let permit = self.background.acquire().await;
            links.mark_unchanged();
            match self.fetch(want).await {
                Ok(true) => break,
                Ok(false) => {}
                Err(error) => {
                    pause = STORAGE_PAUSE;
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!(%error, "cannot fetch an attachment yet");
                    }
                }
            }
            drop(permit);
            tokio::select! {
                _ = links.changed() => pause = Duration::from_secs(1),
                () = sleep(pause) => pause = LONGEST_PAUSE.min(pause * 2),
            }
        }
    }
}

async fn from_peer<T>(step: impl Future<Output = io::Result<T>>) -> Result<T, Failure> {
    timeout(STALL, step).await.unwrap_or_else(|late| Err(late.into())).map_err(Failure::Peer)
}
