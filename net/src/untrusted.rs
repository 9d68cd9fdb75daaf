//! Entry points for fuzzers.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

pub use crate::ticket::seal as sealed_ticket;
use crate::wire::{Hello, MAX_FRAME, read_frame};

/// The whole frames at the start of `bytes`. Each is also read as a greeting.
pub fn frames(mut bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    // A read from memory never waits.
    let mut context = Context::from_waker(Waker::noop());
    while let Poll::Ready(Ok(frame)) =
        { pin!(read_frame(&mut bytes, MAX_FRAME)).poll(&mut context) }
    {
        Hello::decode(&frame).ok();
        frames.push(frame);
    }
    frames
}
