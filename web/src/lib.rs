//! The browser client: a page, and the loopback server that stands between it and the node.
//!
//! The page in `assets/` speaks the node's own protocol, as the terminal UI does. The server
//! keeps nothing of the mesh: it decides who may come in, passes their requests on, and does the
//! little that a page cannot, such as reading Markdown and moving files.

mod access;
mod assets;
mod attachments;
mod guard;
mod markdown;
mod node;
mod relay;
mod replies;
mod requests;

use std::{
    collections::BTreeMap,
    io,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    sync::Arc,
};

use axum::{
    Router, middleware,
    routing::{get, post},
    serve::ListenerExt,
};
use tabmesh_protocol::{Error, Home, Result};
use tokio::signal::unix::{SignalKind, signal};

use crate::access::Access;

/// What an agent that is started from the page inherits, as it would from `tabmesh run`.
pub struct Launchpad {
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
}

struct Server {
    home: Home,
    launchpad: Launchpad,
    access: Access,
}

/// Serves on 127.0.0.1 until a signal ends it. Port 0 is any that is free.
///
/// `announce` is given an address that admits one browser: at the start, and again each time
/// that one has been used.
pub fn serve(
    home: Home,
    launchpad: Launchpad,
    port: u16,
    announce: impl Fn(&str) + Send + Sync + 'static,
) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
        let hint = "choose another with `--port`, or leave that out for any free port";
        Error::cannot(format_args!("listen on port {port}"), cause, hint)
    })?;
    let serving = || {
        let address = listener.local_addr()?;
        let access =
            Access::new(move |token| announce(&format!("http://{address}/?token={token}")));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(run(listener, Arc::new(Server { home, launchpad, access })))
    };
    serving().map_err(|cause| Error::cannot("serve the page", cause, "run `tabmesh web` again"))
}

/// Returning on a signal drops the transfers that are under way, and so their files.
async fn run(listener: TcpListener, server: Arc<Server>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    // A key's echo must not wait for the next packet.
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    server.access.announce();
    tokio::select! {
        served = axum::serve(listener, routes(server)) => served,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/api/session", get(()))
        .route("/api/call", post(relay::call))
        .route("/api/stream", get(relay::stream))
        .route("/api/attachments", post(attachments::upload))
        .route("/api/attachments/{id}/{hash}", get(attachments::download))
        .route_layer(middleware::from_fn_with_state(server.clone(), access::require))
        .route("/", get(access::front_door))
        .route("/{*path}", get(assets::file))
        .layer(middleware::from_fn(guard::guard))
        .with_state(server)
}
