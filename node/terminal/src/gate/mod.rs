//! Decides what is typed into a tab, and when.
//!
//! The gate has no descriptors and no clock. Its driver passes on what happens, then calls
//! [`Gate::poll`] with fresh [`Facts`] until there is no [`Effect`] left, and again by
//! [`Gate::deadline`].

mod draft;
mod facts;
mod flight;
mod hold;
mod person;
mod render;
mod status;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, mem, time::Duration};

use tabmesh_protocol::MessageId;

use self::{draft::Draft, flight::Flight, status::Status};
pub use self::{
    facts::{Effect, Facts, Presence, Reader},
    hold::Hold,
    render::batch,
    status::{Record, State},
};
pub use crate::keys::Key;
use crate::wire::{Activity, Given, HookEvent, Letter, MAX_LETTERS, Outcome, Report};

/// Input that lies unread for this long shows a program that has stalled.
const STALL: Duration = Duration::from_millis(250);
/// No event says that a process has resumed or changed its terminal's mode, so while mail
/// waits for that, the gate looks this often.
const RECHECK: Duration = Duration::from_millis(250);
/// How many typed letters a late receipt can still confirm.
const MAX_UNCONFIRMED: usize = 8 * MAX_LETTERS;
/// A node that lets this many outcomes go unstored gets nothing more typed.
const MAX_LEDGER: usize = 4_096;

/// A process group. Reports count only for the job that made them.
pub type Job = u32;

#[derive(Debug, Clone)]
struct Declaration {
    reader: Reader,
    job: Job,
    status: Status,
}

/// Mail that a hook has been sent and has yet to acknowledge.
#[derive(Debug, Clone)]
struct Handover {
    ids: Vec<MessageId>,
    at_stop: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Gate {
    declaration: Option<Declaration>,
    ever_declared: bool,
    /// The latest other job to report: a harness may do so before it is declared.
    undeclared: Option<(Job, Status)>,
    draft: Draft,

    /// The offer, less what is in the ledger.
    waiting: Vec<Letter>,
    offer: u64,
    /// The last offer that covered all that was on its way.
    settled_offer: u64,
    /// Letters that waited beside one that was typed, and so need nothing more to wake.
    riders: Vec<MessageId>,
    /// Letters that the program may have seen in an attempt that came to nothing.
    repeats: Vec<MessageId>,
    flight: Option<Flight>,
    handover: Option<Handover>,
    ledger: Vec<Given>,
    unconfirmed: VecDeque<Given>,
    turn: u64,
    human_turn: u64,

    /// When the harness will have been quiet for long enough, and the latest that this can be.
    warm_up: Option<(Duration, Duration)>,
    secret: person::Secret,
    unread_since: Option<Duration>,
    /// A flight was dropped between polls, and some of it may lie unread.
    must_flush: bool,
}

impl Gate {
    /// Replaces the letters that wait.
    pub fn offer(&mut self, number: u64, mut letters: Vec<Letter>) {
        letters.retain(|letter| self.ledger.iter().all(|given| given.id != letter.id));
        letters.truncate(MAX_LETTERS.min(MAX_LEDGER.saturating_sub(self.ledger.len())));
        self.riders.retain(|id| letters.iter().any(|letter| letter.id == *id));
        (self.offer, self.waiting) = (number, letters);
    }

    /// The node has gone, and its offer with it.
    pub fn withdraw(&mut self) {
        self.offer(0, Vec::new());
        self.settled_offer = 0;
    }

    pub fn forget(&mut self, ids: &[MessageId]) {
        self.ledger.retain(|given| !ids.contains(&given.id));
    }

    /// A process in `job` consumes messages. What that job has already reported still counts.
    pub fn declare(&mut self, reader: Reader, job: Job) {
        let earlier = self.declaration.as_ref().filter(|earlier| earlier.job == job);
        let inherited = earlier.map(|earlier| earlier.status.clone());
        if inherited.is_none() && self.declaration.is_some() {
            self.end_declaration();
        }
        let early = self.undeclared.take().filter(|early| early.0 == job).map(|early| early.1);
        let status = inherited.or(early).unwrap_or_default();
        self.declaration = Some(Declaration { reader, job, status });
        self.ever_declared = true;
    }

    /// An OSC 7501 report, written while `job` was in the foreground.
    pub fn record(&mut self, job: Job, record: Record) {
        self.status_of(job).record(record);
    }

    /// A hook from `job`. Any mail returned stays reserved until [`Self::handed_over`].
    pub fn hook(&mut self, job: Job, event: &HookEvent, facts: &Facts) -> Option<String> {
        self.observe(facts);
        self.status_of(job).hook(event);
        let reader = self.declaration.as_ref().filter(|declared| declared.job == job)?.reader;
        match event {
            HookEvent::Prompt { text } => {
                self.confirm(text);
                if self.draft.submitted() && reader == Reader::Harness {
                    self.start_human_turn();
                    self.abandon_flight();
                }
                None
            }
            HookEvent::ToolDone | HookEvent::Stop => {
                // Later letters may not overtake those that are half typed.
                if self.handover.is_some() || self.in_flight().next().is_some() || !self.is_due() {
                    return None;
                }
                let (text, ids) = self.next_batch(|letters| batch(letters, facts.wall));
                self.handover = Some(Handover { ids, at_stop: *event == HookEvent::Stop });
                Some(text)
            }
            _ => None,
        }
    }

    /// The hook acknowledged its mail, or went away without doing so.
    pub fn handed_over(&mut self, acknowledged: bool) {
        let Some(Handover { ids, at_stop }) = self.handover.take().filter(|_| acknowledged) else {
            return;
        };
        for id in ids {
            self.give(Given { id, outcome: Outcome::Received, turn: self.turn });
        }
        if let Some(declaration) = self.declaration.as_mut().filter(|_| at_stop) {
            declaration.status.resume();
        }
    }

    /// The next thing to do. The facts are stale once it is done.
    pub fn poll(&mut self, facts: &Facts) -> Option<Effect> {
        self.observe(facts);
        if mem::take(&mut self.must_flush) && facts.unread > 0 {
            return Some(Effect::Flush);
        }
        let effect = self.fly(facts).or_else(|| self.take_off(facts));
        if matches!(effect, Some(Effect::Type(_))) {
            self.unread_since = Some(facts.now);
        }
        effect
    }

    /// There is nothing to type or to take back, whatever the facts.
    pub fn is_at_rest(&self) -> bool {
        self.flight.is_none() && !self.must_flush && !self.is_due()
    }

    /// When to poll again if nothing happens first. An idle gate has no deadline.
    pub fn deadline(&self, facts: &Facts) -> Option<Duration> {
        if self.is_at_rest() {
            return None;
        }
        let closed = self.closed(facts);
        if let Some(since) = self.unread_since.filter(|_| closed.is_none() || self.flight.is_some())
        {
            // No event says that input was read: look soon, and less often as it lies there.
            let pause = facts.now.saturating_sub(since) / 2;
            return Some(facts.now + pause.clamp(Duration::from_micros(500), STALL / 10));
        }
        match closed {
            None => self.flight.as_ref()?.deadline(),
            Some(Hold::Stopped | Hold::Background | Hold::Headless | Hold::Secret) => {
                Some(facts.now + RECHECK)
            }
            Some(Hold::WarmingUp) => self.warm_up.map(|(until, _)| until),
            Some(_) => None,
        }
    }

    /// Why a letter would not be typed now.
    pub fn hold(&self, facts: &Facts) -> Option<Hold> {
        self.closed(facts).or(self.is_stalled(facts).then_some(Hold::NotReading))
    }

    /// What the node should know about the tab of `agent`, whose program is `pid`.
    pub fn report(&mut self, agent: &str, pid: u32, facts: &Facts) -> Report {
        let reserved = self.handover.iter().flat_map(|handover| &handover.ids);
        let offered = |id: &MessageId| self.waiting.iter().any(|letter| letter.id == *id);
        if self.in_flight().chain(reserved).all(offered) {
            self.settled_offer = self.offer;
        }
        let activity = self.declaration.as_ref().map_or(Activity::Undeclared, |declaration| {
            declaration.status.activity().unwrap_or(match declaration.reader {
                Reader::Program => Activity::Idle,
                Reader::Harness => Activity::Working,
            })
        });
        Report {
            pid,
            activity,
            hold: self.hold(facts).map(|hold| hold.explain(agent)),
            ledger: self.ledger.clone(),
            offer: self.settled_offer,
            turn: self.turn,
            human_turn: self.human_turn,
        }
    }

    /// The last ledger, once the tab's program has exited and left `unread` bytes behind.
    pub fn close(mut self, unread: usize) -> Vec<Given> {
        if unread == 0 {
            self.enter_was_read();
        }
        let reserved = self.handover.iter().flat_map(|handover| &handover.ids);
        let abandoned =
            Vec::from_iter(self.in_flight().chain(reserved).chain(&self.repeats).copied());
        for id in abandoned {
            self.give(Given { id, outcome: Outcome::Abandoned, turn: self.turn });
        }
        self.ledger
    }

    fn closed(&self, facts: &Facts) -> Option<Hold> {
        let Some(Declaration { reader, status, .. }) = &self.declaration else {
            let early = self.undeclared.as_ref().and_then(|(_, status)| status.activity());
            return Some(match early {
                _ if self.ever_declared => Hold::Ended,
                Some(Activity::Blocked) => Hold::Blocked,
                _ => Hold::Undeclared,
            });
        };
        let harness = *reader == Reader::Harness;
        Some(match (facts.presence, status.activity()) {
            (Presence::Gone, _) => Hold::Ended,
            (Presence::Stopped, _) => Hold::Stopped,
            (Presence::Background, _) => Hold::Background,
            (_, None) if harness => Hold::Unreported,
            (_, Some(Activity::Blocked)) => Hold::Blocked,
            _ if status.is_unsure() => Hold::Unsure,
            (_, Some(Activity::Working)) => Hold::Working,
            _ if self.handover.is_some() => Hold::Working,
            _ if harness && facts.line_mode => Hold::Headless,
            _ if self.secret == person::Secret::Asked => Hold::Secret,
            _ if harness && self.draft.exists() && !status.has_hooks => Hold::DraftWithoutHooks,
            _ if self.draft.exists() => Hold::Draft,
            _ if harness && status.prompt_returned() => Hold::PromptReturned,
            _ if harness
                && status.is_by_hooks()
                && self.warm_up.is_some_and(|(until, _)| facts.now < until) =>
            {
                Hold::WarmingUp
            }
            _ => return None,
        })
    }

    fn observe(&mut self, facts: &Facts) {
        if facts.presence != Presence::Foreground {
            self.reader_left(facts);
        }
        if facts.presence == Presence::Gone && self.declaration.is_some() {
            self.end_declaration();
        }
        self.unread_since = (facts.unread > 0).then(|| self.unread_since.unwrap_or(facts.now));
    }

    fn end_declaration(&mut self) {
        self.must_flush |= self.flight.as_ref().is_some_and(Flight::is_unread);
        self.abandon_flight();
        self.declaration = None;
        self.draft = Draft::default();
    }

    fn status_of(&mut self, job: Job) -> &mut Status {
        match &mut self.declaration {
            Some(declaration) if declaration.job == job => &mut declaration.status,
            _ => {
                self.undeclared.take_if(|(other, _)| *other != job);
                &mut self.undeclared.get_or_insert_with(|| (job, Status::default())).1
            }
        }
    }

    fn start_human_turn(&mut self) {
        self.turn += 1;
        self.human_turn = self.turn;
    }

    fn is_stalled(&self, facts: &Facts) -> bool {
        self.unread_since.is_some_and(|since| facts.now >= since + STALL)
    }

    fn is_due(&self) -> bool {
        self.waiting.iter().any(|letter| letter.wakes || self.riders.contains(&letter.id))
    }

    /// Renders the first letters that wait, as many as `render` says that it took.
    fn next_batch(
        &mut self,
        render: impl FnOnce(&[&Letter]) -> (String, usize),
    ) -> (String, Vec<MessageId>) {
        for letter in &mut self.waiting {
            letter.again |= self.repeats.contains(&letter.id);
        }
        let (text, count) = render(&Vec::from_iter(&self.waiting));
        self.riders = self.waiting.iter().map(|letter| letter.id).collect();
        (text, self.riders[..count].to_vec())
    }

    fn give(&mut self, given: Given) {
        self.waiting.retain(|letter| letter.id != given.id);
        self.repeats.retain(|id| *id != given.id);
        match self.ledger.iter_mut().find(|earlier| earlier.id == given.id) {
            Some(earlier) => *earlier = given,
            None => self.ledger.push(given),
        }
        if given.outcome != Outcome::Received {
            // No receipt can come for the oldest now, so the node need not keep it open.
            if self.unconfirmed.len() == MAX_UNCONFIRMED
                && let Some(oldest) = self.unconfirmed.pop_front()
                && oldest.outcome == Outcome::Unconfirmed
                && let Some(entry) = self.ledger.iter_mut().find(|entry| entry.id == oldest.id)
            {
                entry.outcome = Outcome::Typed;
            }
            self.unconfirmed.push_back(given);
        }
    }

    /// Takes a prompt as the receipt for each typed letter whose id it holds.
    fn confirm(&mut self, prompt: &str) {
        let named = |id: &MessageId| prompt.contains(&id.to_string());
        self.land_if(named);
        let (confirmed, rest) = self.unconfirmed.drain(..).partition(|given| named(&given.id));
        self.unconfirmed = rest;
        for given in confirmed {
            self.give(Given { outcome: Outcome::Received, ..given });
        }
    }
}
