//! A world, and the features that watch it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use tabmesh_protocol::{self as protocol, Error, Request, request};

use crate::{
    Detail, Failure,
    features::Feature,
    world::{Call, Host, Observation, World},
};

/// No request takes longer.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Simulation {
    pub world: World,
    pub features: Vec<Box<dyn Feature>>,
}

impl Simulation {
    /// Plays `script` in a new world, and returns its result with the timeline. A failure
    /// with no timeline is played again for one.
    pub fn play<T>(
        seed: u64,
        detail: Detail,
        script: impl Fn(&mut Self) -> T,
    ) -> Result<(T, String), Failure> {
        let mut simulation = Self { world: World::new(seed, detail), features: Vec::new() };
        let result = catch_unwind(AssertUnwindSafe(|| script(&mut simulation)));
        let timeline = simulation.world.timeline.text;
        match result {
            Ok(result) => Ok((result, timeline)),
            Err(cause) => {
                let retold = (detail == Detail::Silent)
                    .then(|| Self::play(seed, Detail::Story, script).err())
                    .flatten();
                Err(retold.unwrap_or_else(|| Failure::new(seed, cause, timeline)))
            }
        }
    }

    /// Runs until `found` gives something, or else for `limit`.
    pub fn run_until<T>(
        &mut self,
        limit: Duration,
        mut found: impl FnMut(&World, Observation) -> Option<T>,
    ) -> Option<T> {
        let limit = self.world.now + limit;
        while let Some(observation) = self.world.next_observation(limit) {
            for feature in &mut self.features {
                feature.observe(&mut self.world, &observation);
            }
            if let Some(found) = found(&self.world, observation) {
                return Some(found);
            }
        }
        None
    }

    pub fn run_for(&mut self, length: Duration) {
        self.run_until(length, |_, _| None::<()>);
    }

    /// Makes a call, and runs until it is answered.
    pub fn finish<C: protocol::Call>(&mut self, call: Call) -> Result<C::Reply, Error> {
        let request: Request = call.request.clone();
        self.world.call(call);
        let reply = self.run_until(PATIENCE, |_, observation| match observation {
            Observation::Answered { call, reply } if call.request == request => Some(reply),
            _ => None,
        });
        let Some(reply) = reply else { fail!("one request gets one reply", "none to {request:?}") };
        reply.map(|reply| serde_json::from_value(reply).expect("a reply has its request's type"))
    }

    /// A request of the operator's that must succeed.
    pub fn ask<C: protocol::Call>(&mut self, host: Host, request: C) -> C::Reply {
        let reply = self.finish::<C>(self.world.as_operator(host, request));
        reply.unwrap_or_else(|error| fail!("a healthy node answers", "n{host}: {error}"))
    }

    /// Adds a machine, and joins it to the mesh through any that may invite it.
    pub fn add_member(&mut self, mine: bool, accept: bool) -> Host {
        let world = &self.world;
        let may_invite =
            |&it: &Host| mine || world.replica(it).roster().is_owner(world.replica(it).me());
        let inviters = Vec::from_iter(world.hosts().filter(may_invite));
        let inviter = self.world.dice.pick(inviters);
        let host = self.world.add_machine();
        if let Some(inviter) = inviter {
            let invitation = self.ask(inviter, request::Invite { mine, accept, expires: None });
            let start = self.world.now;
            self.ask(host, request::Join { ticket: invitation.ticket, mine, accept });
            let took = self.world.now - start;
            check!(took.as_secs() < 3, "a healthy node answers", "n{host} took {took:?} to join");
        }
        host
    }

    /// Starts an agent whose program is one that [`crate::world`] has a model of.
    pub fn add_agent(&mut self, host: Host, name: &str, program: &str) -> protocol::TabId {
        let (name, command) = (name.into(), vec![program.into()]);
        let pid = self.ask(host, request::Run { name, command, ..Default::default() }).pid;
        let tab = self.world.keepers.iter().find(|(_, keeper)| keeper.pid == pid);
        *tab.unwrap_or_else(|| fail!("a healthy node answers", "no tab has pid {pid}")).0
    }
}
