//! Decides when a tab's agent is given its mail, and how: through its door, by a hook, or typed.
//!
//! The gate has no descriptors and no clock. Its driver passes on what happens, then calls
//! [`Gate::poll`] with fresh [`Facts`] until there is no [`Effect`] left, and again by
//! [`Gate::deadline`].

mod door;
mod draft;
mod facts;
mod flight;
mod hold;
mod input_box;
mod person;
mod render;
mod retry;
mod startup;
mod status;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, mem, time::Duration};

use tabmesh_protocol::MessageId;

use self::{draft::Draft, flight::Flight, status::Status};
pub use self::{
    facts::{Effect, Facts, InputBox, Presence, Reader},
    hold::Hold,
    render::{batch, retry},
    retry::retry_pause,
    status::{Record, State},
};
pub use crate::keys::Key;
use crate::{
    text,
    wire::{
        Activity, Given, HookEvent, MAX_OFFERED, OfferedMessage, Outcome, Report, Trouble, Waking,
    },
};

/// Input that lies unread for this long shows a program that has stalled.
const STALL: Duration = Duration::from_millis(250);
/// No event says that a process has resumed or changed its terminal's mode, so while mail
/// waits for that, the gate looks this often.
const RECHECK: Duration = Duration::from_millis(250);
/// How many typed messages a late receipt can still confirm.
const MAX_UNCONFIRMED: usize = 8 * MAX_OFFERED;
/// A node that lets this many outcomes go unstored gets nothing more typed.
const MAX_LEDGER: usize = 4_096;

/// A process group. Reports count only for the job that made them.
pub type Job = u32;

#[derive(Debug, Clone)]
struct Declaration {
    reader: Reader,
    job: Job,
    status: Status,
    /// Between its reading a paste and Enter.
    enter_pause: Duration,
    /// Nothing is typed into it.
    door_only: bool,
}

/// What starts a turn.
#[derive(Debug, Clone)]
enum Batch {
    Mail(Vec<MessageId>),
    /// It has an id for the sake of its receipt, and is no message.
    Retry(MessageId),
}

impl Batch {
    fn messages(&self) -> &[MessageId] {
        match self {
            Self::Mail(ids) => ids,
            Self::Retry(_) => &[],
        }
    }

    fn has(&self, named: impl Fn(&MessageId) -> bool) -> bool {
        match self {
            Self::Mail(ids) => ids.iter().any(named),
            Self::Retry(id) => named(id),
        }
    }
}

enum Way {
    Door,
    Keys,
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
    startup: startup::Startup,
    draft: Draft,
    /// A person has pressed Enter on some text since the last turn began.
    person_entered: bool,
    watch: input_box::Watch,

    /// The offer, less what is in the ledger.
    waiting: Vec<OfferedMessage>,
    offer: u64,
    /// The last offer that covered all that was on its way.
    settled_offer: u64,
    /// Messages that waited beside one that was typed, and so need nothing more to wake.
    piggybacked: Vec<MessageId>,
    /// Messages that the program may have seen in an attempt that came to nothing.
    repeats: Vec<MessageId>,
    flight: Option<Flight>,
    door: door::Door,
    retry: retry::Retry,
    waking: Waking,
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
    /// Replaces the messages that wait.
    pub fn offer(&mut self, number: u64, mut messages: Vec<OfferedMessage>) {
        messages.retain(|message| self.ledger.iter().all(|given| given.id != message.id));
        messages.truncate(MAX_OFFERED.min(MAX_LEDGER.saturating_sub(self.ledger.len())));
        self.piggybacked.retain(|id| messages.iter().any(|message| message.id == *id));
        (self.offer, self.waiting) = (number, messages);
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
        let enter_pause = flight::SETTLE;
        self.declaration = Some(Declaration { reader, job, status, enter_pause, door_only: false });
        self.ever_declared = true;
    }

    /// The declared harness needs only this long between reading a paste and Enter.
    pub fn set_enter_pause(&mut self, pause: Duration) {
        if let Some(declaration) = &mut self.declaration {
            declaration.enter_pause = pause;
        }
    }

    /// An OSC 7501 report, written while `job` was in the foreground.
    pub fn record(&mut self, job: Job, record: Record) {
        self.status_of(job).record(record);
    }

    /// A hook from `job`. Any mail returned stays reserved until [`Self::handed_over`]. What is
    /// returned for a prompt is no mail, but the reason to refuse it.
    pub fn hook(&mut self, job: Job, event: &HookEvent, facts: &Facts) -> Option<String> {
        self.observe(facts);
        if matches!(event, HookEvent::Prompt { text } if self.take_stale_post(text)) {
            return Some(
                "(tabmesh) The agent has had this mail already, or it has been withdrawn.".into(),
            );
        }
        self.status_of(job).hook(event);
        let reader = self.declaration.as_ref().filter(|declared| declared.job == job)?.reader;
        match event {
            HookEvent::Prompt { text } => {
                self.prompted(text, reader);
                None
            }
            HookEvent::ToolDone | HookEvent::Stop => {
                if *event == HookEvent::Stop && !self.has_failed() {
                    self.watch.stopped(facts.now);
                    self.retry.new_turn();
                }
                // Later messages may not overtake those that are on their way.
                let is_busy = self.handover.is_some() || self.in_flight().next().is_some();
                // Harnesses show mail from a stop hook as an error, so a turn of its own is better.
                let has_a_way = self.has_door() || self.watch.knows_box && !self.draft.exists();
                let can_wait = *event == HookEvent::Stop && has_a_way;
                if is_busy || can_wait || self.has_failed() || !self.is_due() {
                    return None;
                }
                let (text, ids) = self.next_batch(|messages| batch(messages, facts.wall));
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
        if mem::take(&mut self.must_flush) {
            return Some(Effect::Flush);
        }
        let effect = self.fly(facts).or_else(|| self.dispatch(facts));
        if matches!(effect, Some(Effect::Type(_))) {
            self.unread_since = Some(facts.now);
        }
        effect
    }

    /// There is nothing to give or to take back, whatever the facts.
    pub fn is_at_rest(&self) -> bool {
        let is_on_its_way = self.flight.is_some() || self.door.is_in_use();
        !is_on_its_way && !self.must_flush && !self.is_due() && self.retry_at().is_none()
    }

    /// When to poll again if nothing happens first. An idle gate has no deadline.
    pub fn deadline(&self, facts: &Facts) -> Option<Duration> {
        let retry = self.retry_at().filter(|&at| facts.now < at);
        let others = [self.watch.deadline(facts.now), self.door.deadline(), retry];
        others.into_iter().flatten().chain(self.typing_deadline(facts)).min()
    }

    fn typing_deadline(&self, facts: &Facts) -> Option<Duration> {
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

    /// Why a message would not be given now.
    pub fn hold(&self, facts: &Facts) -> Option<Hold> {
        let stalled = self.is_stalled(facts).then_some(Hold::NotReading);
        let hold = match self.way_in(facts) {
            _ if self.flight.is_some() => self.closed(facts).or(stalled),
            Ok(Way::Door) | Err(Hold::Settling) => None,
            Ok(Way::Keys) => stalled,
            Err(Hold::Unsure) if facts.input_box == InputBox::Busy => Some(Hold::Working),
            Err(hold) => Some(hold),
        };
        hold.or(self.has_failed().then_some(Hold::Failed))
    }

    /// What the node should know about the tab of `agent`, whose program is `pid`.
    pub fn report(&mut self, agent: &str, pid: u32, facts: &Facts) -> Report {
        let reserved = self.handover.iter().flat_map(|handover| &handover.ids);
        let offered = |id: &MessageId| self.waiting.iter().any(|message| message.id == *id);
        if self.in_flight().chain(reserved).all(offered) {
            self.settled_offer = self.offer;
        }
        let (hold, dialog) = (self.hold(facts), self.explain_startup_dialog(agent));
        // The keys that open a menu are counted as a draft too.
        let hold = hold
            .map(|it| if it == Hold::Draft && self.watch.knows_box { Hold::Covered } else { it });
        let undeclared = if dialog.is_some() { Activity::Blocked } else { Activity::Undeclared };
        let declaration = self.declaration.as_ref().filter(|_| dialog.is_none());
        let activity = declaration.map_or(undeclared, |declaration| {
            declaration.status.activity().unwrap_or(match declaration.reader {
                Reader::Program => Activity::Idle,
                Reader::Harness => Activity::Working,
            })
        });
        Report {
            pid,
            activity,
            trouble: Trouble {
                error: self.status().and_then(|status| status.error.as_deref()).map(text::reason),
                starting: dialog.is_some()
                    || self.awaits_harness()
                    || hold == Some(Hold::Unreported),
                unsure: hold == Some(Hold::Unsure),
            },
            hold: dialog.or_else(|| hold.map(|hold| hold.explain(agent))),
            conversation: None,
            unfinished: self.unfinished_mail(),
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

    fn status(&self) -> Option<&Status> {
        self.declaration.as_ref().map(|declaration| &declaration.status)
    }

    /// Starts a turn, if there is reason for one and a way in.
    fn dispatch(&mut self, facts: &Facts) -> Option<Effect> {
        let is_wanted = self.retry_at().map_or(self.is_due(), |at| facts.now >= at);
        if !is_wanted || self.flight.is_some() || self.door.is_in_use() {
            return None;
        }
        match self.way_in(facts).ok()? {
            Way::Door => {
                let post = self.post(facts);
                self.watch_post(facts);
                Some(post)
            }
            Way::Keys => self.take_off(facts),
        }
    }

    /// A door tells the model that the words are not its user's. So what the agent's own person
    /// sends is typed where it can be.
    fn way_in(&self, facts: &Facts) -> Result<Way, Hold> {
        if self.is_door_only() {
            return self.can_post(facts).then_some(Way::Door).ok_or_else(|| self.door_hold(facts));
        }
        let is_own = self.retry_at().is_none()
            && self.waiting.first().is_some_and(render::is_from_own_person);
        match self.typing_hold(facts) {
            None if is_own => Ok(Way::Keys),
            Some(Hold::Settling) if is_own => Err(Hold::Settling),
            // A stop hook comes just before the report that the turn is over.
            Some(Hold::Working) if is_own && self.watch.has_just_stopped(facts.now) => {
                Err(Hold::Working)
            }
            _ if self.can_post(facts) => Ok(Way::Door),
            None => Ok(Way::Keys),
            Some(hold) => Err(hold),
        }
    }

    /// What the reports and a person's keys have against typing.
    fn closed(&self, facts: &Facts) -> Option<Hold> {
        let Some(Declaration { reader, status, .. }) = &self.declaration else {
            return Some(match self.startup_dialog() {
                Some(_) => Hold::Blocked,
                None if self.ever_declared => Hold::Ended,
                None => Hold::Undeclared,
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
        self.look_at_box(facts);
        self.watch_post(facts);
        self.note_failure(facts);
    }

    fn end_declaration(&mut self) {
        self.must_flush |= self.flight.as_ref().is_some_and(Flight::is_unread);
        self.abandon_flight();
        self.abandon_post();
        self.declaration = None;
        (self.draft, self.watch, self.retry) = Default::default();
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
        self.retry.new_turn();
    }

    /// The text of the next turn: a retry if one is needed, and otherwise mail.
    fn start_turn(
        &mut self,
        facts: &Facts,
        render: impl FnOnce(&[&OfferedMessage]) -> (String, usize),
    ) -> (String, Batch) {
        self.turn += 1;
        self.person_entered &= self.draft.was_entered();
        if self.retry_at().is_some() {
            let id = MessageId::from_bits(facts.wall.wrapping_add(self.turn));
            return (retry(id, self.retry.begin(facts.now)), Batch::Retry(id));
        }
        self.retry.new_turn();
        // Beside a door, a person's mail and others' take different ways.
        let has_two_ways = self.has_door() && !self.is_door_only();
        let (text, ids) = self.next_batch(|messages| {
            let go_together = |a: &&OfferedMessage, b: &&OfferedMessage| {
                !has_two_ways || render::is_from_own_person(a) == render::is_from_own_person(b)
            };
            render(messages.chunk_by(go_together).next().unwrap_or_default())
        });
        (text, Batch::Mail(ids))
    }

    /// These messages will be given afresh, and say so.
    fn mark_repeats(&mut self, ids: &[MessageId]) {
        self.repeats.retain(|id| !ids.contains(id));
        self.repeats.extend(ids);
        self.repeats.drain(..self.repeats.len().saturating_sub(MAX_UNCONFIRMED));
    }

    fn is_stalled(&self, facts: &Facts) -> bool {
        self.unread_since.is_some_and(|since| facts.now >= since + STALL)
    }

    fn is_due(&self) -> bool {
        let wakes = |it: &OfferedMessage| it.wakes || self.piggybacked.contains(&it.id);
        self.waking == Waking::Allowed && self.waiting.iter().any(wakes)
    }

    /// Renders the first messages that wait, as many as `render` says that it took.
    fn next_batch(
        &mut self,
        render: impl FnOnce(&[&OfferedMessage]) -> (String, usize),
    ) -> (String, Vec<MessageId>) {
        for message in &mut self.waiting {
            message.again |= self.repeats.contains(&message.id);
        }
        let (text, count) = render(&Vec::from_iter(&self.waiting));
        self.piggybacked = self.waiting.iter().map(|message| message.id).collect();
        (text, self.piggybacked[..count].to_vec())
    }

    fn give(&mut self, given: Given) {
        self.waiting.retain(|message| message.id != given.id);
        self.repeats.retain(|id| *id != given.id);
        match self.ledger.iter_mut().find(|earlier| earlier.id == given.id) {
            Some(earlier) => *earlier = given,
            None => self.ledger.push(given),
        }
        if given.outcome == Outcome::Received {
            self.door.received(given.id);
            self.retry.given(given.id);
        } else {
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

    /// Takes a prompt as the receipt for each message that it holds.
    fn prompted(&mut self, prompt: &str, reader: Reader) {
        self.startup.is_early = false;
        let named = |id: &MessageId| render::holds(prompt, *id);
        if self.confirm_post(named) {
            return;
        }
        self.land_if(named);
        self.draft.submitted();
        if mem::take(&mut self.person_entered) && reader == Reader::Harness {
            self.start_human_turn();
            self.abandon_flight();
        }
        let (confirmed, rest) = self.unconfirmed.drain(..).partition(|given| named(&given.id));
        self.unconfirmed = rest;
        for given in confirmed {
            self.give(Given { outcome: Outcome::Received, ..given });
        }
    }
}
