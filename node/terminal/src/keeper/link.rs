//! One connection to the keeper. It never blocks.

use std::{
    collections::VecDeque,
    io::{self, Write},
    os::{fd::AsFd, unix::net::UnixStream},
};

use rustix::{buffer::spare_capacity, io::Errno};
use serde::Serialize;

use crate::{platform::Interest, wire};

/// The room that is made for one read, and that a buffer keeps once it is empty.
const CHUNK: usize = 64 << 10;

pub struct Link {
    stream: UnixStream,
    received: Vec<u8>,
    /// How much of `received` has been returned as frames.
    taken: usize,
    unsent: VecDeque<u8>,
    /// The peer has gone or broken the framing. Frames already received can still be taken.
    pub closed: bool,
}

impl Link {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self { stream, received: Vec::new(), taken: 0, unsent: VecDeque::new(), closed: false })
    }

    pub fn interest(&self, read: bool) -> Interest<'_> {
        Interest { fd: self.stream.as_fd(), read, write: !self.unsent.is_empty() }
    }

    pub fn receive(&mut self) {
        self.received.drain(..std::mem::take(&mut self.taken));
        if self.received.is_empty() {
            self.received.shrink_to(CHUNK);
        }
        self.received.reserve(CHUNK);
        self.closed |= match rustix::io::read(&self.stream, spare_capacity(&mut self.received)) {
            Ok(length) => length == 0,
            Err(error) => !matches!(error, Errno::AGAIN | Errno::INTR),
        };
    }

    /// The body of the next whole frame.
    pub fn frame(&mut self) -> Option<&[u8]> {
        let (prefix, rest) = self.received[self.taken..].split_first_chunk()?;
        let length = wire::body_length(*prefix).inspect_err(|_| self.closed = true).ok()?;
        let body = rest.get(..length)?;
        self.taken += prefix.len() + length;
        Some(body)
    }

    pub fn send(&mut self, value: &impl Serialize) {
        self.unsent.extend(wire::encode(value));
    }

    /// Writes what the socket has room for. A peer that has gone is found by reading.
    pub fn flush(&mut self) {
        while !self.unsent.is_empty() {
            match self.stream.write(self.unsent.as_slices().0) {
                Ok(length) => drop(self.unsent.drain(..length)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => self.unsent.clear(),
            }
        }
        self.unsent.shrink_to(2 * CHUNK);
    }

    pub fn backlog(&self) -> usize {
        self.unsent.len()
    }
}
