//! One link, from its first frame to what is remembered of it afterwards.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::EventKind;
use tabmesh_sync::{self as sync, Lane, Local, NodeId, Record};

use super::Peers;
use crate::hub::{
    context::Context,
    event::Event,
    io::Effect,
    notices,
    validate::clip,
    wire::{Frame, MAX_TEXT},
};

const RUNS_KEPT: usize = 8;
/// Two copies of a home take each other's links far more often than this.
const TWIN_MEMORY: Duration = Duration::from_secs(60);
const TWIN_WARNING: &str = "two copies of this node's home are running, so its claims are not \
    confirmed; on the machine that is the copy, run `tabmesh leave --copy`";
const SEEN: Local<Seen> = Local::new("seen");

/// What is remembered of a peer between links.
#[derive(Default, Serialize, Deserialize)]
struct Seen {
    version: Option<String>,
    /// How many of our records it holds.
    confirmed: BTreeMap<Lane, u64>,
}

impl Peers {
    pub fn handle_link_up(&mut self, cx: &mut Context, peer: NodeId) -> sync::Result<()> {
        if !self.is_peer(cx, peer) {
            return Ok(());
        }
        self.links.insert(peer, None);
        self.incompatible.remove(&peer);
        self.disowning.remove(&peer);
        self.exchange.handle_link_up(&cx.replica, peer);
        let version = env!("CARGO_PKG_VERSION").into();
        cx.send(peer, &Frame::Hello { run: cx.run, version, wall: cx.now.wall });
        announce(cx, peer, true)
    }

    pub fn handle_link_down(&mut self, cx: &mut Context, peer: NodeId) -> sync::Result<()> {
        if self.links.remove(&peer).is_none() {
            return Ok(());
        }
        SEEN.of(peer).set(cx.store(), &self.seen(cx, peer)?)?;
        self.exchange.handle_link_down(peer);
        self.denials.forget(peer);
        announce(cx, peer, false)
    }

    pub fn handle_incompatible(&mut self, peer: NodeId, is_behind: bool) {
        self.incompatible.insert(peer, is_behind);
    }

    pub fn handle_twin(&mut self, cx: &mut Context, run: u64) -> sync::Result<()> {
        if run != cx.run || self.twin_until.replace(cx.now.steady + TWIN_MEMORY).is_some() {
            return Ok(());
        }
        cx.publish(Event::Twin);
        let text = format!("On {}, {TWIN_WARNING}.", cx.names().here());
        notices::tell_operator(cx, &("twin", cx.run), text)
    }

    pub fn handle_disowned(&mut self, peer: NodeId) {
        self.disowning.insert(peer);
    }

    pub fn handle_hello(
        &mut self,
        cx: &mut Context,
        peer: NodeId,
        run: u64,
        version: &str,
        wall: u64,
    ) -> sync::Result<()> {
        self.links.insert(peer, wall.checked_signed_diff(cx.now.wall));
        let seen = Seen { version: Some(clip(version, MAX_TEXT)), ..self.seen(cx, peer)? };
        SEEN.of(peer).set(cx.store(), &seen)?;
        self.note_run(cx, peer, run)
    }

    pub fn handle_sync(
        &mut self,
        cx: &mut Context,
        peer: NodeId,
        frame: sync::Frame,
    ) -> sync::Result<()> {
        self.exchange.handle_frame(&mut cx.replica, peer, frame)
    }

    /// New links repeat whatever was said on the old ones.
    pub fn reset_links(&self, cx: &mut Context) {
        self.ids(cx).for_each(|peer| cx.effect(Effect::ResetLink(peer)));
    }

    /// Sends the records that this step has `written`, and whatever else peers lack.
    pub fn transmit(&mut self, cx: &mut Context, written: Vec<Record>) -> sync::Result<()> {
        if let Some(peer) = self.removing.take().filter(|peer| self.draining.contains_key(peer)) {
            for record in written.iter().filter(|record| record.journal().lane == Lane::MEMBERS) {
                cx.send(peer, &Frame::Sync(sync::Frame::Push(record.clone())));
            }
        }
        for (peer, frame) in self.exchange.poll_transmit(&cx.replica, written, cx.now.steady)? {
            cx.send(peer, &Frame::Sync(frame));
        }
        Ok(())
    }

    /// Records of ours that `peer` is not known to hold, in the lanes given.
    pub fn backlog(
        &self,
        cx: &Context,
        peer: NodeId,
        counts: fn(Lane) -> bool,
    ) -> sync::Result<u64> {
        let (journals, confirmed) = (cx.replica.journals(), self.seen(cx, peer)?.confirmed);
        let own = journals.of(cx.me()).filter(|journal| counts(journal.lane));
        let held = |lane| confirmed.get(&lane).copied().unwrap_or(0);
        Ok(own.map(|own| journals.length(own).saturating_sub(held(own.lane))).sum())
    }

    /// How far every member is known to hold each of our journals. `None` if there is no other.
    pub fn held_by_all(&self, cx: &Context) -> sync::Result<Option<BTreeMap<Lane, u64>>> {
        let mut least: Option<BTreeMap<Lane, u64>> = None;
        for peer in self.ids(cx) {
            let confirmed = self.seen(cx, peer)?.confirmed;
            for (lane, seq) in least.get_or_insert_with(|| confirmed.clone()) {
                *seq = confirmed.get(lane).map_or(0, |held| *held.min(seq));
            }
        }
        Ok(least)
    }

    /// Whether a peer has said, on its present link, that it holds all that we have written.
    pub fn is_up_to_date(&self, cx: &Context, peer: NodeId) -> sync::Result<bool> {
        Ok(self.exchange.confirmed(peer).is_some() && self.backlog(cx, peer, |_| true)? == 0)
    }

    pub fn version(&self, cx: &Context, peer: NodeId) -> sync::Result<Option<String>> {
        Ok(self.seen(cx, peer)?.version)
    }

    pub fn warnings(&self, cx: &Context) -> Vec<String> {
        let names = cx.names();
        let disowning =
            self.disowning.iter().filter(|&&it| self.is_peer(cx, it) && names.is_member());
        let disowning = disowning.map(|&peer| {
            format!(
                "{} does not count this node as a member, and takes no mail from it; \
                 unless this node has only just joined, it was removed, \
                 and `tabmesh leave --force` makes it a mesh of its own",
                names.node(peer)
            )
        });
        let cloned = self.cloned.iter().map(|&peer| clone_warning(cx, peer));
        let incompatible = self.incompatible.iter().filter(|(it, _)| self.is_peer(cx, **it));
        let incompatible = incompatible.map(|(&peer, &is_behind)| {
            let (name, here) = (names.node(peer), names.here());
            let (older, newer) = if is_behind { (name, here) } else { (here, name) };
            format!(
                "{older} runs an older tabmesh than {newer}, so the two do not link and their mail \
                waits; upgrade tabmesh on {older}, and run `tabmesh restart` there"
            )
        });
        let twin = self.twin_until.map(|_| TWIN_WARNING.into());
        disowning.chain(cloned).chain(twin).chain(incompatible).collect()
    }

    /// A restart never brings an earlier run back, so one that returns shows a second copy.
    fn note_run(&mut self, cx: &mut Context, peer: NodeId, run: u64) -> sync::Result<()> {
        let runs = self.runs.entry(peer).or_default();
        if runs.last() == Some(&run) {
            return Ok(());
        }
        let has_returned = runs.contains(&run);
        runs.push(run);
        runs.drain(..runs.len().saturating_sub(RUNS_KEPT));
        if !has_returned {
            self.cloned.remove(&peer);
            return Ok(());
        }
        cx.send(peer, &Frame::Twin { run });
        if self.cloned.insert(peer) {
            notices::tell_operator(cx, &("twin", cx.me(), peer, cx.run), clone_warning(cx, peer))?;
        }
        Ok(())
    }

    fn seen(&self, cx: &Context, peer: NodeId) -> sync::Result<Seen> {
        let mut seen = SEEN.of(peer).get_or_default(cx.store())?;
        if let Some(confirmed) = self.exchange.confirmed(peer) {
            seen.confirmed.clone_from(confirmed);
        }
        Ok(seen)
    }
}

fn announce(cx: &mut Context, peer: NodeId, online: bool) -> sync::Result<()> {
    let name = cx.names().node(peer);
    tracing::info!(peer = name, online, "link");
    let affected = cx.replica.agents().current().filter(|agent| agent.place_on(peer).is_some());
    cx.mark_all_dirty(Vec::from_iter(affected.map(|agent| agent.id)));
    cx.publish(Event::Link { peer, is_up: online });
    cx.emit(&EventKind::Peer { name, online })
}

fn clone_warning(cx: &Context, peer: NodeId) -> String {
    let name = cx.names().node(peer);
    format!(
        "two copies of {name}'s home are running; on the machine that is the copy, run \
        `tabmesh leave --copy`"
    )
}
