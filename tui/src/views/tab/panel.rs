//! A panel, of which the node sends a few screens at a time.

use ratatui::layout::Rect;
use tabmesh_protocol::{
    Result, limits,
    reply::{self, Format, Pane, Selection},
    request::Rows,
};

use crate::{app::Outbox, views::pager::Pager};

#[derive(Default)]
pub struct Panel {
    pub pager: Pager,
    pub height: u16,
    pub width: u16,
    /// The revision and width that were last asked for.
    held: Option<(u32, u16)>,
    /// The width of the rows that are shown.
    shown_width: u16,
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

    pub fn selection(&self) -> Selection {
        let Pager { window, anchor, cursor, .. } = &self.pager;
        let (revision, width) = (window.revision, self.shown_width);
        Selection { revision, width, anchor: anchor.unwrap_or(*cursor), cursor: *cursor }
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
        let is_at_end = top >= pager.last_top(area.height) && pager.anchor.is_none();
        let tailing = pane.format == Some(Format::Tail) && is_at_end;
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
        // A cursor that was never moved would only pull the view away from the start.
        let selection = (pager.cursor > 0 || pager.anchor.is_some()).then(|| self.selection());
        let rows = Rows {
            agent: Some(tab.into()),
            pane: pane.id.to_string(),
            width: Some(area.width),
            from,
            count: Some(count.min(limits::ROWS)),
            selection,
        };
        (self.busy, self.held, self.pointed) = (true, Some(wanted), Some(pane.pointed));
        let (tab, id) = (tab.to_owned(), pane.id);
        out.call(rows.clone(), move |app, reply| {
            if let Some(panel) = app.tabs.get_mut(&tab).and_then(|tab| tab.panels.get_mut(&id))
                && panel.take(reply, &rows)
            {
                app.tell("the selected lines have changed; select them again");
            }
        });
    }

    /// Returns whether the selection is lost.
    fn take(&mut self, rows: Result<reply::Rows>, asked: &Rows) -> bool {
        let Ok(rows) = rows else {
            (self.failed, self.held) = (true, None);
            return false;
        };
        // Asking again at once for rows that do not come would never end.
        self.failed = rows.rows.is_empty() && rows.total > 0;
        self.busy = self.failed;
        let (selection, width) = (self.selection(), asked.width.unwrap_or_default());
        let (pager, mut is_lost) = (&mut self.pager, false);
        match (asked.from, pager.anchor) {
            (None, _) => {
                let pointed = rows.rows.iter().position(|row| row.highlighted).unwrap_or(0);
                (pager.top, pager.cursor, pager.anchor) = (rows.from, rows.from + pointed, None);
            }
            (Some(usize::MAX), None) => pager.cursor = usize::MAX,
            _ if (rows.revision, width) == (selection.revision, selection.width) => {}
            (_, None) => {
                // It may have been moved while the node was asked.
                if let Some((was, now)) = asked.selection.zip(rows.selection) {
                    pager.cursor = (pager.cursor + now.cursor).saturating_sub(was.cursor);
                }
            }
            // The old rows stay until the node has said where this selection is in the new.
            _ if asked.selection != Some(selection) => {
                self.held = None;
                return false;
            }
            _ => match rows.selection {
                Some(now) => (pager.anchor, pager.cursor) = (Some(now.anchor), now.cursor),
                None => (pager.anchor, is_lost) = (None, true),
            },
        }
        (pager.window, self.shown_width) = (rows, width);
        pager.go_to(pager.cursor, self.height);
        is_lost
    }
}
