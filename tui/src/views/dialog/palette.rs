//! Everything by its name: tabs, conversations and commands.

use tabmesh_protocol::reply::Action as Act;

use super::{Dialog, WIDTH};
use crate::{
    action::{ACTIONS, Action, Scope},
    app::{App, Split, Target, Verdict, View},
    canvas::{Canvas, take_left, take_top},
    editor::Editor,
    input::{CTRL, Code, Gesture, SHIFT},
    text,
    views::{chat::Room, list::List, people::whose, spans},
};

const ROWS: u16 = 12;

pub struct Palette {
    query: Editor,
    selected: usize,
    /// What is picked opens on a side of its own.
    split: Option<Split>,
}

/// A name, a note, and what picking it does.
type Entry = (String, String, Target);

impl App {
    pub fn palette(&mut self, split: Option<Split>) {
        self.dialogs.push(Dialog::Palette(Palette {
            query: Editor::default(),
            selected: 0,
            split,
        }));
    }

    /// Best first.
    fn matches(&self, palette: &Palette) -> Vec<Entry> {
        let chat = |room: Room, note: &str| {
            (room.to_string(), note.into(), Target::View(View::Chat(room)))
        };
        let (agents, channels) = (self.mesh.agents.iter(), self.mesh.channels.iter());
        let drafts = self.drafts.iter().enumerate().filter(|_| palette.split.is_none());
        let mut entries = Vec::from_iter(drafts.map(|(index, draft)| {
            let name = format!("Unsent: {}", text::opening(&draft.title));
            (name, String::new(), Target::Draft(index))
        }));
        entries.extend(agents.clone().map(|agent| {
            let note = format!("{} on {}{}", agent.state, agent.node, whose(&agent.person));
            (agent.name.clone(), note, Target::View(View::Tab(agent.name.clone())))
        }));
        entries.extend(channels.map(|it| chat(Room::Channel(it.name.clone()), "channel")));
        entries.extend(agents.map(|it| chat(Room::Direct(it.name.clone()), "direct messages")));
        if palette.split.is_some() {
            entries.extend(
                List::ALL
                    .map(|it| (it.title().into(), String::new(), Target::View(View::List(it)))),
            );
            entries.extend(self.pages().map(|it| {
                (text::opening(&it.title), "page".into(), Target::View(View::Page(it.name.clone())))
            }));
            entries.retain(|entry| entry.2 != Target::View(self.view().clone()));
        } else {
            entries.extend(self.plugin_names().map(|it| {
                let key = self.plugin_keys().find(|key| key.1 == it.name && !it.needs_argument);
                let note = key.map_or(text::shown(it.plugin), |(key, _)| self.plugin_chord(key));
                let target = if it.needs_argument { Target::Command } else { Target::Line };
                (format!("{}: {}", text::shown(it.name), it.about), note, target(it.name.into()))
            }));
            let commands = ACTIONS
                .iter()
                .filter(|it| it.scope == Scope::Global && it.action != Action::Palette);
            let selected = self.selected();
            entries.extend(commands.filter_map(|it| {
                let about = match selected.verdict(it.action) {
                    Verdict::Offered(Act::TakeProvisionally, _) => "Take provisionally",
                    verdict if verdict.allows() => it.about,
                    _ => return None,
                };
                Some((about.into(), self.chord(it.action), Target::Action(it.action)))
            }));
        }
        let query = palette.query.text().trim().to_lowercase();
        entries.retain(|entry| rank(&entry.0, &query).is_some());
        entries.sort_by_key(|entry| rank(&entry.0, &query));
        entries
    }

    pub(super) fn pick(&mut self, palette: &Palette, index: usize) {
        match self.matches(palette).into_iter().nth(index).map(|entry| entry.2) {
            Some(Target::View(view)) => match palette.split {
                Some(split) => {
                    self.split = split;
                    self.show_beside(view);
                }
                None => self.show(view),
            },
            Some(Target::Line(line)) => self.run_line(&line),
            Some(Target::Command(name)) => self.command_line(&format!("{name} ")),
            Some(Target::Draft(index)) => self.open_draft(index),
            Some(Target::Action(action)) => self.perform(action),
            _ => {}
        }
    }

    pub(super) fn narrow(&mut self, mut palette: Palette, gesture: &Gesture) {
        let last = self.matches(&palette).len().saturating_sub(1);
        let key = if let Gesture::Key(key) = gesture { Some((key.code, key.mods)) } else { None };
        palette.selected = match key {
            Some((Code::Enter, _)) => return self.pick(&palette, palette.selected),
            Some((Code::Up, _) | (Code::Tab, SHIFT) | (Code::Char('p'), CTRL)) => {
                palette.selected.saturating_sub(1)
            }
            Some((Code::Down | Code::Tab, _) | (Code::Char('n'), CTRL)) => {
                last.min(palette.selected + 1)
            }
            _ if palette.query.edit(gesture) => 0,
            _ => palette.selected,
        };
        self.dialogs.push(Dialog::Palette(palette));
    }

    pub(super) fn draw_palette(&self, canvas: &mut Canvas, palette: &Palette) {
        let theme = self.theme;
        let title = match palette.split {
            Some(Split::Beside) => "Open side by side",
            Some(Split::Below) => "Open below",
            None => "Go to",
        };
        let keys = spans!["enter: pick · esc: cancel" => theme.faint()];
        let (top, list) = take_top(canvas.dialog(title, keys, WIDTH - 12, ROWS + 1), 1);
        let (mark, query) = take_left(top, 2);
        canvas.put(mark, spans!["›" => theme.accent()]);
        palette.query.draw(canvas, query, "", true);
        let first = (palette.selected + 1).saturating_sub(list.height.into());
        let entries = self.matches(palette).into_iter().enumerate().skip(first);
        for ((index, (name, note, _)), row) in entries.zip(list.rows()) {
            let selected = index == palette.selected;
            if selected {
                canvas.fill(row, theme.selected());
            }
            let room = canvas.put_right(row, spans![note => theme.faint()]);
            canvas.put(room, spans![if selected { "▎ " } else { "  " } => theme.accent(), name]);
            canvas.target(row, Target::Choice(index));
        }
    }
}

/// The whole name beats its start, then any part of it, then its letters in order.
fn rank(name: &str, query: &str) -> Option<usize> {
    let name = name.to_lowercase();
    let mut letters = name.chars();
    let scattered = query.chars().all(|wanted| letters.any(|c| c == wanted));
    [name == query, name.starts_with(query), name.contains(query), scattered]
        .iter()
        .position(|&it| it)
}
