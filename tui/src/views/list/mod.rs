//! Views that are columns of rows, one of which is selected.

mod overview;
mod report;
mod rows;

use ratatui::{layout::Rect, style::Style, text::Line};

use super::{chat::Room, dialog::Dialog, spans};
use crate::{
    action::Action,
    app::{App, Split, Subject, Target, View},
    canvas::{Canvas, inset, take_left},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    Overview,
    Inbox,
    Tasks,
    Claims,
    People,
    Report,
}

impl List {
    pub const ALL: [Self; 6] =
        [Self::Overview, Self::Inbox, Self::Tasks, Self::Claims, Self::People, Self::Report];

    pub fn title(self) -> &'static str {
        match self {
            Self::Overview => "Overview",
            Self::Inbox => "Inbox",
            Self::Tasks => "Tasks",
            Self::Claims => "Claims",
            Self::People => "People",
            Self::Report => "Report",
        }
    }
}

#[derive(Default)]
pub struct Row<'a> {
    left: Line<'a>,
    right: Line<'a>,
    /// Rows in a run with one subject are selected together.
    subject: Option<Subject>,
}

/// The selection, and its column and place for when its subject goes away.
#[derive(Default, Clone)]
pub struct Cursor {
    subject: Option<Subject>,
    column: usize,
    place: usize,
}

fn subjects<'a>(column: &'a [Row]) -> Vec<&'a Subject> {
    let mut subjects = Vec::from_iter(column.iter().filter_map(|row| row.subject.as_ref()));
    subjects.dedup();
    subjects
}

impl Cursor {
    fn within(&self, columns: &[Vec<Row>]) -> Self {
        let kept = columns.iter().enumerate().find_map(|(column, rows)| {
            Some((column, subjects(rows).iter().position(|&it| Some(it) == self.subject.as_ref())?))
        });
        let (column, place) = kept.unwrap_or((self.column, self.place));
        let nearest = (column..columns.len()).chain((0..column.min(columns.len())).rev());
        nearest.filter_map(|column| Self::at(columns, column, place)).next().unwrap_or_default()
    }

    fn at(columns: &[Vec<Row>], column: usize, place: usize) -> Option<Self> {
        let subjects = subjects(&columns[column]);
        let place = place.min(subjects.len().checked_sub(1)?);
        Some(Self { subject: Some(subjects[place].clone()), column, place })
    }
}

impl App {
    fn cursor(&self, list: List, columns: &[Vec<Row>]) -> Cursor {
        self.cursors.get(&list).cloned().unwrap_or_default().within(columns)
    }

    pub fn selection(&self, list: List) -> Option<Subject> {
        self.cursor(list, &self.columns(list, self.body().width)).subject
    }

    /// A row that was selected only by its place stays selected when it moves.
    pub fn hold_selection(&mut self) {
        if let View::List(list) = *self.view() {
            let cursor = self.cursor(list, &self.columns(list, self.body().width));
            self.cursors.insert(list, cursor);
        }
    }

    pub fn act_in_list(&mut self, list: List, action: Action) {
        let columns = self.columns(list, self.body().width);
        let Cursor { subject, column, place } = self.cursor(list, &columns);
        let at = |column| Cursor::at(&columns, column, place);
        let moved = match (action, action.rows(self.body().height / 2)) {
            (_, Some(rows)) => Cursor::at(&columns, column, place.saturating_add_signed(rows)),
            (Action::Left, _) => (0..column).rev().find_map(at),
            (Action::Right, _) => (column + 1..columns.len()).find_map(at),
            _ => None,
        };
        if let Some(moved) = moved {
            self.cursors.insert(list, moved);
            return;
        }
        match (action, subject) {
            (Action::Back, _) => self.show(View::List(List::Overview)),
            (Action::Find, _) => self.palette(None),
            (Action::Older, _) if list == List::Tasks => self.mesh.ask_for_older_tasks(),
            (Action::Older, _) if list == List::Report => self.choose_period(),
            // The only request needs no selecting.
            (Action::Accept, _)
                if list == List::Overview && self.mesh.needs.requests.len() == 1 =>
            {
                self.accept(self.mesh.needs.requests[0].person.clone(), Vec::new());
            }
            (Action::Open, Some(subject)) => self.open(&subject),
            (Action::Beside, Some(subject)) => {
                if let Some(view) = self.view_of(&subject) {
                    self.split = Split::Beside;
                    self.show_beside(view);
                }
            }
            (_, Some(Subject::Message(id))) => {
                if let Some(message) = self.mesh.message(id).cloned() {
                    self.act_on_message(message, action);
                }
            }
            (Action::Accept, Some(Subject::Request(who) | Subject::Person(who))) => {
                self.accept(who, Vec::new());
            }
            (Action::Dismiss, Some(Subject::Request(who) | Subject::Person(who))) => {
                self.withdraw(who);
            }
            (Action::Dismiss, Some(Subject::Task(id))) => self.delete_task(id),
            (Action::Reply, Some(_)) => self.perform(Action::Message),
            (Action::Copy, Some(Subject::Task(id))) => self.copy(id.to_string()),
            (Action::Copy, Some(Subject::Claim { resource, .. })) => self.copy(resource),
            _ => {}
        }
    }

    /// A click selects, and one on the selection opens it.
    pub fn click_row(&mut self, list: List, subject: Subject) {
        if self.selection(list).as_ref() == Some(&subject) {
            self.open(&subject);
        }
        self.cursors.entry(list).or_default().subject = Some(subject);
    }

    fn view_of(&self, subject: &Subject) -> Option<View> {
        Some(match subject {
            Subject::Agent(name) | Subject::Stalled(name) => View::Tab(name.clone()),
            Subject::Claim { holder, .. } => View::Tab(self.mesh.agent(holder)?.name.clone()),
            Subject::Channel(name) => View::Chat(Room::Channel(name.clone())),
            _ => return None,
        })
    }

    pub fn open(&mut self, subject: &Subject) {
        match (subject, self.view_of(subject)) {
            (_, Some(view)) => self.show(view),
            (Subject::Approval(id), _) => {
                if let Some(approval) = self.mesh.approval(*id).cloned() {
                    self.open_approval(approval);
                }
            }
            (Subject::Request(person), _) => {
                if let Some(request) = self.mesh.request(person).cloned() {
                    self.open_request(request);
                }
            }
            (Subject::Dialog(id), _) => self.dialogs.push(Dialog::Plugin(*id)),
            (Subject::Person(name), _) => self.open_person(name),
            (Subject::Task(id) | Subject::Finished(id, _), _) => self.open_task(*id),
            (Subject::Unlanded(_), _) => self.show_work(),
            (Subject::Period, _) => self.choose_period(),
            (Subject::Budget(scope, name), _) => self.edit_budget(*scope, name.clone()),
            (Subject::Message(id), _) => {
                if let Some(message) = self.mesh.message(*id).cloned() {
                    self.open_message(message);
                }
            }
            _ => {}
        }
    }

    pub(super) fn draw_list(&self, canvas: &mut Canvas, list: List, area: Rect, focused: bool) {
        let title = spans![list.title() => Style::new().bold()];
        let note = (list == List::Tasks && self.mesh.may_have_older_tasks()).then(|| {
            let (count, key) = (self.mesh.tasks.len(), self.chord(Action::Older));
            spans![format!("only the latest {count}; {key} shows older ones") => self.theme.warning()]
        });
        let mut rest = canvas.heading(area, title, note.unwrap_or_default(), focused);
        let columns = self.columns(list, area.width);
        let (selected, width) =
            (self.cursor(list, &columns).subject, rest.width / columns.len() as u16);
        let is_selected = |row: &Row| row.subject.is_some() && row.subject == selected;
        for rows in columns {
            let area;
            (area, rest) = take_left(rest, width);
            let height = usize::from(area.height);
            let first = (rows.iter().position(is_selected).unwrap_or(0).saturating_sub(height / 2))
                .min(rows.len().saturating_sub(height));
            for (row, line) in rows.into_iter().skip(first).zip(area.rows()) {
                if focused && is_selected(&row) {
                    canvas.fill(line, self.theme.selected());
                    canvas.put(line, spans!["▎" => self.theme.accent()]);
                }
                let room = canvas.put_right(inset(line), row.right);
                canvas.put(room, row.left);
                canvas.targets.extend(row.subject.map(|subject| (line, Target::Row(subject))));
            }
        }
    }
}
