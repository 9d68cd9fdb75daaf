//! Tokens, and what they cost.

use std::iter;

use jiff::Timestamp;
use tabmesh_protocol::{
    now,
    reply::{ContextUse, Quota, UsageRow},
};

use super::{span, table};

const HEADINGS: [&str; 11] = [
    "DAY",
    "PROJECT",
    "TASK",
    "AGENT",
    "MODEL",
    "INPUT",
    "CACHED",
    "OUTPUT",
    "COST",
    "CONTEXT",
    "QUOTA LEFT",
];

pub fn usage(rows: &[UsageRow]) -> String {
    if rows.is_empty() {
        return "no tokens have been counted\n".into();
    }
    let before = iter::once(None).chain(rows.iter().map(|row| row.agent.as_ref()));
    let cells =
        rows.iter().zip(before).map(|(row, before)| cells(row, before != row.agent.as_ref()));
    let cells = Vec::from_iter(cells);
    // A column in which no row has anything is left out.
    let is_used = |column: usize| cells.iter().any(|row| row[column].is_some());
    let headings = std::array::from_fn(|column| Some(HEADINGS[column].into()));
    table(iter::once(&headings).chain(&cells).map(|row: &[Option<String>; 11]| {
        std::array::from_fn::<_, 11, _>(|column| match is_used(column) {
            true => row[column].clone().unwrap_or_else(|| "-".into()),
            false => String::new(),
        })
    }))
}

/// An agent's context and quotas are shown in its first row.
fn cells(row: &UsageRow, is_first: bool) -> [Option<String>; 11] {
    let count = |tokens: Option<u64>| Some(tokens.map_or_else(|| "unknown".into(), grouped));
    let hour = row.hour.and_then(|hour| Timestamp::from_millisecond(hour.cast_signed()).ok());
    let quotas = Vec::from_iter(row.quotas.iter().map(quota)).join(", ");
    [
        hour.map(|hour| hour.to_string()).or(row.day.clone()),
        row.project.clone(),
        row.task.map(|task| task.to_string()),
        row.agent.clone(),
        row.model.clone(),
        count(row.input),
        count(row.cached),
        count(row.output),
        row.cost.map(|cost| format!("{cost:.*}", if cost < 0.1 { 4 } else { 2 })),
        row.context.filter(|_| is_first).map(context),
        Some(quotas).filter(|quotas| is_first && !quotas.is_empty()),
    ]
}

fn context(ContextUse { used, window }: ContextUse) -> String {
    match window.and_then(|window| Some((used.saturating_mul(100).checked_div(window)?, window))) {
        Some((percent, window)) => format!("{percent}% of {}", grouped(window)),
        None => grouped(used),
    }
}

fn quota(Quota { name, used_percent, resets_at }: &Quota) -> String {
    let reset = resets_at.map(|at| format!(" for {}", span(at.saturating_sub(now()) / 1_000)));
    format!("{name} {}%{}", 100u32.saturating_sub(*used_percent), reset.unwrap_or_default())
}

/// With a comma between thousands.
pub fn grouped(number: u64) -> String {
    match number / 1_000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1_000),
    }
}
