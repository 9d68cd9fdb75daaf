//! What a part makes of a request.

use std::{convert::Infallible, time::Duration};

use serde::Serialize;
use tabmesh_protocol::{Code, Error, Listing, Remedy, hint, reply};

use super::{
    code_job::Job,
    error::{Result, refuse},
    io::{Cursor, Response},
};

/// `W` is what the part needs in order to take up a request that waits.
#[derive(Debug)]
pub enum Outcome<W = Infallible> {
    Done(Response),
    /// Poll the part with this in each step, and for the last time after this long.
    Wait(W, Duration),
    /// Make the whole request again in each step, and fail like this after this long.
    Retry(Error, Duration),
    Stream(Cursor),
    /// Nothing has changed since the last poll.
    Pending,
}

impl<W> Outcome<W> {
    /// For a wait on a driver, which has nothing better to say if that takes too long.
    pub fn pending_unless(is_late: bool) -> Result<Self> {
        if is_late {
            let hint = hint!("{} shows where things stand", Remedy::list(Listing::Nodes));
            return refuse(Code::TimedOut, "the node got no answer in time", hint);
        }
        Ok(Self::Pending)
    }

    pub fn map<V>(self, wrap: impl FnOnce(W) -> V) -> Outcome<V> {
        match self {
            Self::Done(response) => Outcome::Done(response),
            Self::Wait(wait, patience) => Outcome::Wait(wrap(wait), patience),
            Self::Retry(error, patience) => Outcome::Retry(error, patience),
            Self::Stream(cursor) => Outcome::Stream(cursor),
            Self::Pending => Outcome::Pending,
        }
    }
}

impl Outcome {
    pub fn widen<W>(self) -> Outcome<W> {
        self.map(|never| match never {})
    }
}

impl<T: Serialize, W> From<T> for Outcome<W> {
    fn from(reply: T) -> Self {
        Self::Done(Response::ok(reply))
    }
}

impl<W> From<Job> for Outcome<W> {
    fn from(job: Job) -> Self {
        Self::Done(Response::Code(Box::new(job)))
    }
}

pub fn done<W>() -> Result<Outcome<W>> {
    Ok(reply::Done {}.into())
}
