//! From a plugin's render plan to cells.

use ratatui::{
    layout::Rect,
    style::Style,
    text::{Line, Span},
    widgets::{Block, BorderType, Widget},
};
use tabmesh_protocol::reply::{self, Component, Phrase, Placed, Plan, TableRow, Tone};
use unicode_width::UnicodeWidthStr;

use crate::{
    canvas::{Canvas, inset, take_left, take_top},
    text,
    theme::Theme,
    views::spans,
};

/// Columns between those of a table.
const GAP: usize = 2;
/// A gauge that would be shorter gives way to its label.
const SHORTEST_GAUGE: u16 = 3;

/// Those of the rows that can be selected, in the order in which [`draw`] numbers them.
pub fn commands(plan: &Plan) -> impl Iterator<Item = &str> {
    plan.items.iter().flat_map(table_rows).filter_map(|row| row.command.as_deref())
}

/// None if the table has no room for a row, since Enter must not run what cannot be seen.
fn table_rows(Placed { rect, component }: &Placed) -> &[TableRow] {
    match component {
        Component::Table { header, rows }
            if rect.width > 0 && rect.height > u16::from(!header.is_empty()) =>
        {
            rows
        }
        _ => &[],
    }
}

/// How many columns of its first row it uses.
pub fn extent(plan: &Plan) -> u16 {
    let right = |Placed { rect, component }: &Placed| {
        let used = match component {
            Component::Text { lines, .. } => {
                lines.iter().take(1).flatten().map(|it| it.text.width()).sum()
            }
            _ => usize::MAX,
        };
        let width = used.min(rect.width.into()) as u16;
        if width == 0 { 0 } else { rect.x.saturating_add(width) }
    };
    plan.items.iter().map(right).max().unwrap_or(0)
}

/// Draws nothing outside `area`, even if the plan is for an earlier size. Returns where each row
/// with a command is, and its number.
pub fn draw(
    canvas: &mut Canvas,
    plan: &Plan,
    area: Rect,
    selected: Option<usize>,
) -> Vec<(Rect, usize)> {
    let (mut targets, mut numbers) = (Vec::new(), 0..);
    for item in &plan.items {
        let number = |row: &TableRow| row.command.as_ref().and_then(|_| numbers.next());
        let numbers = Vec::from_iter(table_rows(item).iter().map(number));
        let reply::Rect { x, y, width, height } = item.rect;
        let rect = Rect::new(area.x.saturating_add(x), area.y.saturating_add(y), width, height);
        let rect = rect.intersection(area).intersection(canvas.cells.area);
        if rect.is_empty() {
            continue;
        }
        match &item.component {
            Component::Text { lines, wrap } => draw_text(canvas, rect, lines, *wrap),
            Component::Box { title } => draw_box(canvas, rect, title),
            Component::Gauge { ratio, label, tone } => {
                draw_gauge(canvas, rect, *ratio, label, *tone);
            }
            Component::Table { header, rows } => {
                targets.extend(draw_table(canvas, rect, header, rows, &numbers, selected));
            }
        }
    }
    targets
}

fn style(tone: Tone, theme: Theme) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Faint => theme.faint(),
        Tone::Accent => theme.accent(),
        Tone::Good => theme.good(),
        Tone::Warning => theme.warning(),
        Tone::Bad => theme.bad(),
    }
}

fn span(phrase: &Phrase, theme: Theme) -> Span<'static> {
    Span::styled(text::shown(&phrase.text), style(phrase.tone, theme))
}

fn draw_text(canvas: &mut Canvas, area: Rect, lines: &[Vec<Phrase>], wrap: bool) {
    let (theme, height) = (canvas.theme, usize::from(area.height));
    let rows = lines.iter().flat_map(|phrases| {
        let line = Line::from_iter(phrases.iter().map(|it| span(it, theme)));
        if wrap { text::wrap_line(&line, area.width, height) } else { vec![line] }
    });
    for (line, row) in rows.zip(area.rows()) {
        canvas.erase(take_left(row, line.width().min(row.width.into()) as u16).0);
        canvas.put(row, line);
    }
}

fn draw_box(canvas: &mut Canvas, area: Rect, title: &str) {
    let edges = [
        area.rows().next(),
        area.rows().next_back(),
        area.columns().next(),
        area.columns().next_back(),
    ];
    edges.into_iter().flatten().for_each(|edge| canvas.erase(edge));
    let border = Block::bordered().border_type(BorderType::Rounded);
    border.border_style(canvas.theme.rule()).render(area, &mut canvas.cells);
    if !title.is_empty() {
        let title = format!(" {} ", text::shown(title));
        let top = take_top(inset(area), 1).0;
        canvas.erase(take_left(top, title.width().min(top.width.into()) as u16).0);
        canvas.put(top, spans![title => Style::new().bold()]);
    }
}

fn draw_gauge(canvas: &mut Canvas, area: Rect, ratio: f64, label: &str, tone: Tone) {
    let (theme, label) = (canvas.theme, text::shown(label));
    let taken = if label.is_empty() { 0 } else { label.width() + 1 };
    let length = usize::from(area.width).saturating_sub(taken) as u16;
    canvas.erase(area);
    if taken > 0 && length < SHORTEST_GAUGE {
        return canvas.put(area, spans![label => style(tone, theme)]);
    }
    let (bar, rest) = take_left(area, length);
    let (full, empty) = take_left(bar, (ratio.clamp(0.0, 1.0) * f64::from(length)).round() as u16);
    canvas.rule(full, "█", style(tone, theme));
    canvas.rule(empty, "░", theme.rule());
    canvas.put(rest, format!(" {label}"));
}

/// Scrolls so that the selected row shows.
fn draw_table(
    canvas: &mut Canvas,
    area: Rect,
    header: &[String],
    rows: &[TableRow],
    numbers: &[Option<usize>],
    selected: Option<usize>,
) -> Vec<(Rect, usize)> {
    let theme = canvas.theme;
    let header =
        Vec::from_iter(header.iter().map(|text| Phrase { text: text.clone(), tone: Tone::Faint }));
    let mut widths = Vec::new();
    for cells in rows.iter().map(|row| &row.cells).chain([&header]) {
        widths.resize(widths.len().max(cells.len()), 0);
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = cell.text.width().max(*width);
        }
    }
    let line = |cells: &[Phrase]| {
        let filled = cells.iter().rposition(|cell| !cell.text.is_empty()).map_or(0, |at| at + 1);
        let (mut line, mut padding) = (Line::default(), 0);
        for (cell, width) in cells[..filled].iter().zip(&widths) {
            let cell = span(cell, theme);
            line.push_span(" ".repeat(padding));
            padding = width.saturating_sub(cell.width()) + GAP;
            line.push_span(cell);
        }
        line
    };
    canvas.erase(area);
    let (top, body) = take_top(area, u16::from(!header.is_empty()));
    canvas.put(top, line(&header));
    let at = numbers.iter().position(|number| number.is_some() && *number == selected);
    let height = usize::from(body.height);
    let first = at.unwrap_or(0).saturating_sub(height / 2).min(rows.len().saturating_sub(height));
    let mut targets = Vec::new();
    for ((index, row), area) in rows.iter().enumerate().skip(first).zip(body.rows()) {
        if at == Some(index) {
            canvas.fill(area, theme.selected());
        }
        canvas.put(area, line(&row.cells));
        targets.extend(numbers.get(index).copied().flatten().map(|number| (area, number)));
    }
    targets
}
