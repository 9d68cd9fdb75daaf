//! Where a harness tells of the tokens that it uses. Each place is a JSON pointer into one line of
//! a file, and docs/custom-harness.md says what each key means.

mod files;
mod read;
mod status_line;
#[cfg(test)]
mod tests;
mod totals;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tabmesh_protocol::reply::Quota;

pub use self::{
    files::{Missed, append_to_log, log_path, sweep},
    read::{Progress, Reading},
    status_line::StatusLine,
};

/// No request has more of one kind, and so no sum overflows.
const MOST_TOKENS: u64 = 1 << 40;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Format {
    request: RequestLine,
    /// A folder of more such files, from the transcript's own.
    subagents: Option<String>,
    totals: Option<totals::Line>,
    /// These two are looked for in any line, and in the input of a stop hook or a status line.
    window: Option<String>,
    quotas: BTreeMap<String, QuotaFields>,
    pub status_line: Option<StatusLine>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RequestLine {
    when: Condition,
    unless: Condition,
    /// Its tokens count, and are not the size of the agent's own context.
    aside: Condition,
    /// Another request of the same turn follows. Only for a harness that may write a turn's last
    /// line after its stop hook.
    goes_on: Condition,
    /// A line that repeats one replaces the earlier.
    id: Option<String>,
    at: Option<String>,
    model: Option<String>,
    input: Vec<String>,
    cached: Vec<String>,
    output: Vec<String>,
    input_has_cached: bool,
    cost: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct QuotaFields {
    used_percent: String,
    resets_at: Option<String>,
}

/// The values that a line must have.
#[derive(Debug, Clone, Default, Deserialize)]
struct Condition(BTreeMap<String, Value>);

/// Input without what is cached, cached input, and output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens(pub [u64; 3]);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// Its wall time.
    pub at: u64,
    pub model: Option<String>,
    pub tokens: Tokens,
    /// In billionths.
    pub cost: Option<u64>,
}

/// The latest that a harness has said of each.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Level {
    pub context: Option<u64>,
    pub window: Option<u64>,
    pub quotas: Vec<Quota>,
}

impl Format {
    /// Takes in whatever this line or input says of the window and the quotas.
    pub fn gauge(&self, line: &Value, level: &mut Level) {
        level.window = at(line, &self.window).and_then(Value::as_u64).or(level.window);
        let quotas = Vec::from_iter(self.quotas.iter().filter_map(|(name, fields)| {
            Some(Quota {
                name: name.clone(),
                used_percent: line.pointer(&fields.used_percent)?.as_f64()?.round() as u32,
                resets_at: at(line, &fields.resets_at).and_then(moment),
            })
        }));
        if !quotas.is_empty() {
            level.quotas = quotas;
        }
    }

    /// The last key of each pointer that makes a line worth parsing. Most lines have none.
    fn marks(&self) -> Vec<&str> {
        let quotas = self.quotas.values().map(|quota| &quota.used_percent);
        let totals = self.totals.iter().map(|totals| &totals.models);
        let pointers = self.request.output.iter().chain(&self.window).chain(quotas).chain(totals);
        pointers.filter_map(|pointer| pointer.rsplit('/').next()).collect()
    }
}

impl RequestLine {
    fn read(&self, line: &Value, now: u64) -> Option<Request> {
        let has_tokens = self.output.iter().any(|it| line.pointer(it).is_some_and(Value::is_u64));
        if !has_tokens || !self.when.holds(line) || self.unless.is_met(line) {
            return None;
        }
        let Tokens([input, cached, output]) =
            Tokens::of(line, [&self.input, &self.cached, &self.output]);
        let input = if self.input_has_cached { input.saturating_sub(cached) } else { input };
        // A harness that knows no price for a model says that it is free.
        let cost = at(line, &self.cost).and_then(Value::as_f64).filter(|&cost| cost > 0.0);
        Some(Request {
            at: at(line, &self.at).and_then(|time| latest_moment(time, now)).unwrap_or(now),
            model: at(line, &self.model).and_then(Value::as_str).map(Into::into),
            tokens: Tokens([input, cached, output]),
            cost: cost.map(|cost| (cost.min(1e6) * 1e9).round() as u64),
        })
    }
}

impl Condition {
    fn holds(&self, line: &Value) -> bool {
        self.0.iter().all(|(pointer, value)| line.pointer(pointer) == Some(value))
    }

    /// One that is not given is never met.
    fn is_met(&self, line: &Value) -> bool {
        !self.0.is_empty() && self.holds(line)
    }
}

impl Tokens {
    /// Each kind is the sum of what its pointers find.
    fn of(line: &Value, kinds: [&Vec<String>; 3]) -> Self {
        let count = |pointer: &String| Some(line.pointer(pointer)?.as_u64()?.min(MOST_TOKENS));
        Self(kinds.map(|pointers| pointers.iter().filter_map(count).sum()))
    }

    fn each(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|kind| combine(self.0[kind], other.0[kind])))
    }

    fn plus(self, other: Self) -> Self {
        self.each(other, u64::saturating_add)
    }

    fn less(self, other: Self) -> Self {
        self.each(other, u64::saturating_sub)
    }

    fn all(self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }
}

fn at<'a>(line: &'a Value, pointer: &Option<String>) -> Option<&'a Value> {
    line.pointer(pointer.as_ref()?)
}

/// A time in whole seconds would otherwise fall before a prompt of that same second.
fn latest_moment(value: &Value, now: u64) -> Option<u64> {
    let earliest = moment(value)?;
    let is_whole_seconds = value.as_u64().is_some_and(|number| number < earliest);
    Some(if is_whole_seconds { now.clamp(earliest, earliest + 999) } else { earliest })
}

/// Milliseconds since the Unix epoch, from RFC 3339, or from a number of those or of seconds.
fn moment(value: &Value) -> Option<u64> {
    match value.as_f64() {
        Some(seconds) if seconds < 1e11 => Some((seconds * 1e3) as u64),
        Some(milliseconds) => Some(milliseconds as u64),
        None => value.as_str()?.parse::<Timestamp>().ok()?.as_millisecond().try_into().ok(),
    }
}
