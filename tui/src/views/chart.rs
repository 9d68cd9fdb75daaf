//! Charts made of characters. Shapes carry the meaning, and colours only repeat it.

use std::{collections::BTreeMap, ops::Range};

use ratatui::{
    style::Color,
    text::{Line, Span},
};
use tabmesh_protocol::reply::{Doing, Stretch, TimeSpent};

use crate::theme::Theme;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// So many cells of the shape that stands for it.
pub fn mark(doing: Doing, cells: usize, theme: Theme) -> Span<'static> {
    let (shape, style) = match doing {
        Doing::Working => ("█", theme.good()),
        Doing::Idle => ("░", theme.faint()),
        Doing::AwaitsYou => ("▲", theme.warning()),
        Doing::AwaitsAnswer => ("?", theme.hue(Color::Cyan)),
        Doing::UsageLimit => ("%", theme.hue(Color::Magenta)),
        Doing::Budget => ("$", theme.warning()),
        Doing::Paused => ("=", theme.hue(Color::Blue)),
        Doing::Failing => ("✕", theme.bad()),
        Doing::Stopped => ("_", theme.faint()),
        Doing::Unknown => ("·", theme.faint()),
    };
    Span::styled(shape.repeat(cells), style)
}

/// A period, laid across a number of columns.
pub struct Scale {
    pub period: Range<u64>,
    pub width: u16,
}

impl Scale {
    fn start_of(&self, column: u16) -> u64 {
        let length = self.period.end.saturating_sub(self.period.start);
        self.period.start + length.saturating_mul(column.into()) / u64::from(self.width.max(1))
    }

    fn columns(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.width).map(|column| self.start_of(column)..self.start_of(column + 1))
    }

    /// Each column shows what took most of its time.
    pub fn timeline(&self, stretches: &[Stretch], theme: Theme) -> Line<'static> {
        let cell = |column: Range<u64>| {
            let mut spent = BTreeMap::<Doing, u64>::new();
            for Stretch { since, until, doing, .. } in stretches {
                *spent.entry(*doing).or_default() +=
                    column.end.min(*until).saturating_sub(column.start.max(*since));
            }
            let most = spent.into_iter().filter(|it| it.1 > 0).max_by_key(|it| it.1);
            most.map_or(" ".into(), |(doing, _)| mark(doing, 1, theme))
        };
        self.columns().map(cell).collect()
    }

    /// Rows from the top, which `peak` reaches. Each column shows the highest of the steps that it
    /// touches, and only zero is blank.
    pub fn bars(&self, series: &[u64], step: u64, peak: u64, height: u64) -> Vec<String> {
        let (start, step) = (self.period.start, step.max(1));
        let eighths = Vec::from_iter(self.columns().map(|column| {
            let steps = (column.start - start) / step..(column.end - start).div_ceil(step);
            let highest = steps.map_while(|index| series.get(index as usize)).max();
            highest.map_or(0, |it| it.saturating_mul(height * 8).div_ceil(peak.max(1)))
        }));
        let row = |row: u64| -> String {
            eighths.iter().map(|it| EIGHTHS[it.saturating_sub(row * 8).min(8) as usize]).collect()
        };
        (0..height).rev().map(row).collect()
    }

    /// As many moments as fit, each after a tick at its column.
    pub fn axis(&self, name: impl Fn(u64) -> String) -> String {
        const APART: usize = 16;
        let ticks = (0..self.width.saturating_sub(APART as u16 - 1)).step_by(APART);
        ticks.map(|column| format!("╵{:1$}", name(self.start_of(column)), APART - 1)).collect()
    }
}

/// One bar, divided as the time was.
pub fn split(time: &[TimeSpent], width: u16, theme: Theme) -> Line<'static> {
    let whole = time.iter().map(|it| it.millis).sum::<u64>().max(1);
    let (mut passed, mut drawn) = (0u64, 0u64);
    let part = |spent: &TimeSpent| {
        passed += spent.millis;
        let cells = (passed.saturating_mul(width.into()) + whole / 2) / whole - drawn;
        drawn += cells;
        mark(spent.doing, cells as usize, theme)
    };
    time.iter().map(part).collect()
}

/// It is full only once all is used.
pub fn meter(used: u64, whole: u64, width: u64) -> String {
    let full = used.saturating_mul(width).checked_div(whole).map_or(width, |it| it.min(width));
    "█".repeat(full as usize) + &"░".repeat((width - full) as usize)
}
