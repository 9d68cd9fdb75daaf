//! All that lies around the hubs, and the agenda that moves it.
//!
//! Every fault is given its end when it starts, so the world heals by itself.

mod calls;
mod census;
mod dice;
mod disk;
mod keeper;
mod losses;
pub mod machine;
mod message;
mod network;
mod people;
mod program;
mod raw;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
    ops::Range,
    time::Duration,
};

use tabmesh_node::hub::{Input, Reply};
use tabmesh_protocol::{Error, EventKind, MessageId, TabId};
use tabmesh_sync::{NodeId, mail::Message};

pub use self::{
    calls::Call, census::Epoch, dice::Dice, keeper::Keeper, losses::Written, machine::Machine,
    message::OfferedMessage, program::Disturbance, raw::trace,
};
use crate::timeline::{Detail, Timeline};

/// A machine's place in [`World::machines`]. Its node is named after it: `n0`, `n1` and so on.
pub type Host = usize;

/// What someone who could see everything would notice.
pub enum Observation {
    /// A client has its reply, or has learnt that its node went away.
    Answered { call: Call, reply: Result<Reply, Error> },
    /// A request took effect, and its node crashed before saying so.
    Swallowed { call: Call },
    /// A client was shown its own mail.
    Read { ids: Vec<MessageId> },
    /// An agent's program has taken in these messages, as a prompt or from a hook.
    Given { tab: TabId, messages: Vec<OfferedMessage> },
    /// A harness has said that it has these.
    Confirmed { ids: Vec<MessageId> },
    /// A node has added this to its event log.
    Event { host: Host, what: EventKind },
    /// A node has taken a step, and all else that came of it has been observed.
    Stepped { host: Host },
    /// A node has been started on a backup or on an empty store.
    StoreLost { host: Host, new_machine: bool },
}

enum Event {
    Boot,
    /// Only the step that was planned last is taken.
    Step {
        plan: u64,
    },
    /// An input for one run of the node.
    Tell {
        run: u64,
        input: Box<Input>,
    },
    Call(Box<Call>),
    Network(network::Event),
    Keeper(TabId, keeper::Event),
}

pub struct World {
    pub now: Duration,
    pub dice: Dice,
    pub machines: Vec<Machine>,
    /// Ended ones too.
    pub keepers: BTreeMap<TabId, Keeper>,
    pub network: network::Network,
    /// How long an agent works on a prompt, in milliseconds.
    pub turn: Range<u64>,
    /// Each new machine draws its own lease.
    pub has_mixed_leases: bool,
    /// A member that nobody removes.
    pub anchor: Host,
    /// The keys that have been chosen to leave or be removed.
    pub departing: BTreeSet<NodeId>,
    /// The key of a member that signs whatever it likes. It is a person by itself, and no owner.
    pub hostile: Option<NodeId>,
    pub people: people::People,
    /// Who has accepted whom with `invite --accept` or `join --accept`.
    pub accepted_at_joining: Vec<(NodeId, NodeId)>,
    /// The keys that have run `accept`.
    pub deciders: BTreeSet<NodeId>,
    /// What somebody who may have the right has tried to retract.
    pub retracted: BTreeSet<MessageId>,
    /// With its text, and the machines that have pruned it.
    pub pruned: BTreeMap<MessageId, (Message, String, Vec<Host>)>,
    /// When the last fault so far ends.
    pub healed_at: Duration,
    /// How often each thing of note has happened.
    pub tally: BTreeMap<&'static str, u64>,
    pub timeline: Timeline,
    /// The secrets of those made with `--accept`.
    accepting_tickets: BTreeSet<[u8; 16]>,
    losses: losses::Losses,
    observations: VecDeque<Observation>,
    agenda: BTreeMap<(Duration, u64), (Host, Event)>,
    serial: u64,
}

impl World {
    pub fn new(seed: u64, detail: Detail) -> Self {
        Self {
            now: Duration::ZERO,
            dice: Dice::new(seed),
            machines: Vec::new(),
            keepers: BTreeMap::new(),
            network: network::Network::default(),
            turn: 50..1_500,
            has_mixed_leases: false,
            anchor: 0,
            departing: BTreeSet::new(),
            hostile: None,
            people: people::People::default(),
            accepted_at_joining: Vec::new(),
            deciders: BTreeSet::new(),
            retracted: BTreeSet::new(),
            pruned: BTreeMap::new(),
            accepting_tickets: BTreeSet::new(),
            healed_at: Duration::ZERO,
            tally: BTreeMap::new(),
            timeline: Timeline::new(detail),
            losses: losses::Losses::default(),
            observations: VecDeque::new(),
            agenda: BTreeMap::new(),
            serial: 0,
        }
    }

    /// Runs until there is something to observe, or else to `limit`.
    pub fn next_observation(&mut self, limit: Duration) -> Option<Observation> {
        while self.observations.is_empty() {
            let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= limit) else {
                self.now = self.now.max(limit);
                return None;
            };
            let ((at, _), (host, event)) = next.remove_entry();
            self.now = at;
            self.carry_out(host, event);
        }
        self.observations.pop_front()
    }

    fn carry_out(&mut self, host: Host, event: Event) {
        let machine = &self.machines[host];
        match event {
            Event::Network(event) => self.network_event(host, event),
            event if self.now < machine.wakes_at => self.at(machine.wakes_at, host, event),
            Event::Boot => self.boot(host),
            Event::Step { plan } => self.planned_step(host, plan),
            Event::Tell { run, input } if machine.run == Some(run) => self.tell(host, *input),
            Event::Tell { .. } => {}
            Event::Call(call) => self.call(*call),
            Event::Keeper(tab, event) => self.keeper_event(tab, event),
        }
    }

    fn at(&mut self, time: Duration, host: Host, event: Event) {
        let order = self.serial();
        self.agenda.insert((time.max(self.now), order), (host, event));
    }

    /// A number that has not been given before.
    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn observe(&mut self, observation: Observation) {
        self.observations.push_back(observation);
    }

    /// Notes a fault that lasts this long, and returns its end.
    fn fault_for(&mut self, length: Duration) -> Duration {
        self.healed_at = self.healed_at.max(self.now + length);
        self.now + length
    }

    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub fn note(&mut self, host: Host, what: fmt::Arguments) {
        self.timeline.add(Detail::Story, self.now, host, what);
    }

    fn detail(&mut self, host: Host, what: fmt::Arguments) {
        self.timeline.add(Detail::Wire, self.now, host, what);
    }
}
