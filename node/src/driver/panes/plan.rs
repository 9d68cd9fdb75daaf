//! A plugin's panel as rows of plain text, for a client that draws no render plans.

use std::iter;

use tabmesh_protocol::{
    Size,
    reply::{Component, Phrase, Placed, Plan, Rect, Role, Row, Span, TableRow},
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Without the empty rows at its end. The plan has been checked against `size`.
pub fn rows(plan: &Plan, size: Size) -> Vec<Row> {
    let mut grid = Grid { width: size.cols.into(), rows: Vec::new() };
    for Placed { rect, component } in &plan.items {
        let Rect { x, y, width, height } = *rect;
        let (x, y, width, height) = (x.into(), usize::from(y), width.into(), height.into());
        match component {
            Component::Box { title } => grid.border(x, y, width, height, title),
            _ => {
                for (row, line) in (y..y + height).zip(lines(component, width)) {
                    grid.put(x, row, width, &line);
                }
            }
        }
    }
    let mut lines = Vec::from_iter(grid.rows.iter().map(|row| row.concat().trim_end().to_owned()));
    while lines.pop_if(|line| line.is_empty()).is_some() {}
    let row = |text| Row { spans: vec![Span { text, role: Role::Plain }], ..Row::default() };
    lines.into_iter().map(row).collect()
}

fn lines(component: &Component, width: usize) -> Vec<String> {
    let join = |phrases: &Vec<Phrase>| String::from_iter(phrases.iter().map(|it| &*it.text));
    match component {
        Component::Text { lines, wrap: false } => lines.iter().map(join).collect(),
        Component::Text { lines, .. } => {
            lines.iter().flat_map(|it| wrap(&join(it), width)).collect()
        }
        Component::Table { header, rows } => table(header, rows, width),
        Component::Gauge { ratio, label, .. } => {
            let room = width.saturating_sub(label.width() + 1);
            let full = (ratio * room as f64).round() as usize;
            vec![format!("{}{} {label}", "█".repeat(full), "░".repeat(room - full))]
        }
        Component::Box { .. } => Vec::new(),
    }
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for word in text.split_inclusive(' ') {
        let is_long = word.trim_end().width() > width;
        let pieces = if is_long { word.graphemes(true).collect() } else { vec![word] };
        for piece in pieces {
            if !line.is_empty() && line.width() + piece.trim_end().width() > width {
                lines.push(std::mem::take(&mut line));
            }
            line += piece;
        }
    }
    lines.into_iter().chain([line]).collect()
}

fn table(header: &[String], rows: &[TableRow], room: usize) -> Vec<String> {
    let header = (!header.is_empty()).then(|| Vec::from_iter(header));
    let cells = rows.iter().map(|row| Vec::from_iter(row.cells.iter().map(|cell| &cell.text)));
    let (rows, mut widths) = (Vec::from_iter(header.into_iter().chain(cells)), Vec::new());
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        iter::zip(&mut widths, row).for_each(|(width, cell)| *width = cell.width().max(*width));
    }
    let pad = |(cell, width): (&&String, &usize)| {
        format!("{cell}{}", " ".repeat(room.min(width - cell.width() + 2)))
    };
    rows.iter().map(|row| iter::zip(row, &widths).map(pad).collect()).collect()
}

/// A character that is two cells wide is followed by an empty cell.
struct Grid {
    width: usize,
    rows: Vec<Vec<String>>,
}

impl Grid {
    fn put(&mut self, x: usize, y: usize, room: usize, text: &str) {
        if self.rows.len() <= y {
            self.rows.resize(y + 1, vec![" ".into(); self.width]);
        }
        let (row, mut at) = (&mut self.rows[y], x);
        for character in text.graphemes(true).filter(|it| it.width() > 0) {
            let end = at + character.width();
            if end > x + room {
                break;
            }
            // Half of a wide character cannot stay.
            if at > 0 && row[at].is_empty() {
                row[at - 1] = " ".into();
            }
            if let Some(rest) = row.get_mut(end).filter(|cell| cell.is_empty()) {
                rest.push(' ');
            }
            row[at..end].fill(String::new());
            (row[at], at) = (character.into(), end);
        }
    }

    fn border(&mut self, x: usize, y: usize, width: usize, height: usize, title: &str) {
        if width < 2 || height < 2 {
            return;
        }
        let (rule, bottom) = ("─".repeat(width - 2), y + height - 1);
        self.put(x, y, width, &format!("┌{rule}┐"));
        self.put(x + 1, y, width - 2, title);
        for row in y + 1..bottom {
            [x, x + width - 1].into_iter().for_each(|x| self.put(x, row, 1, "│"));
        }
        self.put(x, bottom, width, &format!("└{rule}┘"));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_component_is_drawn_in_its_rectangle_over_those_before_it() {
        let rect =
            |x, y, width, height| json!({ "x": x, "y": y, "width": width, "height": height });
        let cells = json!([{ "text": "日本語" }, { "text": "is cut off" }]);
        let words = json!([[{ "text": "one two " }, { "text": "three four" }]]);
        let plan = json!({ "items": [
            { "rect": rect(0, 0, 14, 7), "kind": "box", "title": "Todo" },
            { "rect": rect(1, 1, 12, 2), "kind": "table", "header": ["a", "b"], "rows": [{ "cells": cells }] },
            { "rect": rect(2, 2, 2, 1), "kind": "text", "lines": [[{ "text": "xy" }]] },
            { "rect": rect(1, 3, 12, 2), "kind": "text", "lines": words, "wrap": true },
            { "rect": rect(1, 5, 12, 1), "kind": "gauge", "ratio": 0.25, "label": "1/4" },
        ]});
        let rows = rows(&serde_json::from_value(plan).unwrap(), Size { cols: 14, rows: 9 });
        let expected = [
            "┌Todo────────┐",
            "│a       b   │",
            "│ xy 語  is c│",
            "│one two     │",
            "│three four  │",
            "│██░░░░░░ 1/4│",
            "└────────────┘",
        ];
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row.spans[0].text)), expected);
    }
}
