//! What follows a turn that has failed, as on an API error or at a usage limit.
//!
//! A harness takes any prompt, and gives a receipt for it, even if no model will ever see it. So
//! mail waits until a turn has worked, and a short prompt of our own tries that now and then.

use std::{mem, time::Duration};

use tabmesh_protocol::MessageId;

use super::{Facts, Gate, Reader};
use crate::wire::Waking;

const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

/// How long to wait after this many retries in a row have failed.
pub fn retry_pause(retries: u32) -> Duration {
    LONGEST_PAUSE.min(FIRST_PAUSE * 2u32.pow(retries.min(16)))
}

#[derive(Debug, Clone, Default)]
pub(super) struct Retry {
    /// The mail that the present turn was given.
    in_turn: Vec<MessageId>,
    /// The mail of turns that failed, of which the agent has yet to be reminded.
    unfinished: Vec<MessageId>,
    /// How many of the harness's failures have been dealt with.
    seen: u64,
    /// The gate's count of turns at the last of them.
    failed_in: u64,
    retries: u32,
    at: Duration,
}

impl Retry {
    pub fn given(&mut self, id: MessageId) {
        if !self.in_turn.contains(&id) {
            self.in_turn.push(id);
        }
    }

    pub fn new_turn(&mut self) {
        self.in_turn.clear();
    }

    /// A person has done something, such as logging in, that may have mended the fault.
    pub fn hasten(&mut self, now: Duration) {
        (self.at, self.retries) = (self.at.min(now + FIRST_PAUSE), 0);
    }

    pub fn now(&mut self) {
        (self.at, self.retries) = (Duration::ZERO, 0);
    }

    /// Begins a retry, and returns the mail that it is to name.
    pub fn begin(&mut self, now: Duration) -> &[MessageId] {
        self.retries += 1;
        self.at = now + retry_pause(self.retries);
        self.in_turn = mem::take(&mut self.unfinished);
        &self.in_turn
    }
}

impl Gate {
    /// Once waking is allowed again, a retry does not sit out the rest of its pause.
    pub fn set_waking(&mut self, waking: Waking) {
        if mem::replace(&mut self.waking, waking) != waking && waking == Waking::Allowed {
            self.retry.now();
        }
    }

    /// The turn in `job` has failed. The reason may be empty.
    pub fn fail(&mut self, job: super::Job, reason: &str) {
        self.status_of(job).fail(reason);
    }

    /// What was typed has started no turn. It may have been seen, so it is not typed again, but
    /// named by a retry.
    pub(super) fn fail_without_receipt(&mut self, ids: &[MessageId]) {
        ids.iter().for_each(|&id| self.retry.given(id));
        if let Some(declaration) = &mut self.declaration {
            declaration.status.fail_anew("the harness gave no receipt for what was typed");
        }
    }

    /// The mail that no turn has yet dealt with, of those that have failed.
    pub(super) fn unfinished_mail(&self) -> Vec<MessageId> {
        let in_retry = self.retry.in_turn.iter().filter(|_| self.has_failed());
        self.retry.unfinished.iter().chain(in_retry).copied().collect()
    }

    /// The declared harness has reported a failure, and no reason for it.
    pub fn unexplained_failure(&self) -> Option<super::Job> {
        let declared = self.declaration.as_ref()?;
        (declared.status.error.as_deref() == Some("")).then_some(declared.job)
    }

    /// A program that is no harness gives no receipts, so its mail is never held for a failure.
    pub(super) fn has_failed(&self) -> bool {
        let failed =
            |it: &super::Declaration| it.reader == Reader::Harness && it.status.error.is_some();
        self.declaration.as_ref().is_some_and(failed)
    }

    pub(super) fn note_failure(&mut self, facts: &Facts) {
        let failures = self.status().map_or(0, |status| status.failures);
        let is_new = mem::replace(&mut self.retry.seen, failures) != failures;
        if !self.has_failed() {
            self.retry.now();
            // A turn works that neither the gate nor a person began, so it is the one that failed.
            if self.waking == Waking::LeftToHarness && self.turn == self.retry.failed_in {
                self.retry.in_turn.append(&mut self.retry.unfinished);
            }
        } else if is_new {
            self.retry.failed_in = self.turn;
            self.retry.unfinished.append(&mut self.retry.in_turn);
            self.retry.at = facts.now + retry_pause(self.retry.retries);
        }
    }

    /// When a retry is to start, if the next turn is to be one.
    pub(super) fn retry_at(&self) -> Option<Duration> {
        let is_needed = !self.retry.unfinished.is_empty() || self.has_failed() && self.is_due();
        (is_needed && self.waking == Waking::Allowed).then_some(self.retry.at)
    }
}
