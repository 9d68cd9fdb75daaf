//! The task that keeps a tunnel over SSH to one machine, for as long as nothing else reaches it.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use tabmesh_protocol::{Error, request::Login};
use tabmesh_sync::NodeId;
use tokio::{
    sync::{Notify, watch},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{
    Shared, bridge,
    entrance::{Carrier, Entrance},
    pace::Pace,
    session::{self, Failure, Session},
};
use crate::{
    hub::Input,
    ssh::{HEARTBEAT, LOGIN_TIMEOUT, Sharing, Ssh},
};

/// UDP gets this long to make a link before SSH is tried.
const HEAD_START: Duration = Duration::from_millis(300);
/// A tunnel that is silent for this long may be dead. TCP backs off, so a new one is tried beside it.
const QUIET: Duration = Duration::from_secs(2);
const LOOK: Duration = Duration::from_millis(100);
/// Logins under way. One more replaces the second oldest, so that the oldest can finish on a slow path.
const MAX_TRIES: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum State {
    Trying,
    Failed(Failure),
    /// By the tunnel, or without it. With [`Session::refused`].
    InReach(Option<Error>),
}

/// How others see the task, and hurry it.
pub struct Control {
    pub login: Login,
    pub state: watch::Sender<State>,
    pub hurry: Notify,
}

pub struct Upkeep {
    pub shared: Arc<Shared>,
    pub control: Arc<Control>,
    pub here: NodeId,
    pub there: NodeId,
    pub pace: Pace,
}

impl Upkeep {
    pub async fn run(self) {
        let (shared, there) = (self.shared.clone(), self.there);
        tokio::join!(self.keep_tunnel(), bridge::keep_all(&shared, there));
    }

    async fn keep_tunnel(mut self) {
        let (shared, there) = (self.shared.clone(), self.there);
        let mut links = shared.links.subscribe();
        loop {
            while shared.is_reached_without_tunnel(there) {
                self.control.state.send_replace(State::InReach(None));
                self.pace.reset();
                let _ = links.changed().await;
            }
            self.control.state.send_replace(State::Trying);
            sleep(HEAD_START).await;
            let mut next = None;
            while let Some(session) = match next {
                None => self.connect(|| !shared.is_reached_without_tunnel(there)).await,
                replacement => replacement,
            } {
                next = self.carry(session).await;
            }
        }
    }

    /// Returns when the tunnel has ended or is not needed, or with one that has opened in its place.
    async fn carry(&mut self, mut session: Session) -> Option<Session> {
        let (shared, there) = (self.shared.clone(), self.there);
        let entrance = shared.entrances.open(&shared.peers.net()?, there, Carrier::Ssh);
        let refused = session.refused.take();
        let replacement = tokio::select! {
            () = entrance.carry(&mut session.output, &mut session.input) => None,
            replacement = self.watch(&entrance, refused) => replacement,
        };
        self.control.state.send_replace(State::Trying);
        tracing::info!(to = self.control.login.destination, "a tunnel over SSH has ended");
        replacement
    }

    async fn watch(&mut self, entrance: &Entrance<'_>, refused: Option<Error>) -> Option<Session> {
        while !self.shared.is_reached_without_tunnel(self.there) {
            self.control.state.send_replace(State::InReach(refused.clone()));
            sleep(HEARTBEAT / 2).await;
            if let Some(replacement) = self.connect(|| entrance.silence() >= QUIET).await {
                return Some(replacement);
            }
        }
        None
    }

    /// Tries until a tunnel opens, or none is needed.
    async fn connect(&mut self, is_needed: impl Fn() -> bool) -> Option<Session> {
        let control = self.control.clone();
        loop {
            let session = self.log_in(&is_needed).await?;
            match session.open(&control.login, self.here, self.there).await {
                Ok(session) => {
                    self.pace.reset();
                    return Some(session);
                }
                Err(failure) => self.fail(failure).await,
            }
        }
    }

    async fn log_in(&mut self, is_needed: impl Fn() -> bool) -> Option<Session> {
        let (mut tries, mut by_age) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
        while is_needed() {
            if self.pace.take_turn(Instant::now(), SystemTime::now()) {
                by_age.retain(|it| !it.is_finished());
                if by_age.len() == MAX_TRIES {
                    by_age.remove(1).iter().for_each(AbortHandle::abort);
                }
                // A shared connection that has died without a sign would hold up every try.
                let sharing = if by_age.is_empty() { Sharing::Users } else { Sharing::None };
                let (home, login) = (self.shared.home.clone(), self.control.login.clone());
                by_age.push_back(tries.spawn(async move {
                    let started = Session::start(Ssh { home: &home, login: &login }, sharing);
                    let late = |_| Err(session::outage(&login, "it does not answer"));
                    timeout(LOGIN_TIMEOUT, started).await.unwrap_or_else(late)
                }));
            }
            tokio::select! {
                Some(Ok(tried)) = tries.join_next() => match tried {
                    Ok(session) => return Some(session),
                    Err(failure) => self.fail(failure).await,
                },
                () = self.control.hurry.notified() => self.pace.reset(),
                () = sleep(LOOK) => {}
            }
        }
        None
    }

    async fn fail(&mut self, failure: Failure) {
        if failure.is_refusal {
            self.pace.refused();
            self.shared.hub.tell(Input::LoginRefused(self.there, failure.error.clone())).await;
        }
        self.control.state.send_replace(State::Failed(failure));
    }
}
