//! What the person's keys do.

use std::mem;

use tabmesh_protocol::reply::Role;
use tabmesh_terminal::input::{CTRL, Code, Gesture, Motion};
use tabmesh_tui::kit::Base;

use super::{Activity, Effect, Screen};
use crate::event::{Answer, Input};

const HELP: &str = "\
Enter sends, or steers a turn that runs. Shift+Enter or Ctrl-J makes a new line.
Esc interrupts. PgUp and PgDn scroll, and Up recalls what you sent.
/compact        sum up the conversation, to make room
/clear          start a new one
/model NAME     go on with another PROVIDER/MODEL
/quit           or Ctrl-D
Any other /NAME runs a plugin's command, such as /plan and /undo.";

impl Screen {
    pub fn press(&mut self, gesture: &Gesture) -> Option<Effect> {
        let is_busy = matches!(self.activity, Activity::Working(_) | Activity::Asking(..));
        let (is_empty, page) = (self.editor.text().is_empty(), self.areas().0.height.max(2) - 1);
        match *gesture {
            Gesture::Key(key) => match (key.code, key.mods) {
                (Code::Enter, 0) => return self.submit(),
                (Code::Esc, _) | (Code::Char('c'), CTRL) if is_busy => {
                    return Some(Effect::Runtime(Input::Cancel));
                }
                (Code::Char('d'), CTRL) if is_empty && !is_busy => {
                    return Some(Effect::Runtime(Input::Quit));
                }
                (Code::Char('c'), CTRL) if is_empty => {
                    self.transcript.note("Ctrl-D quits.", Role::Faint)
                }
                (Code::Char('c'), CTRL) => drop(self.take_text()),
                (Code::PageUp, _) => self.scroll(-(page as isize)),
                (Code::PageDown, _) => self.scroll(page as isize),
                _ if self.editor.edit(gesture) => {}
                (Code::Up, 0) => self.recall(1),
                (Code::Down, 0) => self.recall(-1),
                _ => {}
            },
            Gesture::Paste(_) => drop(self.editor.edit(gesture)),
            Gesture::Mouse(mouse) => {
                if let Motion::Wheel(rows) = mouse.motion() {
                    self.scroll(rows);
                }
            }
            Gesture::Background { light } => {
                self.background = if light { Base::Light } else { Base::Dark }
            }
            Gesture::Focus(_) => {}
        }
        None
    }

    /// A request can open under a person's fingers. So no single key answers it, and whatever else
    /// they send is a denial.
    fn submit(&mut self) -> Option<Effect> {
        let text = self.take_text()?;
        self.top = None;
        if let Some((name, argument)) = command(&text) {
            return self.command(&name.to_lowercase(), argument);
        }
        let Activity::Asking(request, _) = self.activity else {
            return Some(Effect::Runtime(Input::Prompt(text)));
        };
        let answer = match &*text.to_lowercase() {
            "y" | "yes" => Answer::Allow,
            "n" | "no" => Answer::Deny(String::new()),
            _ => Answer::Deny(text),
        };
        Some(Effect::Runtime(Input::Answer(request, answer)))
    }

    fn command(&mut self, name: &str, argument: &str) -> Option<Effect> {
        Some(Effect::Runtime(match name {
            "compact" => Input::Compact,
            "clear" | "new" => Input::Clear,
            "model" if !argument.is_empty() => Input::Model(argument.into()),
            "quit" | "exit" => Input::Quit,
            "help" | "model" | "" => {
                self.transcript.note(HELP, Role::Plain);
                return None;
            }
            _ => return Some(Effect::Command(format!("{name} {argument}"))),
        }))
    }

    /// Empties the box. Up brings back what it held.
    fn take_text(&mut self) -> Option<String> {
        let text =
            Some(mem::take(&mut self.editor).text().trim().to_owned()).filter(|it| !it.is_empty());
        self.history.extend(text.clone());
        self.recalled = 0;
        text
    }

    /// It never replaces a draft.
    fn recall(&mut self, steps: isize) {
        let at =
            |back: usize| self.history.get(self.history.len().checked_sub(back)?).map(|it| &**it);
        let back = self.recalled.saturating_add_signed(steps).min(self.history.len());
        if self.editor.text() == at(self.recalled).unwrap_or_default() {
            (self.editor, self.recalled) = (at(back).unwrap_or_default().into(), back);
        }
    }

    fn scroll(&mut self, rows: isize) {
        let last = self.last_top();
        self.top =
            Some(self.top.unwrap_or(last).saturating_add_signed(rows)).filter(|&top| top < last);
    }
}

/// Its name and argument. A prompt may start with a path, which is no command.
fn command(text: &str) -> Option<(&str, &str)> {
    let line = text.strip_prefix('/')?;
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    name.chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        .then(|| (name, argument.trim()))
}
