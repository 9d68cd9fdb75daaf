//! One machine, and the driver that steps its hub.

use std::{collections::BTreeMap, mem, time::Duration};

use tabmesh_node::hub::{ClientId, Config, Effect, Hub, Input, Now, RecoveryFile};
use tabmesh_protocol::Name;
use tabmesh_sync::Store;

use super::{Event, Host, Observation, World, calls::Client, disk::Disk};
use crate::timeline::Brief;

/// The wall time at which a run starts.
const EPOCH: u64 = 1_800_000_000_000;
/// A hub that asks this often to be stepped again at once would use a whole core.
const SPIN: u32 = 100;
/// Far shorter than the defaults, so that ordinary faults outlast them.
pub const LEASE: Duration = Duration::from_secs(15);
/// In seconds.
const MIXED_LEASES: [u64; 3] = [8, 15, 25];
const REMIND_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Machine {
    /// It is kept after a crash, to show what is on disk.
    hub: Option<Hub>,
    /// Tells one run of the node from the next; `None` while it is down.
    pub run: Option<u64>,
    /// When the whole machine wakes, and when its node does, which may be stopped alone.
    pub wakes_at: Duration,
    pub resumes_at: Duration,
    /// When the node's store was last replaced.
    pub lost_store_at: Option<Duration>,
    /// For the node's next start.
    pub config: Config,
    pub steps: u64,
    /// All that the hub has asked for, if a story wants to know.
    pub effects: Option<Vec<(Duration, Effect)>>,
    pub(super) disk: Disk,
    pub(super) recovery_file: Option<RecoveryFile>,
    pub(super) clients: BTreeMap<ClientId, Client>,
    inbox: Vec<Input>,
    /// The next step, and the number of the plan for it.
    planned: Option<(Duration, u64)>,
    spins: u32,
    /// The node crashes after this many more effects, and is down for this long.
    fuse: Option<(u64, Duration)>,
    started: Duration,

    skew: i64,
    last_event: u64,
}

impl Machine {
    pub fn hub(&self) -> &Hub {
        self.hub.as_ref().expect("a machine is made with its hub")
    }

    pub fn arm_power_cut(&mut self) {
        self.disk.loses_power = true;
    }

    pub fn wall(&self, now: Duration) -> u64 {
        (EPOCH + now.as_millis() as u64).saturating_add_signed(self.skew)
    }

    fn clocks(&self, now: Duration) -> Now {
        Now { steady: now - self.started, wall: self.wall(now) }
    }

    pub(super) fn take_store(&mut self) -> Store {
        let hub = self.hub.take().expect("a machine is made with its hub");
        hub.into_store().unwrap_or_else(|error| fail!("the store stays usable", "{error}"))
    }
}

impl World {
    pub fn add_machine(&mut self) -> Host {
        let host = self.machines.len();
        let name = Some(Name::lossy(&format!("n{host}")));
        let lease = match self.has_mixed_leases {
            true => Duration::from_secs(self.dice.choose(&MIXED_LEASES)),
            false => LEASE,
        };
        let config = Config { name, lease, remind_after: REMIND_AFTER, ..Default::default() };
        self.machines.push(Machine { config, ..Default::default() });
        self.start(host, Disk::empty_store());
        host
    }

    pub(super) fn boot(&mut self, host: Host) {
        if self.machines[host].run.is_none() {
            self.note(host, format_args!("starts"));
            let store = self.machines[host].take_store();
            self.start(host, store);
        }
    }

    pub(super) fn start(&mut self, host: Host, store: Store) {
        let config = Config { seed: self.dice.secret(), ..self.machines[host].config.clone() };
        let run = self.serial();
        let machine = &mut self.machines[host];
        machine.disk.mend(&store);
        machine.last_event = store.events().last().unwrap_or(0);
        (machine.run, machine.started) = (Some(run), self.now);
        machine.resumes_at = self.now;
        let hub = Hub::open(store, config, machine.clocks(self.now));
        machine.hub = Some(hub.unwrap_or_else(|error| fail!("a node starts", "n{host}: {error}")));
        self.step(host);
    }

    /// Ends the node at once, as `kill -9` does. Its tabs go on.
    pub fn crash(&mut self, host: Host, downtime: Duration) {
        let machine = &mut self.machines[host];
        if machine.run.take().is_none() {
            return;
        }
        (machine.planned, machine.fuse) = (None, None);
        machine.inbox.clear();
        self.note(host, format_args!("CRASHES, for {downtime:.1?}"));
        self.drop_clients(host);
        self.stop_network(host);
        self.leave_keepers(host);
        let until = self.fault_for(downtime);
        self.at(until, host, Event::Boot);
    }

    /// Crashes the node after its next few effects, wherever in a step that falls.
    pub fn light_fuse(&mut self, host: Host, effects: u64, downtime: Duration) {
        self.machines[host].fuse = Some((effects, downtime));
    }

    /// Takes back the faults that wait for their moment.
    pub fn disarm(&mut self) {
        for machine in &mut self.machines {
            (machine.fuse, machine.disk.failing_commits, machine.disk.loses_power) =
                (None, 0, false);
        }
        self.keepers.values_mut().for_each(|keeper| keeper.trap = None);
    }

    /// Suspends the whole machine.
    pub fn sleep(&mut self, host: Host, length: Duration) {
        self.note(host, format_args!("SLEEPS for {length:.1?}"));

        self.machines[host].wakes_at = self.now + length;
        self.pause(host, length);
    }

    /// Stops the node alone, as SIGSTOP does. Its tabs go on.
    pub fn freeze(&mut self, host: Host, length: Duration) {
        self.note(host, format_args!("is STOPPED for {length:.1?}"));
        self.pause(host, length);
    }

    fn pause(&mut self, host: Host, length: Duration) {
        let until = self.fault_for(length);
        self.machines[host].resumes_at = until.max(self.machines[host].resumes_at);
        self.fall_silent(host, length);
    }

    pub fn set_skew(&mut self, host: Host, millis: i64) {
        self.note(host, format_args!("has its CLOCK set {millis:+} ms from true"));
        self.machines[host].skew = millis;
    }

    pub fn tell(&mut self, host: Host, input: Input) {
        self.machines[host].inbox.push(input);
        let soon = self.now + self.dice.millis(0..1);
        self.plan_step(host, soon);
    }

    /// Tells the present run of the node, if it is still there by then.
    pub(super) fn tell_after(&mut self, delay: Duration, host: Host, input: Input) {
        if let Some(run) = self.machines[host].run {
            self.at(self.now + delay, host, Event::Tell { run, input: Box::new(input) });
        }
    }

    fn plan_step(&mut self, host: Host, at: Duration) {
        if self.machines[host].planned.is_none_or(|(planned, _)| at < planned) {
            let plan = self.serial();
            self.machines[host].planned = Some((at, plan));
            self.at(at, host, Event::Step { plan });
        }
    }

    pub(super) fn planned_step(&mut self, host: Host, plan: u64) {
        let machine = &mut self.machines[host];
        if machine.planned.take_if(|(_, planned)| *planned == plan).is_none() {
            return;
        }
        match machine.resumes_at {
            later if later > self.now => self.plan_step(host, later),
            _ => self.step(host),
        }
    }

    pub(super) fn step(&mut self, host: Host) {
        let machine = &mut self.machines[host];
        let (now, inputs) = (machine.clocks(self.now), mem::take(&mut machine.inbox));
        let hub = machine.hub.as_mut().expect("a machine is made with its hub");
        let is_asked = inputs.iter().any(|input| matches!(input, Input::Request { .. }));
        let before =
            (machine.disk.loses_power && is_asked).then(|| Disk::copy(hub.replica().store()));
        machine.disk.before_step(hub.replica().store(), self.now);
        let idle = inputs.is_empty();
        let effects = hub.step(now, inputs);
        let effects = effects.unwrap_or_else(|error| fail!("a node runs", "n{host}: {error}"));
        check!(
            matches!(effects.first(), Some(Effect::Flush)),
            "nothing accepted is lost",
            "n{host} acted before its flush"
        );
        if let Some(before) = before {
            return self.lose_power(host, before);
        }
        let pause = hub.next_wake().map(|wake| wake.saturating_sub(now.steady));
        machine.steps += 1;
        machine.planned = None;
        machine.spins = if idle && pause == Some(Duration::ZERO) { machine.spins + 1 } else { 0 };
        check!(machine.spins < SPIN, "everything settles", "n{host} asks to be woken without end");
        if let Some(at) = pause.and_then(|pause| self.now.checked_add(pause)) {
            self.plan_step(host, at);
        }
        self.note_key(host);
        self.follow_events(host);
        self.perform(host, effects);
        self.observe(Observation::Stepped { host });
    }

    fn follow_events(&mut self, host: Host) {
        let log = self.replica(host).store().events();
        let events = log.after(self.machines[host].last_event, usize::MAX >> 1);
        for tabmesh_protocol::Event { cursor, what, .. } in
            events.expect("the event log can be read")
        {
            self.machines[host].last_event = cursor;
            self.detail(host, format_args!("event {}", Brief(&what)));
            self.observe(Observation::Event { host, what });
        }
    }

    pub(super) fn perform(&mut self, host: Host, effects: Vec<Effect>) {
        if let Some(log) = &mut self.machines[host].effects {
            log.extend(effects.iter().map(|effect| (self.now, effect.clone())));
        }
        let mut effects = effects.into_iter();
        while effects.len() > 0 {
            match &mut self.machines[host].fuse {
                &mut Some((0, downtime)) => {
                    self.count("crash between effects");
                    effects.for_each(|effect| self.swallow(host, effect));
                    return self.crash(host, downtime);
                }
                Some((left, _)) => *left -= 1,
                None => {}
            }
            match effects.next() {
                Some(Effect::Respond(client, response)) => self.respond(host, client, response),
                Some(Effect::Network(plan)) => self.follow_plan(host, plan),
                Some(Effect::Send(peer, frame)) => self.send(host, peer, frame),
                Some(Effect::ResetLink(peer)) => self.reset_link(host, peer),
                Some(Effect::JoinRequest { client, ticket, request }) => {
                    self.request_join(host, client, &ticket, request)
                }
                Some(Effect::Launch(launch)) => self.launch(host, &launch),
                Some(Effect::Watch(tab)) => self.watch(host, tab),
                Some(Effect::Order(tab, order)) => self.order(tab, order),
                Some(Effect::Discard(tab)) => self.discard(tab),
                Some(Effect::SaveRecoveryFile(recovery_file)) => {
                    self.machines[host].recovery_file = Some(*recovery_file)
                }
                _ => {}
            }
        }
    }
}
