//! Which pane has the keyboard. The agent and other viewers can move it too, but must not turn
//! keys that were meant for one pane on another.

use tabmesh_protocol::reply::Layout;

use super::Tab;

/// Ticks that span at least two seconds, since the first may come at once.
const MOMENT: u8 = 5;

impl Tab {
    /// Returns false if the focus was on the last pane.
    pub fn focus_next(&mut self) -> bool {
        let next = self.panes().iter().map(|pane| pane.id).find(|&id| id > self.focus);
        self.focus = next.unwrap_or(self.focus);
        next.is_some()
    }

    /// The person asked for this panel, so their keys are meant for it even if another just closed.
    pub fn enter(&mut self, pane: u32) {
        (self.focus, self.deaf) = (pane, 0);
    }

    pub fn note_key(&mut self) {
        self.busy = MOMENT;
    }

    /// It was just taken out of a panel, where Enter comments. In the terminal, that could accept
    /// a dialog.
    pub fn is_deaf(&self) -> bool {
        self.deaf > 0
    }

    pub(super) fn follow_focus(&mut self, new: &Layout) {
        let in_panel = self.focus != 0;
        let closed = in_panel && !new.panes.iter().any(|pane| pane.id == self.focus);
        let moved = self.layout.as_ref().is_none_or(|old| old.focus != new.focus && self.busy == 0);
        if closed || moved {
            if in_panel && self.focus != new.focus {
                self.deaf = MOMENT;
            }
            (self.focus, self.agreed) = (new.focus, new.focus);
        }
    }
}
