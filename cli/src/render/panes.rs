//! Layouts, panels and review comments.

use tabmesh_protocol::reply::{Comment, Layout, Opened, Rect, Row, Rows};
use tabmesh_terminal::text::safe;

use super::{indent, inline, table};

pub fn layout(layout: &Layout) -> String {
    table(layout.panes.iter().map(|pane| {
        let Rect { x, y, width, height } = pane.rect;
        let focus = if pane.id == layout.focus { "*" } else { "" };
        let state = match (&pane.error, pane.overflow_rows) {
            (Some(error), _) => error.clone(),
            (None, 0) => String::new(),
            (None, over) => format!("{over} of {} rows overflow", pane.rows),
        };
        let rect = format!("{width}x{height} at {x},{y}");
        [format!("{}{focus}", pane.id), rect, pane.title.clone(), state]
    }))
}

pub fn opened(opened: &Opened, dry_run: bool) -> String {
    let did = if dry_run { "would open" } else { "opened" };
    format!("{did} pane {}\n{}", opened.pane, layout(&opened.layout))
}

pub fn rows(rows: &Rows) -> String {
    let line = |row: &Row| {
        let text = inline(&String::from_iter(row.spans.iter().map(|span| span.text.as_str())));
        format!("{} {text}", if row.highlighted { '>' } else { ' ' }).trim_end().to_owned() + "\n"
    };
    rows.rows.iter().map(line).collect()
}

pub fn comment(comment: &Comment) -> String {
    let Comment { id, author, place, quote, text, sent, answers } = comment;
    let state = if *sent { "" } else { ", unsent" };
    let heading = format!("comment {id} by {author} on {}:{}{state}", place.path, place.line);
    let mut body = String::from_iter(quote.iter().map(|line| format!("> {line}\n"))) + text;
    body.extend(
        answers.iter().map(|(who, answer)| format!("\n{who} answered:\n{}", indent(answer))),
    );
    format!("{}\n{}", inline(&heading), indent(&safe(&body)))
}

pub fn comments(comments: &[Comment]) -> String {
    if comments.is_empty() { "no comments".into() } else { comments.iter().map(comment).collect() }
}
