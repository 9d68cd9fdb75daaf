//! The whole screen: the sidebar, the sides, and the bar below them.

use ratatui::{
    layout::Rect,
    style::Style,
    text::{Line, Span},
};

use super::{
    budgets::suspension_word, chat::Room, dialog::Dialog, lamp, list::List, privacy, short_name,
    spans, unread,
};
use crate::{
    action::Action,
    app::{App, Target, View},
    canvas::{Canvas, inset, take_bottom, take_left},
    text,
};

/// A row of the sidebar: its name, a note at the right, and where it leads.
type Entry<'a> = (Line<'a>, Line<'a>, Option<View>);

impl App {
    pub fn draw(&self) -> Canvas {
        let (mut canvas, arrangement) = (Canvas::new(self.screen, self.theme), self.arrange());
        self.draw_sidebar(&mut canvas, arrangement.sidebar);
        for side in &arrangement.sides {
            let (area, focused) = (side.area, side.index == self.focus);
            if area.x > 0 {
                canvas.rule(Rect { x: area.x - 1, width: 1, ..area }, "│", self.theme.rule());
            }
            match &self.sides[side.index] {
                View::List(list) => self.draw_list(&mut canvas, *list, area, focused),
                View::Chat(room) => self.draw_chat(&mut canvas, room, area, focused),
                View::Tab(name) => self.draw_tab(&mut canvas, name, area, focused),
                View::Page(name) => self.draw_page(&mut canvas, name, area, focused),
            }
        }
        // All of it is only what was last known.
        if self.mesh.outage.is_some() {
            canvas.grey(take_bottom(self.screen, 1).0);
        }
        self.draw_bar(&mut canvas, arrangement.bar);
        self.draw_dialog(&mut canvas);
        canvas.apply_ground();
        canvas
    }

    fn draw_sidebar(&self, canvas: &mut Canvas, area: Rect) {
        let area = take_left(area, area.width.saturating_sub(1)).0;
        let entries = if area.is_empty() { return } else { self.entries() };
        let current = entries.iter().position(|entry| entry.2.as_ref() == Some(self.view()));
        let first = (current.unwrap_or(0) + 2).saturating_sub(area.height.into());
        for ((name, note, view), row) in entries.into_iter().skip(first).zip(area.rows()) {
            if let Some(view) = view {
                if view == *self.view() {
                    canvas.fill(row, self.theme.selected());
                }
                if self.sides.contains(&view) {
                    canvas.put(row, Span::styled("▎", self.theme.accent()));
                }
                canvas.target(row, Target::View(view));
            }
            let room = canvas.put_right(inset(row), note);
            canvas.put(room, name);
        }
    }

    fn entries(&self) -> Vec<Entry<'_>> {
        let (theme, mesh) = (self.theme, &self.mesh);
        let badge = |count: usize, style: Style| match count {
            0 => Line::default(),
            count => spans![count.to_string() => style],
        };
        let mut entries: Vec<Entry> = vec![(spans!["tabmesh" => theme.accent()], spans![], None)];
        entries.push(Entry::default());
        for list in List::ALL {
            let style = if list == List::Overview { theme.warning().bold() } else { theme.faint() };
            entries.push((
                list.title().into(),
                badge(self.tally(list), style),
                Some(View::List(list)),
            ));
        }
        entries.extend(self.pages().map(|page| {
            (text::opening(&page.title).into(), spans![], Some(View::Page(page.name.clone())))
        }));
        let mut projects = mesh.projects().into_iter();
        for (index, agent) in mesh.agents.iter().enumerate() {
            let above = mesh.agents[..index].last().filter(|it| it.project == agent.project);
            if above.is_none_or(|above| above.node != agent.node) {
                if above.is_none() || mesh.agents[0].project.is_none() {
                    entries.push(Entry::default());
                    let heading = |(name, _): (&str, _)| {
                        (spans![name.to_owned() => theme.accent().bold()], spans![], None)
                    };
                    entries.extend(projects.next().map(heading));
                }
                let host = spans![&agent.node => Style::new().bold()];
                entries.push((host, self.link_note(&agent.node), None));
            }
            let number = if index < 9 { format!("{} ", index + 1) } else { "  ".into() };
            let name =
                spans![number => theme.faint(), lamp(agent.state, theme), " ", short_name(agent)];
            let note = match (&agent.held, &agent.person) {
                _ if let Some(it) = &agent.suspended => {
                    spans![suspension_word(it) => theme.warning()]
                }
                (Some(_), _) => spans!["held" => theme.warning()],
                (None, Some(person)) => spans![format!("{person}'s") => theme.faint()],
                (None, None) => spans![agent.state.to_string() => theme.faint()],
            };
            entries.push((name, note, Some(View::Tab(agent.name.clone()))));
        }
        entries.extend([
            Entry::default(),
            (spans!["Channels" => Style::new().bold()], spans![], None),
        ]);
        for channel in mesh.channels.iter().filter(|it| !it.archived) {
            let note = spans![unread(channel).unwrap_or_default() => theme.accent()];
            let view = View::Chat(Room::Channel(channel.name.clone()));
            let name =
                spans!["# " => theme.faint(), &channel.name, privacy(channel) => theme.faint()];
            entries.push((name, note, Some(view)));
        }
        entries
    }

    pub(super) fn link_note(&self, node: &str) -> Line<'static> {
        let theme = self.theme;
        let mut peers = self.mesh.status.iter().flat_map(|status| &status.peers);
        match peers.find(|peer| peer.name == node).map(|peer| (peer.online, peer.rtt_ms)) {
            _ if self.mesh.outage.is_some() => {
                spans![if node == self.mesh.node() { "down" } else { "unknown" } => theme.faint()]
            }
            Some((true, Some(rtt))) => spans![format!("{:.0} ms", rtt.ceil()) => theme.faint()],
            Some((true, None)) => spans!["online" => theme.faint()],
            Some((false, _)) => spans!["offline" => theme.bad()],
            None if node == self.mesh.node() => spans!["here" => theme.faint()],
            None => spans![],
        }
    }

    fn draw_bar(&self, canvas: &mut Canvas, bar: Rect) {
        let theme = self.theme;
        canvas.fill(bar, theme.bar());
        let mut room = bar;
        let waiting = match (self.next_report(), self.mesh.needs().len()) {
            (Some(report), _) => Some(text::shown(&report.title)),
            (None, 0) => None,
            (None, 1) => Some("1 needs you".into()),
            (None, count) => Some(format!("{count} need you")),
        };
        if let Some(waiting) = waiting {
            let words = format!(" ▲ {waiting}: {} ", self.chord(Action::Attention));
            room = canvas.put_right(bar, spans![words => theme.alert()]);
            let badge = take_left(bar, room.width).1;
            canvas.target(badge, Target::Action(Action::Attention));
        }
        if !self.jobs.running.is_empty() {
            let doing = format!("{}… ", self.jobs.running.join(", "));
            room = canvas.put_right(room, spans![doing => theme.accent()]);
        }
        if let Some(Dialog::Line(line)) = self.dialogs.last() {
            return self.draw_line(canvas, line, room);
        }
        let error = self.notice.as_ref().filter(|notice| notice.error).map(|notice| &notice.text);
        if let Some(trouble) = error.or(self.mesh.outage.as_ref().filter(|_| !self.prefixed)) {
            if self.mesh.outage.is_none() {
                self.draw_approval_banner(canvas);
            }
            // An error is shown whole, over as many rows as it takes.
            let lines = Vec::from_iter(text::wrap(trouble, inset(bar).width).take(4));
            let area = take_bottom(self.screen, lines.len() as u16).1;
            canvas.rule(area, " ", Style::reset().patch(theme.bad().reversed()));
            return lines
                .into_iter()
                .zip(inset(area).rows())
                .for_each(|(it, row)| canvas.put(row, it));
        }
        if let Some(notice) = &self.notice {
            return canvas.put(inset(room), text::shown(&notice.text));
        }
        if !self.prefixed {
            room = self.draw_status(canvas, room);
        }
        if self.prefixed || self.is_typing() {
            let prefix = format!(" {} ", self.settings.prefix);
            let style = if self.prefixed { theme.accent().reversed() } else { theme.accent() };
            canvas.put(room, spans![&prefix => style]);
            room = take_left(room, prefix.len() as u16).1;
        }
        for (action, words) in self.hints() {
            let Some(key) = self.settings.keys(action).next() else { continue };
            let is_led = self.prefixed || self.is_typing();
            let key = if is_led { key.to_string() } else { self.chord(action) };
            let hint =
                spans![format!(" {key} ") => Style::new().bold(), words => theme.faint(), " "];
            if hint.width() <= usize::from(room.width) {
                let area;
                (area, room) = take_left(room, hint.width() as u16);
                canvas.put(area, hint);
                canvas.target(area, Target::Action(action));
            }
        }
    }
}
