//! Replication: keeping journals level with those of connected peers.
//!
//! A node pushes its own records as it commits them. Everything else is pulled: a peer says
//! which tips it holds, and we ask for those that we lack, each journal from one peer at a
//! time, so that a record crosses to a node about once. Tips are announced when a link comes
//! up, and later only to a journal's author and to peers that have no link to it. That is
//! how mail is forwarded, and why a full mesh does not echo every message.

mod contents;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub(crate) use contents::forget_asked;
use serde::{Deserialize, Serialize};

use crate::{Journal, Lane, NodeId, Record, Replica, Result, Tip, journal::MAX_TIPS};

/// Announcements gather for this long.
const ANNOUNCE_DELAY: Duration = Duration::from_millis(20);
/// A peer that takes longer to answer is asked nothing for as long again, so others get a turn.
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);
/// The roster says who may speak for whom, and part of it can mislead, so other journals wait for it. They
/// wait no longer than this, since it may have been asked of a peer that is slow.
const ROSTER_FIRST: Duration = Duration::from_secs(1);
/// An answer ends with the record that passes this many bytes.
const BATCH_BYTES: usize = 256 << 10;
/// Requests in flight to one peer: in one lane, and in all.
const LANE_WINDOW: usize = 4;
const PEER_WINDOW: usize = 12;
/// The most journals, and the most links, remembered for one peer.
const MAX_CLAIMS: usize = 1 << 12;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Frame {
    /// The sender's tips for some journals, and the links that it has gained or lost.
    Announce { tips: Vec<(Journal, Vec<Tip>)>, links: Vec<(NodeId, bool)> },
    /// A record that the sender has just written.
    Push(Record),
    /// Asks for the way to `tip` from the last of `have` that lies on it.
    Want { journal: Journal, tip: Tip, have: Vec<Tip> },
    /// The start of that way.
    Records { journal: Journal, records: Vec<Record> },
    /// Asks for whatever contents the receiver holds of these records.
    WantContents(Vec<(Journal, Tip)>),
    /// For the first so many of those.
    Contents { answered: usize, records: Vec<Record> },
}

#[derive(Default)]
struct Peer {
    /// It has sent its first announcement, which is complete.
    greeted: bool,
    /// Tips that it holds and we may lack.
    offers: BTreeMap<Journal, Vec<Tip>>,
    /// Other parents of records that it has sent, which we need before those.
    parents: BTreeMap<Journal, Vec<Tip>>,
    contents: contents::Asker,
    /// How far it holds each of our own journals.
    confirmed: BTreeMap<Lane, u64>,
    links: BTreeSet<NodeId>,
    /// What to tell it at the next announcement.
    untold_tips: BTreeSet<Journal>,
    untold_links: BTreeMap<NodeId, bool>,
    /// Requests answered since the last poll.
    served: usize,
    /// It has been slow to answer, and is left alone until then.
    rests_until: Option<Duration>,
    /// It offers some of the roster that we lack.
    is_ahead_in_roster: bool,
    /// Until then, it is asked for no other journal.
    roster_first_until: Option<Duration>,
}

struct Fetch {
    peer: NodeId,
    tip: Tip,
    deadline: Duration,
    /// The tip is past what may be stored, so only the start of the way there is of use.
    is_partial: bool,
}

/// Times are durations since any fixed moment.
#[derive(Default)]
pub struct Exchange {
    peers: BTreeMap<NodeId, Peer>,
    fetches: BTreeMap<Journal, Fetch>,
    /// Where each unfinished fetch has got to. On a fork, landmarks alone could lead a peer
    /// to send the same batch for ever.
    progress: BTreeMap<Journal, Tip>,
    /// The authors of whom [`Exchange::handle_roster_change`] has taken account.
    introduced: BTreeSet<NodeId>,
    announce_at: Option<Duration>,
    outbox: Vec<(NodeId, Frame)>,
}

impl Exchange {
    pub fn handle_link_up(&mut self, replica: &Replica, id: NodeId) {
        let journals = replica.journals();
        let shared = journals.all().filter(|&journal| replica.shares(journal));
        let tips = shared.map(|journal| (journal, journals.tips(journal))).collect();
        let links = self.peers.keys().map(|&other| (other, true)).collect();
        self.outbox.push((id, Frame::Announce { tips, links }));
        self.tell_link(id, true);
        self.peers.insert(id, Peer::default());
    }

    pub fn handle_link_down(&mut self, id: NodeId) {
        self.peers.remove(&id);
        self.fetches.retain(|_, fetch| fetch.peer != id);
        self.outbox.retain(|(to, _)| *to != id);
        self.tell_link(id, false);
    }

    fn tell_link(&mut self, id: NodeId, up: bool) {
        for peer in self.peers.values_mut() {
            peer.untold_links.insert(id, up);
        }
    }

    pub fn handle_frame(
        &mut self,
        replica: &mut Replica,
        from: NodeId,
        frame: Frame,
    ) -> Result<()> {
        let Some(peer) = self.peers.get_mut(&from) else { return Ok(()) };
        match frame {
            Frame::Announce { tips, links } => {
                peer.greeted = true;
                for (journal, tips) in tips {
                    if journal.author == replica.me() && journal.lane < Lane::LIMIT {
                        peer.confirmed.insert(
                            journal.lane,
                            tips.iter().map(|tip| tip.seq).max().unwrap_or(0),
                        );
                    }
                    peer.offer(journal, tips);
                }
                for (node, up) in links {
                    if up && peer.links.len() < MAX_CLAIMS {
                        peer.links.insert(node);
                    } else if peer.links.remove(&node) {
                        // It may have missed the last of what that node pushed.
                        peer.untold_tips.extend(replica.journals().of(node));
                    }
                }
            }
            Frame::Push(record) => {
                let (journal, tip, previous) = (record.journal(), record.tip(), record.previous());
                if replica.receive(&[record])? {
                    self.advanced(replica, journal, from);
                } else {
                    let mut tips = peer.offers.remove(&journal).unwrap_or_default();
                    tips.retain(|&offered| Some(offered) != previous);
                    tips.insert(0, tip);
                    peer.offer(journal, tips);
                }
            }
            Frame::Want { journal, tip, mut have } if peer.served < 2 * PEER_WINDOW => {
                peer.served += 1;
                have.truncate(MAX_TIPS * 32);
                let mut records = Vec::new();
                if replica.shares(journal) {
                    records = replica.journals().between(
                        replica.store(),
                        journal,
                        &have,
                        tip,
                        BATCH_BYTES,
                    )?;
                }
                self.outbox.push((from, Frame::Records { journal, records }));
            }
            Frame::WantContents(wanted) if peer.served < 2 * PEER_WINDOW => {
                peer.served += 1;
                self.outbox.push((from, contents::answer(replica, &wanted)?));
            }
            Frame::Want { .. } | Frame::WantContents(_) => {}
            Frame::Contents { answered, records } => {
                peer.contents.handle_answer(replica, from, answered, &records)?
            }
            Frame::Records { journal, records } => {
                let awaited = self.fetches.get(&journal).is_some_and(|fetch| fetch.peer == from);
                if !awaited {
                    // On a link so slow that every answer is late, this is the only progress.
                    if peer.rests_until.take().is_some() && replica.receive(&records)? {
                        self.advanced(replica, journal, from);
                    }
                    return Ok(());
                }
                self.handle_answer(replica, from, journal, &records)?;
            }
        }
        Ok(())
    }

    fn handle_answer(
        &mut self,
        replica: &mut Replica,
        from: NodeId,
        journal: Journal,
        mut records: &[Record],
    ) -> Result<()> {
        let is_partial = self.fetches.get(&journal).is_some_and(|fetch| fetch.is_partial);
        while let [earlier @ .., last] = records
            && is_partial
            && !replica.accepts(journal, last.tip())?
        {
            records = earlier;
        }
        let last = records.last().filter(|last| last.journal() == journal).map(Record::tip);
        let Some(last) = last.filter(|last| self.progress.get(&journal) != Some(last)) else {
            self.give_up(journal);
            return Ok(());
        };
        if replica.receive(records)? {
            self.progress.insert(journal, last);
        } else if !replica.accepts(journal, last)? {
            // Its author has been removed meanwhile. The offer keeps until some member vouches.
        } else if let Some(parent) = lacking_parent(replica, journal, records)?
            && let Some(parents) =
                self.peers.get_mut(&from).map(|it| it.parents.entry(journal).or_default())
            && parents.len() < MAX_TIPS
        {
            parents.push(parent);
        } else {
            self.give_up(journal);
            return Ok(());
        }
        self.fetches.remove(&journal);
        self.advanced(replica, journal, from);
        Ok(())
    }

    /// Notes who should hear that a journal has grown.
    fn advanced(&mut self, replica: &Replica, journal: Journal, source: NodeId) {
        // A peer's link to the author is no help if the author itself lacked these records,
        // which is so for our own, and may be so for any on a fork.
        let to_all =
            journal.author == replica.me() || replica.journals().branches(journal).len() > 1;
        for (&id, peer) in &mut self.peers {
            if id == journal.author
                || id != source && (to_all || !peer.links.contains(&journal.author))
            {
                peer.untold_tips.insert(journal);
            }
        }
    }

    /// Stops believing that the peer we asked holds the tip that we asked for.
    fn give_up(&mut self, journal: Journal) {
        if let Some(fetch) = self.fetches.remove(&journal)
            && let Some(peer) = self.peers.get_mut(&fetch.peer)
        {
            // Without a parent, what it offers is of no use.
            let lacks_a_parent =
                peer.parents.remove(&journal).is_some_and(|it| it.contains(&fetch.tip));
            peer.offers
                .entry(journal)
                .or_default()
                .retain(|&tip| tip != fetch.tip && !lacks_a_parent);
        }
    }

    /// The frames to send after a commit that returned `written`.
    pub fn poll_transmit(
        &mut self,
        replica: &Replica,
        written: Vec<Record>,
        now: Duration,
    ) -> Result<Vec<(NodeId, Frame)>> {
        for record in written {
            self.outbox.extend(self.peers.keys().map(|&id| (id, Frame::Push(record.clone()))));
        }
        self.peers.values_mut().for_each(|peer| peer.served = 0);
        self.request(replica, now)?;
        for (&id, peer) in self.peers.iter_mut().filter(|(_, peer)| peer.greeted) {
            self.outbox.extend(peer.contents.poll(replica, id, now)?.map(|frame| (id, frame)));
        }
        self.announce(replica, now);
        Ok(std::mem::take(&mut self.outbox))
    }

    /// When to poll again, if nothing happens sooner.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let rests = self
            .peers
            .values()
            .flat_map(|it| [it.rests_until, it.roster_first_until, it.contents.deadline()])
            .flatten();
        self.fetches.values().map(|fetch| fetch.deadline).chain(rests).chain(self.announce_at).min()
    }

    fn request(&mut self, replica: &Replica, now: Duration) -> Result<()> {
        for (_, late) in self.fetches.extract_if(.., |_, fetch| fetch.deadline <= now) {
            self.peers.entry(late.peer).and_modify(|it| it.rests_until = Some(now + FETCH_TIMEOUT));
        }
        let deadline = now + FETCH_TIMEOUT;
        for (&id, peer) in &mut self.peers {
            peer.rests_until.take_if(|until| *until <= now);
            peer.review_roster(replica, now)?;
            if peer.offers.is_empty() || peer.rests_until.is_some() {
                continue;
            }
            let asked = self.fetches.iter().filter(|(_, fetch)| fetch.peer == id);
            let mut lanes: Vec<_> = asked.map(|(journal, _)| journal.lane).collect();
            for (&journal, tips) in &mut peer.offers {
                // An offer from an author whose admission we have yet to read is kept for later.
                if self.fetches.contains_key(&journal) || !replica.shares(journal) {
                    continue;
                }
                if peer.roster_first_until.is_some() && !journal.lane.is_roster() {
                    continue;
                }
                let parents = peer.parents.entry(journal).or_default();
                let next =
                    [next_wanted(replica, journal, parents)?, next_wanted(replica, journal, tips)?];
                if let Some(tip) = next.into_iter().flatten().next()
                    && lanes.len() < PEER_WINDOW
                    && lanes.iter().filter(|&&lane| lane == journal.lane).count() < LANE_WINDOW
                {
                    let mut have = Vec::from_iter(self.progress.get(&journal).copied());
                    have.extend(replica.journals().landmarks(replica.store(), journal)?);
                    lanes.push(journal.lane);
                    self.fetches
                        .insert(journal, Fetch { peer: id, tip, deadline, is_partial: false });
                    self.outbox.push((id, Frame::Want { journal, tip, have }));
                }
            }
            peer.offers.retain(|_, tips| !tips.is_empty());
            peer.parents.retain(|_, tips| !tips.is_empty());
        }
        self.request_admissions(replica, deadline)
    }

    /// A peer offers only its tips. If nothing that is on its way can vouch for a removed node's, this
    /// asks for one all the same, to get the part that has been vouched for.
    fn request_admissions(&mut self, replica: &Replica, deadline: Duration) -> Result<()> {
        if self.fetches.keys().any(|journal| journal.lane == Lane::MEMBERS) {
            return Ok(());
        }
        for (&id, peer) in self.peers.iter().filter(|(_, peer)| peer.rests_until.is_none()) {
            for (&journal, tips) in &peer.offers {
                if let Some(&tip) = tips.last()
                    && !replica.accepts(journal, tip)?
                    && replica.lacks_admissions(journal)?
                {
                    let mut have = Vec::from_iter(self.progress.get(&journal).copied());
                    have.extend(replica.journals().landmarks(replica.store(), journal)?);
                    self.fetches
                        .insert(journal, Fetch { peer: id, tip, deadline, is_partial: true });
                    self.outbox.push((id, Frame::Want { journal, tip, have }));
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn announce(&mut self, replica: &Replica, now: Duration) {
        let has_news = |peer: &Peer| !peer.untold_tips.is_empty() || !peer.untold_links.is_empty();
        if !self.peers.values().any(has_news) {
            self.announce_at = None;
        } else if *self.announce_at.get_or_insert(now + ANNOUNCE_DELAY) <= now {
            self.announce_at = None;
            for (&id, peer) in self.peers.iter_mut().filter(|(_, peer)| has_news(peer)) {
                let journals = std::mem::take(&mut peer.untold_tips)
                    .into_iter()
                    .filter(|&j| replica.shares(j));
                let tips =
                    journals.map(|journal| (journal, replica.journals().tips(journal))).collect();
                let links = std::mem::take(&mut peer.untold_links).into_iter().collect();
                self.outbox.push((id, Frame::Announce { tips, links }));
            }
        }
    }

    /// Announces journals that we held before their authors were known to be members, as
    /// when a node comes back to a mesh that it had left.
    pub fn handle_roster_change(&mut self, replica: &Replica) {
        for member in replica.members().ever().filter(|member| self.introduced.insert(member.id)) {
            for peer in self.peers.values_mut() {
                peer.untold_tips.extend(replica.journals().of(member.id));
            }
        }
    }

    /// How far a connected peer is known to hold each of our own journals.
    pub fn confirmed(&self, id: NodeId) -> Option<&BTreeMap<Lane, u64>> {
        self.peers.get(&id).filter(|peer| peer.greeted).map(|peer| &peer.confirmed)
    }

    /// About how many records connected peers hold that we lack, in the journals given.
    pub fn missing(&self, replica: &Replica, counts: impl Fn(Journal) -> bool) -> u64 {
        let mut missing = BTreeMap::new();
        for (&journal, tips) in self.peers.values().flat_map(|peer| &peer.offers) {
            if counts(journal) && replica.shares(journal) {
                // Offers that have been met are cleared only at the next poll.
                let is_lacked = |tip| {
                    matches!(replica.holds(journal, tip), Ok(false))
                        && (matches!(replica.accepts(journal, tip), Ok(true))
                            || matches!(replica.lacks_admissions(journal), Ok(true)))
                };
                let lacked = tips.iter().filter(|&&tip| is_lacked(tip));
                let length = replica.journals().length(journal);
                let ahead = lacked.map(|tip| tip.seq.saturating_sub(length).max(1));
                let most = missing.entry(journal).or_default();
                *most = ahead.fold(*most, u64::max);
            }
        }
        missing.into_values().fold(0, u64::saturating_add)
    }
}

/// Drops the tips that we hold, and gives the last of the others that we may take.
fn next_wanted(replica: &Replica, journal: Journal, tips: &mut Vec<Tip>) -> Result<Option<Tip>> {
    for index in (0..tips.len()).rev() {
        if replica.holds(journal, tips[index])? {
            tips.remove(index);
        } else if replica.accepts(journal, tips[index])? {
            return Ok(Some(tips[index]));
        }
    }
    Ok(None)
}

/// The other parent for want of which a run could be stored only in part.
fn lacking_parent(replica: &Replica, journal: Journal, records: &[Record]) -> Result<Option<Tip>> {
    for record in records.iter().filter(|record| record.body().parents.len() > 1) {
        for &parent in &record.body().parents[1..] {
            if !replica.holds(journal, parent)? {
                return Ok(Some(parent).filter(|_| record.is_signed()));
            }
        }
    }
    Ok(None)
}

impl Peer {
    fn review_roster(&mut self, replica: &Replica, now: Duration) -> Result<()> {
        let mut is_ahead = false;
        for (&journal, tips) in self.offers.iter_mut().filter(|(it, _)| it.lane.is_roster()) {
            is_ahead |= replica.shares(journal) && next_wanted(replica, journal, tips)?.is_some();
        }
        if is_ahead && !self.is_ahead_in_roster {
            self.roster_first_until = Some(now + ROSTER_FIRST);
        }
        self.is_ahead_in_roster = is_ahead;
        self.roster_first_until.take_if(|until| !is_ahead || *until <= now);
        Ok(())
    }

    fn offer(&mut self, journal: Journal, mut tips: Vec<Tip>) {
        tips.truncate(MAX_TIPS);
        if journal.lane < Lane::LIMIT
            && (self.offers.len() < MAX_CLAIMS || self.offers.contains_key(&journal))
        {
            self.offers.insert(journal, tips);
        }
    }
}
