//! The lines in which two texts differ, at a bounded cost.
//!
//! Git's variant of Myers' algorithm gives up on the shortest difference before it turns quadratic,
//! but still grows faster than its input. So a very long text is compared a window at a time. The
//! limits count lines and never time, because every node must find the same differences.

use std::ops::Range;

use gix_imara_diff::{Algorithm, Diff, InternedInput};

#[derive(Clone, Copy)]
struct Limits {
    /// The most lines of each text that are compared at once.
    window: usize,
    /// Once so many lines have been found to differ, the rest counts as rewritten.
    changed: usize,
}

const LIMITS: Limits = Limits { window: 1 << 16, changed: 1 << 17 };

/// Some lines of the old text, and those of the new one that replace them.
type Hunk = (Range<usize>, Range<usize>);

pub(super) fn hunks(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    hunks_within(LIMITS, old, new)
}

fn hunks_within(limits: Limits, mut old: &[&str], mut new: &[&str]) -> Vec<Hunk> {
    if old.len().max(new.len()) > limits.window {
        let shared = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
        (old, new) = (&old[..old.len() - shared], &new[..new.len() - shared]);
    }
    let (mut hunks, mut changed, mut old_at, mut new_at) = (Vec::new(), 0, 0, 0);
    while changed < limits.changed {
        let rests = [&old[old_at..], &new[new_at..]];
        let is_last = rests.iter().all(|rest| rest.len() <= limits.window);
        // Lines near a window's end may have their match beyond it, so the next looks at them again.
        let kept = if is_last { usize::MAX } else { limits.window * 3 / 4 };
        let (mut old_end, mut new_end) = (0, 0);
        let found = compare(rests.map(|rest| &rest[..rest.len().min(limits.window)]));
        for (from, to) in found.into_iter().filter(|(from, to)| from.start.max(to.start) < kept) {
            (old_end, new_end) = (from.end.min(kept), to.end.min(kept));
            changed += old_end - from.start + new_end - to.start;
            hunks
                .push((old_at + from.start..old_at + old_end, new_at + to.start..new_at + new_end));
        }
        if is_last {
            return hunks;
        }
        let unchanged = kept - old_end.max(new_end);
        (old_at, new_at) = (old_at + old_end + unchanged, new_at + new_end + unchanged);
    }
    hunks.push((old_at..old.len(), new_at..new.len()));
    hunks
}

fn compare([old, new]: [&[&str]; 2]) -> Vec<Hunk> {
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let wide = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| (wide(hunk.before), wide(hunk.after))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SMALL: Limits = Limits { window: 8, changed: 12 };

    fn lines(text: &str) -> Vec<&str> {
        text.split_inclusive(|_| true).collect()
    }

    #[test]
    fn edits_in_different_windows_are_found_as_they_were_made() {
        let (old, new) =
            (lines("abcdefghijklmnopqrstuvwxyz"), lines("abXYcdefghijlmnopqrstuvwxZz"));
        let expected = [(2..2, 2..4), (10..11, 12..12), (24..25, 25..26)];
        assert_eq!(hunks_within(SMALL, &old, &new), expected);
    }

    #[test]
    fn the_rest_of_a_text_with_very_many_edits_is_one_edit() {
        let (old, new) = ("a.".repeat(100), "b.".repeat(100));
        let hunks = hunks_within(SMALL, &lines(&old), &lines(&new));
        assert_eq!(hunks[5..], [(10..11, 10..11), (12..199, 12..199)]);
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(512))]

        #[test]
        fn the_hunks_turn_the_old_text_into_the_new(old in "[abc]{0,40}", new in "[abc]{0,40}") {
            let mut made = old.clone();
            for (from, to) in hunks_within(SMALL, &lines(&old), &lines(&new)).into_iter().rev() {
                made.replace_range(from, &new[to]);
            }
            prop_assert_eq!(made, new);
        }
    }
}
