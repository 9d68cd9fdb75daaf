//! A panel, of which the node sends a few screens at a time.

use ratatui::layout::Rect;
use tabmesh_protocol::{
    Result, limits,
    reply::{self, Format, Pane},
    request::Rows,
};

use crate::{app::Outbox, views::pager::Pager};

#[derive(Default)]
pub struct Panel {
    pub pager: Pager,
    pub height: u16,
    pub width: u16,
    /// The revision and width of the window.
    held: Option<(u32, u16)>,
    /// The last `highlight` that was scrolled to.
    pointed: Option<u32>,
    /// A request is out, or has failed and must wait for news of the tab.
    busy: bool,
    failed: bool,
}

impl Panel {
    pub fn retry(&mut self) {
        self.busy &= !std::mem::take(&mut self.failed);
    }

    pub fn settle(&mut self, tab: &str, pane: &Pane, area: Rect, out: &mut Outbox) {
        (self.width, self.height) = (area.width, area.height);
        let (pager, height) = (&self.pager, usize::from(area.height));
        let (top, total, wanted) = (pager.top, pager.window.total, (pane.revision, area.width));
        // A screen to spare on each side, so that rows are here before they are scrolled to.
        let last = (top + 2 * height).min(total).checked_sub(1);
        let ends = last.map(|last| [top.saturating_sub(height), last]);
        let covered = ends.into_iter().flatten().all(|row| pager.row(row).is_some());
        let (changed, pointed) = (self.held != Some(wanted), self.pointed != Some(pane.pointed));
        if self.busy || (covered && !changed && !pointed) {
            return;
        }
        let tailing = pane.format == Some(Format::Tail) && top >= pager.last_top(area.height);
        let reach = pager
            .anchor
            .unwrap_or(top)
            .clamp(top.saturating_sub(limits::ROWS / 2), top + limits::ROWS / 2);
        let first = top.min(reach).saturating_sub(2 * height);
        let (from, count) = match () {
            () if pointed => (None, height),
            () if tailing && changed => (Some(usize::MAX), 3 * height),
            () => (Some(first), top.max(reach) + 3 * height - first),
        };
        let rows = Rows {
            agent: Some(tab.into()),
            pane: pane.id.to_string(),
            width: Some(area.width),
            from,
            count: Some(count.min(limits::ROWS)),
        };
        (self.busy, self.held, self.pointed) = (true, Some(wanted), Some(pane.pointed));
        let (tab, id) = (tab.to_owned(), pane.id);
        out.call(rows, move |app, rows| {
            if let Some(panel) = app.tabs.get_mut(&tab).and_then(|tab| tab.panels.get_mut(&id)) {
                panel.take(rows, from);
            }
        });
    }

    fn take(&mut self, rows: Result<reply::Rows>, asked_from: Option<usize>) {
        let Ok(rows) = rows else { return (self.failed, self.held) = (true, None) };
        // Asking again at once for rows that do not come would never end.
        self.failed = rows.rows.is_empty() && rows.total > 0;
        self.busy = self.failed;
        let pager = &mut self.pager;
        match asked_from {
            None => {
                let pointed = rows.rows.iter().position(|row| row.highlighted).unwrap_or(0);
                (pager.top, pager.cursor, pager.anchor) = (rows.from, rows.from + pointed, None);
            }
            Some(usize::MAX) => pager.cursor = usize::MAX,
            Some(_) => {}
        }
        pager.window = rows;
        pager.go_to(pager.cursor, self.height);
    }
}
