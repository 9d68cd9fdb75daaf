//! From an agent's marks to its timeline, and to the sums of that.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use tabmesh_protocol::reply::{Doing, Stretch, TimeSpent};
use tabmesh_sync::{roster::Term, timesheet::Mark};

use crate::hub::context::Context;

/// A timeline is thinned to about so many stretches.
const MOST_STRETCHES: u64 = 400;

/// The last mark holds only while its host `is_in_reach`, since that would have told of a change.
pub fn of(
    cx: &Context,
    mut marks: Vec<Mark>,
    period: &Range<u64>,
    is_in_reach: bool,
) -> Vec<Stretch> {
    let mut term = Term::default();
    marks.retain(|mark| {
        term = term.max(mark.term);
        mark.term == term
    });
    let (mut timeline, within) = (Vec::new(), |at: u64| at.clamp(period.start, period.end));
    if marks.is_empty() {
        let (since, until) = (period.start, period.end);
        append(&mut timeline, Stretch { since, until, doing: Doing::Unknown, on: None });
    }
    for (index, mark) in marks.iter().enumerate() {
        let next = marks.get(index + 1);
        let is_known = next.is_some() || is_in_reach || mark.doing() == Doing::Stopped;
        let stretch = Stretch {
            since: within(mark.at),
            until: next.map_or(period.end, |next| within(next.at)),
            doing: if is_known { mark.doing() } else { Doing::Unknown },
            on: mark.on.as_ref().filter(|_| is_known).map(|party| cx.names().label(party)),
        };
        append(&mut timeline, stretch);
    }
    timeline
}

pub fn sums(timeline: &[Stretch]) -> Vec<TimeSpent> {
    let mut sums = BTreeMap::<_, u64>::new();
    for Stretch { since, until, doing, on } in timeline {
        *sums.entry((*doing, on.clone())).or_default() += until - since;
    }
    let spent = |((doing, on), millis)| TimeSpent { label: label(doing, &on), doing, on, millis };
    let mut sums = Vec::from_iter(sums.into_iter().map(spent));
    sums.sort_by_key(|it| Reverse(it.millis));
    sums
}

/// Each run of short stretches becomes one, of what took most of its time.
pub fn thinned(timeline: Vec<Stretch>) -> Vec<Stretch> {
    let (Some(first), Some(last)) = (timeline.first(), timeline.last()) else { return timeline };
    if timeline.len() as u64 <= MOST_STRETCHES {
        return timeline;
    }
    let (start, width) = (first.since, (last.until - first.since).div_ceil(MOST_STRETCHES / 2));
    let slot = |at: u64| (at - start) / width;
    let mut thinned = Vec::new();
    for run in timeline.chunk_by(|a, b| slot(a.since) == slot(b.until - 1)) {
        let (since, until) = (run[0].since, run[run.len() - 1].until);
        if let Some(TimeSpent { doing, on, .. }) = sums(run).into_iter().next() {
            append(&mut thinned, Stretch { since, until, doing, on });
        }
    }
    thinned
}

fn append(timeline: &mut Vec<Stretch>, next: Stretch) {
    match timeline.last_mut() {
        _ if next.since == next.until => {}
        Some(last) if (last.doing, &last.on) == (next.doing, &next.on) => last.until = next.until,
        _ => timeline.push(next),
    }
}

fn label(doing: Doing, on: &Option<String>) -> String {
    match doing {
        Doing::Working | Doing::Idle | Doing::Paused | Doing::Stopped => doing.to_string(),
        Doing::AwaitsYou => "blocked on you".into(),
        Doing::AwaitsAnswer => format!("blocked on {}", on.as_deref().unwrap_or("an answer")),
        Doing::UsageLimit => "at a usage limit".into(),
        Doing::Budget => "over budget".into(),
        Doing::Failing => "after a failed turn".into(),
        Doing::Unknown => "not known".into(),
    }
}
