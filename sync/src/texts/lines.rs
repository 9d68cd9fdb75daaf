//! Merging two edits of one text, by lines.
//!
//! The differences come from git's variant of Myers' algorithm, which gives up on the shortest
//! before it turns quadratic. The crates that merge use the exact one, which takes minutes over
//! a large file that has been rewritten.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

const OPEN: &str = "<<<<<<< one edit\n";
const PART: &str = "=======\n";
const CLOSE: &str = ">>>>>>> another\n";

pub(super) fn conflicts(text: &str) -> usize {
    text.split_inclusive('\n').filter(|&line| line == OPEN).count()
}

/// Edits of the same or of neighbouring lines are both kept, between markers.
pub(super) fn merge(base: &str, one: &str, other: &str) -> String {
    let lines = |text| Vec::from_iter(str::split_inclusive(text, '\n'));
    let wide = |range: Range<u32>| range.start as usize..range.end as usize;
    let mut edits = Vec::new();
    for (side, text) in [one, other].into_iter().enumerate() {
        let (input, new) = (InternedInput::new(base, text), lines(text));
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_lines(&input);
        edits.extend(
            diff.hunks().map(|hunk| (wide(hunk.before), side, new[wide(hunk.after)].concat())),
        );
    }
    edits.sort_by_key(|(range, side, _)| (range.start, *side));

    let (base, mut edits) = (lines(base), edits.into_iter().peekable());
    let (mut merged, mut end) = (String::new(), 0);
    while let Some(start) = edits.peek().map(|(range, ..)| range.start) {
        merged += &base[end..start].concat();
        end = start;
        // What each side makes of a run of edits that touch, and how far into the base that is.
        let mut sides = [None, None];
        while let Some((range, side, new)) = edits.next_if(|(range, ..)| range.start <= end) {
            let (text, at) = sides[side].get_or_insert((String::new(), start));
            text.extend([base[*at..range.start].concat(), new]);
            (*at, end) = (range.end, end.max(range.end));
        }
        match sides.map(|side| side.map(|(text, at)| text + &base[at..end].concat())) {
            [Some(one), Some(other)] if one != other => {
                merged.extend([OPEN, &ended(one), PART, &ended(other), CLOSE])
            }
            [one, other] => merged.extend(one.or(other)),
        }
    }
    merged + &base[end..].concat()
}

fn ended(text: String) -> String {
    if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn two_edits_of_one_line_stand_whole_beside_each_other() {
        let merged = merge("a\nb\nc\nd", "A\nb\nc\nx", "a\nb\nc\ny\nz");
        assert_eq!(merged, format!("A\nb\nc\n{OPEN}x\n{PART}y\nz\n{CLOSE}"));
        assert_eq!(conflicts(&merged), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_lone_or_shared_edit_is_taken_and_no_new_line_is_ever_lost(
            base in "([a-c]\n){0,12}", one in "([a-cX]\n){0,12}", other in "([a-cY]\n){0,12}",
        ) {
            for (ours, theirs) in [(&one, &base), (&base, &one), (&one, &one)] {
                prop_assert_eq!(&merge(&base, ours, theirs), &one);
            }
            let merged = merge(&base, &one, &other);
            prop_assert_eq!(merged.matches('X').count(), one.matches('X').count());
            prop_assert_eq!(merged.matches('Y').count(), other.matches('Y').count());
        }
    }
}
