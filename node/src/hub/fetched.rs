//! The work trees and files that have been fetched, and when each has served its purpose.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::reply::AgentState;
use tabmesh_sync::{
    self as sync, Local, ViewChange,
    mail::{Access, Party},
};

use super::{
    code_job::{Fetched, Tidying},
    context::Context,
    io::Effect,
    parcels,
    presence::View,
};

const RECORDS: Local<Vec<Record>> = Local::new("fetched");
/// How long what came with no open question stays.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// One that was kept is looked at again after this long, which doubles each time up to a day.
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// Of those in folders that a person named, only the latest are remembered.
const MOST_NAMED: usize = 64;

#[derive(Serialize, Deserialize)]
struct Record {
    fetched: Fetched,
    /// Milliseconds since the Unix epoch.
    at: u64,
    /// Its question was open then.
    was_owed: bool,
}

pub struct Fetches {
    records: Vec<Record>,
    /// When each may next be looked at, and the pause before that.
    retries: BTreeMap<PathBuf, (Duration, Duration)>,
    is_dirty: bool,
    wake: Option<Duration>,
}

impl Fetches {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        let records = RECORDS.get_or_default(cx.store())?;
        Ok(Self { records, retries: BTreeMap::new(), is_dirty: true, wake: None })
    }

    pub fn add(&mut self, cx: &Context, fetched: Fetched) -> sync::Result<()> {
        let was_owed = is_owed(cx, &fetched)?;
        self.records.retain(|it| it.fetched.path != fetched.path);
        self.records.push(Record { fetched, at: cx.now.wall, was_owed });
        let is_named = |it: &Record| !it.fetched.is_temporary;
        if self.records.iter().filter(|it| is_named(it)).count() > MOST_NAMED {
            self.records.iter().position(is_named).map(|oldest| self.records.remove(oldest));
        }
        self.is_dirty = true;
        RECORDS.set(cx.store(), &self.records)
    }

    /// The latest work tree of this code that `holder` has made, or else that anyone here has.
    pub fn tree_of(&self, work: &str, holder: &Party) -> Option<Fetched> {
        let all = self.records.iter().map(|record| &record.fetched);
        let trees = all.filter(|it| it.tree.as_ref().is_some_and(|tree| tree.work == work));
        trees.max_by_key(|it| it.holder == *holder).cloned()
    }

    /// The work trees that have yet to be removed.
    pub fn trees(&self) -> impl Iterator<Item = &Fetched> {
        self.records
            .iter()
            .map(|record| &record.fetched)
            .filter(|it| it.is_temporary && it.tree.is_some())
    }

    pub fn handle_tidied(&mut self, cx: &Context, path: &Path) -> sync::Result<()> {
        self.records.retain(|it| it.fetched.path != path);
        self.retries.remove(path);
        RECORDS.set(cx.store(), &self.records)
    }

    /// An agent's state has changed.
    pub fn mark_dirty(&mut self) {
        self.is_dirty = true;
    }

    /// A reply may hold what a tree was kept for.
    pub fn handle_view_change(&mut self, change: &ViewChange) {
        let id = match change {
            ViewChange::Message { message, .. } => message.re,
            ViewChange::Retracted { message, .. } => Some(message.id),
            ViewChange::Settled { id, .. } => Some(*id),
            _ => None,
        };
        for record in self.records.iter().filter(|it| Some(it.fetched.id) == id) {
            self.retries.remove(&record.fetched.path);
            self.is_dirty = true;
        }
    }

    pub fn poll(&mut self, cx: &mut Context, agents: View) -> sync::Result<()> {
        let now = cx.now.steady;
        if !std::mem::take(&mut self.is_dirty) && self.wake.is_none_or(|wake| now < wake) {
            return Ok(());
        }
        let mut wakes = Vec::new();
        for Record { fetched, at, was_owed } in
            self.records.iter().filter(|it| it.fetched.is_temporary)
        {
            let is_retracted =
                cx.replica.mail().get(fetched.id)?.is_some_and(|it| it.access == Access::Retracted);
            if !is_retracted && (is_owed(cx, fetched)? || is_at_work(cx, agents, &fetched.holder)) {
                continue;
            }
            let age = Duration::from_millis(cx.now.wall.saturating_sub(*at));
            let stay =
                if *was_owed || is_retracted { Duration::ZERO } else { DAY.saturating_sub(age) };
            let (retry, pause) = self.retries.entry(fetched.path.clone()).or_default();
            if stay.is_zero() && *retry <= now {
                *pause = (2 * *pause).clamp(FIRST_RETRY, DAY);
                *retry = now + *pause;
                cx.effect(Effect::Tidy(Box::new(tidying(cx, fetched, is_retracted)?)));
            }
            wakes.push((now + stay).max(*retry));
        }
        self.wake = wakes.into_iter().min();
        Ok(())
    }

    pub fn next_wake(&self, now: Duration) -> Option<Duration> {
        if self.is_dirty && !self.records.is_empty() { Some(now) } else { self.wake }
    }
}

fn is_owed(cx: &Context, fetched: &Fetched) -> sync::Result<bool> {
    Ok(cx.replica.mail().get(fetched.id)?.is_some_and(|stored| stored.is_owed()))
}

/// An agent may go on using a tree in the turn in which it has replied.
fn is_at_work(cx: &Context, agents: View, holder: &Party) -> bool {
    let Party::Agent(agent) = *holder else { return false };
    let state = cx.replica.agents().get(agent).map(|agent| agents.presence(cx, agent).state);
    matches!(state, Some(AgentState::Working | AgentState::Blocked))
}

fn tidying(cx: &Context, fetched: &Fetched, is_retracted: bool) -> sync::Result<Tidying> {
    let (mail, mut sent) = (cx.replica.mail(), Vec::new());
    for reply in mail.referring_to(fetched.id)?.iter().filter(|it| it.author == cx.me()) {
        let attachments = mail.content_of(reply)?.attachments;
        sent.extend(parcels::snapshot_of(&attachments).map(|it| it.work.clone()));
    }
    Ok(Tidying { fetched: fetched.clone(), sent, is_retracted })
}
