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
    app::{App, OPERATOR, Subject, Target, Verdict},
    canvas::{Canvas, inset, take_bottom, take_left},
    text,
    views::{
        mail::{kind_of, quote, stage},
        people::whose,
        spans,
    },
};

/// Rows of a body that show in a list of messages.
const OPENING: usize = 12;
const TALLEST_DRAFT: u16 = 8;

/// The left and right of a row, unless it is a gap.
type Row<'a> = Option<(Line<'a>, Line<'a>)>;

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
            self.message_rows(message, chat, width).into_iter().map(move |row| (message, row))
        };
        let split = match chat.top {
            Some(_) => 0,
            None => chat.messages.len() - chat.selected.unwrap_or(0),
        };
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
            let Some((left, right)) = row else {
                if chat.first_unread == Some(message.id) {
                    canvas.heading(line, spans!["new" => theme.warning()], spans![], false);
                }
                continue;
            };
            if selected == Some(message.id) {
                canvas.fill(line, theme.selected());
                canvas.put(line, spans!["▎" => theme.accent()]);
            }
            let room = canvas.put_right(inset(line), right);
            canvas.put(room, left);
            canvas.target(line, Target::Row(Subject::Message(message.id)));
        }
    }

    /// Whether all its messages show at once in a side with this `body`.
    pub(super) fn fits(&self, chat: &Chat, body: Rect) -> bool {
        let (Room::Channel(name), width) = (&chat.room, body.width.saturating_sub(2)) else {
            return true;
        };
        let notes =
            self.mesh.channel(name).map(|it| it.readers.iter().len() + it.other_topics.len());
        let below = chat.composer.draft.height(body.width.saturating_sub(4), TALLEST_DRAFT) + 2;
        let height =
            usize::from(body.height.saturating_sub(below)).saturating_sub(notes.unwrap_or(0));
        chat.messages.iter().flat_map(|it| self.message_rows(it, chat, width)).nth(height).is_none()
    }

    /// The first is a gap.
    fn message_rows<'a>(&self, message: &'a Message, chat: &Chat, width: u16) -> Vec<Row<'a>> {
        let (theme, Message { from, to, kind, body, re, held, .. }) = (self.theme, message);
        let name = |name: &'a str| {
            Span::styled(if name == OPERATOR { "you" } else { name }, theme.person(name))
        };
        let mut head = spans![name(from), whose(&message.person) => theme.warning()];
        match (kind, &chat.room) {
            (Kind::Post, Room::Search(_)) => {
                head.push_span(Span::styled(format!(" in #{to}"), theme.faint()))
            }
            (Kind::Post, Room::Channel(_)) if re.is_some() => {
                head.push_span(Span::styled(" ↳ in a thread", theme.faint()));
            }
            (Kind::Post, _) => {}
            _ => head.extend([Span::styled(" → ", theme.faint()), name(to)]),
        }
        head.extend(kind_of(message, theme));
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
        // An answer in a channel comes without a quote, since its question is its thread's root.
        let root = re.filter(|_| message.post_kind.is_some());
        let root = root.and_then(|id| chat.messages.iter().find(|it| it.id == id && !it.retracted));
        if let Some(question) = message.quote.as_ref().or(root.map(|it| &it.body)) {
            add(quote(question, theme));
        }
        let body = if message.retracted { "(retracted)" } else { body };
        let mut lines = text::wrap(body.trim_end(), width.saturating_sub(2));
        lines.by_ref().take(OPENING).for_each(|line| add(self.mentions(&line, &message.mentions)));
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

    /// Marks each `@name` that the node says has reached somebody.
    fn mentions(&self, mut line: &str, reached: &[String]) -> Line<'static> {
        let is_part = |c: char| c.is_alphanumeric() || "-_.@:/".contains(c);
        let mut marked = Line::default();
        while let Some((before, after)) = line.split_once('@') {
            let word = after.split(|c| !is_part(c)).next().unwrap_or_default();
            let word =
                word.split("/@").next().unwrap_or(word).trim_end_matches(['.', ':', '-', '/']);
            let name = word.to_lowercase();
            let is_real = reached.contains(&name) && !before.ends_with(|c| c != '/' && is_part(c));
            let style = if is_real { self.theme.person(&name) } else { Style::new() };
            marked.extend(spans![before.to_owned(), format!("@{word}") => style]);
            line = &after[word.len()..];
        }
        marked.push_span(line.to_owned());
        marked
    }

    /// Returns the room above it.
    fn draw_composer(&self, canvas: &mut Canvas, chat: &Chat, area: Rect, active: bool) -> Rect {
        let (theme, Chat { room, composer, .. }) = (self.theme, chat);
        let height = composer.draft.height(area.width.saturating_sub(4), TALLEST_DRAFT);
        let (above, area) = take_bottom(area, height + 1);
        let above = take_bottom(above, 1).0;
        let (names, manner) = (composer.completions(&self.mesh), composer.manner(room).1);
        let refusal = match self.may_post(room) {
            Verdict::Refused(refusal) => text::opening(&refusal.message),
            _ => String::new(),
        };
        let unsent = self.drafts.iter().filter(|draft| draft.place == room.place()).count();
        let note = match names.split_first() {
            Some((first, others)) => {
                let others = String::from_iter(others.iter().map(|name| format!(" {name}")));
                spans!["tab " => theme.faint(), first => theme.accent(), others => theme.faint()]
            }
            None if !refusal.is_empty() => spans![refusal => theme.warning()],
            None if unsent > 0 => spans![format!("{unsent} more unsent") => theme.warning()],
            None if chat.top.is_some() => spans!["more below: pgdn" => theme.accent()],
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
