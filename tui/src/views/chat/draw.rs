//! Lays out only the messages that show, outwards from the selection or up from the latest.

use std::collections::VecDeque;

use ratatui::{
    layout::Rect,
    style::Style,
    text::{Line, Span},
};
use tabmesh_protocol::reply::{Kind, Message};

use super::{Chat, Room, composer::manners};
use crate::{
    app::{App, OPERATOR, Subject, Target},
    canvas::{Canvas, inset, take_bottom, take_left},
    text,
    views::{mail::stage, people::whose, spans},
};

/// Rows of a body that show in a list of messages.
const OPENING: usize = 12;
const TALLEST_DRAFT: u16 = 8;

impl App {
    pub(in crate::views) fn draw_chat(
        &self,
        canvas: &mut Canvas,
        room: &Room,
        area: Rect,
        focused: bool,
    ) {
        let (Some(chat), theme) = (self.chats.get(room), self.theme) else { return };
        let channel = self.mesh.channels.iter().find(|it| *room == Room::Channel(it.name.clone()));
        let topic = channel.map(|channel| text::opening(&channel.topic)).unwrap_or_default();
        let title = spans![room.to_string() => Style::new().bold()];
        let mut body = canvas.heading(area, title, spans![topic => theme.faint()], focused);
        if let Room::Channel(name) | Room::Thread(name, _) = room {
            body = self.draw_channel_notes(canvas, name, body);
        }
        if !matches!(room, Room::Search(_)) {
            body = self.draw_composer(canvas, chat, body, focused && chat.is_composing());
        }

        let (height, width) = (usize::from(body.height), body.width.saturating_sub(2));
        let rows_of = |message| {
            self.message_rows(message, room, width).into_iter().map(move |row| (message, row))
        };
        let split = chat.messages.len() - chat.selected.unwrap_or(0);
        let later = Vec::from_iter(chat.messages.range(split..).flat_map(rows_of).take(height));
        let earlier = chat.messages.range(..split).rev().flat_map(|it| rows_of(it).rev());
        let mut rows = VecDeque::new();
        earlier.take(height - later.len().min(height / 4)).for_each(|row| rows.push_front(row));
        rows.extend(later.into_iter().take(height - rows.len()));
        if rows.is_empty() && chat.freshness.is_settled() {
            canvas.put(inset(take_bottom(body, 2).1), spans!["No messages." => theme.faint()]);
        }

        let (selected, lines) =
            (chat.selection().map(|it| it.id), take_bottom(body, rows.len() as u16).1);
        for ((message, row), line) in rows.into_iter().zip(lines.rows()) {
            let Some((left, right)) = row else { continue };
            if selected == Some(message.id) {
                canvas.fill(line, theme.selected());
                canvas.put(line, spans!["▎" => theme.accent()]);
            }
            let room = canvas.put_right(inset(line), right);
            canvas.put(room, left);
            canvas.target(line, Target::Row(Subject::Message(message.id)));
        }
    }

    /// The left and right of each row. The first is a gap.
    fn message_rows<'a>(
        &self,
        message: &'a Message,
        room: &Room,
        width: u16,
    ) -> Vec<Option<(Line<'a>, Line<'a>)>> {
        let (theme, Message { from, to, kind, body, re, owed, held, .. }) = (self.theme, message);
        let name = |name: &'a str| {
            Span::styled(if name == OPERATOR { "you" } else { name }, theme.person(name))
        };
        let mut head = spans![name(from), whose(&message.person) => theme.warning()];
        match (kind, room) {
            (Kind::Post, Room::Search(_)) => {
                head.push_span(Span::styled(format!(" in #{to}"), theme.faint()))
            }
            (Kind::Post, Room::Channel(_)) if re.is_some() => {
                head.push_span(Span::styled(" ↳ in a thread", theme.faint()));
            }
            (Kind::Post, _) => {}
            _ => head.extend([Span::styled(" → ", theme.faint()), name(to)]),
        }
        match kind {
            Kind::Ask if *owed => head.push_span(Span::styled("  ask, open", theme.warning())),
            Kind::Post | Kind::Message => {}
            _ => head.push_span(Span::styled(format!("  {kind}"), theme.faint())),
        }
        head.push_span(Span::styled(
            format!("  {}", text::age(self.now, message.sent_at)),
            theme.faint(),
        ));
        let mut rows =
            vec![(head, if *kind == Kind::Post { spans![] } else { stage(message, theme) })];

        // A body is indented, so that it cannot pass for another message.
        let mut add = |line: Line<'a>| {
            rows.push((Line::from_iter([Span::raw("  ")].into_iter().chain(line)), spans![]));
        };
        let body = if message.retracted { "(retracted)" } else { body };
        let mut lines = text::wrap(body.trim_end(), width.saturating_sub(2));
        lines.by_ref().take(OPENING).for_each(|line| add(self.mentions(&line)));
        if lines.next().is_some() {
            add(spans!["… open it to read the rest" => theme.faint()]);
        }
        for file in &message.attachments {
            add(spans![format!("attached: {}", text::opening(&file.name)) => theme.accent()]);
        }
        let held = held.as_ref().map(|why| format!("held: {why}"));
        let held = held.iter().flat_map(|held| text::wrap(held, width.saturating_sub(2)));
        held.for_each(|line| add(spans![line => theme.warning()]));
        [None].into_iter().chain(rows.into_iter().map(Some)).collect()
    }

    fn mentions(&self, line: &str) -> Line<'static> {
        let style = |word: &str| {
            let name = word.strip_prefix('@')?.trim_end_matches(|c: char| !c.is_alphanumeric());
            (name == OPERATOR || self.mesh.agent(name).is_some()).then(|| self.theme.person(name))
        };
        let words = line.split_inclusive(' ');
        words.map(|word| Span::styled(word.to_owned(), style(word).unwrap_or_default())).collect()
    }

    /// Returns the room above it.
    fn draw_composer(&self, canvas: &mut Canvas, chat: &Chat, area: Rect, active: bool) -> Rect {
        let (theme, Chat { room, composer, .. }) = (self.theme, chat);
        let height = composer.draft.height(area.width.saturating_sub(4), TALLEST_DRAFT);
        let (above, area) = take_bottom(area, height + 1);
        let above = take_bottom(above, 1).0;
        let (names, manner) = (composer.completions(&self.mesh), composer.manner(room).1);
        let note = match names.split_first() {
            Some((first, others)) => {
                let others = String::from_iter(others.iter().map(|name| format!(" {name}")));
                spans!["tab " => theme.faint(), first => theme.accent(), others => theme.faint()]
            }
            None if !chat.is_composing() && !chat.freshness.is_settled() => {
                spans!["more below" => theme.accent()]
            }
            None if manners(room).len() > 1 => spans!["↑ select · ctrl-t kind" => theme.faint()],
            None => spans![],
        };
        let body = canvas.heading(area, spans![manner => theme.accent()], note, false);
        let (mark, text) = take_left(inset(body), 2);
        canvas.put(mark, spans!["›" => if active { theme.accent() } else { theme.faint() }]);
        composer.draft.draw(canvas, text, &format!("Write to {room}"), active);
        above
    }
}
