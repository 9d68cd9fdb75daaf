//! What lets a ticket's holder use the mesh's relays before it is a member.
//!
//! The holder shows a token derived from the ticket's secret. It goes over plain HTTP, so it must
//! not be the secret. A relay knows the token's hash, the pass: an inviter tells its passes to
//! each peer, where they last until it withdraws them or the link ends.

use std::io;
use std::sync::Mutex;

use data_encoding::HEXLOWER;
use iroh::endpoint::Connection;
use tokio::sync::watch;

use crate::lock;
use crate::wire::{read_frame, write_frame};

/// The most live tickets of one node that relays honour.
pub(crate) const MAX_PASSES: usize = 256;

pub(crate) type Pass = [u8; blake3::OUT_LEN];

pub(crate) fn token(secret: &[u8; 16]) -> String {
    HEXLOWER.encode(&blake3::derive_key("tabmesh relay token 1", secret))
}

pub(crate) fn of_token(token: &str) -> Pass {
    blake3::hash(token.as_bytes()).into()
}

/// Sends the whole list as one frame, now and after each change.
pub(crate) async fn share(to: &Connection, mut ours: watch::Receiver<Vec<Pass>>) -> io::Result<()> {
    let mut stream = to.open_uni().await?;
    loop {
        let frame = ours.borrow_and_update().concat();
        write_frame(&mut stream, &frame).await?;
        ours.changed().await.map_err(io::Error::other)?;
    }
}

pub(crate) async fn collect(from: &Connection, theirs: &Mutex<Vec<Pass>>) -> io::Result<()> {
    let mut stream = from.accept_uni().await?;
    loop {
        let frame = read_frame(&mut stream, MAX_PASSES * size_of::<Pass>()).await?;
        *lock(theirs) = frame.as_chunks().0.to_vec();
    }
}
