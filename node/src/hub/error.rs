//! Why a request does not go through.

use tabmesh_protocol::{Code, Error, Hint};
use tabmesh_sync as sync;

#[derive(Debug)]
pub enum Fault {
    /// The caller is told, and the step goes on.
    Refused(Error),
    /// The whole step is undone.
    Store(sync::Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<sync::Error> for Fault {
    fn from(error: sync::Error) -> Self {
        Self::Store(error)
    }
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;

pub fn refuse<T>(code: Code, message: impl Into<String>, hint: impl Into<Hint>) -> Result<T> {
    Err(Error::new(code, message, hint).into())
}

/// For code that passes a refusal on by itself, and is stopped only by the store.
pub fn split<T>(result: Result<T>) -> sync::Result<Result<T, Error>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Fault::Refused(error)) => Ok(Err(error)),
        Err(Fault::Store(error)) => Err(error),
    }
}
