//! Carrying out what the hub asks of git: agents' work, landing it, and moving with it.

mod arrive;
mod cargo;
mod clones;
mod depart;
mod land;
mod survey;
mod trees;
mod work;

use std::{io, path::PathBuf, sync::Arc};

use tabmesh_protocol::{Error, Home, Result};
use tokio::{io::BufReader, sync::Semaphore};

use super::{
    handle::HubHandle,
    jsonl::{Socket, answer, write_error},
    peers::Peers,
    transfers::Transfers,
};
use crate::{
    Settings,
    hub::code_job::{Always, Exchange, Job, NewRule},
    locks::Locks,
};

pub struct Repositories {
    home: Home,
    hub: HubHandle,
    peers: Peers,
    transfers: Arc<Transfers>,
    /// The queue of each repository, by its git folder.
    landings: Locks<PathBuf>,
    /// They run unasked, so only one at a time.
    surveys: Semaphore,
}

impl Repositories {
    pub fn new(home: Home, hub: HubHandle, peers: Peers, transfers: Arc<Transfers>) -> Self {
        Self { home, hub, peers, transfers, landings: Locks::new(), surveys: Semaphore::new(1) }
    }

    /// Returns whether the connection can take another request.
    pub async fn serve(&self, socket: &mut BufReader<impl Socket>, job: Job) -> io::Result<bool> {
        match job {
            Job::Diff { source, stat, colour } => {
                answer(socket, self.diff(source, stat, colour)).await?
            }
            Job::Land(landing) => answer(socket, Box::pin(self.land(landing))).await?,
            Job::Commit { place, call } => answer(socket, self.commit(&place, call)).await?,
            Job::Finish { party, call, packing, project, workplace } => {
                answer(socket, self.finish(party, call, &packing, project, workplace)).await?
            }
            Job::Trees(trees) => answer(socket, self.trees(trees)).await?,
            Job::Arrive(arriving) => answer(socket, Box::pin(self.arrive(arriving))).await?,
            Job::Held { root, commits, clones } => {
                answer(socket, self.held(&root, &commits, &clones)).await?
            }
            Job::Landed { place, commit } => {
                answer(socket, self.note_landed(&place, &commit, None)).await?
            }
            Job::Rule(NewRule { always: Always { root, project, rule }, decision }) => {
                let written = Settings::allow_in_project(&self.home, &root, &project, &rule);
                let written = written.map(|()| decision).map_err(|error| Error {
                    message: format!("it was allowed only this once: {}", error.message),
                    ..error
                });
                answer(socket, async { written }).await?
            }
            Job::Exchange(exchange) => {
                if let Err(error) = self.exchange(socket, exchange).await {
                    write_error(socket, error).await?;
                }
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn exchange(
        &self,
        stream: &mut BufReader<impl Socket>,
        exchange: Exchange,
    ) -> Result<()> {
        match exchange {
            Exchange::History { root, commits, limit, clones } => {
                self.give_history(stream, &root, &commits, limit, &clones).await
            }
            Exchange::Provide { from, origin, need, clones } => {
                self.take_head(stream, from, &origin, need, &clones).await
            }
            Exchange::GiveWork(place) => self.give_work(stream, &place).await,
            Exchange::Depart(departing) => self.depart(stream, departing).await,
        }
    }
}
