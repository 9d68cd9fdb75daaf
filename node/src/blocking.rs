//! Work that may wait for a disk, or take long.

use tabmesh_protocol::{Error, Result};

/// The tasks of all clients share one thread, which this keeps free.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

/// For a change to a person's files, which must not stop halfway because its client has gone.
pub async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(failed)?
}

fn failed(cause: tokio::task::JoinError) -> Error {
    Error::cannot("finish that", cause, "logs/node.log in the node's home may say more")
}
