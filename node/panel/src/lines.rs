//! Ranges of lines, as people type them.

use std::{ops::RangeInclusive, str::FromStr};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Error, Result, limits};

use super::doc::{Doc, Source};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lines {
    path: Option<String>,
    /// Each with whether it counts in the old file of a diff.
    ends: [(u32, bool); 2],
}

impl FromStr for Lines {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let (path, range) = split_path(typed);
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let end = |text: &str| {
            let text = text.trim().to_lowercase();
            let number = text.trim_start_matches(['o', 'l']).parse().ok().filter(|&it| it > 0)?;
            Some((number, text.starts_with('o')))
        };
        let Some((first, last)) = end(first).zip(end(last)) else {
            let hint = "give 7, 3-9, src/a.rs:3-9 or, for a removed line, o7; the first line is 1";
            return Err(Error::new(Code::Usage, format!("{range:?} is no range of lines"), hint));
        };
        let is_backwards = first.1 == last.1 && first.0 > last.0;
        Ok(Self { path, ends: if is_backwards { [last, first] } else { [first, last] } })
    }
}

fn split_path(typed: &str) -> (Option<String>, &str) {
    match typed.rsplit_once(':') {
        Some((path, range)) => (Some(path.trim().trim_start_matches("./").into()), range),
        None => (None, typed),
    }
}

impl Lines {
    /// Ranges in one file, with commas between them.
    pub fn list(typed: &str) -> Result<Vec<Self>> {
        if typed.len() > limits::LABEL {
            return Err(Error::new(Code::TooLarge, "those are too many ranges", "give fewer"));
        }
        let (path, ranges) = split_path(typed);
        ranges.split(',').map(|range| Ok(Self { path: path.clone(), ..range.parse()? })).collect()
    }
}

impl Doc {
    /// As many of the lines as there are, as indices into the sources.
    pub fn resolve(
        &self,
        Lines { path, ends: [first, last] }: &Lines,
    ) -> Result<RangeInclusive<usize>> {
        let file = match path {
            Some(path) => self.paths.iter().position(|known| known == path),
            None if self.paths.len() > 1 => {
                let hint = format!("name one, as in {}:{}", self.paths[0], first.0);
                return Err(Error::new(Code::Ambiguous, "the panel shows several files", hint));
            }
            None => Some(0),
        };
        let is_on = |source: &Source, old| Some(source.path) == file && source.is_old() == old;
        let start = self.sources.iter().position(|it| is_on(it, first.1) && it.number >= first.0);
        let end = self.sources.iter().rposition(|it| is_on(it, last.1) && it.number <= last.0);
        let found = start.zip(end).map(|(start, end)| start..=end).filter(|it| !it.is_empty());
        found.ok_or_else(|| {
            let file = path.as_ref().map(|path| format!(" of {path}")).unwrap_or_default();
            let message = format!("the panel does not show line {}{file}", first.0);
            Error::new(Code::NotFound, message, "it may have changed; look again")
        })
    }
}
