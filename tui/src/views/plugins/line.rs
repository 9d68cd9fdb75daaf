//! The `:` line, with its completions and its history.

use ratatui::{layout::Rect, style::Style};
use unicode_width::UnicodeWidthStr;

use super::{GO_TO_AGENT, Named};
use crate::{
    action::{ACTIONS, Action, Scope},
    app::{App, Target},
    canvas::{Canvas, inset, take_bottom, take_left},
    editor::Editor,
    input::{Code, Gesture, SHIFT},
    text,
    views::{dialog::Dialog, spans},
};

/// Of the list of completions.
const ROWS: usize = 10;
const WIDTH: u16 = 80;

#[derive(Default)]
pub struct CommandLine {
    editor: Editor,
    /// What had been typed before Tab began to go through its completions.
    stem: Option<String>,
    /// How many lines back in the history it is.
    age: usize,
}

impl CommandLine {
    fn name(&self) -> String {
        text::command_line(self.editor.text()).0
    }

    /// With the argument as it was.
    fn with_name(&self, name: &str) -> String {
        format!("{name} {}", text::command_line(self.editor.text()).1)
    }
}

impl App {
    pub fn command_line(&mut self, text: &str) {
        self.dialogs.push(Dialog::Line(CommandLine { editor: text.into(), ..Default::default() }));
    }

    /// The names that start with what was typed, and which of them Enter would run.
    fn completions(&self, line: &CommandLine) -> (Vec<Named<'_>>, Option<usize>) {
        let (name, has_argument) =
            (line.name(), !text::command_line(line.editor.text()).1.is_empty());
        let mut names = Vec::from_iter(self.plugin_names());
        // A name that both have is the view when it is alone, and otherwise the command.
        if has_argument {
            names.reverse();
        }
        names.sort_by_key(|it| it.name);
        names.dedup_by_key(|it| it.name);
        let actions = ACTIONS
            .iter()
            .filter(|it| it.scope == Scope::Global && it.action != Action::CommandLine);
        let actions = actions.map(|it| (it.name, it.about));
        for (name, about) in actions.chain([(GO_TO_AGENT, "Go to the agent whose name follows")]) {
            if names.iter().all(|it| it.name != name) {
                names.push(Named {
                    name,
                    about: about.into(),
                    plugin: "",
                    needs_argument: name == GO_TO_AGENT,
                });
            }
        }
        names.retain(|it| it.name.starts_with(line.stem.as_ref().unwrap_or(&name)));
        let whole = names.iter().position(|it| it.name == name);
        let only = Some(0).filter(|_| names.len() == 1);
        (names, whole.or(only))
    }

    pub fn edit_line(&mut self, mut line: CommandLine, gesture: &Gesture) {
        let key = if let Gesture::Key(key) = gesture { Some((key.code, key.mods)) } else { None };
        match key {
            Some((Code::Enter, _)) => return self.enter_line(&line),
            Some((Code::Backspace, _)) if line.editor.text().is_empty() => return,
            Some((Code::Tab, mods)) => self.complete_line(&mut line, mods == SHIFT),
            Some((code @ (Code::Up | Code::Down), _)) => {
                let history = &self.plugins.history;
                let step = if code == Code::Up { 1 } else { -1 };
                let age = line.age.saturating_add_signed(step).min(history.len());
                if age != line.age {
                    let text = history.get(history.len() - age).map_or("", String::as_str);
                    line = CommandLine { editor: text.into(), stem: None, age };
                }
            }
            _ if line.editor.edit(gesture) => line.stem = None,
            _ => {}
        }
        self.dialogs.push(Dialog::Line(line));
    }

    fn complete_line(&self, line: &mut CommandLine, backwards: bool) {
        let (names, chosen) = self.completions(line);
        let Some(last) = names.len().checked_sub(1) else { return };
        let next = match (chosen.filter(|_| line.stem.is_some()), backwards) {
            (Some(at), false) if at < last => at + 1,
            (_, false) => 0,
            (Some(at @ 1..), true) => at - 1,
            (_, true) => last,
        };
        line.stem = line.stem.take().or(Some(line.name()));
        line.editor = Editor::from(&*line.with_name(names[next].name));
    }

    /// A click puts a name on the line, and one on the chosen name runs it.
    pub fn click_completion(&mut self, line: CommandLine, index: usize) {
        let (names, chosen) = self.completions(&line);
        if chosen == Some(index) {
            return self.enter_line(&line);
        }
        let editor = names.get(index).map(|it| Editor::from(&*line.with_name(it.name)));
        let stem = line.stem.clone().or(Some(line.name()));
        let editor = editor.unwrap_or(line.editor);
        self.dialogs.push(Dialog::Line(CommandLine { editor, stem, ..line }));
    }

    fn enter_line(&mut self, line: &CommandLine) {
        let (names, chosen) = self.completions(line);
        let name = chosen.map_or(line.name(), |index| names[index].name.into());
        let text = line.with_name(&name).trim().to_owned();
        if !text.is_empty() {
            self.plugins.history.retain(|it| *it != text);
            self.plugins.history.push(text.clone());
            self.run_line(&text);
        }
    }

    /// In the bar's `room`, with the completions above it.
    pub fn draw_line(&self, canvas: &mut Canvas, line: &CommandLine, room: Rect) {
        let (theme, (names, chosen)) = (self.theme, self.completions(line));
        let (mark, rest) = take_left(room, 2);
        canvas.put(mark, spans![" :" => theme.accent()]);
        (canvas.cursor, canvas.cursor_shape) = (None, 0);
        line.editor.draw(canvas, rest, "tab completes, up recalls", true);

        let above = take_left(take_bottom(self.screen, 1).0, WIDTH).0;
        let list = take_bottom(above, names.len().min(ROWS) as u16).1;
        canvas.rule(list, " ", Style::reset().patch(theme.bar()));
        let indent = names.iter().map(|it| it.name.width()).max().unwrap_or(0) + 2;
        let first = chosen.map_or(0, |at| (at + 1).saturating_sub(list.height.into()));
        for ((index, it), row) in names.iter().enumerate().skip(first).zip(list.rows()) {
            if chosen == Some(index) {
                canvas.fill(row, theme.selected());
                canvas.put(row, spans!["▎" => theme.accent()]);
            }
            let room =
                canvas.put_right(inset(row), spans![text::shown(it.plugin) => theme.faint()]);
            let (name, padding) = (text::shown(it.name), " ".repeat(indent - it.name.width()));
            canvas.put(room, spans![" ", name => Style::new().bold(), padding, &it.about]);
            canvas.target(row, Target::Choice(index));
        }
    }
}
