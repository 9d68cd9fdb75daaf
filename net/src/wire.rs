//! The bytes of a link: frames, the greeting, and the reasons for closing.

use std::io;
use std::net::SocketAddr;
use std::ops::RangeInclusive;

use iroh::endpoint::{Connection, ConnectionError};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::Key;

/// The wire versions that this build speaks. They cover what the owner puts in frames too.
pub const WIRE: RangeInclusive<u16> = 2..=2;
/// The most bytes in one frame.
pub const MAX_FRAME: usize = 8 << 20;

/// It carries no version: peers that cannot agree on one must still be able to say so.
pub(crate) const LINK_ALPN: &[u8] = b"tabmesh/link";
pub(crate) const JOIN_ALPN: &[u8] = b"tabmesh/knock/1";
/// A handshake and nothing more, to learn whether a peer can be reached some other way.
pub(crate) const PING_ALPN: &[u8] = b"tabmesh/ping/1";
/// A connection that carries only probes, and lasts as long as the link beside it.
pub(crate) const STANDBY_ALPN: &[u8] = b"tabmesh/standby/1";
pub(crate) const ALPNS: &[&[u8]] = &[LINK_ALPN, JOIN_ALPN, PING_ALPN, STANDBY_ALPN];
const ADDRESS_ALPN: &[u8] = b"tabmesh/address/1/";
pub(crate) const MAX_HELLO: usize = 1024;

/// Reads a big-endian `u32` and that many bytes.
pub(crate) async fn read_frame(
    from: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<Vec<u8>> {
    // Beyond this, memory is spent on bytes that have come and not on bytes that are promised.
    const ON_TRUST: usize = 64 << 10;
    let length = from.read_u32().await? as usize;
    if length > limit {
        let cause = format!("a frame of {length} bytes is over the limit of {limit}");
        return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
    }
    let mut frame = Vec::with_capacity(length.min(ON_TRUST));
    if from.take(length as u64).read_to_end(&mut frame).await? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(frame)
}

pub(crate) async fn write_frame(
    to: &mut (impl AsyncWrite + Unpin),
    frame: &[u8],
) -> io::Result<()> {
    to.write_u32(frame.len().try_into().map_err(io::Error::other)?).await?;
    to.write_all(frame).await
}

/// Each side's first frame. Later versions may append fields, but never change these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub wire: RangeInclusive<u16>,
    /// Drawn at each start, to tell a restarted peer from a second dial by the same one.
    pub run: u64,
    /// The serial of the last link that the sender lost with this peer, who may not know yet.
    pub lost: Option<u64>,
}

impl Hello {
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        postcard::to_stdvec(self).map_err(io::Error::other)
    }

    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        postcard::from_bytes(bytes).map_err(io::Error::other)
    }
}

/// Asks a member that serves a relay which address a dial came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AddressQuery {
    /// Anyone can claim it. The answer goes on that member's link, and only its `nonce` is believed.
    pub from: Key,
    pub nonce: Nonce,
}

pub(crate) type Nonce = [u8; 16];

impl AddressQuery {
    pub fn to_alpn(self) -> Vec<u8> {
        [ADDRESS_ALPN, &self.from, &self.nonce].concat()
    }

    pub fn from_alpn(alpn: &[u8]) -> Option<Self> {
        postcard::from_bytes(alpn.strip_prefix(ADDRESS_ALPN)?).ok()
    }
}

/// A QUIC datagram on a link, in postcard. One that cannot be read is ignored.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Datagram {
    /// The answer to an [`AddressQuery`].
    Observed { nonce: Nonce, address: SocketAddr },
}

/// The highest version in both ranges.
pub(crate) fn negotiate(ours: &RangeInclusive<u16>, theirs: &RangeInclusive<u16>) -> Option<u16> {
    let highest = *ours.end().min(theirs.end());
    (ours.contains(&highest) && theirs.contains(&highest)).then_some(highest)
}

/// Why a connection was closed, as its QUIC error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Close {
    /// Nothing is wrong: an exchange is over, a connection is spare, or the node is stopping.
    Done = 0,
    /// Frames may have been lost. Dial again.
    Reset = 1,
    NotMember = 2,
    /// Another process with the same key took over the link.
    Displaced = 3,
    Busy = 4,
}

impl Close {
    pub fn send(self, connection: &Connection) {
        connection.close((self as u32).into(), format!("{self:?}").as_bytes());
    }

    /// Whether the peer closed `connection` for this reason.
    pub fn ended(self, connection: &Connection) -> bool {
        match connection.close_reason() {
            Some(ConnectionError::ApplicationClosed(it)) => it.error_code == (self as u32).into(),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// Reads and writes in memory never wait.
    fn now<T>(future: impl Future<Output = T>) -> T {
        match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(value) => value,
            Poll::Pending => unreachable!(),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn frames_read_back_wherever_the_bytes_are_split(
            frames in vec(vec(any::<u8>(), 0..50), 1..8), split: prop::sample::Index,
        ) {
            let mut bytes = Vec::new();
            for frame in &frames {
                now(write_frame(&mut bytes, frame))?;
            }
            let (first, second) = bytes.split_at(split.index(bytes.len()));
            let mut from = first.chain(second);
            for frame in frames {
                prop_assert_eq!(now(read_frame(&mut from, 50))?, frame);
            }
            prop_assert!(now(read_frame(&mut from, 50)).is_err());
        }

        #[test]
        fn a_frame_is_whole_and_within_the_limit_or_an_error(
            claimed in prop_oneof![0..80u32, any::<u32>()], body in vec(any::<u8>(), 0..80),
        ) {
            let bytes = [&claimed.to_be_bytes()[..], &body].concat();
            let expected = match body.get(..claimed as usize) {
                _ if claimed > 50 => Err(io::ErrorKind::InvalidData),
                Some(frame) => Ok(frame.to_vec()),
                None => Err(io::ErrorKind::UnexpectedEof),
            };
            prop_assert_eq!(now(read_frame(&mut &bytes[..], 50)).map_err(|e| e.kind()), expected);
        }

        #[test]
        fn a_greeting_is_read_with_later_fields_and_refused_when_cut(
            low: u16, high: u16, run: u64, lost: Option<u64>, later: Vec<u8>,
        ) {
            let hello = Hello { wire: low..=high, run, lost };
            let bytes = hello.encode()?;
            prop_assert!((0..bytes.len()).all(|cut| Hello::decode(&bytes[..cut]).is_err()));
            prop_assert_eq!(Hello::decode(&[bytes, later].concat())?, hello);
        }

        #[test]
        fn an_address_query_reads_back_and_is_none_when_cut(from: Key, nonce: Nonce) {
            let alpn = AddressQuery { from, nonce }.to_alpn();
            prop_assert!((0..alpn.len()).all(|cut| AddressQuery::from_alpn(&alpn[..cut]).is_none()));
            prop_assert_eq!(AddressQuery::from_alpn(&alpn), Some(AddressQuery { from, nonce }));
        }

        #[test]
        fn the_agreed_version_is_the_highest_that_both_speak(
            [a, b, c, d] in prop::array::uniform4(0..6u16),
        ) {
            let highest = (a..=b).filter(|version| (c..=d).contains(version)).max();
            prop_assert_eq!(negotiate(&(a..=b), &(c..=d)), highest);
        }
    }
}
