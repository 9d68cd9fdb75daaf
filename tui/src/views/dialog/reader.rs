//! A text to read: a whole message, a task, a ticket, or the help.

use ratatui::{layout::Rect, style::Style, text::Line};
use tabmesh_protocol::reply::Span;

use super::{Dialog, WIDTH};
use crate::{
    action::{ACTIONS, Action, Scope},
    app::App,
    canvas::Canvas,
    input::{Code, KeyPress},
    text,
    views::{pager, spans},
};

#[derive(Clone)]
pub struct Reader {
    title: String,
    /// As it is copied.
    text: String,
    lines: Vec<Line<'static>>,
    top: usize,
}

impl Reader {
    pub fn new(title: &str, text: &str, width: u16) -> Self {
        let text = tabmesh_terminal::text::safe(text.trim_end());
        let lines = text::wrap(&text, width).filter(|_| !text.is_empty()).map(Line::from).collect();
        Self { title: title.into(), text, lines, top: 0 }
    }

    pub fn height(&self, most: u16) -> u16 {
        self.lines.len().min(most.into()) as u16
    }

    pub fn overflows(&self, height: u16) -> bool {
        self.lines.len() > usize::from(height)
    }

    fn scroll(&mut self, action: Action, height: u16) {
        let top = self.top.saturating_add_signed(action.rows(height).unwrap_or(0));
        self.top = top.min(self.lines.len().saturating_sub(height.into()));
    }

    /// By the page keys alone, where all others mean something else.
    pub fn turn(&mut self, key: Option<KeyPress>, height: u16) {
        match key.map(|key| key.code) {
            Some(Code::PageUp) => self.scroll(Action::PageUp, height),
            Some(Code::PageDown) => self.scroll(Action::PageDown, height),
            _ => {}
        }
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        for (line, row) in self.lines[self.top..].iter().zip(area.rows()) {
            canvas.put(row, line.clone());
        }
    }
}

impl App {
    pub fn read(&mut self, title: &str, text: &str) {
        self.dialogs.push(Dialog::Reader(Reader::new(title, text, self.dialog_width())));
    }

    pub fn read_patch(&mut self, title: &str, patch: &str, coloured: &[Vec<Span>]) {
        let text = tabmesh_terminal::text::safe(patch);
        let lines = pager::patch_rows(patch, coloured, self.dialog_width(), self.theme);
        self.dialogs.push(Dialog::Reader(Reader { title: title.into(), text, lines, top: 0 }));
    }

    pub fn help(&mut self) {
        let (theme, prefix) = (self.theme, self.settings.prefix);
        let heading = |words: String| spans![words => Style::new().bold()];
        let line = |keys: String, about: &str, name: &str| {
            let (keys, about) = (format!("  {keys:16}"), text::column(about, 40));
            spans![keys => theme.accent(), about, name.to_owned() => theme.faint()]
        };
        let section = |scope| {
            ACTIONS.iter().filter(move |entry| entry.scope == scope).map(|entry| {
                let keys = self.settings.keys(entry.action).map(|key| key.to_string());
                line(Vec::from_iter(keys).join(" "), entry.about, entry.name)
            })
        };
        let mut lines = vec![heading(format!(
            "Anywhere after {prefix}, and alone outside tabs and message boxes"
        ))];
        lines.extend(section(Scope::Global));
        lines.push(line("1 to 9".into(), "That tab", ""));
        lines.push(line(prefix.to_string(), "Type the prefix itself", ""));
        let plugins = self.plugin_help();
        if !plugins.is_empty() {
            let words = format!(
                "From plugins, by key or by name after {}",
                self.chord(Action::CommandLine)
            );
            lines.extend([Line::default(), heading(words)]);
            lines.extend(plugins.into_iter().map(|[keys, about, name]| line(keys, &about, &name)));
        }
        lines.extend([Line::default(), heading("In lists, panels and scrollback".into())]);
        lines.extend(section(Scope::Local));
        lines.extend([Line::default(), heading("While writing a message".into())]);
        lines.extend([
            line("shift-enter".into(), "A new line; so is ctrl-j", ""),
            line("tab".into(), "Complete an @agent or #channel", ""),
            line("ctrl-t".into(), "Send it as a message, ask or FYI", ""),
            line("up".into(), "Select messages", ""),
        ]);
        let text = Vec::from_iter(lines.iter().map(Line::to_string)).join("\n");
        self.dialogs.push(Dialog::Reader(Reader { title: "Keys".into(), text, lines, top: 0 }));
    }

    fn reader_height(&self, reader: &Reader) -> u16 {
        reader.height(self.screen.height.saturating_sub(4))
    }

    pub(super) fn browse(&mut self, mut reader: Reader, key: Option<KeyPress>) {
        match key.and_then(|key| self.settings.action(key, Scope::Local)) {
            Some(Action::Back | Action::Open | Action::Help) => return,
            Some(Action::Copy) => self.copy(reader.text.clone()),
            Some(action) => reader.scroll(action, self.reader_height(&reader)),
            None => {}
        }
        self.dialogs.push(Dialog::Reader(reader));
    }

    pub(super) fn draw_reader(&self, canvas: &mut Canvas, reader: &Reader) {
        let height = self.reader_height(reader);
        let shown = format!(" · ↑↓ {}/{}", reader.top + usize::from(height), reader.lines.len());
        let keys = format!("esc: close{}", if reader.overflows(height) { &shown } else { "" });
        let area = canvas.dialog(&reader.title, spans![keys => self.theme.faint()], WIDTH, height);
        reader.draw(canvas, area);
    }
}
