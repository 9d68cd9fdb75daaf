//! Keeping the plan of each visible view fresh, and the selection among its rows.

use ratatui::layout::Rect;
use tabmesh_protocol::{Code, Result, Size, reply::Plan, request::Render};

use super::plan;
use crate::{
    action::Action,
    app::{App, Target, View},
    canvas::{Canvas, inset},
    text,
    views::spans,
};

/// Ticks before a plan that could not be fetched is asked for again.
const RETRY: u8 = 4;

/// Where a plugin's view is shown.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mount {
    Status,
    Page(String),
    Panel { agent: String, pane: u32, view: String },
}

#[derive(Default)]
pub struct Rendering {
    /// The old one stays until the new one comes.
    pub(super) shown: Option<Result<Plan>>,
    asked: Option<Version>,
    is_asking: bool,
    rest: u8,
    /// Among the rows that have a command.
    selected: usize,
}

/// All that a plan depends on.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    extensions: u64,
    pane: u32,
    size: Size,
}

impl Rendering {
    pub fn invalidate(&mut self) {
        self.asked = None;
    }

    pub fn tick(&mut self) {
        if self.rest == 1 {
            self.invalidate();
        }
        self.rest = self.rest.saturating_sub(1);
    }

    fn commands(&self) -> Vec<&str> {
        self.shown.iter().flatten().flat_map(plan::commands).collect()
    }

    /// The selection stays with its command if rows have moved, and otherwise in its place.
    fn take(&mut self, plan: Result<Plan>) {
        let held = self.commands().get(self.selected).map(|&command| command.to_owned());
        let is_passing = |code| matches!(code, Code::NodeDown | Code::Unreachable | Code::TimedOut);
        self.rest = if plan.as_ref().is_err_and(|it| is_passing(it.code)) { RETRY } else { 0 };
        (self.shown, self.is_asking) = (Some(plan), false);
        let commands = self.commands();
        let same = (0..commands.len()).filter(|&index| Some(commands[index]) == held.as_deref());
        let kept = same.min_by_key(|index| index.abs_diff(self.selected));
        self.selected = kept.unwrap_or(self.selected.min(commands.len().saturating_sub(1)));
    }
}

impl App {
    pub fn settle_renderings(&mut self) {
        let arrangement = self.arrange();
        if self.has_status() {
            let bar = arrangement.bar;
            self.render(Mount::Status, 0, Rect { width: bar.width / 5 * 2, ..bar });
        }
        for side in arrangement.sides {
            match &self.sides[side.index] {
                View::Page(name) if self.pages().any(|page| page.name == *name) => {
                    self.render(Mount::Page(name.clone()), 0, side.body());
                }
                View::Tab(name) => {
                    let panels = self.tabs.get(name).map(|it| it.mounts(side.body(), self.zoomed));
                    for (mount, revision, area) in panels.unwrap_or_default() {
                        self.render(mount, revision, area);
                    }
                }
                _ => {}
            }
        }
        self.plugins.renderings.retain(|mount, rendering| match mount {
            Mount::Panel { agent, pane, .. } if !rendering.is_asking => {
                self.tabs.get(agent).is_some_and(|tab| tab.mount(*pane).as_ref() == Some(mount))
            }
            _ => true,
        });
    }

    fn render(&mut self, mount: Mount, pane: u32, area: Rect) {
        let size = Size { cols: area.width, rows: area.height };
        let wanted = Some(Version { extensions: self.mesh.extensions.revision, pane, size });
        let rendering = self.plugins.renderings.entry(mount.clone()).or_default();
        if area.is_empty() || rendering.is_asking || rendering.asked == wanted {
            return;
        }
        (rendering.asked, rendering.is_asking) = (wanted, true);
        let (view, agent) = match mount.clone() {
            Mount::Status => (None, None),
            Mount::Page(view) => (Some(view), None),
            Mount::Panel { agent, view, .. } => (Some(view), Some(agent)),
        };
        self.out.call(Render { view, agent, size }, move |app, plan| {
            app.plugins.renderings.entry(mount).or_default().take(plan);
        });
    }

    /// The plugin's view that has the keyboard, if one has.
    pub fn mount(&self) -> Option<Mount> {
        match self.view() {
            View::Page(name) => Some(Mount::Page(name.clone())),
            View::Tab(name) => self.tabs.get(name).and_then(|tab| tab.mount(tab.focus)),
            _ => None,
        }
    }

    /// What Enter would run.
    pub fn selected_command(&self, mount: &Mount) -> Option<&str> {
        let is_gone = matches!(mount, Mount::Page(name) if self.plugin_view(name).is_none());
        let rendering = self.plugins.renderings.get(mount).filter(|_| !is_gone)?;
        rendering.commands().get(rendering.selected).copied()
    }

    pub fn act_in_plan(&mut self, mount: &Mount, action: Action) {
        let rows = action.rows(self.body().height / 2);
        if let Some((rows, rendering)) = rows.zip(self.plugins.renderings.get_mut(mount)) {
            let last = rendering.commands().len().saturating_sub(1);
            rendering.selected = rendering.selected.saturating_add_signed(rows).min(last);
        } else if action == Action::Open
            && let Some(line) = self.selected_command(mount).map(str::to_owned)
        {
            self.run_line(&line);
        }
    }

    /// A click selects, and one on the selection runs it.
    pub fn click_plan_row(&mut self, mount: &Mount, index: usize, was_selected: bool) {
        if let (Mount::Panel { pane, .. }, Some(tab)) = (mount, self.tab()) {
            tab.enter(*pane);
        }
        if was_selected {
            self.act_in_plan(mount, Action::Open);
        } else if let Some(rendering) = self.plugins.renderings.get_mut(mount) {
            rendering.selected = index;
        }
    }

    pub fn draw_plan(&self, canvas: &mut Canvas, mount: &Mount, area: Rect, active: bool) {
        let Some(Rendering { shown: Some(shown), selected, .. }) =
            self.plugins.renderings.get(mount)
        else {
            return;
        };
        match shown {
            Ok(plan) => {
                let selected = Some(*selected).filter(|_| active);
                for (row, index) in plan::draw(canvas, plan, area, selected) {
                    let (mount, is_selected) = (mount.clone(), selected == Some(index));
                    canvas.target(row, Target::PlanRow { mount, index, is_selected });
                }
            }
            Err(error) => {
                let (area, theme) = (inset(area), self.theme);
                let parts = [(&error.message, theme.bad()), (&error.hint, theme.faint())];
                let lines = parts.into_iter().flat_map(|(words, style)| {
                    text::wrap(words, area.width).map(move |line| spans![line => style])
                });
                lines.zip(area.rows()).for_each(|(line, row)| canvas.put(row, line));
            }
        }
    }
}
