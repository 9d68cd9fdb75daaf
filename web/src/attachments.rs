//! Files between the browser and the node, which takes and gives them by path. Each passes
//! through a private folder that lasts for the one transfer.

use std::{
    fs::Permissions,
    io,
    os::unix::fs::PermissionsExt,
    path::{self, PathBuf},
    sync::Arc,
};

use axum::{
    Extension, Json,
    body::Body,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, TryStreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;
use tabmesh_protocol::{Code, Error, Home, Line, Result, limits, reply::Attachment};
use tempfile::TempDir;
use tokio::{fs::File, io::AsyncReadExt};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::{Server, access::Revocation, node, relay::answer};

const CHUNK: usize = 256 << 10;
/// In bytes, on the usual file systems.
const LONGEST_NAME: usize = 255;

#[derive(Deserialize)]
pub struct Named {
    name: String,
}

pub async fn upload(
    State(server): State<Arc<Server>>,
    Query(Named { name }): Query<Named>,
    body: Body,
) -> Json<Line<Vec<Attachment>>> {
    answer(import(&server.home, &name, body).await)
}

async fn import(home: &Home, name: &str, body: Body) -> Result<Vec<Attachment>> {
    if path::Path::new(name).file_name().is_none_or(|last| last != name) {
        return Err(Error::new(Code::Invalid, format!("{name:?} is no file's name"), "rename it"));
    }
    if name.len() > LONGEST_NAME {
        let message = format!("an attachment's name holds at most {LONGEST_NAME} bytes");
        return Err(Error::new(Code::TooLarge, message, "give the file a shorter name"));
    }
    let folder = private_folder(home)?;
    let path = folder.path().join(name);
    // One byte too many is enough for the node to refuse it.
    let body = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let mut body = body.take(limits::ATTACHMENT + 1);
    let mut file = File::create(&path).await.map_err(failed)?;
    tokio::io::copy_buf(&mut body, &mut file).await.map_err(failed)?;
    node::call(home, json!({ "op": "import", "files": [path.to_string_lossy()] })).await
}

/// Whatever the file holds, the browser saves it and never shows it.
pub async fn download(
    State(server): State<Arc<Server>>,
    Extension(Revocation(revocation)): Extension<Revocation>,
    Path((id, hash)): Path<(String, String)>,
    Query(Named { name }): Query<Named>,
) -> Response {
    match export(&server.home, &id, &hash, &name).await {
        Ok((name, size, file)) => {
            let name = utf8_percent_encode(&name, NON_ALPHANUMERIC);
            let headers = [
                (header::CONTENT_TYPE, "application/octet-stream".into()),
                (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
                (header::CONTENT_LENGTH, size.to_string()),
                (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
            ];
            let chunks =
                ReaderStream::with_capacity(file, CHUNK).take_until(revocation.cancelled_owned());
            (headers, Body::from_stream(chunks)).into_response()
        }
        Err(error) => (StatusCode::NOT_FOUND, answer::<()>(Err(error))).into_response(),
    }
}

/// The file stays readable after its folder has gone. Its name is the one that the node made safe.
async fn export(home: &Home, id: &str, hash: &str, name: &str) -> Result<(String, u64, File)> {
    let folder = private_folder(home)?;
    let into = folder.path().to_string_lossy();
    let save = json!({ "op": "save", "id": id, "only": hash, "name": name, "folder": into });
    let saved: Vec<PathBuf> = node::call(home, save).await?;
    let path = saved.first().ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
    let file = File::open(path).await.map_err(failed)?;
    let size = file.metadata().await.map_err(failed)?.len();
    Ok((path.file_name().unwrap_or_default().to_string_lossy().into(), size, file))
}

/// In the home, since `/tmp` may be small, or differ for a node that runs as a service.
fn private_folder(home: &Home) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".transfer-").permissions(Permissions::from_mode(0o700));
    builder.tempdir_in(home.path()).map_err(failed)
}

fn failed(cause: io::Error) -> Error {
    Error::cannot("pass the file on", cause, "check the room on the disk of the node's home")
}
