//! The node's core. It takes [`Input`]s and the time, writes to its store, and returns
//! [`Effect`]s. It opens no socket, starts no process and reads no clock, and its random
//! numbers come from a seed, so a simulator can run exactly what ships.
//!
//! All the inputs of one [`Hub::step`] share one commit, which [`Effect::Flush`] puts on disk.
//! Every other effect follows that one.
//!
//! The hub itself only routes. `parts.rs` lists the parts and says who hears what, `routes.rs`
//! says who serves each request, and `docs/architecture.md` has the picture.

mod agent_offers;
mod approvals;
mod attachments;
mod auth;
mod blobs;
pub mod board;
mod briefing;
mod caller;
mod changes;
mod channels;
mod claims;
pub mod code_job;
mod config;
mod consent;
mod context;
mod debts;
mod delivery;
mod departures;
mod directory;
mod dispatch;
mod envelope;
mod era;
mod error;
mod event;
mod event_log;
mod fetched;
mod files;
mod idempotency;
mod io;
mod landing;
mod lease;
mod mail;
mod membership;
mod merging;
pub mod metering;
mod moves;
mod notices;
mod offers;
mod offline;
mod outcome;
mod panes;
mod parcels;
mod parts;
mod peers;
mod people;
mod personas;
mod plugins;
mod presence;
mod project;
mod pruning;
mod receipts;
mod recovery;
mod recovery_file;
mod repair;
mod report;
mod repositories;
mod revisions;
mod routes;
mod scope;
mod sessions;
mod surveys;
mod suspensions;
mod tab_record;
mod tabs;
mod tasks;
#[cfg(test)]
mod testing;
mod transfers;
mod usage;
mod validate;
mod values;
mod waiting;
mod wire;
mod worker;

use std::{collections::BTreeSet, time::Duration};

use tabmesh_protocol::{Code, Error};
use tabmesh_sync::{self as sync, Replica, Store};

pub(crate) use self::offline::StoredClaims;
pub use self::{
    config::Config,
    io::{
        ClientId, Effect, Erasure, FailedTurn, HostId, HostNews, Input, Launch, Network, Now,
        Origin, Reply, Reset, Response, Resume, Site, Started, Transfer, Tunnel, Want, WatchedTurn,
    },
    recovery::{finish_upgrade, restore_store},
    recovery_file::RecoveryFile,
};
use self::{
    context::Context,
    event::Event,
    outcome::Outcome,
    parts::Parts,
    routes::{OUTAGE, Wait},
    waiting::{Requests, Waiting},
};

pub struct Hub {
    cx: Context,
    parts: Parts,
    requests: Requests,
    /// When an outage ends, and the store is tried again.
    retry_at: Option<Duration>,
}

impl Hub {
    /// The first [`Hub::step`] asks for the network and for the tabs that outlived the last run.
    pub fn open(store: Store, config: Config, now: Now) -> sync::Result<Self> {
        let mut cx = Context::open(store, config, now)?;
        let mut parts = Parts::load(&cx)?;
        parts.connect(&mut cx);
        parts.suspensions.refresh(&mut cx)?;
        blobs::resume(&mut cx)?;
        panes::resume(&mut cx)?;
        channels::note_namesakes(&mut cx)?;
        Ok(Self { cx, parts, requests: Requests::default(), retry_at: None })
    }

    /// A commit that fails undoes the step and fails its requests, and the hub carries on.
    /// An error here means that the store is damaged or unreadable, and the hub is finished.
    pub fn step(&mut self, now: Now, inputs: Vec<Input>) -> sync::Result<Vec<Effect>> {
        self.cx.now = now;
        let mut clients = BTreeSet::from_iter(self.requests.clients(|_| true));
        for input in &inputs {
            clients.extend(input.client());
            if let Input::Listening(listening) = input {
                self.cx.listening = Some(listening.clone());
            }
        }
        match self.try_step(inputs) {
            Ok(()) => {}
            Err(error @ sync::Error::Damaged(_)) => return Err(error),
            Err(error) => self.undo(&error, clients)?,
        }
        self.cx.effect_first(Effect::Flush);
        Ok(self.cx.take_effects().into_iter().chain(self.requests.take_responses()).collect())
    }

    /// When to step again, if no input comes sooner.
    pub fn next_wake(&self) -> Option<Duration> {
        let parts = self.retry_at.or_else(|| self.parts.next_wake(&self.cx));
        // A reader, such as a backup, has kept erased text from leaving the store's log.
        let scrub = self.cx.store().is_scrubbing().then(|| self.cx.now.steady + OUTAGE);
        [parts, scrub, self.requests.next_wake(), self.parts.tabs.settles_at(&self.cx)]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn replica(&self) -> &Replica {
        &self.cx.replica
    }

    /// What a crash would leave.
    pub fn into_store(self) -> sync::Result<Store> {
        self.cx.replica.into_store()
    }

    fn try_step(&mut self, inputs: Vec<Input>) -> sync::Result<()> {
        if self.retry_at.take_if(|at| *at <= self.cx.now.steady).is_some() {
            self.cx.outage = None;
            self.parts.peers.reset_links(&mut self.cx);
            self.parts.connect(&mut self.cx);
            blobs::resume(&mut self.cx)?;
        }
        self.drain()?;
        for input in inputs {
            self.handle(input)?;
            self.drain()?;
        }
        if self.cx.outage.is_none() {
            self.poll_parts()?;
        }
        self.poll_requests(|wait| !wait.comes_last())?;
        while self.cx.outage.is_none()
            && let Some(agent) = self.cx.next_dirty()
        {
            self.parts.refresh(&mut self.cx, agent)?;
            self.drain()?;
        }
        self.poll_requests(Wait::comes_last)?;
        self.parts.finish_step(&mut self.cx)?;
        self.commit()
    }

    fn handle(&mut self, input: Input) -> sync::Result<()> {
        let Self { cx, parts, requests, .. } = self;
        match input {
            Input::Request { client, origin, envelope } => {
                let outcome = parts.serve(cx, client, origin, &envelope);
                requests.conclude(
                    cx,
                    client,
                    Waiting::new(Wait::Retry(origin, envelope)),
                    outcome,
                )?;
            }
            Input::Resume { client, resume } => {
                let waiting = Waiting::new(Wait::Stream(resume.0));
                requests.conclude(cx, client, waiting, Ok(Outcome::Pending))?;
            }
            Input::Step { client, step } => {
                let outcome = parts.serve_step(cx, client, &step);
                requests.conclude(cx, client, Waiting::new(Wait::Step(step)), outcome)?;
            }
            Input::ClientGone(client) => requests.handle_client_gone(cx, client),
            Input::JoinRequest { client, from, secret, request } => {
                let answer = parts.membership.answer_join_request(cx, from, secret, &request)?;
                requests.respond(cx, client, answer)?;
            }
            Input::Panes { client, change } => {
                let response = error::split(panes::handle_change(cx, *change))?;
                requests.respond(
                    cx,
                    client,
                    response.unwrap_or_else(|it| Response::Reply(Err(it))),
                )?;
            }
            input => parts.handle_input(cx, input)?,
        }
        Ok(())
    }

    /// The one place where events are taken from the queue. Handling one may add more.
    fn drain(&mut self) -> sync::Result<()> {
        let Self { cx, parts, requests, .. } = self;
        while cx.outage.is_none()
            && let Some(event) = cx.next_event()
        {
            match event {
                Event::Answer(client, response) if requests.take(client).is_some() => {
                    requests.respond(cx, client, response)?
                }
                event => parts.handle_event(cx, event)?,
            }
        }
        Ok(())
    }

    fn poll_parts(&mut self) -> sync::Result<()> {
        self.parts.poll(&mut self.cx)?;
        self.drain()?;
        loop {
            self.parts.claims.poll(&mut self.cx, &self.parts.peers)?;
            self.drain()?;
            if !self.parts.claims.is_dirty() {
                return Ok(());
            }
        }
    }

    fn poll_requests(&mut self, chosen: fn(&Wait) -> bool) -> sync::Result<()> {
        for client in self.requests.clients(chosen) {
            let Some(mut waiting) = self.requests.take(client) else { continue };
            let is_late = waiting.is_late(&self.cx);
            let outcome = self.parts.poll_wait(&mut self.cx, client, &mut waiting.wait, is_late);
            self.requests.conclude(&mut self.cx, client, waiting, outcome)?;
            self.drain()?;
        }
        Ok(())
    }

    fn commit(&mut self) -> sync::Result<()> {
        let written = self.cx.replica.write()?;
        // The step is kept now, so trouble in reading for peers must not fail its requests.
        match self.parts.peers.transmit(&mut self.cx, written) {
            Ok(()) => {}
            Err(error @ sync::Error::Damaged(_)) => return Err(error),
            Err(_) => self.parts.peers.reset_links(&mut self.cx),
        }
        Ok(())
    }

    /// Builds every part again from what is on disk, and fails the requests of these `clients`.
    fn undo(&mut self, error: &sync::Error, clients: BTreeSet<ClientId>) -> sync::Result<()> {
        tracing::error!(%error, "cannot write to the store");
        self.cx.roll_back()?;
        (self.parts, self.requests) = (Parts::load(&self.cx)?, Requests::default());
        let message = format!("the node cannot write to its store: {error}");
        let hint = "free some space on its disk; the node recovers by itself";
        let refusal = Error::new(Code::Storage, message, hint);
        for client in clients {
            let response = match self.cx.ended_by == Some(client) {
                true => Response::Shutdown,
                false => Response::Reply(Err(refusal.clone())),
            };
            self.requests.respond(&mut self.cx, client, response)?;
        }
        (self.cx.outage, self.retry_at) = (Some(refusal), Some(self.cx.now.steady + OUTAGE));
        Ok(())
    }
}
