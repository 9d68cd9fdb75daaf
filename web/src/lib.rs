//! The browser client: a page, and the loopback server that stands between it and the node.
//!
//! The page in `assets/` speaks the node's own protocol, as the terminal UI does. The server
//! keeps nothing of the mesh: it decides who may come in, passes their requests on, and does the
//! little that a page cannot, such as reading Markdown and moving files. Behind the person's own
//! proxy it also keeps their paired devices, and pushes to them what the node says needs a person.

mod access;
mod assets;
mod attachments;
pub mod devices;
mod guard;
mod markdown;
mod node;
mod origin;
mod push;
mod relay;
mod replies;
mod requests;

use std::{
    collections::BTreeMap,
    future, io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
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

pub use crate::origin::Origin;
use crate::{
    access::Access,
    devices::{
        control::Control,
        gate::{self, Gate},
    },
    guard::Guard,
};

/// What an agent that is started from the page inherits, as it would from `tabmesh run`.
pub struct Launchpad {
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
}

struct Server {
    home: Home,
    launchpad: Launchpad,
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
    let (listener, address) = listen(port)?;
    let access = Access::new(move |token| announce(&format!("http://{address}/?token={token}")));
    let access = Arc::new(access);
    let routes = api(Server { home, launchpad })
        .route_layer(middleware::from_fn_with_state(access.clone(), access::require))
        .route("/", get(access::front_door).with_state(access.clone()));
    run(listener, routes, Guard::loopback(), async {
        access.announce();
        future::pending().await
    })
}

/// Serves on 127.0.0.1 until a signal ends it, to paired devices that come through a proxy for
/// `origin`, and to nobody else. `announce` is given where it listens.
pub fn serve_devices(
    home: Home,
    launchpad: Launchpad,
    port: u16,
    origin: Origin,
    announce: impl FnOnce(SocketAddr),
) -> Result<()> {
    let lock = Control::lock(&home)?;
    let (listener, address) = listen(port)?;
    let gate = Arc::new(Gate::open(&home, &origin)?);
    let control = Control::listen(&home, lock)?;
    let routes = api(Server { home, launchpad })
        .route("/api/device", post(gate::describe).with_state(gate.clone()))
        .route("/api/subscription", post(gate::subscribe).with_state(gate.clone()))
        .route_layer(middleware::from_fn_with_state(gate.clone(), gate::require))
        .route("/api/pair", post(gate::pair).with_state(gate.clone()))
        .route("/", get(assets::installable_page()));
    run(listener, routes, Guard::proxied(origin), async {
        announce(address);
        control.serve(|| gate.reload()).await
    })
}

fn listen(port: u16) -> Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    listener.and_then(|it| it.local_addr().map(|address| (it, address))).map_err(|cause| {
        let hint = "choose another with `--port`; 0 is any that is free";
        Error::cannot(format_args!("listen on port {port}"), cause, hint)
    })
}

/// `beside` starts once signals are handled. Returning on one drops the transfers that are under
/// way, and so their files.
fn run(
    listener: TcpListener,
    routes: Router,
    guard: Guard,
    beside: impl Future<Output = io::Result<()>>,
) -> Result<()> {
    let routes = routes
        .route("/{*path}", get(assets::file))
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::guard));
    let serving = async {
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        // A key's echo must not wait for the next packet.
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            ended = beside => ended,
            served = axum::serve(listener, routes) => served,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    };
    // With one thread, no request can slip in while a revocation is carried out.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .and_then(|runtime| runtime.block_on(serving))
        .map_err(|cause| Error::cannot("serve the page", cause, "run `tabmesh web` again"))
}

/// What only an admitted browser may reach.
fn api(server: Server) -> Router {
    Router::new()
        .route("/api/session", get(()))
        .route("/api/call", post(relay::call))
        .route("/api/stream", get(relay::stream))
        .route("/api/attachments", post(attachments::upload))
        .route("/api/attachments/{id}/{hash}", get(attachments::download))
        .with_state(Arc::new(server))
}
