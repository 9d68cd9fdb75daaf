//! `prune`, and the setting that does it daily. It goes a batch in each step, so mail keeps flowing.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::Duration,
};

use tabmesh_protocol::{
    Code,
    reply::{Kind, Pruned},
    request,
};
use tabmesh_sync::{
    self as sync, Lane, NodeId,
    mail::{Access, ChannelId, Party, Stage, Stored},
};

use super::{
    blobs, channels,
    context::Context,
    error::{Result, refuse},
    event::Event,
    io::{ClientId, Erasure, Response},
    outcome::Outcome,
    peers::Peers,
};

const BATCH: usize = 2_048;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// After the node's start, so that it first hears what its peers hold.
const FIRST: Duration = Duration::from_secs(30);

/// For the end of the job.
#[derive(Debug)]
pub struct Wait;

#[derive(Default)]
pub struct Pruning {
    job: Option<Job>,
    last_daily: Option<Duration>,
}

#[derive(Default)]
struct Job {
    call: request::Prune,
    client: Option<ClientId>,
    /// The last arrival that has been looked at.
    after: u64,
    report: Pruned,
}

impl Pruning {
    pub fn prune(&mut self, client: ClientId, call: &request::Prune) -> Result<Outcome<Wait>> {
        if self.job.is_some() {
            return refuse(Code::Conflict, "this node is pruning already", "try again in a minute");
        }
        self.job = Some(Job { call: call.clone(), client: Some(client), ..Job::default() });
        Ok(Outcome::Wait(Wait, Duration::MAX))
    }

    pub fn poll(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<()> {
        if let (None, Some(keep)) = (&self.job, cx.config.keep)
            && self.next_daily(cx) <= cx.now.steady
        {
            let before = cx.now.wall.saturating_sub(keep.as_millis() as u64);
            let call = request::Prune { before, dry_run: false };
            (self.job, self.last_daily) =
                (Some(Job { call, ..Job::default() }), Some(cx.now.steady));
        }
        if let Some(job) = &mut self.job
            && !job.advance(cx, peers)?
        {
            job.finish(cx)?;
            self.job = None;
        }
        Ok(())
    }

    pub fn next_wake(&self, cx: &Context) -> Option<Duration> {
        match self.job {
            Some(_) => Some(cx.now.steady),
            None => cx.config.keep.map(|_| self.next_daily(cx)),
        }
    }

    fn next_daily(&self, cx: &Context) -> Duration {
        self.last_daily.map_or(cx.started + FIRST, |last| last + DAY)
    }
}

impl Job {
    /// Returns whether there may be more.
    fn advance(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<bool> {
        let batch = cx.replica.mail().arrived_after(self.after, BATCH)?;
        let (is_full, mut dropped) = (batch.len() == BATCH, Vec::new());
        self.after = batch.last().map_or(self.after, |last| last.arrival);
        let mut judge = Judge { cx, sent: peers.held_by_all(cx)?, marks: BTreeMap::new() };
        for stored in batch.into_iter().filter(|it| it.message.sent_at < self.call.before) {
            if judge.is_unsent(&stored)? {
                self.report.unsent += 1;
            } else if judge.is_open(&stored)? {
                self.report.open += 1;
            } else {
                dropped.push(stored);
            }
        }
        self.report.messages += dropped.len() as u64;
        if !self.call.dry_run && !dropped.is_empty() {
            let freed = cx.replica.mail().prune(&dropped)?;
            blobs::erase(cx, Erasure { blobs: freed, saved: None })?;
        }
        Ok(is_full)
    }

    fn finish(&self, cx: &mut Context) -> sync::Result<()> {
        // Giving the room back rewrites the whole store, which is not worth doing daily for nothing.
        if !self.call.dry_run && (self.client.is_some() || self.report.messages > 0) {
            cx.replica.mail().finish_pruning(self.call.before)?;
            blobs::erase_orphans(cx)?;
            blobs::review_carried(cx)?;
            tracing::info!(messages = self.report.messages, "pruned");
        }
        if let Some(client) = self.client {
            cx.publish(Event::Answer(client, Response::ok(self.report)));
        }
        Ok(())
    }
}

/// A reader's aliases, and the Lamport counter up to which they have read.
type Mark = (Vec<Party>, u64);

/// Says what must stay.
struct Judge<'a> {
    cx: &'a Context,
    sent: Option<BTreeMap<Lane, u64>>,
    /// For one node's posts in a channel: how far each reader here has read them.
    marks: BTreeMap<(ChannelId, NodeId), Vec<Mark>>,
}

impl Judge<'_> {
    fn is_unsent(&self, stored: &Stored) -> sync::Result<bool> {
        let is_ours = stored.author == self.cx.me() && !stored.is_local;
        let Some(sent) = self.sent.as_ref().filter(|_| is_ours) else { return Ok(false) };
        let (journal, seq) = self.cx.replica.mail().record_of(stored)?;
        Ok(sent.get(&journal.lane).is_none_or(|&held| held < seq))
    }

    fn is_open(&mut self, stored: &Stored) -> sync::Result<bool> {
        Ok(match &stored.message.to {
            _ if stored.access == Access::Retracted => false,
            Party::Persona(_) => true,
            Party::Channel(channel) => {
                let mentions = self.cx.replica.mail().referring_to(stored.message.id)?;
                mentions.iter().any(|it| it.message.is_repeat() && is_undealt_with(it))
                    || stored.access == Access::Open && self.is_unread(channel, stored)?
            }
            // Another person's answer needs its question, to pass without consent.
            _ if stored.message.kind == Kind::Ask => {
                let answers = self.cx.replica.mail().referring_to(stored.message.id)?;
                is_undealt_with(stored) || answers.iter().any(is_undealt_with)
            }
            _ => is_undealt_with(stored),
        })
    }

    fn is_unread(&mut self, channel: &ChannelId, post: &Stored) -> sync::Result<bool> {
        let marks = match self.marks.entry((channel.clone(), post.author)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(marks(self.cx, channel, post.author)?),
        };
        Ok(marks
            .iter()
            .any(|(reader, mark)| *mark < post.clock && !reader.contains(&post.message.from)))
    }
}

fn is_undealt_with(direct: &Stored) -> bool {
    direct.is_owed() || direct.stage < Stage::Received && !direct.settled
}

/// Of this person and their agents, those who are in a channel. Every agent is in `#commons`, so
/// there only one that has ever read it counts.
fn marks(cx: &Context, id: &ChannelId, author: NodeId) -> sync::Result<Vec<Mark>> {
    let (mail, channel, mut marks) = (cx.replica.mail(), Party::Channel(id.clone()), Vec::new());
    let agents = cx.replica.agents().current().filter(|it| cx.replica.roster().is_own(it.person));
    for reader in agents.map(|it| Party::Agent(it.id)).chain([Party::Operator(cx.me())]) {
        let is_idle_member = channels::is_commons(id)
            && matches!(reader, Party::Agent(_))
            && !mail.has_read(&reader, &channel)?;
        if channels::is_in(cx, &reader, id)? && !is_idle_member {
            let aliases = cx.names().aliases(&reader);
            let mark = mail.mark(&aliases, &channel, author)?;
            marks.push((aliases, mark));
        }
    }
    Ok(marks)
}
