//! A tab's panes: where each is, and opening and closing them.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    Code, Error, Result, Size, limits,
    reply::{Direction, Pane, Rect, Side},
    request::Open,
};

use super::{
    note::Note,
    panel::Panel,
    tree::{Cut, PTY, Share, Step, Tree},
};
use crate::hub::error;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Board {
    /// That of the last viewer to come, for when none is left.
    pub size: Size,
    /// The agent's folder, from which paths are shown.
    pub folder: PathBuf,
    pub(super) tree: Tree,
    pub panels: BTreeMap<u32, Panel>,
    pub focus: u32,
    last_pane: u32,
    pub notes: Vec<Note>,
    pub(super) last_note: u32,
    /// The agent is another node's now, or has been forgotten.
    pub has_left: bool,
}

impl Default for Board {
    fn default() -> Self {
        let (size, folder, panels, notes) = Default::default();
        let tree = Tree::Pane(PTY);
        Self {
            size,
            folder,
            tree,
            panels,
            focus: PTY,
            last_pane: PTY,
            notes,
            last_note: 0,
            has_left: false,
        }
    }
}

impl Board {
    /// Each pane's place in a tab of this size, by id.
    pub fn panes(&self, size: Size) -> Vec<Pane> {
        let mut rects = self.tree.rects(Rect { x: 0, y: 0, width: size.cols, height: size.rows });
        rects.sort_by_key(|(id, _)| *id);
        let pane = |(id, rect): (u32, Rect)| {
            let panel = self.panels.get(&id);
            let rule = u16::from(rect.x > 0 && rect.width > 1);
            // So a status line is all content, and a lone PTY has the whole tab.
            let bar = u16::from(rect.height > 2 && (panel.is_some() || rect.y > 0));
            let (width, height) = (rect.width - rule, rect.height - bar);
            let inner = Rect { x: rect.x + rule, y: rect.y + bar, width, height };
            let title = panel.map_or("terminal", |panel| &panel.title).into();
            let (format, view) = (panel.map(|it| it.format), panel.and_then(Panel::view));
            Pane { id, rect, inner, title, format, view: view.map(Into::into), ..Pane::default() }
        };
        rects.into_iter().map(pane).collect()
    }

    /// By id, or else the latest with this title, or else that of a plugin by its name.
    pub(in crate::hub) fn pane(&self, typed: &str) -> Result<u32> {
        let typed = typed.trim();
        let by_id = typed.parse().ok().filter(|id| *id == PTY || self.panels.contains_key(id));
        let by_title = self.panels.iter().rfind(|(_, it)| it.title.eq_ignore_ascii_case(typed));
        by_id.or(by_title.map(|(id, _)| *id)).or(self.showing(typed)).ok_or_else(|| {
            let ids =
                Vec::from_iter([&PTY].into_iter().chain(self.panels.keys()).map(u32::to_string));
            no_pane(typed).with_hint(format!("its panes are: {}", ids.join(", ")))
        })
    }

    /// The pane that has a plugin's panel of this name.
    pub(in crate::hub) fn showing(&self, view: &str) -> Option<u32> {
        let is_it =
            |panel: &Panel| panel.view().is_some_and(|it| it.eq_ignore_ascii_case(view.trim()));
        self.panels.iter().find(|(_, panel)| is_it(panel)).map(|(id, _)| *id)
    }

    /// Any pane but the PTY.
    pub(in crate::hub) fn panel(&self, typed: &str) -> Result<u32> {
        Some(self.pane(typed)?).filter(|&id| id != PTY).ok_or_else(|| {
            let hint = "give the id of a panel; `tabmesh stop` ends the terminal";
            Error::new(Code::Invalid, "pane 0 is the terminal, not a panel", hint)
        })
    }

    pub(in crate::hub) fn open(&mut self, call: &Open) -> error::Result<u32> {
        if self.panels.len() >= limits::PANELS {
            let message = format!("a tab has at most {} panels", limits::PANELS);
            return Err(Error::new(Code::TooLarge, message, "close some first").into());
        }
        let share = match (call.ratio, call.cells) {
            (ratio, None) => percent(ratio.unwrap_or(50))?,
            (None, Some(cells @ 1..)) => Share::Cells(cells),
            _ => {
                let hint = "give either a ratio, or 1 or more cells";
                return Err(Error::new(Code::Usage, "that is no size for a pane", hint).into());
            }
        };
        let dir = call.dir.unwrap_or(Direction::Horizontal);
        let cut = Cut { dir, side: call.side.unwrap_or(Side::Second), share };
        let host = call.split.as_deref().map_or(Ok(PTY), |split| self.pane(split))?;
        let panel = Panel::new(call, &self.folder)?;
        self.last_pane += 1;
        self.tree.split(&Step { host, pane: self.last_pane, cut });
        self.panels.insert(self.last_pane, panel);
        Ok(self.last_pane)
    }

    pub(in crate::hub) fn close(&mut self, pane: u32) {
        self.tree.close(pane);
        self.panels.remove(&pane);
        if self.focus == pane {
            self.focus = PTY;
        }
    }

    pub(in crate::hub) fn resize(&mut self, pane: u32, ratio: u16) -> Result<()> {
        percent(ratio).map(|share| self.tree.resize(pane, share))
    }

    pub(in crate::hub) fn close_all(&mut self) {
        (self.tree, self.panels, self.focus) = (Tree::Pane(PTY), BTreeMap::new(), PTY);
    }
}

pub fn no_pane(pane: impl ToString) -> Error {
    let message = format!("the tab has no pane {:?}", pane.to_string());
    Error::new(Code::NotFound, message, "it has been closed")
}

fn percent(ratio: u16) -> Result<Share> {
    let refusal =
        || Error::new(Code::Usage, format!("{ratio} is no ratio"), "give 1 to 99 percent");
    matches!(ratio, 1..=99).then_some(Share::Percent(ratio)).ok_or_else(refusal)
}
