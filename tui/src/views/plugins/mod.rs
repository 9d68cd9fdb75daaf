//! What plugins add: pages, panels, a part of the bar, dialogs, and the `:` line that runs them.

mod line;
mod plan;
mod prompt;
mod rendering;

use ratatui::{layout::Rect, style::Style};
use tabmesh_protocol::{
    reply::{self, Slot},
    request::{Layout, Open},
};

pub use self::{
    line::CommandLine,
    prompt::Prompts,
    rendering::{Mount, Rendering},
};
use super::{list::List, spans};
use crate::{
    action::Action,
    app::{App, Target, View},
    canvas::{Canvas, inset, take_left},
    text,
};

/// On the `:` line, before an agent's name.
pub const GO_TO_AGENT: &str = "agent";
/// A new panel's share of its tab, in percent.
const PANEL_SHARE: u16 = 40;

/// Something that a word on the `:` line does.
pub struct Named<'a> {
    pub name: &'a str,
    pub about: String,
    /// The plugin that offers it. Empty for a built-in action.
    pub plugin: &'a str,
    /// Alone, the name does something else or nothing.
    pub needs_argument: bool,
}

impl App {
    pub(super) fn pages(&self) -> impl Iterator<Item = &reply::View> {
        self.mesh.extensions.views.iter().filter(|view| view.slot == Slot::Page)
    }

    /// Pages and panels, and then commands. A command may share a view's name.
    pub(super) fn plugin_names(&self) -> impl Iterator<Item = Named<'_>> {
        let extensions = &self.mesh.extensions;
        let views = extensions.views.iter().filter(|it| it.slot != Slot::Status).map(|it| {
            let about = format!("{} ({})", text::opening(&it.title), it.slot);
            Named { name: &it.name, about, plugin: &it.plugin, needs_argument: false }
        });
        views.chain(extensions.commands.iter().map(|it| Named {
            name: &it.name,
            about: text::opening(&it.description),
            plugin: &it.plugin,
            needs_argument: self.plugin_view(&it.name).is_some(),
        }))
    }

    /// Rows for the help: keys, what they do, and the line that does the same.
    pub(super) fn plugin_help(&self) -> Vec<[String; 3]> {
        let keys = |name: &str| {
            let bound = self.plugin_keys().filter(|(_, line)| *line == name);
            Vec::from_iter(bound.map(|(key, _)| key.to_string())).join(" ")
        };
        let named = self.plugin_names().map(|it| [keys(it.name), it.about, text::shown(it.name)]);
        let others =
            self.plugin_keys().filter(|(_, line)| self.plugin_names().all(|it| it.name != *line));
        let others = others.map(|(key, line)| {
            [key.to_string(), format!(":{}", text::opening(line)), String::new()]
        });
        named.chain(others).collect()
    }

    /// In the selected agent's tab. If it is there already, the keyboard goes to it.
    pub fn open_plugin_panel(&mut self, view: String) {
        let Some(name) = self.this_agent() else {
            return self.tell(format!("{view} is a panel; select an agent first, or open its tab"));
        };
        if self.opening.contains(&name) {
            return;
        }
        self.opening.push(name.clone());
        let (agent, view, from) = (Some(name.clone()), Some(view), self.view().clone());
        self.out.call(Layout { agent: agent.clone() }, move |app, layout| {
            let shown = layout.map(|it| it.panes.iter().find(|it| it.view == view).map(|it| it.id));
            if let Some(pane) = shown.transpose() {
                return app.enter_panel(name, from, pane);
            }
            let open = Open { agent, view, ratio: Some(PANEL_SHARE), ..Open::default() };
            app.out.call(open, |app, it| app.enter_panel(name, from, it.map(|it| it.pane)));
        });
    }

    pub fn act_in_page(&mut self, name: String, action: Action) {
        match action {
            Action::Back => self.show(View::List(List::Overview)),
            Action::Find => self.palette(None),
            _ => self.act_in_plan(&Mount::Page(name), action),
        }
    }

    pub(super) fn draw_page(&self, canvas: &mut Canvas, name: &str, area: Rect, focused: bool) {
        let (page, theme) = (self.pages().find(|page| page.name == name), self.theme);
        let title = text::opening(page.map_or(name, |page| &page.title));
        let note = page.map(|page| format!("plugin {}", text::opening(&page.plugin)));
        let (title, note) = (
            spans![title => Style::new().bold()],
            spans![note.unwrap_or_default() => theme.faint()],
        );
        let body = canvas.heading(area, title, note, focused);
        match page {
            Some(_) => self.draw_plan(canvas, &Mount::Page(name.into()), body, focused),
            None => {
                let words = "No plugin offers this page now; `tabmesh plugin list` says why.";
                canvas.put(inset(body), spans![words => theme.faint()]);
            }
        }
    }

    /// At the right end of `room`, as wide as what it shows. Returns the room that is left.
    pub(super) fn draw_status(&self, canvas: &mut Canvas, room: Rect) -> Rect {
        let rendering = self.plugins.renderings.get(&Mount::Status).filter(|_| self.has_status());
        match rendering.and_then(|it| it.shown.as_ref()) {
            None => room,
            Some(Ok(plan)) => {
                let width = plan::extent(plan).min(room.width.saturating_sub(2));
                let (left, area) = take_left(room, room.width.saturating_sub(width + 1));
                plan::draw(canvas, plan, Rect { width, ..area }, None);
                take_left(left, left.width.saturating_sub(1)).0
            }
            Some(Err(error)) => {
                let words = format!("{} ", text::opening(from_file_name(&error.message)));
                let left = canvas.put_right(room, spans![words => self.theme.bad()]);
                canvas.target(take_left(room, left.width).1, Target::Error(error.message.clone()));
                left
            }
        }
    }

    fn has_status(&self) -> bool {
        self.mesh.extensions.views.iter().any(|view| view.slot == Slot::Status)
    }
}

/// Without what comes before a Lua file's name, so that the name and line fit in a few columns.
fn from_file_name(error: &str) -> &str {
    let start = error.find(".lua:").and_then(|end| error[..end].rfind(['/', ' ']));
    start.map_or(error, |at| &error[at + 1..])
}
