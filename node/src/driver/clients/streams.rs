//! A client that has the node read and write its standard input and output, and not its socket.
//!
//! The far end of `ssh` does, so that a tunnel's packets pass through one process fewer. It sends the two
//! descriptors with a first, empty line.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::net},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{FdFlags, fcntl_setfd, ioctl_fionbio, retry_on_intr},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recv, recvmsg, sendmsg,
    },
    stdio::{stdin, stdout},
};
use tokio::{
    io::Interest,
    net::{UnixStream, unix::pipe},
};

use crate::driver::jsonl::Socket;

const SPACE: usize = rustix::cmsg_space!(ScmRights(2));
#[cfg(target_os = "linux")]
const FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(target_os = "macos")]
const FLAGS: RecvFlags = RecvFlags::empty();

/// The client's side. Returns once the node has done with them, or nobody is at their other end.
pub fn lend_standard_streams(node: net::UnixStream) -> io::Result<()> {
    let (streams, mut space) = ([stdin(), stdout()], [MaybeUninit::uninit(); SPACE]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&streams));
    sendmsg(&node, &[IoSlice::new(b"\n")], &mut control, SendFlags::empty())?;
    // A hang-up is reported unasked.
    let (output, nothing) = (stdout(), PollFlags::empty());
    let mut ends = [PollFd::new(&node, PollFlags::IN), PollFd::new(&output, nothing)];
    Ok(retry_on_intr(|| poll(&mut ends, None)).map(drop)?)
}

/// Waits for a client's first byte, and leaves it unless it ends an empty line.
pub async fn borrow(client: &UnixStream) -> io::Result<Option<impl Socket + use<>>> {
    let lent = client.async_io(Interest::READABLE, || descriptors(client)).await?;
    let Ok([input, output]) = <[OwnedFd; 2]>::try_from(lent) else { return Ok(None) };
    for stream in [&input, &output] {
        fcntl_setfd(stream, FdFlags::CLOEXEC)?;
        ioctl_fionbio(stream, true)?;
    }
    // Some servers give a command sockets, which do as well as pipes.
    let input = pipe::Receiver::from_owned_fd_unchecked(input)?;
    Ok(Some(tokio::io::join(input, pipe::Sender::from_owned_fd_unchecked(output)?)))
}

fn descriptors(client: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let (mut first, mut space) = ([0], [MaybeUninit::uninit(); SPACE]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recv(client, &mut first, RecvFlags::PEEK)?;
    if first == *b"\n" {
        recvmsg(client, &mut [IoSliceMut::new(&mut first)], &mut control, FLAGS)?;
    }
    Ok(match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    })
}
