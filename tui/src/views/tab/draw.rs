//! A tab's heading and panes.

use ratatui::{layout::Rect, style::Style, text::Line};
use tabmesh_protocol::ToViewer;

use super::{Placed, Tab, Trouble};
use crate::{
    action::Action,
    app::App,
    canvas::{Canvas, inset, take_bottom, take_left},
    text,
    views::{budgets::other_hold, lamp, people::whose, spans, work::progress},
};

impl App {
    pub(in crate::views) fn draw_tab(
        &self,
        canvas: &mut Canvas,
        name: &str,
        area: Rect,
        focused: bool,
    ) {
        let (Some(tab), theme) = (self.tabs.get(name), self.theme) else { return };
        let mut title = spans![name => theme.person(name)];
        if let Some(agent) = self.mesh.agent(name) {
            let lamp = lamp(agent.state, theme);
            let state = format!(" {}", agent.state);
            let place = format!("{} on {}  ", whose(&agent.person), agent.node);
            title.extend(spans![place => theme.faint(), lamp.clone(), state => lamp.style]);
            title.extend(self.suspension_mark(agent));
        }
        let room = canvas.heading(area, title, self.tab_note(tab), focused);

        for Placed { pane, rect, inner } in tab.place(room, self.zoomed) {
            let active = focused && pane.id == tab.focus;
            let (rule, rest) = take_left(rect, inner.x.saturating_sub(rect.x));
            canvas.rule(rule, "│", theme.rule());
            let panel = tab.panels.get(&pane.id);
            if inner.y > rect.y {
                let place = panel.map(|it| &it.pager).filter(|it| it.last_top(inner.height) > 0);
                let place = place.map(|it| format!("{}/{}", it.cursor + 1, it.window.total));
                let title = spans![text::opening(&pane.title) => if active { theme.accent() } else { theme.faint() }];
                canvas.heading(
                    rest,
                    title,
                    spans![place.unwrap_or_default() => theme.faint()],
                    false,
                );
            }
            match panel {
                Some(panel) => panel.pager.draw(canvas, inner, active),
                None if pane.id == 0 => {
                    let usable = tab.trouble.is_none() || tab.emulator.is_browsing();
                    tab.emulator.draw(canvas, inner, active && usable);
                    canvas.set_ground(inner, theme.program_ground());
                }
                None => {
                    if let Some(mount) = tab.mount(pane.id) {
                        self.draw_plan(canvas, &mount, inner, active);
                    }
                }
            }
            if matches!((&tab.trouble, pane.id), (Some(Trouble::Lost(_)), _) | (Some(_), 0)) {
                canvas.grey(inner);
            }
        }

        let words = match &tab.trouble {
            Some(Trouble::Lost(why)) => format!("Reconnecting: {why}. Keys are not being sent."),
            Some(Trouble::Refused(error)) => self.explain(error, None),
            None if self.mesh.agent(name).is_none() && self.mesh.agents.is_settled() => {
                format!("There is no agent named {name}.")
            }
            _ => return,
        };
        let lines = Vec::from_iter(text::wrap(&words, inset(room).width));
        let banner = take_bottom(room, lines.len() as u16).1;
        canvas.rule(banner, " ", Style::reset().patch(theme.alert()));
        lines.into_iter().zip(inset(banner).rows()).for_each(|(line, row)| canvas.put(row, line));
    }

    fn tab_note(&self, tab: &Tab) -> Line<'static> {
        let (theme, (back, history)) = (self.theme, tab.emulator.depth());
        let held = self.mesh.agent(&tab.name).and_then(other_hold);
        if let Some(approval) = self.mesh.needs.approvals.iter().find(|it| it.agent == tab.name) {
            return spans![format!("asks to use {}", text::opening(&approval.tool)) => theme.warning()];
        }
        let unsent = tab.layout.as_ref().map_or(0, |layout| layout.unsent);
        match (&tab.trouble, held) {
            _ if back > 0 || tab.emulator.is_browsing() => {
                spans![format!("scrollback {back}/{history}") => theme.warning()]
            }
            _ if unsent > 0 => {
                let words = format!("{unsent} unsent: {} submits", self.chord(Action::Submit));
                spans![words => theme.warning()]
            }
            (Some(Trouble::Exited(status)), _) => {
                spans![format!("its program {}", ToViewer::ending(*status)) => theme.warning()]
            }
            (_, Some(why)) => {
                spans![format!("mail is held: {}", text::opening(why)) => theme.warning()]
            }
            _ if self.zoomed => spans!["zoomed" => theme.faint()],
            _ => {
                spans![self.mesh.agent(&tab.name).map(progress).unwrap_or_default() => theme.faint()]
            }
        }
    }
}
