//! The node's log: `node.log` and three older files, of about 4 MiB each. It holds names
//! and failures, never what anyone wrote.

use std::sync::Mutex;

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
