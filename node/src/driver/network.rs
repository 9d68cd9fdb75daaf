//! Keeping the network as the hub wants it, and turning its events into inputs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bytes::Bytes;
use tabmesh_net::{Event, Net, Ticket, WIRE};
use tabmesh_protocol::{Code, Home};
use tabmesh_sync::NodeId;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{clients::Server, handle::HubHandle, tunnels::Tunnels};
use crate::{
    contact,
    hub::{self, ClientId, Input, Origin, Response},
    settings::Config,
    storage,
};

/// How soon to try again when the network cannot start, as when its address is not up yet.
const RETRY: Duration = Duration::from_secs(1);
/// A step takes no more frames once they come to this many bytes, so that local requests
/// never wait long behind a catch-up.
const STEP_BYTES: usize = 256 << 10;

pub struct Network {
    home: Home,
    config: Config,
    hub: HubHandle,
    /// Answers the requests that peers make on streams.
    server: Arc<Server>,
    tunnels: Arc<Tunnels>,
    /// Shows other tasks the network while it runs.
    published: watch::Sender<Option<Net>>,
    plan: Option<hub::Network>,
    running: Option<(Net, mpsc::Receiver<Event>)>,
    retry_at: Option<Instant>,
    /// Ends the streams of each peer.
    sessions: HashMap<NodeId, CancellationToken>,
}

impl Network {
    pub fn new(
        home: Home,
        config: Config,
        hub: HubHandle,
        server: Arc<Server>,
        tunnels: Arc<Tunnels>,
        published: watch::Sender<Option<Net>>,
    ) -> Self {
        Self {
            home,
            config,
            hub,
            server,
            tunnels,
            published,
            plan: None,
            running: None,
            retry_at: None,
            sessions: HashMap::new(),
        }
    }

    /// Returns the input that says why the network could not start, if so.
    pub async fn configure(&mut self, plan: Option<hub::Network>) -> Option<Input> {
        let key = |plan: &Option<hub::Network>| plan.as_ref().map(|plan| plan.identity.secret);
        if key(&self.plan) != key(&plan) {
            self.stop().await;
        }
        self.plan = plan;
        self.apply().await
    }

    async fn apply(&mut self) -> Option<Input> {
        let plan = self.plan.as_ref()?;
        if self.running.is_none() {
            let last_port = storage::last_port(&self.home);
            let mut config = self.config.network(plan.identity.secret, last_port);
            config.login = Some(|| {
                Box::pin(async {
                    super::environment::login().await.map(|it| it.variables).unwrap_or_default()
                })
            });
            let (net, events) = match Net::start(config).await {
                Ok(started) => started,
                Err(error) => {
                    self.retry_at = Some(Instant::now() + RETRY);
                    return Some(Input::Listening(Err(contact::error(Code::Failed, &error))));
                }
            };
            if last_port != Some(net.port())
                && let Err(error) = storage::write_port(&self.home, net.port())
            {
                tracing::warn!(%error, "the port may differ at the next start");
            }
            self.published.send_replace(Some(net.clone()));
            (self.running, self.retry_at) = (Some((net, events)), None);
        }
        let (net, _) = self.running.as_ref()?;
        net.set_tickets(plan.tickets.clone());
        net.set_members(
            plan.members.iter().map(|(id, at)| (id.0, contact::to_net(at.clone()))).collect(),
        );
        self.tunnels.set_logins(plan.id, &plan.logins);
        None
    }

    pub async fn stop(&mut self) {
        (self.running, self.retry_at) = (None, None);
        if let Some(net) = self.published.send_replace(None) {
            net.close().await;
        }
        self.tunnels.stop().await;
    }

    /// Waits for the network to do something, which may or may not concern the hub.
    pub async fn next(&mut self) -> Option<Input> {
        if let Some(at) = self.retry_at {
            sleep_until(at).await;
            return self.apply().await;
        }
        if let Some((_, events)) = &mut self.running
            && let Some(event) = events.recv().await
        {
            return self.translate(event);
        }
        std::future::pending().await
    }

    /// Adds what has happened already, up to `limit` events.
    pub fn drain(&mut self, batch: &mut Vec<Input>, limit: usize) {
        let mut bytes = 0;
        for _ in 0..limit {
            let Some(Ok(event)) = self.running.as_mut().map(|(_, events)| events.try_recv()) else {
                break;
            };
            if let Event::Frame(_, frame) = &event {
                bytes += frame.len();
            }
            batch.extend(self.translate(event));
            if bytes >= STEP_BYTES {
                break;
            }
        }
    }

    fn translate(&mut self, event: Event) -> Option<Input> {
        match event {
            Event::Up(peer) => {
                self.tunnels.handle_link(NodeId(peer), true);
                return Some(Input::LinkUp(NodeId(peer)));
            }
            Event::Down(peer) => {
                self.revoke(NodeId(peer));
                self.tunnels.handle_link(NodeId(peer), false);
                return Some(Input::LinkDown(NodeId(peer)));
            }
            Event::Frame(peer, frame) => return Some(Input::Frame(NodeId(peer), frame)),
            Event::Contact(at) => {
                self.tunnels.handle_move();
                return Some(Input::Listening(Ok(contact::from_net(at))));
            }
            Event::Incompatible { peer, theirs } => {
                let is_behind = theirs.end() < WIRE.start();
                return Some(Input::Incompatible { peer: NodeId(peer), is_behind });
            }
            Event::Disowned(peer) => return Some(Input::Disowned(NodeId(peer))),
            Event::Stream(peer, stream) => {
                let session = self.sessions.entry(NodeId(peer)).or_default().clone();
                let server = self.server.clone();
                let served = async move { server.serve(stream, Origin::Peer(NodeId(peer))).await };
                tokio::spawn(session.run_until_cancelled_owned(served));
            }
            Event::JoinRequest { from, secret, request, reply } => {
                let hub = self.hub.clone();
                tokio::spawn(async move {
                    let join =
                        |client| Input::JoinRequest { client, from: NodeId(from), secret, request };
                    if let Some(Response::JoinAnswer(answer)) =
                        hub.ask(join, std::future::pending()).await
                    {
                        let _ = reply.send(answer);
                    }
                });
            }
        }
        None
    }

    pub fn send(&self, peer: NodeId, frame: Bytes) {
        if let Some((net, _)) = &self.running {
            net.send(peer.0, frame);
        }
    }

    pub fn reset(&self, peer: NodeId) {
        if let Some((net, _)) = &self.running {
            net.reset(peer.0);
        }
    }

    pub fn revoke(&mut self, peer: NodeId) {
        if let Some(session) = self.sessions.remove(&peer) {
            session.cancel();
        }
    }

    pub fn request_join(&self, client: ClientId, ticket: Ticket, request: Vec<u8>) {
        let Some((net, _)) = &self.running else { return };
        let (net, hub) = (net.clone(), self.hub.clone());
        tokio::spawn(async move {
            let answer = net.request_join(&ticket, request).await;
            let answer = answer.map_err(|error| contact::error(Code::Unreachable, &error));
            hub.tell(Input::JoinAnswered { client, answer }).await;
        });
    }
}
