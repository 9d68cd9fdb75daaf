//! Mail that a harness takes through a door of its own, past drafts and menus.
//!
//! A door gives no answer, and may drop a batch or park it for later. So a batch that gets no
//! receipt is typed after all, and whichever copy comes second is refused by the prompt hook.

use std::time::Duration;

use tabmesh_protocol::MessageId;

use super::{Batch, Effect, Facts, Gate, Hold, Job, MAX_UNCONFIRMED, render};
use crate::wire::{Activity, Given, Outcome};

/// How long a harness may stay idle after a post. A door may take 2 s of that to keep its rate.
const RECEIPT_WAIT: Duration = Duration::from_secs(5);
/// How long mail is typed after a post that got no receipt, before the door is tried again.
const SHUNNED: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, Clone, Default)]
pub(super) struct Door {
    /// The harness that has one open.
    job: Option<Job>,
    shunned_until: Option<Duration>,
    post: Option<Post>,
    /// Messages that got no receipt, and may lie behind the door still.
    parked: Vec<MessageId>,
    /// Those of them that the harness has had in another way.
    doubled: Vec<MessageId>,
}

#[derive(Debug, Clone)]
struct Post {
    batch: Batch,
    turn: u64,
    /// A harness that is busy keeps a post for later, so only idle time counts.
    idle_since: Option<Duration>,
}

impl Door {
    pub fn is_in_use(&self) -> bool {
        self.post.is_some()
    }

    /// The messages that are on their way.
    pub fn messages(&self) -> &[MessageId] {
        self.post.as_ref().map_or(&[], |post| post.batch.messages())
    }

    pub fn deadline(&self) -> Option<Duration> {
        Some(self.post.as_ref()?.idle_since? + RECEIPT_WAIT)
    }

    /// The harness has this message, by whatever way.
    pub fn received(&mut self, id: MessageId) {
        self.doubled.extend(self.parked.extract_if(.., |parked| *parked == id));
        self.doubled.drain(..self.doubled.len().saturating_sub(MAX_UNCONFIRMED));
    }
}

impl Gate {
    /// The harness of `job` takes [`Effect::Post`]s from now on.
    pub fn open_door(&mut self, job: Job) {
        (self.door.job, self.door.shunned_until) = (Some(job), None);
    }

    pub fn close_door(&mut self) {
        self.door.job = None;
        self.abandon_post();
    }

    /// The declared harness takes all mail through its door, also its own person's.
    pub fn never_type(&mut self) {
        if let Some(declaration) = &mut self.declaration {
            declaration.door_only = true;
        }
    }

    pub(super) fn is_door_only(&self) -> bool {
        self.declaration.as_ref().is_some_and(|declaration| declaration.door_only)
    }

    /// Why nothing can be posted to a harness that has no other way in.
    pub(super) fn door_hold(&self, facts: &Facts) -> Hold {
        self.closed(facts).filter(|_| self.has_door()).unwrap_or(Hold::Unreported)
    }

    pub(super) fn has_door(&self) -> bool {
        let job = self.declaration.as_ref().map(|declaration| declaration.job);
        self.door.shunned_until.is_none() && job.is_some() && job == self.door.job
    }

    /// A door needs a harness that is between turns, and nothing of its screen.
    pub(super) fn can_post(&self, facts: &Facts) -> bool {
        let is_free = match self.closed(facts) {
            None | Some(Hold::Draft | Hold::DraftWithoutHooks | Hold::PromptReturned) => true,
            Some(Hold::Working) => {
                self.handover.is_none() && self.status().is_some_and(|it| it.works_in_background())
            }
            Some(_) => false,
        };
        is_free && self.has_door() && !facts.line_mode
    }

    pub(super) fn post(&mut self, facts: &Facts) -> Effect {
        let (text, batch) = self.start_turn(facts, |messages| render::post(messages, facts.wall));
        self.door.post = Some(Post { batch, turn: self.turn, idle_since: None });
        Effect::Post(text)
    }

    /// Gives up on a post that an idle harness has not taken.
    pub(super) fn watch_post(&mut self, facts: &Facts) {
        let is_idle = self.status().and_then(|status| status.activity()) == Some(Activity::Idle);
        self.door.shunned_until.take_if(|until| *until <= facts.now);
        let Some(post) = &mut self.door.post else { return };
        post.idle_since = is_idle.then(|| post.idle_since.unwrap_or(facts.now));
        if self.door.deadline().is_some_and(|deadline| facts.now >= deadline) {
            self.door.shunned_until = (!self.is_door_only()).then_some(facts.now + SHUNNED);
            self.abandon_post();
        }
    }

    pub(super) fn abandon_post(&mut self) {
        let Some(Post { batch, .. }) = self.door.post.take() else { return };
        self.door.parked.extend(batch.messages());
        self.door.parked.drain(..self.door.parked.len().saturating_sub(MAX_UNCONFIRMED));
        self.mark_repeats(batch.messages());
    }

    /// Whether a prompt is a late post that the model must not see. The harness has had each of its
    /// messages in another way, or they are on offer no more, as after a retraction.
    pub(super) fn take_stale_post(&mut self, prompt: &str) -> bool {
        let is_offered = |id| self.waiting.iter().any(|it| it.id == id) || self.is_awaited(id);
        let withdrawn = self.door.parked.iter().filter(|id| !is_offered(**id));
        let is_stale =
            |id: &&str| withdrawn.clone().chain(&self.door.doubled).any(|it| it.to_string() == *id);
        let ids = render::ids(prompt).filter(|ids| !ids.is_empty() && ids.iter().all(is_stale));
        let Some(ids) = ids else { return false };
        for late in [&mut self.door.doubled, &mut self.door.parked] {
            late.retain(|id| !ids.contains(&&*id.to_string()));
        }
        self.door.shunned_until = None;
        true
    }

    /// Whether a copy is on its way, whose receipt the gate is waiting for.
    fn is_awaited(&self, id: MessageId) -> bool {
        self.in_flight().any(|it| *it == id) || self.unconfirmed.iter().any(|it| it.id == id)
    }

    /// Takes a prompt as the receipt for a post, however late. Says whether it was one.
    pub(super) fn confirm_post(&mut self, named: impl Fn(&MessageId) -> bool) -> bool {
        if let Some(Post { batch, turn, .. }) = self.door.post.take_if(|it| it.batch.has(&named)) {
            for &id in batch.messages() {
                self.give(Given { id, outcome: Outcome::Received, turn });
            }
            return true;
        }
        // The typed copy names them too, but that one the gate is waiting for.
        let late = self.door.parked.iter().filter(|id| named(id) && !self.is_awaited(**id));
        let late = Vec::from_iter(late.copied());
        self.door.parked.retain(|id| !late.contains(id));
        self.door.shunned_until.take_if(|_| !late.is_empty());
        self.turn += u64::from(!late.is_empty());
        for &id in &late {
            self.give(Given { id, outcome: Outcome::Received, turn: self.turn });
        }
        !late.is_empty()
    }
}
