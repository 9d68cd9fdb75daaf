//! All that a part is given: the store, the time, the settings and an outbox.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tabmesh_protocol::{Error, EventKind, Name, TaskId, reply::Suspension};
use tabmesh_sync::{
    self as sync, AgentId, Identity, NodeId, Replica, Seed, Store, roster::Contact,
};

use super::{
    caller::Caller,
    config::Config,
    directory::{Directory, Past},
    event::Event,
    idempotency::Key,
    io::{ClientId, Effect, Now},
    wire::Frame,
    worker::Worker,
};

pub struct Context {
    pub replica: Replica,
    pub now: Now,
    pub config: Config,
    pub rng: StdRng,
    /// Tells this run of the node from any other.
    pub run: u64,
    pub started: Duration,
    /// Where the network listens, or why it cannot. It is said only once, so it is kept here,
    /// where a step that fails does not undo it.
    pub listening: Option<Result<Contact, Error>>,
    /// What a request is told while the store refuses writes.
    pub outage: Option<Error>,
    /// Who has told the node to end. It does so even if its last writes fail.
    pub ended_by: Option<ClientId>,
    /// Those that several channels have.
    pub shared_channel_names: BTreeSet<Name>,
    /// This person's agents that nothing may wake. Only the part `suspensions` writes it.
    pub suspensions: BTreeMap<AgentId, Suspension>,
    /// The mesh's running agents. Only the part `dispatch` writes it, and the next.
    pub workers: BTreeMap<AgentId, Worker>,
    /// The agent that each task is on offer to.
    pub offers: BTreeMap<TaskId, AgentId>,
    /// While a request is being served, the root commit of its project.
    pub scope: Option<String>,
    /// While a request is being served, its caller, if that wants each item's actions.
    pub offered_to: Option<Caller>,
    /// While a request is being served, whether a plugin has made it.
    pub is_for_plugin: bool,
    /// Those of the requests that are under way.
    pub keys: BTreeMap<ClientId, Key>,
    past: Past,
    outbox: Outbox,
}

#[derive(Default)]
struct Outbox {
    effects: Vec<Effect>,
    events: VecDeque<Event>,
    /// Agents whose state or mail may have changed in this step.
    dirty: BTreeSet<AgentId>,
}

impl Context {
    pub fn open(store: Store, config: Config, now: Now) -> sync::Result<Self> {
        let mut rng = StdRng::from_seed(config.seed);
        let replica = Replica::open(store, Identity::lone(rng.random()), rng.random())?;
        Ok(Self {
            past: Past::load(replica.store())?,
            replica,
            now,
            config,
            run: rng.random(),
            rng,
            started: now.steady,
            listening: None,
            outage: None,
            ended_by: None,
            shared_channel_names: BTreeSet::new(),
            suspensions: BTreeMap::new(),
            workers: BTreeMap::new(),
            offers: BTreeMap::new(),
            scope: None,
            offered_to: None,
            is_for_plugin: false,
            keys: BTreeMap::new(),
            outbox: Outbox::default(),
        })
    }

    /// Drops all that this step has written or asked for.
    pub fn roll_back(&mut self) -> sync::Result<()> {
        self.replica.reopen(self.rng.random())?;
        self.keys.clear();
        (self.past, self.outbox) = (Past::load(self.store())?, Outbox::default());
        Ok(())
    }

    /// Takes a new key, as the only member of a new mesh. Its person's mail stays readable.
    pub fn leave_mesh(&mut self) -> sync::Result<()> {
        self.past = self.names().remember()?;
        self.listening = None;
        self.replica.leave(Identity::lone(self.rng.random()), self.rng.random(), self.now.wall)
    }

    pub fn me(&self) -> NodeId {
        self.replica.me()
    }

    pub fn store(&self) -> &Store {
        self.replica.store()
    }

    pub fn names(&self) -> Directory<'_> {
        Directory::new(&self.replica, &self.past, &self.shared_channel_names, self.scope.as_deref())
    }

    /// Why an agent of this person may not be woken now. Only its host knows of a usage limit.
    pub fn suspension(&self, agent: AgentId) -> Option<&Suspension> {
        self.suspensions.get(&agent)
    }

    pub fn fresh_seed(&mut self) -> Seed {
        Seed(self.rng.random())
    }

    /// Adds to the event log, which clients follow.
    pub fn emit(&self, what: &EventKind) -> sync::Result<()> {
        self.store().events().append(self.now.wall, what)
    }

    pub fn effect(&mut self, effect: Effect) {
        self.outbox.effects.push(effect);
    }

    /// For an effect on which the others of this step may depend.
    pub fn effect_first(&mut self, effect: Effect) {
        self.outbox.effects.insert(0, effect);
    }

    pub fn send(&mut self, peer: NodeId, frame: &Frame) {
        let bytes = postcard::to_stdvec(frame).expect("frames always serialise");
        self.effect(Effect::Send(peer, bytes.into()));
    }

    /// The other parts hear of it once the caller has returned to the hub.
    pub fn publish(&mut self, event: Event) {
        self.queue_view_changes();
        self.outbox.events.push_back(event);
    }

    /// Has every part look at the agent again before this step ends.
    pub fn mark_dirty(&mut self, agent: AgentId) {
        self.outbox.dirty.insert(agent);
    }

    pub fn mark_all_dirty(&mut self, agents: impl IntoIterator<Item = AgentId>) {
        self.outbox.dirty.extend(agents);
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.queue_view_changes();
        self.outbox.events.pop_front()
    }

    pub fn next_dirty(&mut self) -> Option<AgentId> {
        self.outbox.dirty.pop_first()
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        mem::take(&mut self.outbox.effects)
    }

    fn queue_view_changes(&mut self) {
        self.outbox.events.extend(self.replica.take_changes().into_iter().map(Event::View));
    }
}
