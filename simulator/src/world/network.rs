//! Links as the network layer gives them: one for each pair of nodes that want each other,
//! ordered and lossless while it lasts, and noticed to have ended by each side in its own time.

use std::{collections::BTreeMap, fmt, time::Duration};

use bytes::Bytes;
use tabmesh_node::hub::{self, Input};
use tabmesh_sync::{self as sync, Journal, NodeId, roster::Contact};

use super::{Host, World};

/// A link whose peer has sent no packet for this long is down.
const SILENCE: Duration = Duration::from_secs(6);
const SLOWEST: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Network {
    /// Frames, and bytes in them, that nodes have sent.
    pub frames: u64,
    pub bytes: u64,
    /// Otherwise one hang-up in four is lost.
    pub hears_every_hang_up: bool,
    plans: BTreeMap<Host, hub::Network>,
    listening: BTreeMap<NodeId, Host>,
    /// Each direction of each live link.
    wires: BTreeMap<(Host, Host), Wire>,
    /// The link that each node was last told is up, for each peer.
    believed: BTreeMap<(Host, NodeId), u64>,
    /// When each node last gained or lost one.
    changed: BTreeMap<Host, Duration>,
    /// Until when nothing passes from one machine to another, and until when it is slow.
    cuts: BTreeMap<(Host, Host), Duration>,
    slow: BTreeMap<(Host, Host), Duration>,
    /// When the next dial between two machines is due.
    dials: BTreeMap<(Host, Host), Duration>,
    /// For a node that is slow to get one journal, the frames that have yet to reach it.
    withheld: BTreeMap<(Host, Journal), Vec<Input>>,
}

struct Wire {
    link: u64,
    opened: Duration,
    /// The key under which the sending end opened it.
    sender: NodeId,
    /// `None` stands for the news that the link is up.
    queue: std::collections::VecDeque<(Duration, Option<Bytes>)>,
}

/// Each happens at the machine that would notice it.
pub enum Event {
    Dial { peer: Host },
    Arrival { from: Host, link: u64 },
    Silence { peer: Host, link: u64 },
    Closed { peer: NodeId, link: u64 },
}

impl Network {
    pub fn plan(&self, host: Host) -> Option<&hub::Network> {
        self.plans.get(&host)
    }

    pub(super) fn host_of(&self, node: NodeId) -> Option<Host> {
        self.listening.get(&node).copied()
    }

    fn withholding(&mut self, host: Host, frame: &[u8]) -> Option<&mut Vec<Input>> {
        if self.withheld.is_empty() {
            return None;
        }
        let journal = match postcard::from_bytes(frame).ok()? {
            (1u8, sync::Frame::Push(record)) => record.journal(),
            (1, sync::Frame::Records { journal, .. }) => journal,
            _ => return None,
        };
        self.withheld.get_mut(&(host, journal))
    }

    fn wants(&self, host: Host, peer: NodeId) -> bool {
        self.plan(host).is_some_and(|plan| plan.members.iter().any(|(id, _)| *id == peer))
    }
}

impl World {
    pub(super) fn follow_plan(&mut self, host: Host, plan: Option<hub::Network>) {
        let identity = plan.as_ref().map(|plan| &plan.identity);
        if self.network.plan(host).map(|plan| &plan.identity) != identity {
            self.stop_network(host);
        }
        let Some(plan) = plan else { return };
        if self.network.plans.insert(host, plan).is_none() {
            self.network.listening.insert(self.replica(host).me(), host);
            self.announce_address(host, 0);
        }
        for peer in self.hosts() {
            match self.network.wires.get(&(peer, host)) {
                Some(wire) if !self.network.wants(host, wire.sender) => self.drop_link(host, peer),
                Some(_) => {}
                None => self.dial_after(Duration::ZERO, host, peer),
            }
        }
    }

    fn announce_address(&mut self, host: Host, place: u64) {
        let addresses = vec![format!("n{host}.place{place}.test:8226")];
        self.tell(host, Input::Listening(Ok(Contact { addresses, ..Contact::default() })));
    }

    pub(super) fn stop_network(&mut self, host: Host) {
        self.network.plans.remove(&host);
        self.network.listening.retain(|_, at| *at != host);
        self.network.believed.retain(|(believer, _), _| *believer != host);
        self.network.changed.insert(host, self.now);
        self.hosts().for_each(|peer| self.drop_link(host, peer));
    }

    /// Since when frames have passed promptly both ways between two nodes, if they do.
    pub fn in_touch_since(&self, a: Host, b: Host) -> Option<Duration> {
        let slow = [(a, b), (b, a)].into_iter().filter_map(|pair| self.network.slow.get(&pair));
        let troubles = slow
            .map(|until| *until + SLOWEST)
            .chain([self.passable_at(a, b), self.passable_at(b, a)]);
        Some(troubles.fold(self.network.wires.get(&(a, b))?.opened, Duration::max))
    }

    /// A node and its peers, if since then they have all been in touch with each other and with
    /// no others, and have known it.
    pub fn group_of(&self, host: Host, since: Duration) -> Option<Vec<Host>> {
        let circle = |host: Host| {
            let in_touch =
                |&peer: &Host| self.in_touch_since(host, peer).is_some_and(|at| at <= since);
            let circle =
                Vec::from_iter(self.hosts().filter(|peer| *peer == host || in_touch(peer)));
            let believed = self.network.believed.keys().filter(|(believer, _)| *believer == host);
            let is_steady = self.network.changed.get(&host).is_none_or(|&at| at <= since);
            (is_steady && believed.count() + 1 == circle.len()).then_some(circle)
        };
        circle(host).filter(|group| group.iter().all(|&peer| circle(peer).as_ref() == Some(group)))
    }

    /// The machine moves to another network.
    pub fn roam(&mut self, host: Host) {
        if self.network.plans.contains_key(&host) {
            self.note(host, format_args!("ROAMS"));
            self.hosts().for_each(|peer| self.drop_link(host, peer));
            let place = self.serial();
            self.announce_address(host, place);
        }
    }

    /// Nothing passes in this one direction for a while.
    pub fn cut(&mut self, from: Host, to: Host, length: Duration) {
        let until = self.fault_for(length);
        let cut = self.network.cuts.entry((from, to)).or_default();
        *cut = until.max(*cut);
        self.expect_silence(from, to, length);
    }

    /// Frames take up to seconds, in this one direction, for a while.
    pub fn slow_down(&mut self, from: Host, to: Host, length: Duration) {
        let until = self.fault_for(length);
        self.network.slow.insert((from, to), until);
    }

    pub(super) fn fall_silent(&mut self, host: Host, length: Duration) {
        self.hosts().for_each(|peer| self.expect_silence(host, peer, length));
    }

    fn expect_silence(&mut self, from: Host, to: Host, length: Duration) {
        if let Some(wire) = self.network.wires.get(&(from, to)).filter(|_| length >= SILENCE) {
            self.network_at(self.now + SILENCE, to, Event::Silence { peer: from, link: wire.link });
        }
    }

    /// When a packet from one machine can next reach the node of another.
    pub(super) fn passable_at(&self, from: Host, to: Host) -> Duration {
        let cut = self.network.cuts.get(&(from, to)).copied().unwrap_or_default();
        cut.max(self.machines[from].resumes_at).max(self.machines[to].resumes_at)
    }

    pub(super) fn reset_link(&mut self, host: Host, peer: NodeId) {
        if let Some(peer) = self.network.host_of(peer) {
            self.drop_link(host, peer);
        }
    }

    /// `host` ends the link, with all that is on its way. The peer hears so, or times out.
    pub fn drop_link(&mut self, host: Host, peer: Host) {
        let heard = self.passable_at(host, peer) <= self.now
            && (self.network.hears_every_hang_up || !self.dice.one_in(4));
        let delay = if heard { self.dice.millis(0..20) } else { self.dice.millis(1_000..6_000) };
        for (from, to, delay) in [(host, peer, delay), (peer, host, Duration::ZERO)] {
            let Some(Wire { link, sender, .. }) = self.network.wires.remove(&(from, to)) else {
                return;
            };
            self.network_at(self.now + delay, to, Event::Closed { peer: sender, link });
        }
        let pause = self.dice.any_scale(1_000);
        self.dial_after(pause, host, peer);
    }

    fn dial_after(&mut self, pause: Duration, host: Host, peer: Host) {
        let (pair, at) = ((host.min(peer), host.max(peer)), self.now + pause);
        if host != peer && self.network.dials.get(&pair).is_none_or(|&due| due < self.now) {
            self.network.dials.insert(pair, at);
            self.network_at(at, pair.0, Event::Dial { peer: pair.1 });
        }
    }

    fn dial(&mut self, a: Host, b: Host) {
        self.network.dials.remove(&(a, b));
        let wanted = |by, host| self.network.wants(by, self.replica(host).me());
        if self.network.wires.contains_key(&(a, b)) || !wanted(a, b) || !wanted(b, a) {
            return;
        }
        let passable = self.passable_at(a, b).max(self.passable_at(b, a));
        if passable > self.now {
            let pause = passable - self.now + self.dice.any_scale(1_000);
            return self.dial_after(pause, a, b);
        }
        let link = self.serial();
        for (from, to) in [(a, b), (b, a)] {
            let (opened, sender) = (self.now, self.replica(from).me());
            let wire = Wire { link, opened, sender, queue: Default::default() };
            self.network.wires.insert((from, to), wire);
            self.put(from, to, None);
        }
    }

    pub(super) fn send(&mut self, host: Host, peer: NodeId, frame: Bytes) {
        // By the link and not by the key, which two copies of one home share.
        let Some(&link) = self.network.believed.get(&(host, peer)) else { return };
        let mut wires = self.network.wires.range((host, 0)..(host + 1, 0));
        if let Some((&(_, to), _)) = wires.find(|(_, wire)| wire.link == link) {
            self.network.frames += 1;
            self.network.bytes += frame.len() as u64;
            self.put(host, to, Some(frame));
        }
    }

    /// Sends a frame that this version of the hub would not, on each of a node's links.
    pub fn broadcast(&mut self, host: Host, frame: &'static [u8]) {
        for peer in self.hosts() {
            self.send(host, self.replica(peer).me(), Bytes::from_static(frame));
        }
    }

    pub(super) fn latency(&mut self, from: Host, to: Host) -> Duration {
        let slow = self.network.slow.get(&(from, to)).is_some_and(|&until| self.now < until);
        self.dice.millis(if slow { 100..SLOWEST.as_millis() as u64 } else { 1..5 })
    }

    fn put(&mut self, from: Host, to: Host, frame: Option<Bytes>) {
        let due = self.now + self.latency(from, to);
        let Some(wire) = self.network.wires.get_mut(&(from, to)) else { return };
        wire.queue.push_back((due, frame));
        if let (1, link) = (wire.queue.len(), wire.link) {
            self.network_at(due, to, Event::Arrival { from, link });
        }
    }

    fn arrive(&mut self, from: Host, to: Host, link: u64) {
        let passable = self.passable_at(from, to);
        while let Some(wire) = self.network.wires.get_mut(&(from, to)).filter(|w| w.link == link)
            && let Some(due) = wire.queue.front().map(|(due, _)| passable.max(*due))
        {
            if due > self.now {
                return self.network_at(due, to, Event::Arrival { from, link });
            }
            let peer = wire.sender;
            if let Some((_, Some(frame))) = wire.queue.pop_front() {
                self.detail(to, format_args!("from n{from}: {}", Shown(&frame)));
                match self.network.withholding(to, &frame) {
                    Some(frames) => frames.push(Input::Frame(peer, frame)),
                    None => self.tell(to, Input::Frame(peer, frame)),
                }
                continue;
            }
            if self.network.believed.insert((to, peer), link).is_some() {
                self.tell(to, Input::LinkDown(peer));
            }
            self.network.changed.insert(to, self.now);
            self.note(to, format_args!("has a link to n{from}"));
            self.tell(to, Input::LinkUp(peer));
        }
    }

    fn network_at(&mut self, time: Duration, host: Host, event: Event) {
        self.at(time, host, super::Event::Network(event));
    }

    pub(super) fn network_event(&mut self, host: Host, event: Event) {
        match event {
            Event::Dial { peer } => self.dial(host, peer),
            Event::Arrival { from, link } => self.arrive(from, host, link),
            Event::Silence { peer, link } => {
                if self.network.wires.get(&(peer, host)).is_some_and(|wire| wire.link == link) {
                    self.drop_link(host, peer);
                }
            }
            Event::Closed { peer, link } => {
                if self.network.believed.get(&(host, peer)) == Some(&link) {
                    self.network.believed.remove(&(host, peer));
                    self.network.changed.insert(host, self.now);
                    let name = self.replica(host).members().name(peer);
                    self.note(host, format_args!("loses its link to {name}"));
                    self.tell(host, Input::LinkDown(peer));
                }
            }
        }
    }
}

/// Faults that last until a story ends them.
#[cfg(test)]
impl World {
    /// Nothing passes between two machines, and both nodes know it at once.
    pub fn sever(&mut self, a: Host, b: Host) {
        self.note(a, format_args!("is SEVERED from n{b}"));
        for (from, to) in [(a, b), (b, a)] {
            self.network.cuts.insert((from, to), self.now + Duration::from_secs(1 << 30));
            if let Some(Wire { link, sender, .. }) = self.network.wires.remove(&(from, to)) {
                self.network_event(to, Event::Closed { peer: sender, link });
            }
        }
    }

    /// Ends every cut.
    pub fn reconnect(&mut self) {
        self.network.dials.clear();
        for (a, b) in std::mem::take(&mut self.network.cuts).into_keys() {
            self.dial_after(Duration::ZERO, a, b);
        }
    }

    /// A node hears of new records in one journal, but gets none, as behind a long fetch.
    pub fn withhold(&mut self, host: Host, author: Host, lane: sync::Lane) {
        self.note(host, format_args!("gets NO RECORDS of n{author} in {lane:?}"));
        let journal = Journal { lane, author: self.replica(author).me() };
        self.network.withheld.insert((host, journal), Vec::new());
    }

    pub fn pass_withheld(&mut self) {
        for ((host, _), frames) in std::mem::take(&mut self.network.withheld) {
            frames.into_iter().for_each(|frame| self.tell(host, frame));
        }
    }
}

/// A frame, with a digest so that two timelines differ if any byte does.
struct Shown<'a>(&'a [u8]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes, {:.8}", self.0.len(), blake3::hash(self.0).to_hex().as_str())?;
        match postcard::from_bytes::<(u8, sync::Frame)>(self.0) {
            Ok((1, frame)) => write!(f, ", {:.300}", format!("{frame:?}")),
            _ => Ok(()),
        }
    }
}
