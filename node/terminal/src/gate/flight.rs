//! One typed batch on its way in: the text, a pause, Enter, and the receipt.

use std::time::Duration;

use tabmesh_protocol::MessageId;

use super::{Batch, Effect, Facts, Gate, Hold, Presence, Reader, render};
use crate::{
    keys::{PASTE_END, PASTE_START},
    wire::{Given, Outcome},
};

/// Some programs take an Enter that closely follows other input as part of a paste.
pub(super) const SETTLE: Duration = Duration::from_millis(200);
const RECEIPT_WAIT: Duration = Duration::from_secs(1);
const MAX_ENTERS: u8 = 4;
/// The longest that a person's keys wait behind a batch.
const RIGHT_OF_WAY: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub(super) struct Flight {
    ids: Vec<MessageId>,
    turn: u64,
    began: Duration,
    form: Form,
    /// Bytes in the text.
    length: usize,
    phase: Phase,
    enters: u8,
    /// The messages are in the ledger, or it is a retry and has none.
    recorded: bool,
    is_retry: bool,
    /// A dialog opened before Enter, and may have swallowed the text.
    met_dialog: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Paste,
    /// One line, then Enter.
    Line,
    /// One line with its newline, since a terminal in line mode delivers nothing sooner.
    WholeLine,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    TextUnread,
    Settling { until: Duration },
    EnterUnread,
    AwaitingReceipt { until: Duration },
}

impl Flight {
    pub fn is_unread(&self) -> bool {
        matches!(self.phase, Phase::TextUnread | Phase::EnterUnread)
    }

    pub fn deadline(&self) -> Option<Duration> {
        match self.phase {
            Phase::Settling { until } | Phase::AwaitingReceipt { until } => Some(until),
            Phase::TextUnread | Phase::EnterUnread => None,
        }
    }

    /// The pause before Enter counts from the last input, whoever typed it.
    pub fn delay_enter(&mut self, now: Duration) {
        if let Phase::Settling { until } = &mut self.phase {
            *until = now + SETTLE;
        }
    }

    /// The program has yet to read the first byte.
    fn is_untouched(&self, facts: &Facts) -> bool {
        let text_unread = self.phase == Phase::TextUnread || self.form == Form::WholeLine;
        text_unread && facts.unread >= self.length
    }
}

impl Gate {
    /// The messages that are on their way and not yet in the ledger.
    pub(super) fn in_flight(&self) -> impl Iterator<Item = &MessageId> {
        let typed = self.flight.iter().filter(|flight| !flight.recorded);
        typed.flat_map(|flight| &flight.ids).chain(self.door.messages())
    }

    /// Until when a person's keys should be kept from the terminal. A harness may act on an Enter
    /// only after the keys that follow it, which would then be submitted with the mail.
    pub fn keys_wait_until(&self, facts: &Facts) -> Option<Duration> {
        let is_harness = self.declaration.as_ref()?.reader == Reader::Harness;
        let until = self.flight.as_ref()?.began + RIGHT_OF_WAY;
        (is_harness && self.closed(facts).is_none() && facts.now < until).then_some(until)
    }

    pub(super) fn take_off(&mut self, facts: &Facts) -> Option<Effect> {
        if facts.unread > 0 {
            return None;
        }
        let form = match facts {
            Facts { line_mode: true, .. } => Form::WholeLine,
            Facts { bracketed_paste: true, .. } => Form::Paste,
            _ => Form::Line,
        };
        let (text, batch) = self.start_turn(facts, |messages| match form {
            Form::Paste => render::batch(messages, facts.wall),
            Form::Line | Form::WholeLine => (render::line(messages[0], facts.wall), 1),
        });
        let (text, phase) = match form {
            Form::Paste => (format!("{PASTE_START}{text}{PASTE_END}"), Phase::TextUnread),
            Form::Line => (text, Phase::TextUnread),
            Form::WholeLine => (text + "\n", Phase::EnterUnread),
        };
        let (ids, recorded) = match batch {
            Batch::Mail(ids) => (ids, false),
            Batch::Retry(id) => (vec![id], true),
        };
        self.flight = Some(Flight {
            ids,
            turn: self.turn,
            began: facts.now,
            form,
            length: text.len(),
            phase,
            enters: 0,
            recorded,
            is_retry: recorded,
            met_dialog: false,
        });
        Some(Effect::Type(text))
    }

    pub(super) fn fly(&mut self, facts: &Facts) -> Option<Effect> {
        self.flight.as_ref()?;
        let closed = self.closed(facts);
        if closed == Some(Hold::Blocked)
            && let Some(effect) = self.meet_dialog(facts)
        {
            return Some(effect);
        }
        if facts.unread > 0 {
            return None;
        }
        let declaration = self.declaration.as_ref()?;
        let (reader, has_hooks) = (declaration.reader, declaration.status.has_hooks);
        let (pause, shows_paste) = (declaration.enter_pause, self.shows_paste(facts));
        let flight = self.flight.as_mut()?;
        match flight.phase {
            Phase::TextUnread => {
                let pause = if flight.form == Form::Paste { pause } else { SETTLE };
                flight.phase = Phase::Settling { until: facts.now + pause };
            }
            Phase::EnterUnread => {
                flight.phase = Phase::AwaitingReceipt { until: facts.now + RECEIPT_WAIT };
                // After a dialog, only a receipt shows that there was anything to submit.
                if !(flight.met_dialog && reader == Reader::Harness && has_hooks) {
                    self.record_flight();
                }
            }
            _ => {}
        }
        let flight = self.flight.as_mut()?;
        // Lines in a queue go without the pause: should Enter join them, the last one's
        // Enter still submits them all.
        let queued =
            || self.waiting.iter().any(|next| next.wakes && !flight.ids.contains(&next.id));
        let hurried = flight.form == Form::Line && reader == Reader::Program && queued();
        match flight.phase {
            Phase::AwaitingReceipt { .. }
                if reader == Reader::Program || (!has_hooks && closed == Some(Hold::Working)) =>
            {
                self.flight = None;
            }
            _ if closed.is_some() => {}
            Phase::Settling { until } | Phase::AwaitingReceipt { until }
                if facts.now >= until || hurried =>
            {
                let is_prompt = flight.enters == 0 && !flight.met_dialog;
                flight.enters += 1;
                if flight.enters > MAX_ENTERS {
                    if flight.recorded && has_hooks {
                        let ids =
                            Vec::from_iter(flight.ids.iter().copied().filter(|_| !flight.is_retry));
                        self.fail_without_receipt(&ids);
                    }
                    self.abandon_flight();
                } else if is_prompt || shows_paste {
                    flight.phase = Phase::EnterUnread;
                    return Some(Effect::Type("\r".into()));
                } else {
                    flight.phase = Phase::AwaitingReceipt { until: facts.now + RECEIPT_WAIT };
                }
            }
            _ => {}
        }
        None
    }

    /// Takes back what a dialog would otherwise read. Half a paste stays, as its end marker
    /// is what closes it.
    fn meet_dialog(&mut self, facts: &Facts) -> Option<Effect> {
        let flight = self.flight.as_mut()?;
        flight.met_dialog |= matches!(flight.phase, Phase::TextUnread | Phase::Settling { .. });
        if flight.is_untouched(facts) {
            self.flight = None;
        } else if flight.phase == Phase::EnterUnread && facts.unread > 0 {
            flight.phase = Phase::Settling { until: facts.now + SETTLE };
            flight.enters = flight.enters.saturating_sub(1);
        } else {
            return None;
        }
        Some(Effect::Flush)
    }

    /// The declared process has ended or paused, so another may read what it has not.
    pub(super) fn reader_left(&mut self, facts: &Facts) {
        let stalled = self.is_stalled(facts);
        let Some(flight) = self.flight.as_mut().filter(|flight| flight.is_unread()) else { return };
        self.must_flush = true;
        let entering = flight.phase == Phase::EnterUnread;
        if flight.is_untouched(facts) {
            self.flight = None;
        } else if entering && facts.unread == 0 && !stalled {
            // A program that keeps up read its Enter, and left because of it.
            self.enter_was_read();
        } else if entering && flight.form != Form::WholeLine && facts.presence != Presence::Gone {
            flight.phase = Phase::Settling { until: facts.now + SETTLE };
        } else {
            self.abandon_flight();
        }
    }

    pub(super) fn enter_was_read(&mut self) {
        if self.flight.as_ref().is_some_and(|flight| flight.phase == Phase::EnterUnread) {
            self.record_flight();
            self.flight = None;
        }
    }

    /// A person's Enter submits whatever the gate had typed before it.
    pub(super) fn person_pressed_enter(&mut self) {
        if let Some(flight) = &mut self.flight {
            flight.phase = Phase::EnterUnread;
        }
    }

    /// Ends the flight if `named` holds for one of its messages.
    pub(super) fn land_if(&mut self, named: impl Fn(&MessageId) -> bool) {
        if let Some(flight) = &mut self.flight
            && flight.ids.iter().any(&named)
        {
            // A person may have edited the others out before submitting.
            if !flight.recorded {
                self.repeats.extend(flight.ids.extract_if(.., |id| !named(id)));
            }
            self.record_flight();
            self.flight = None;
        }
    }

    /// Messages that never reached the ledger will be typed afresh, and say so.
    pub(super) fn abandon_flight(&mut self) {
        if let Some(flight) = self.flight.take().filter(|flight| !flight.recorded) {
            self.mark_repeats(&flight.ids);
        }
    }

    fn record_flight(&mut self) {
        let Some(flight) = self.flight.as_mut().filter(|flight| !flight.recorded) else { return };
        flight.recorded = true;
        let outcome = match self.declaration.as_ref().map(|declaration| declaration.reader) {
            Some(Reader::Harness) => Outcome::Unconfirmed,
            _ => Outcome::Typed,
        };
        let turn = flight.turn;
        for id in flight.ids.clone() {
            self.give(Given { id, outcome, turn });
        }
    }
}
