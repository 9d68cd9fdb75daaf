//! The node's log: `node.log` and three older files, of about 4 MiB each. It holds names
//! and failures, never what anyone wrote. Plugins have `plugins.log`, and one older file.

use std::{
    io::{self, PipeWriter, Read, Write},
    sync::Mutex,
    thread,
};

use file_rotate::{ContentLimit, FileRotate, compression::Compression, suffix::AppendCount};
use tabmesh_protocol::Home;
use tracing::Level;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

const FILE_BYTES: usize = 4 << 20;
const OLDER_FILES: usize = 3;

/// `TABMESH_LOG` chooses what is logged, as in `tabmesh=debug,iroh=info`.
pub fn start(home: &Home) {
    let limit = ContentLimit::BytesSurpassed(FILE_BYTES);
    let file = FileRotate::new(
        home.logs().join("node.log"),
        AppendCount::new(OLDER_FILES),
        limit,
        Compression::None,
        None,
    );
    let chosen = std::env::var("TABMESH_LOG").ok().and_then(|targets| targets.parse().ok());
    let targets = chosen.unwrap_or_else(|| {
        // iroh reports every orderly close as an error.
        Targets::new()
            .with_default(Level::ERROR)
            .with_target("iroh", LevelFilter::OFF)
            .with_target("tabmesh", Level::INFO)
    });
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(Mutex::new(file))
        .with_ansi(false)
        .log_internal_errors(false);
    // A program that embeds the node may have a subscriber of its own.
    let _ = tracing_subscriber::registry().with(targets).with(lines).try_init();
}

/// The log of plugins is whatever is written to this pipe.
pub fn start_for_plugins(home: &Home) -> io::Result<PipeWriter> {
    let ((mut output, input), path) = (io::pipe()?, home.logs().join("plugins.log"));
    thread::Builder::new().spawn(move || {
        let limit = ContentLimit::BytesSurpassed(FILE_BYTES);
        let mut file = FileRotate::new(path, AppendCount::new(1), limit, Compression::None, None);
        let mut bytes = [0; 8 << 10];
        loop {
            match output.read(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => break,
                // A full disk must not hold the host up.
                Ok(length) => _ = file.write_all(&bytes[..length]),
            }
        }
    })?;
    Ok(input)
}
