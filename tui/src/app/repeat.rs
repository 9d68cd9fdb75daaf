//! A key that is held or pressed twice changes one thing. By its second stroke the selection may
//! be on the next item, or the keyboard in an agent's dialog.

use std::mem;

use crate::input::Gesture;

/// Ticks that span at least a second, which is longer than a keyboard waits before it repeats.
const PAUSE: u8 = 3;

#[derive(Default)]
pub struct Repeat {
    /// The last key or click.
    last: Option<Gesture>,
    /// It is being acted on now.
    acting: bool,
    /// Ticks for which it is not taken again.
    rest: u8,
}

impl Repeat {
    /// Whether to act on a key or click. If so, [`Self::done`] must follow.
    pub fn admits(&mut self, gesture: &Gesture) -> bool {
        let is_same = self.last.replace(gesture.clone()).as_ref() == Some(gesture);
        self.acting = mem::take(&mut self.rest) == 0 || !is_same;
        if !self.acting {
            self.rest = PAUSE;
        }
        self.acting
    }

    pub fn done(&mut self) {
        self.acting = false;
    }

    /// The key being acted on, if there is one, has changed something.
    pub fn spend(&mut self) {
        if self.acting {
            self.rest = PAUSE;
        }
    }

    /// The change failed, so the same key is a retry.
    pub fn forget(&mut self) {
        self.rest = 0;
    }

    pub fn tick(&mut self) {
        self.rest = self.rest.saturating_sub(1);
    }
}
