//! Quoting lines, and finding them again in a file that has changed.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    Code, Error, Result, limits,
    reply::{Comment, Place},
};

use super::{doc::Doc, lines::Lines};

/// The lines that a comment is on, all from one side of a diff, and their neighbours.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub lines: Vec<String>,
    around: [Option<String>; 2],
}

pub struct Found {
    /// The source under which the comment goes.
    pub last: usize,
    /// The number of its first line now, unless its lines are gone.
    pub line: Option<u32>,
}

impl Doc {
    /// A comment that has only its place and its quote.
    pub fn quote(&self, lines: &Lines) -> Result<(Comment, Anchor)> {
        self.must_have_numbers()?;
        self.quote_sources(self.resolve(lines)?)
    }

    pub(super) fn must_have_numbers(&self) -> Result<()> {
        if self.is_tail {
            let hint = "open the file as text";
            return Err(Error::new(Code::Invalid, "the lines of a tail have no numbers", hint));
        }
        Ok(())
    }

    pub(super) fn quote_sources(&self, range: RangeInclusive<usize>) -> Result<(Comment, Anchor)> {
        let [opens, closes] = [range.start(), range.end()].map(|&at| self.place(at).path);
        if opens != closes {
            let message = format!("those lines go on from {opens} into {closes}");
            return Err(Error::new(Code::Invalid, message, "comment on each file by itself"));
        }
        let first = range.clone().find(|&at| !self.sources[at].is_old()).unwrap_or(*range.start());
        let place = self.place(first);
        let side = self.side(&place);
        let (from, to) =
            (side.partition_point(|&at| at < first), side.partition_point(|at| at <= range.end()));
        if self.sources[side[to - 1]].number as usize != place.line as usize + to - 1 - from {
            let hint = "comment on each part by itself";
            return Err(Error::new(Code::Invalid, "the diff skips some of those lines", hint));
        }
        if range.clone().map(|at| self.source_text(at).len() + 1).sum::<usize>() > limits::QUOTE {
            let message = format!("a comment quotes at most {} KiB", limits::QUOTE >> 10);
            return Err(Error::new(Code::TooLarge, message, "choose fewer lines"));
        }
        let signed = |at: usize| String::from_iter(self.sources[at].sign) + self.source_text(at);
        let anchor = self.anchor(&side, from, to);
        Ok((Comment { place, quote: range.map(signed).collect(), ..Comment::default() }, anchor))
    }

    /// `None` if the comment is not on what this shows.
    pub fn find(&self, place: &Place, anchor: &Anchor) -> Option<Found> {
        let (side, count) = (self.side(place), anchor.lines.len());
        let distance = |from: usize| self.sources[side[from]].number.abs_diff(place.line);
        let is_quoted = |&from: &usize| {
            side[from..][..count].iter().map(|&at| self.source_text(at)).eq(&anchor.lines)
        };
        let matches = Vec::from_iter((0..(side.len() + 1).saturating_sub(count)).filter(is_quoted));
        let strangers = |from| {
            let around = self.around(&side, from, from + count).into_iter().zip(&anchor.around);
            around.filter(|(now, then)| *now != then.as_deref()).count()
        };
        let best = matches.iter().copied().min_by_key(|&from| (strangers(from), distance(from)));
        // One `}` among many is not the one that was meant, unless a neighbour says so.
        match best.filter(|&from| matches.len() == 1 || strangers(from) < 2) {
            Some(from) => Some(Found {
                last: side[from + count - 1],
                line: Some(self.sources[side[from]].number),
            }),
            None => {
                // It goes under what now follows the line above, if that has words to know it by.
                let above =
                    anchor.around[0].as_deref().filter(|it| it.contains(char::is_alphanumeric));
                let is_astray =
                    |from| above.is_some() && self.around(&side, from, from)[0] != above;
                let nearest =
                    (0..side.len()).min_by_key(|&from| (is_astray(from), distance(from)))?;
                Some(Found { last: side[nearest], line: None })
            }
        }
    }

    /// Where one of this document's sources is in another version of it.
    pub(super) fn follow(&self, source: usize, other: &Self) -> Option<usize> {
        let cross = |from: &Self, source, to: &Self| {
            let place = from.place(source);
            let side = from.side(&place);
            let at = side.partition_point(|&at| at < source);
            let found = to.find(&place, &from.anchor(&side, at, at + 1))?;
            found.line.map(|_| found.last)
        };
        // If it has changed, a line that always looked like it leads back to itself.
        cross(self, source, other).filter(|&found| cross(other, found, self) == Some(source))
    }

    fn anchor(&self, side: &[usize], from: usize, to: usize) -> Anchor {
        Anchor {
            lines: side[from..to].iter().map(|&at| self.source_text(at).into()).collect(),
            around: self.around(side, from, to).map(|text| text.map(Into::into)),
        }
    }

    /// The sources in the same version of the same file.
    fn side(&self, place: &Place) -> Vec<usize> {
        let path = self.paths.iter().position(|path| *path == place.path);
        let is_on_it = |&at: &usize| {
            Some(self.sources[at].path) == path && self.sources[at].is_old() == place.old
        };
        (0..self.sources.len()).filter(is_on_it).collect()
    }

    /// The openings of the lines on either side of `side[from..to]`.
    fn around(&self, side: &[usize], from: usize, to: usize) -> [Option<&str>; 2] {
        [from.checked_sub(1), Some(to)].map(|index| {
            let text = self.source_text(*side.get(index?)?);
            Some(&text[..text.floor_char_boundary(200)])
        })
    }
}
