//! Counting the tokens of this node's agents, by having a driver read on in their transcripts.
//!
//! A file's requests are an agent's from when its harness names the file until its tab ends. So
//! what a resumed, forked or moved conversation brings along is never counted again. How far a file
//! has been read is stored in the same commit as what was found there.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map},
    mem,
    time::Duration,
};

use rand::RngExt;
use tabmesh_harness::usage::{Level, Missed, Reading};
use tabmesh_protocol::{
    TabId,
    request::{CountUsage, UsageFile},
};
use tabmesh_sync::{self as sync, AgentId, Local, Store};

use super::{
    account::Account,
    pending::{Pending, UNSENT},
};
use crate::hub::{
    caller::Caller,
    context::Context,
    error::Result,
    io::Effect,
    metering::{Counted, Round, Source},
    outcome::{Outcome, done},
    tab_record::Kind,
    tabs::{self, Tab, Tabs},
};

const METERED: Local<BTreeSet<TabId>> = Local::new("metered");
const ACCOUNT: Local<Account> = Local::new("meter");

/// After anything happens in a tab, it is read this soon, and then ever more rarely.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_AT_WORK: Duration = Duration::from_secs(1);
const LAST_PAUSE: Duration = Duration::from_secs(8);
/// How many milliseconds a harness that has ended has to write its last lines.
const GRACE: u64 = 2_000;
/// How long the end of a turn waits for its count.
const PATIENCE: Duration = Duration::from_millis(2_500);
/// Open files of one tab: so many conversations, and as many of subagents.
const MOST_OPEN: usize = 32;

/// For a store that was put back, whose peers may hold reports of what it has yet to count.
pub fn forget_progress(store: &Store) -> sync::Result<()> {
    ACCOUNT.remove_family(store)?;
    METERED.remove(store)?;
    UNSENT.remove(store)
}

/// For the count of the turn that is ending in this tab.
#[derive(Debug)]
pub struct Wait(TabId);

pub struct Meter {
    tabs: BTreeMap<TabId, Metered>,
    pending: Pending,
    may_hold_other_tasks: bool,
}

struct Metered {
    account: Account,
    due: Option<Duration>,
    pause: Duration,
    /// The round that is under way, and the wall time of its start.
    round: Option<(u64, u64)>,
    turn_began: u64,
    /// For the next round, and whether the one under way has one.
    ending: Option<u64>,
    is_ending: bool,
}

impl Meter {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        let mut tabs = BTreeMap::new();
        for tab in METERED.get_or_default(cx.store())? {
            tabs.extend(ACCOUNT.of(tab).get(cx.store())?.map(|it| (tab, Metered::new(it))));
        }
        Ok(Self { tabs, pending: Pending::load(cx)?, may_hold_other_tasks: true })
    }

    /// A tab's harness has named a file, at this wall time.
    pub fn follow(
        &mut self,
        cx: &Context,
        tab: &Tab,
        file: UsageFile,
        at: u64,
    ) -> sync::Result<()> {
        let is_same = |it: &Source| it.until.is_none() && it.file.path == file.path;
        for (&id, other) in self.tabs.iter_mut().filter(|(id, _)| **id != tab.id) {
            if other.account.sources.iter().any(is_same) {
                other.close(cx, id, at, is_same)?;
            }
        }
        if let btree_map::Entry::Vacant(place) = self.tabs.entry(tab.id) {
            place.insert(Metered::new(Account::open(cx, tab.record.agent)?));
            METERED.set(cx.store(), &self.tabs.keys().copied().collect())?;
        }
        let Some(metered) = self.tabs.get_mut(&tab.id) else { return Ok(()) };
        let (sources, is_subagents) = (&mut metered.account.sources, file.is_subagents);
        let known = sources.extract_if(.., |it| is_same(it)).next();
        let is_new = known.is_none();
        sources.push(known.unwrap_or(Source {
            file,
            since: at,
            until: None,
            progress: <_>::default(),
        }));
        let alike = |it: &&mut Source| it.until.is_none() && it.file.is_subagents == is_subagents;
        for oldest in sources.iter_mut().rev().filter(alike).skip(MOST_OPEN) {
            oldest.until = Some(at);
        }
        if !is_subagents {
            metered.turn_began = at;
        }
        metered.look_in(cx, if is_new { Duration::ZERO } else { FIRST_PAUSE });
        metered.save(cx, tab.id)
    }

    /// A hook named a file while the node was down.
    pub fn handle_missed(&mut self, cx: &Context, tabs: &Tabs, missed: Missed) -> sync::Result<()> {
        let is_its = |tab: &&Tab| match tab.record.external.filter(|_| missed.tab.is_none()) {
            Some(it) if matches!(it.kind, Kind::Manual { .. }) => it.process.pid == missed.pid,
            Some(_) => missed.driven.as_deref() == Some(tab.record.name.as_str()),
            None => missed.tab == Some(tab.id),
        };
        let tab = tabs.all().find(is_its);
        tab.map_or(Ok(()), |tab| self.follow(cx, tab, missed.file, missed.at))
    }

    /// A conversation that is resumed can be compacted before any hook has named it.
    pub fn handle_start(&mut self, cx: &Context, tabs: &Tabs, agent: AgentId) -> sync::Result<()> {
        let tab = tabs.of(agent).filter(|tab| tab.record.external.is_none());
        let runs = cx.replica.agents().get(agent).and_then(|agent| agent.harness.clone());
        if let Some((tab, runs)) = tab.zip(runs)
            && let Some(last) = tabs::last_conversation(cx, agent)?
            && let Some(path) = last.transcript.filter(|_| runs.as_str() == last.harness)
        {
            let (harness, conversation) = (last.harness, Some(last.id));
            let file = UsageFile { harness, path, conversation, length: None, is_subagents: false };
            self.follow(cx, tab, file, cx.now.wall)?;
        }
        Ok(())
    }

    pub fn handle_report(
        &mut self,
        cx: &Context,
        tabs: &Tabs,
        tab: TabId,
        is_first: bool,
    ) -> sync::Result<()> {
        match (self.tabs.get_mut(&tab), tabs.get(tab)) {
            (Some(metered), _) => metered.look_in(cx, FIRST_PAUSE),
            // It is older than this store, or than this version.
            (None, Some(tab)) if is_first => self.handle_start(cx, tabs, tab.record.agent)?,
            (None, _) => {}
        }
        Ok(())
    }

    pub fn handle_end(&mut self, cx: &Context, tab: TabId) -> sync::Result<()> {
        // A line of this very millisecond is still the agent's.
        let close = |it: &mut Metered| it.close(cx, tab, cx.now.wall + 1, |_| true);
        self.tabs.get_mut(&tab).map_or(Ok(()), close)
    }

    pub fn handle_claim_change(&mut self) {
        self.may_hold_other_tasks = true;
    }

    /// In the very step that changed a claim, since its agent may make a request before the next.
    pub fn note_tasks(&mut self, cx: &Context) -> sync::Result<()> {
        if cx.outage.is_none() && mem::take(&mut self.may_hold_other_tasks) {
            for (&tab, metered) in &mut self.tabs {
                if metered.account.note_task(cx)? {
                    metered.save(cx, tab)?;
                }
            }
        }
        Ok(())
    }

    /// Only an agent that `is_capped` waits, so that its budget is spent before it is given mail.
    pub fn count(
        &mut self,
        cx: &mut Context,
        tabs: &Tabs,
        caller: &Caller,
        call: &CountUsage,
        is_capped: bool,
    ) -> Result<Outcome<Wait>> {
        let tab = caller.agent().and_then(|agent| tabs.of(agent)).map(|tab| tab.id);
        let Some((tab, metered)) = tab.and_then(|id| Some((id, self.tabs.get_mut(&id)?))) else {
            return done();
        };
        if call.ends_turn {
            metered.ending = Some(mem::replace(&mut metered.turn_began, cx.now.wall));
            metered.look_in(cx, Duration::ZERO);
        }
        let Account { agent, sources, .. } = &metered.account;
        if let Some(Source { file, .. }) = sources.last() {
            let level = Level { context: None, window: call.window, quotas: call.quotas.clone() };
            self.pending.record(cx, (*agent, &file.harness), Vec::new(), level)?;
        }
        if call.ends_turn && is_capped { Ok(Outcome::Wait(Wait(tab), PATIENCE)) } else { done() }
    }

    pub fn poll_wait(&self, Wait(tab): &Wait, is_late: bool) -> Result<Outcome<Wait>> {
        match self.tabs.get(tab).filter(|it| it.ending.is_some() || it.is_ending) {
            Some(_) if !is_late => Ok(Outcome::Pending),
            _ => done(),
        }
    }

    /// `is_busy` says whether the tab's agent or a subagent of it is in a turn.
    pub fn handle_counted(
        &mut self,
        cx: &mut Context,
        Counted { round, readings }: Counted,
        is_busy: bool,
    ) -> sync::Result<()> {
        let Some(metered) = self.tabs.get_mut(&round.tab) else { return Ok(()) };
        let Some((_, began)) = metered.round.take_if(|(id, _)| *id == round.id) else {
            return Ok(());
        };
        let (account, mut has_found) = (&mut metered.account, false);
        for (read, Reading { requests, level, has_more }) in round.sources.into_iter().zip(readings)
        {
            let is_same = |it: &Source| (&it.file.path, it.since) == (&read.file.path, read.since);
            let Some(index) = account.sources.iter().position(is_same) else { continue };
            has_found |= !requests.is_empty();
            let spends = requests.into_iter().map(|it| account.spend(it, cx.now.wall)).collect();
            self.pending.record(cx, (account.agent, &read.file.harness), spends, level)?;
            account.sources[index].progress = read.progress;
            if has_more {
                metered.due = Some(Duration::ZERO);
            } else if read.until.is_some_and(|until| until.abs_diff(began) >= GRACE) {
                account.sources.remove(index);
            }
        }
        if mem::take(&mut metered.is_ending) || !is_busy {
            self.pending.hurry();
        }
        if account.sources.is_empty() {
            self.tabs.remove(&round.tab);
            METERED.set(cx.store(), &self.tabs.keys().copied().collect())?;
            return ACCOUNT.of(round.tab).remove(cx.store());
        }
        let is_closing = account.sources.iter().any(|source| source.until.is_some());
        metered.pause = match is_busy || is_closing || has_found {
            true => PAUSE_AT_WORK,
            false => metered.pause * 2,
        };
        if metered.pause <= LAST_PAUSE {
            metered.due.get_or_insert(cx.now.steady + metered.pause);
        }
        metered.save(cx, round.tab)
    }

    pub fn poll(&mut self, cx: &mut Context) -> sync::Result<()> {
        for (&tab, metered) in &mut self.tabs {
            if metered.round.is_none() && metered.due.take_if(|at| *at <= cx.now.steady).is_some() {
                let (id, sources) = (cx.rng.random(), metered.account.sources.clone());
                let round = Round { id, tab, sources, ending: metered.ending.take() };
                (metered.round, metered.is_ending) =
                    (Some((id, cx.now.wall)), round.ending.is_some());
                cx.effect(Effect::ReadUsage(round));
            }
        }
        self.pending.poll(cx)
    }

    pub fn next_wake(&self) -> Option<Duration> {
        let rounds = self.tabs.values().filter(|it| it.round.is_none()).filter_map(|it| it.due);
        rounds.chain(self.pending.next_wake()).min()
    }
}

impl Metered {
    fn new(account: Account) -> Self {
        let (due, pause) = (Some(Duration::ZERO), FIRST_PAUSE);
        Self { account, due, pause, round: None, turn_began: 0, ending: None, is_ending: false }
    }

    fn look_in(&mut self, cx: &Context, time: Duration) {
        let at = cx.now.steady + time;
        (self.due, self.pause) = (Some(self.due.map_or(at, |due| due.min(at))), FIRST_PAUSE);
    }

    fn close(
        &mut self,
        cx: &Context,
        tab: TabId,
        at: u64,
        chosen: impl Fn(&Source) -> bool,
    ) -> sync::Result<()> {
        for source in self.account.sources.iter_mut().filter(|it| chosen(it)) {
            source.until.get_or_insert(at);
        }
        self.look_in(cx, Duration::ZERO);
        self.save(cx, tab)
    }

    fn save(&self, cx: &Context, tab: TabId) -> sync::Result<()> {
        ACCOUNT.of(tab).set(cx.store(), &self.account)
    }
}
