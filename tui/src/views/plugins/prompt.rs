//! Plugins' dialogs. One opens by itself only where it can take no key that was meant for something
//! else, and otherwise waits among the needs.

use std::collections::BTreeMap;

use ratatui::{style::Style, widgets::BorderType};
use tabmesh_protocol::{reply::PluginDialog, request::DialogAnswer};

use crate::{
    action::{Action, Scope},
    app::{App, Subject, Target},
    canvas::{Canvas, take_bottom, take_left, take_top},
    editor::Editor,
    input::{Code, Gesture, KeyPress, Motion},
    text,
    views::{
        dialog::{Dialog, Reader, WIDTH, is_escape},
        spans,
    },
};

/// Ticks that span at least two seconds, since the first may come at once.
const MOMENT: u8 = 5;
const MOST_CHOICES: usize = 12;

#[derive(Default)]
pub struct Prompts {
    /// By id. What was typed stays here while a dialog is put aside, or if its answer fails.
    pending: BTreeMap<u64, Prompt>,
    /// The last thing that the person did was to run a command or answer a dialog.
    is_expected: bool,
    /// Ticks for which the person counts as typing, and for which their keys are dropped.
    busy: u8,
    deaf: u8,
}

struct Prompt {
    dialog: PluginDialog,
    about: Reader,
    editor: Editor,
    /// None at first, so that a stray Enter decides nothing.
    selected: Option<usize>,
}

impl Prompts {
    pub fn tick(&mut self) {
        (self.busy, self.deaf) = (self.busy.saturating_sub(1), self.deaf.saturating_sub(1));
    }

    pub fn note_key(&mut self) {
        (self.busy, self.is_expected) = (MOMENT, false);
    }

    pub fn expect(&mut self) {
        (self.busy, self.deaf, self.is_expected) = (0, 0, true);
    }

    /// A dialog has just gone from under the person's hands.
    pub fn is_deaf(&self) -> bool {
        self.deaf > 0
    }
}

impl App {
    pub fn sync_prompts(&mut self) {
        let (listed, width) = (self.mesh.extensions.dialogs.clone(), self.dialog_width());
        let prompts = &mut self.plugins.prompts;
        prompts.pending.retain(|_, prompt| listed.contains(&prompt.dialog));
        let is_gone =
            |it: &Dialog| matches!(it, Dialog::Plugin(id) if !prompts.pending.contains_key(id));
        let had_keyboard = self.dialogs.last().is_some_and(is_gone);
        self.dialogs.retain(|it| !is_gone(it));
        if had_keyboard {
            prompts.deaf = MOMENT;
            self.tell_of_deafness();
        }
        for dialog in listed {
            let id = dialog.id;
            if self.plugins.prompts.pending.contains_key(&id) {
                continue;
            }
            let about = Reader::new("", &dialog.text, width);
            let prompt = Prompt { dialog, about, editor: Editor::default(), selected: None };
            self.plugins.prompts.pending.insert(id, prompt);
            let is_awaited = self.plugins.prompts.is_expected && self.plugins.running > 0;
            if self.is_at_rest() && (is_awaited || !self.is_typing()) {
                self.dialogs.push(Dialog::Plugin(id));
                if is_awaited {
                    self.mesh.raised.push(Subject::Dialog(id));
                }
            }
        }
    }

    fn is_at_rest(&self) -> bool {
        let Prompts { busy, deaf, .. } = self.plugins.prompts;
        (busy, deaf) == (0, 0)
            && !self.prefixed
            && self.typed_ahead.is_none()
            && self.dialogs.is_empty()
    }

    pub fn answer_prompt(&mut self, id: u64, gesture: &Gesture) {
        let height = self.screen.height;
        let Some(prompt) = self.plugins.prompts.pending.get_mut(&id) else { return };
        let key = if let Gesture::Key(key) = gesture { Some(*key) } else { None };
        let (count, is_enter) =
            (prompt.dialog.choices.len(), key.is_some_and(|it| it.code == Code::Enter));
        let number = key.and_then(KeyPress::text).and_then(|c| c.to_digit(10)?.checked_sub(1));
        let picked = number.map(|it| it as usize).or(prompt.selected.filter(|_| is_enter));
        match picked.and_then(|index| prompt.dialog.choices.get(index)).cloned() {
            _ if key == Some(self.settings.prefix) => return self.prefixed = true,
            _ if is_escape(gesture) => return self.reply_to_prompt(id, None),
            Some(choice) => return self.reply_to_prompt(id, Some(choice)),
            None if count == 0 && is_enter => {
                let line = prompt.editor.text().trim().replace('\n', " ");
                return self.reply_to_prompt(id, Some(line));
            }
            None if count == 0 && prompt.editor.edit(gesture) => {}
            None => match key.and_then(|key| self.settings.action(key, Scope::Local)) {
                Some(Action::Down) => prompt.select(1),
                Some(Action::Up) => prompt.select(-1),
                _ => prompt.about.turn(key, prompt.heights(height).0),
            },
        }
        self.dialogs.push(Dialog::Plugin(id));
    }

    pub fn point_at_prompt(&mut self, id: u64, motion: Motion, clicked: Option<Target>) {
        let Some(prompt) = self.plugins.prompts.pending.get_mut(&id) else { return };
        match (clicked, motion) {
            (Some(Target::Choice(index)), _) => {
                let choice = prompt.dialog.choices.get(index).cloned();
                return self.reply_to_prompt(id, choice);
            }
            (Some(Target::Action(action)), _) => return self.perform(action),
            (_, Motion::Wheel(rows)) => prompt.select(rows.signum()),
            _ => {}
        }
        self.dialogs.push(Dialog::Plugin(id));
    }

    fn reply_to_prompt(&mut self, id: u64, answer: Option<String>) {
        self.repeat.spend();
        self.plugins.prompts.expect();
        self.request(DialogAnswer { id, answer }, |_, _| {});
    }

    /// Its frame is double and bears only the plugin's name, and its keys are digits, so whatever
    /// it says, it is not taken for an approval.
    pub fn draw_prompt(&self, canvas: &mut Canvas, id: u64) {
        let Some(prompt) = self.plugins.prompts.pending.get(&id) else { return };
        let (PluginDialog { plugin, title, choices, .. }, theme) = (&prompt.dialog, self.theme);
        let (above, below) = prompt.heights(self.screen.height);
        let how = if choices.is_empty() { "enter: done" } else { "digit, or ↑↓ enter: pick" };
        let more = if prompt.about.overflows(above) { " · pgdn: more" } else { "" };
        let keys = format!("{how} · esc: dismiss · {}: later{more}", self.settings.prefix);
        // Less the border and the bar.
        let height = (above + below + 2).min(self.screen.height.saturating_sub(3));
        let name = format!("Plugin {}", text::opening(plugin));
        let keys = spans![keys => theme.faint()];
        let inside = canvas.framed(BorderType::Double, &name, keys, WIDTH, height);
        let (words, list) = take_bottom(inside, below);
        let (top, rest) = take_top(words, 1);
        canvas.put(top, spans![text::opening(title) => Style::new().bold()]);
        prompt.about.draw(canvas, take_top(rest, above).0);
        if choices.is_empty() {
            let (mark, field) = take_left(list, 2);
            canvas.put(mark, spans!["›" => theme.accent()]);
            prompt.editor.draw(canvas, field, "", true);
        }
        let first = prompt.selected.map_or(0, |at| (at + 1).saturating_sub(list.height.into()));
        for ((index, choice), row) in choices.iter().enumerate().skip(first).zip(list.rows()) {
            let mut room = row;
            if prompt.selected == Some(index) {
                canvas.fill(row, theme.selected());
            }
            if row.bottom() == list.bottom() && index + 1 < choices.len() {
                let more = format!("{} more", choices.len() - index - 1);
                room = canvas.put_right(row, spans![more => theme.faint()]);
            }
            let key = if index < 9 { format!("{}  ", index + 1) } else { "   ".into() };
            canvas.put(room, spans![key => theme.accent(), text::shown(choice)]);
            canvas.target(row, Target::Choice(index));
        }
        self.draw_approval_banner(canvas);
    }
}

impl Prompt {
    fn select(&mut self, step: isize) {
        let Some(last) = self.dialog.choices.len().checked_sub(1) else { return };
        let first = if step < 0 { last } else { 0 };
        let next = self.selected.map_or(first, |at| at.saturating_add_signed(step));
        self.selected = Some(next.min(last));
    }

    /// Rows for its text, and for its choices or its field.
    fn heights(&self, screen: u16) -> (u16, u16) {
        let below =
            (self.dialog.choices.len().clamp(1, MOST_CHOICES) as u16).min(screen / 2).max(1);
        (self.about.height(screen.saturating_sub(below + 7)), below)
    }
}
