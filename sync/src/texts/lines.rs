//! Merging two edits of one text, by lines.

use super::diff;

const OPEN: &str = "<<<<<<< one edit\n";
const PART: &str = "=======\n";
const CLOSE: &str = ">>>>>>> another\n";

pub(super) fn conflicts(text: &str) -> usize {
    text.split_inclusive('\n').filter(|&line| line == OPEN).count()
}

/// Edits of the same or of neighbouring lines are both kept, between markers.
pub(super) fn merge(base: &str, one: &str, other: &str) -> String {
    let lines = |text| Vec::from_iter(str::split_inclusive(text, '\n'));
    let (base, mut edits) = (lines(base), Vec::new());
    for (side, text) in [one, other].map(lines).into_iter().enumerate() {
        let hunks = diff::hunks(&base, &text).into_iter();
        edits.extend(hunks.map(|(old, new)| (old, side, text[new].concat())));
    }
    edits.sort_by_key(|(range, side, _)| (range.start, *side));

    let mut edits = edits.into_iter().peekable();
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
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn two_edits_of_one_line_stand_whole_beside_each_other() {
        let merged = merge("a\nb\nc\nd", "A\nb\nc\nx", "a\nb\nc\ny\nz");
        assert_eq!(merged, format!("A\nb\nc\n{OPEN}x\n{PART}y\nz\n{CLOSE}"));
        assert_eq!(conflicts(&merged), 1);
    }

    #[test]
    fn scattered_edits_of_a_very_long_text_with_few_different_lines_merge() {
        let mut dice = StdRng::seed_from_u64(1);
        let base = Vec::from_iter(
            (0..100_000).map(|_| ["pass\n", "fail\n", "skip\n"][dice.random_range(0..3)]),
        );
        let edited = |edits: &[(usize, &'static str)]| {
            String::from_iter(base.iter().enumerate().map(|(at, &line)| {
                edits.iter().find(|(offset, _)| at % 1_000 == *offset).map_or(line, |edit| edit.1)
            }))
        };
        let (one, other) = ((100, "skip\nskip\n"), (600, "fail\n"));
        assert!(merge(&edited(&[]), &edited(&[one]), &edited(&[other])) == edited(&[one, other]));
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
