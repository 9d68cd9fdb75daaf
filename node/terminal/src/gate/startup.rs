//! Dialogs that come before a harness's prompt, such as whether to trust a folder. Most hooks and
//! MCP servers wait for the answer, so nothing has been declared yet.

use super::{Gate, Job};
use crate::text;

#[derive(Debug, Clone, Default)]
pub(super) struct Startup {
    /// The tab was launched to run a harness.
    expected: bool,
    /// The title of a dialog that is on the screen.
    shown: Option<String>,
    /// The declared harness is one that does not wait, and has had no prompt yet.
    pub is_early: bool,
}

impl Gate {
    pub fn expect_harness(&mut self) {
        self.startup.expected = true;
    }

    /// The harness that was launched has yet to be declared.
    pub fn awaits_harness(&self) -> bool {
        self.startup.expected && !self.ever_declared
    }

    /// Nothing is typed until the declared harness has shown its empty prompt.
    pub fn expect_box(&mut self) {
        self.startup.is_early |= !self.watch.knows_box;
        self.watch.knows_box = true;
    }

    /// Whether the screen is to be searched for a start-up dialog.
    pub fn may_show_dialog(&self) -> bool {
        self.awaits_harness() || self.startup.is_early && self.declaration.is_some()
    }

    /// The screen shows a dialog with this title, or none. Gemini CLI reports none of its own.
    pub fn shows_dialog(&mut self, title: Option<String>) {
        self.startup.shown = title;
    }

    /// A dialog goes with the job that opened it, which may die without a report.
    pub fn foreground_is(&mut self, job: Option<Job>) {
        self.undeclared.take_if(|(other, status)| Some(*other) != job && status.dialog().is_some());
    }

    /// The name of the start-up dialog that is open, which may be empty.
    pub(super) fn startup_dialog(&self) -> Option<&str> {
        let shown = self.startup.shown.as_deref().filter(|_| self.may_show_dialog());
        shown.or_else(|| match self.status() {
            Some(status) => status.startup_dialog(),
            None => self.undeclared.as_ref()?.1.dialog(),
        })
    }

    pub(super) fn explain_startup_dialog(&self, agent: &str) -> Option<String> {
        let name = match self.startup_dialog()? {
            "" => String::new(),
            name => format!(" \"{}\"", text::reason(name)),
        };
        Some(format!("the start-up dialog{name} is open; answer it with `tabmesh attach {agent}`"))
    }
}
