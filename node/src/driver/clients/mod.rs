//! The JSON Lines protocol, for local clients and for peers that control tabs here.

mod admission;
mod prepare;
mod proxy;
mod streams;

use std::{io, path::PathBuf, pin::Pin, sync::Arc, time::Duration};

use tabmesh_protocol::{
    Code, Envelope, Error, Home, Line, Request, VERSION, limits, reply,
    request::{CallerEnvironment, Mesh, Sessions},
};
use tabmesh_sync::NodeId;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream},
    net::UnixListener,
    sync::{Semaphore, SemaphorePermit},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

pub use self::streams::lend_standard_streams;
use self::{
    admission::{Admission, Lobby},
    prepare::{identify, locate_caller, prepare},
};
use super::{
    code::Repositories,
    handle::HubHandle,
    jsonl::{Socket, answer, closed, encode, while_open, write, write_error},
    panes::{LocalServer, Panes},
    peers::Peers,
    pids::Pids,
    plugin_host,
    transfers::Transfers,
    tunnels::Tunnels,
};
use crate::{
    blocking::blocking,
    hub::{Input, Origin, Response},
    storage,
};

/// Long requests that may be in memory at once.
const LONG_REQUESTS: usize = 4;
/// A longer request must take its turn, and a peer may make none.
const SHORT_REQUEST: usize = 128 << 10;
/// The longest that a client may take over a transfer that holds others up.
const SLOW_CLIENT: Duration = Duration::from_secs(30);

/// Serves each connection: passes its requests to the hub, and carries out the responses.
pub struct Server {
    home: Home,
    exe: PathBuf,
    hub: HubHandle,
    peers: Peers,
    tunnels: Arc<Tunnels>,
    panes: Arc<Panes>,
    transfers: Arc<Transfers>,
    repositories: Arc<Repositories>,
    shutdown: CancellationToken,
    long_requests: Semaphore,
}

impl Server {
    pub fn new(
        (home, exe): (Home, PathBuf),
        hub: HubHandle,
        (peers, tunnels): (Peers, Arc<Tunnels>),
        panes: Arc<Panes>,
        transfers: Arc<Transfers>,
        repositories: Arc<Repositories>,
        shutdown: CancellationToken,
    ) -> Self {
        let long_requests = Semaphore::new(LONG_REQUESTS);
        Self {
            home,
            exe,
            hub,
            peers,
            tunnels,
            panes,
            transfers,
            repositories,
            shutdown,
            long_requests,
        }
    }

    pub async fn accept(self: Arc<Self>, listener: UnixListener, pids: Pids) {
        let (mut lobby, owner) = (Lobby::default(), rustix::process::geteuid().as_raw());
        loop {
            let Ok((mut stream, _)) = listener.accept().await else {
                // Out of descriptors, most likely, which only time can mend.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let Some(caller) = stream.peer_cred().ok().filter(|caller| caller.uid() == owner)
            else {
                continue;
            };
            let (server, pids, mut admission) = (self.clone(), pids.clone(), lobby.enter());
            tokio::spawn(async move {
                let pid = caller.pid().map(i32::unsigned_abs);
                let (origin, environment) = identify(&server.home, &pids, pid);
                // Its rules guard every agent, so no crowd of clients may keep it out.
                if matches!(origin, Origin::Host(_)) {
                    admission = Admission::Exempt;
                }
                let lent = tokio::select! {
                    biased;
                    lent = streams::borrow(&stream) => lent?,
                    error = admission.evicted() => return write_error(&mut stream, error).await,
                };
                match lent {
                    Some(lent) => {
                        Box::pin(server.serve_caller(lent, origin, environment, admission)).await
                    }
                    None => server.serve_caller(stream, origin, environment, admission).await,
                }
            });
        }
    }

    pub async fn serve(&self, socket: impl Socket, origin: Origin) -> io::Result<()> {
        self.serve_caller(socket, origin, CallerEnvironment::default(), Admission::Exempt).await
    }

    async fn serve_caller(
        &self,
        socket: impl Socket,
        origin: Origin,
        environment: CallerEnvironment,
        mut admission: Admission,
    ) -> io::Result<()> {
        let mut socket = BufReader::new(socket);
        loop {
            let mut line = Vec::new();
            let read = tokio::select! {
                biased;
                read = self.read_request(&mut socket, &mut line, origin) => read?,
                error = admission.evicted() => Err(error),
            };
            let permit = match read {
                Err(error) => break write_error(&mut socket, error).await?,
                Ok(_) if line.is_empty() => break,
                Ok(_) if line.trim_ascii().is_empty() => continue,
                Ok(permit) => permit,
            };
            let mut envelope = match parse_and_prepare(line, origin).await {
                Ok(envelope) => envelope,
                Err(error) => {
                    write_error(&mut socket, error).await?;
                    continue;
                }
            };
            // However full the node is, it can be told to end.
            if !matches!(envelope.request, Request::Mesh(Mesh::Down(_)))
                && let Err(error) = admission.admit()
            {
                break write_error(&mut socket, error).await?;
            }
            envelope.environment = environment.clone();
            // These wait for plugins, and long messages must not wait behind them.
            let permit = permit.filter(|_| {
                !matches!(
                    envelope.request,
                    Request::Plugins(_) | Request::Sessions(Sessions::Permit(_))
                )
            });
            let response = self
                .hub
                .ask(|client| Input::Request { client, origin, envelope }, closed(&mut socket))
                .await;
            drop(permit);
            if !self.respond(&mut socket, response).await? {
                break;
            }
        }
        socket.shutdown().await
    }

    async fn read_request(
        &self,
        socket: &mut BufReader<impl Socket>,
        line: &mut Vec<u8>,
        origin: Origin,
    ) -> io::Result<Result<Option<SemaphorePermit<'_>>, Error>> {
        let is_cut = |line: &[u8], limit| line.len() >= limit && !line.ends_with(b"\n");
        socket.take(SHORT_REQUEST as u64).read_until(b'\n', line).await?;
        if !is_cut(line, SHORT_REQUEST) {
            return Ok(Ok(None));
        }
        if matches!(origin, Origin::Peer(_)) {
            return Ok(Err(Error::new(
                Code::TooLarge,
                "a request to another node holds at most 128 KiB",
                "shorten the command",
            )));
        }
        let permit = self.long_requests.acquire().await.ok();
        let mut rest = socket.take((limits::LINE + 1 - line.len()) as u64);
        timeout(SLOW_CLIENT, rest.read_until(b'\n', line)).await??;
        Ok(if is_cut(line, limits::LINE + 1) {
            Err(Error::request_too_large())
        } else {
            Ok(permit)
        })
    }

    /// Returns whether the connection can take another request.
    async fn respond(
        &self,
        socket: &mut BufReader<impl Socket>,
        mut response: Option<Response>,
    ) -> io::Result<bool> {
        loop {
            match response {
                None | Some(Response::JoinAnswer(_)) => return Ok(false),
                Some(Response::Status(status)) => {
                    write(socket, &Line::Ok(self.complete(status))).await?
                }
                Some(Response::Reply(Ok(reply))) => write(socket, &Line::Ok(reply)).await?,
                Some(Response::Reply(Err(error))) => write_error(socket, error).await?,
                Some(Response::Reading { reply, ids }) => {
                    let written = timeout(SLOW_CLIENT, write(socket, &Line::Ok(reply))).await;
                    self.hub.tell(Input::Read { ids, seen: matches!(written, Ok(Ok(()))) }).await;
                    written??;
                }
                Some(Response::Merge(file)) => {
                    answer(socket, blocking(|| Ok(file.finish()))).await?
                }
                Some(Response::Environment) => {
                    answer(socket, plugin_host::environment(&self.home, &self.exe)).await?
                }
                Some(Response::Shutdown) => {
                    let _ends_the_node = self.shutdown.drop_guard_ref();
                    write(socket, &Line::Ok(reply::Done {})).await?;
                }
                Some(Response::Page { items, next }) => {
                    let lines = items
                        .into_iter()
                        .map(Line::Item)
                        .chain(next.is_none().then_some(Line::End {}));
                    socket
                        .write_all(&lines.flat_map(|line| encode(&line)).collect::<Vec<_>>())
                        .await?;
                    if let Some(resume) = next {
                        response = self
                            .hub
                            .ask(|client| Input::Resume { client, resume }, closed(socket))
                            .await;
                        continue;
                    }
                }
                Some(Response::Forward { node, mut envelope, caller_cwd }) => {
                    if let Some(folder) = caller_cwd {
                        let provided =
                            Box::pin(self.repositories.provide(node, &mut envelope, &folder));
                        if let Err(error) = while_open(socket, provided).await? {
                            return write_error(socket, error).await.map(|()| true);
                        }
                    }
                    return proxy::forward(socket, &self.peers, node, *envelope).await;
                }
                Some(Response::Code(job)) => {
                    return Box::pin(self.repositories.serve(socket, *job)).await;
                }
                Some(Response::Panes(job)) => {
                    response = self.panes.serve(socket, self, *job).await?;
                    continue;
                }
                Some(Response::Transfer(transfer)) => {
                    return Box::pin(self.transfers.serve(socket, *transfer)).await;
                }
                Some(Response::Tunnel(job)) => {
                    return Box::pin(self.tunnels.serve(socket, job)).await;
                }
                Some(Response::View { tab, size }) => {
                    return proxy::view(socket, &self.home, tab, size).await;
                }
                Some(Response::Screen { tab, history }) => {
                    proxy::screen(socket, &self.home, tab, history).await?
                }
            }
            return Ok(true);
        }
    }

    /// Adds what only the drivers know.
    fn complete(&self, mut status: reply::Status) -> reply::Status {
        let net = self.peers.net();
        let listed = status.peers.clone();
        for peer in status.peers.iter_mut().filter(|peer| peer.online) {
            if let Ok(id) = peer.id.parse::<NodeId>()
                && let Some(link) = net.as_ref().and_then(|net| net.link(id.0))
            {
                peer.path = Some(self.tunnels.describe(id, &link.path, &listed));
                peer.rtt_ms = Some(link.rtt.as_micros() as f64 / 1e3);
            }
        }
        let failures = self.tunnels.failures().into_iter();
        status.warnings.extend(failures.map(|error| format!("{error}; {}", error.hint)));
        let obstacle = net.and_then(|net| net.obstacle());
        status.warnings.extend(obstacle.map(|error| format!("{error}; {}", error.hint())));
        status.warnings.extend(storage::damaged(&self.home).into_iter().map(|folder| {
            let folder = folder.display();
            format!(
                "a damaged store was set aside in {folder}, and whatever was unsound in it is lost \
                 unless a peer or a backup has it; `tabmesh restore` takes a backup, \
                 and moving that folder elsewhere clears this"
            )
        }));
        status
    }
}

impl LocalServer for Server {
    fn serve_local(&self, socket: DuplexStream) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async move { drop(self.serve(socket, Origin::Local(None)).await) })
    }
}

async fn parse_and_prepare(line: Vec<u8>, origin: Origin) -> Result<Box<Envelope>, Error> {
    let mut envelope = parse(line)?;
    if !matches!(origin, Origin::Peer(_)) {
        locate_caller(&mut envelope, matches!(origin, Origin::Local(Some(_)))).await;
        prepare(&mut envelope.request).await?;
    }
    Ok(envelope)
}

fn parse(line: Vec<u8>) -> Result<Box<Envelope>, Error> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        v: u32,
    }

    serde_json::from_slice(&line).map_err(|cause| match serde_json::from_slice(&line) {
        Ok(Versioned { v }) if v > VERSION => Error::newer_request(v),
        _ => Error::new(
            Code::Usage,
            format!("cannot read the request: {cause}"),
            "send one JSON object a line, such as {\"v\":1,\"op\":\"status\"}; after an upgrade, \
             run `tabmesh restart`",
        ),
    })
}
