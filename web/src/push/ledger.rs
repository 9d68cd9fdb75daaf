//! Which needs a device has been told of, so that it hears of each once. It does no I/O.

use std::{collections::BTreeMap, time::Duration};

use tabmesh_protocol::now;
use tokio::time::Instant;

use super::notices::{Notice, OPEN, STALLED, UNLISTED};

/// An agent looks stalled for a moment on either side of each approval.
const STALL_LASTS: Duration = Duration::from_secs(5);
/// The native agent asks for an approval again, under a new id, once its node is back.
const ASKED_AGAIN_WITHIN: Duration = Duration::from_secs(30);
/// An approval leaves the list while its host is out of reach, and comes back with the same id.
/// So this many tags are kept after their needs have gone.
const REMEMBERED: usize = 200;

#[derive(Default)]
pub struct Ledger {
    /// Tags, and the marks of approvals that are open, each with its time.
    pub sent: BTreeMap<String, u64>,
    /// When each stall that has not been pushed will have lasted.
    stalls: BTreeMap<String, Instant>,
    /// The marks of approvals whose node went away, and, once it is back, when they lapse.
    interrupted: BTreeMap<String, Option<Instant>>,
}

impl Ledger {
    /// Without a `node` it is this one, through which all others are seen.
    pub fn handle_link(&mut self, node: Option<&str>, is_up: bool, at: Instant) {
        if node.is_none() {
            // Nothing shows that they lasted while the node was away.
            self.stalls.clear();
        }
        let start = node.map_or(OPEN.into(), |node| format!("{OPEN}{node}:"));
        let marks = self.sent.keys().filter(|mark| mark.starts_with(&start));
        self.interrupted
            .extend(marks.map(|it| (it.clone(), is_up.then(|| at + ASKED_AGAIN_WITHIN))));
    }

    /// Forgets the needs that are over and could come again under the same tag.
    pub fn forget_ended(&mut self, notices: &[Notice], maybe_stalled: &[String], at: Instant) {
        self.stalls.retain(|tag, _| lasts(tag, notices));
        self.interrupted.retain(|_, lapses| lapses.is_none_or(|lapses| at < lapses));
        let mut ended = Vec::from_iter(self.sent.clone());
        ended.retain(|(tag, _)| !lasts(tag, notices));
        ended.sort_by_key(|&(_, time)| u64::MAX - time);
        for (place, (tag, time)) in ended.into_iter().enumerate() {
            let is_kept = if let Some(name) = tag.strip_prefix(STALLED) {
                maybe_stalled.iter().any(|it| it == name)
            } else if let Some(was) = unlisted(&tag) {
                // Only a count that has grown is news.
                let fewer = notices.iter().find(|it| unlisted(&it.tag).is_some_and(|is| is < was));
                self.sent.extend(fewer.map(|notice| (notice.tag.clone(), time)));
                false
            } else {
                place < REMEMBERED
                    && (!tag.starts_with(OPEN) || self.interrupted.contains_key(&tag))
            };
            if !is_kept {
                self.sent.remove(&tag);
            }
        }
    }

    pub fn is_due(&mut self, notice: &Notice, at: Instant) -> bool {
        if notice.mark.as_ref().is_some_and(|mark| self.interrupted.remove(mark).is_some()) {
            self.record(notice);
        }
        if let Some(&time) = self.sent.get(&notice.tag) {
            self.sent.extend(notice.mark.clone().map(|mark| (mark, time)));
            return false;
        }
        !notice.tag.starts_with(STALLED)
            || *self.stalls.entry(notice.tag.clone()).or_insert(at + STALL_LASTS) <= at
    }

    pub fn record(&mut self, Notice { tag, mark, .. }: &Notice) {
        self.sent.extend(mark.iter().chain([tag]).map(|it| (it.clone(), now())));
        self.stalls.remove(tag);
    }

    /// When a stall will have lasted.
    pub fn next_due(&self) -> Option<Instant> {
        self.stalls.values().min().copied()
    }
}

fn lasts(entry: &str, notices: &[Notice]) -> bool {
    notices.iter().any(|notice| notice.tag == entry || notice.mark.as_deref() == Some(entry))
}

fn unlisted(tag: &str) -> Option<u64> {
    tag.strip_prefix(UNLISTED)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(tag: &str) -> Notice {
        let mut notice = Notice::greeting();
        notice.tag = tag.into();
        notice.mark = tag.starts_with("approval").then(|| format!("{OPEN}laptop:make"));
        notice
    }

    /// How many of these needs are pushed.
    fn look(ledger: &mut Ledger, tags: &[&str], at: Instant) -> usize {
        let mut notices = Vec::from_iter(tags.iter().copied().map(notice));
        ledger.forget_ended(&notices, &[], at);
        notices.retain(|it| ledger.is_due(it, at));
        notices.iter().for_each(|it| ledger.record(it));
        notices.len()
    }

    #[test]
    fn the_same_request_is_news_unless_its_own_node_has_just_come_back() {
        let (ledger, at) = (&mut Ledger::default(), Instant::now());
        assert_eq!(look(ledger, &["approval:1"], at), 1);
        ledger.handle_link(Some("other"), false, at);
        assert_eq!(look(ledger, &["approval:2"], at), 1);

        ledger.handle_link(Some("laptop"), false, at);
        let at = at + 10 * ASKED_AGAIN_WITHIN;
        assert_eq!(look(ledger, &[], at), 0);
        ledger.handle_link(Some("laptop"), true, at);
        assert_eq!(look(ledger, &["approval:3"], at), 0);
        assert_eq!(look(ledger, &["approval:4"], at), 1);

        ledger.handle_link(None, true, at);
        assert_eq!(look(ledger, &["approval:5"], at + ASKED_AGAIN_WITHIN), 1);
    }

    #[test]
    fn a_stall_is_pushed_once_it_has_lasted_and_again_if_it_comes_again() {
        let (ledger, start) = (&mut Ledger::default(), Instant::now());
        let stall = &["stalled:builder"][..];
        let looks = [stall, &[], stall, stall, stall, &[], stall, stall].into_iter().zip(0..);
        let pushed = looks.map(|(tags, step)| look(ledger, tags, start + step * STALL_LASTS));
        assert_eq!(Vec::from_iter(pushed), [0, 0, 0, 1, 0, 0, 0, 1]);
    }

    #[test]
    fn a_stall_is_not_pushed_again_after_its_node_was_unsure_of_it() {
        let (ledger, start) = (&mut Ledger::default(), Instant::now());
        let look_twice = |ledger: &mut Ledger| {
            [start, start + STALL_LASTS].map(|at| look(ledger, &["stalled:builder"], at))
        };
        assert_eq!(look_twice(ledger), [0, 1]);
        ledger.forget_ended(&[], &["builder".into()], start);
        assert_eq!(look_twice(ledger), [0, 0]);
        ledger.forget_ended(&[], &["tester".into()], start);
        assert_eq!(look_twice(ledger), [0, 1]);
    }

    #[test]
    fn an_old_stall_is_remembered_however_much_has_been_pushed_since() {
        let sent = (0..=REMEMBERED).map(|it| (format!("message:{it}"), 2));
        let sent = sent.chain([("stalled:builder".into(), 1)]).collect();
        let mut ledger = Ledger { sent, ..Ledger::default() };
        ledger.forget_ended(&[], &["builder".into()], Instant::now());
        assert!(ledger.sent.contains_key("stalled:builder"));
    }

    #[test]
    fn the_count_of_unlisted_mail_is_pushed_only_when_it_grows() {
        let (ledger, at) = (&mut Ledger::default(), Instant::now());
        let pushed = [1, 3, 2, 2, 3].map(|it| look(ledger, &[&format!("{UNLISTED}{it}")], at));
        assert_eq!(pushed, [1, 1, 0, 0, 1]);
    }

    #[test]
    fn a_need_that_comes_back_is_not_news_and_the_ledger_stays_small() {
        let (ledger, at) = (&mut Ledger::default(), Instant::now());
        let pushed = [&["message:a"][..], &[], &["message:a"]].map(|it| look(ledger, it, at));
        assert_eq!(pushed, [1, 0, 0]);
        (0..2 * REMEMBERED).for_each(|it| _ = look(ledger, &[&format!("message:{it}")], at));
        assert_eq!(ledger.sent.len(), REMEMBERED + 1);
    }
}
