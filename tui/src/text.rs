//! Fitting text into rows.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
};

use ratatui::text::{Line, Span};
use tabmesh_protocol::{Code, Error, Result};
use tabmesh_terminal::text::safe;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Where each row lies in `text`, breaking between words if it can. Rows are found as they
/// are asked for, so the opening of a long text costs no more than a short one.
pub fn rows(text: &str, width: u16) -> impl Iterator<Item = Range<usize>> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = next.take()?;
        let (mut used, mut after_space) = (0, None);
        for (offset, grapheme) in text[start..].grapheme_indices(true) {
            let (at, after) = (start + offset, start + offset + grapheme.len());
            used += if grapheme == "\t" { TAB.len() } else { grapheme.width() };
            let full = used > usize::from(width) && offset > 0;
            if grapheme.ends_with('\n') || (full && grapheme == " ") {
                next = Some(after);
                return Some(start..at);
            } else if full {
                next = after_space.or(Some(at));
                return Some(start..next?);
            } else if grapheme == " " {
                after_space = Some(after);
            }
        }
        Some(start..text.len())
    })
}

const TAB: &str = "    ";

pub fn wrap(text: &str, width: u16) -> impl Iterator<Item = String> {
    rows(text, width).map(|row| shown(&text[row]))
}

/// The first so many rows of a styled line, which holds only what [`shown`] leaves.
pub fn wrap_line(line: &Line, width: u16, most: usize) -> Vec<Line<'static>> {
    let whole = line.to_string();
    let row = |bytes: Range<usize>| {
        let mut start = 0;
        Line::from_iter(line.spans.iter().filter_map(|span| {
            let part = bytes.start.max(start)..bytes.end.min(start + span.content.len());
            start += span.content.len();
            (!part.is_empty()).then(|| Span::styled(whole[part].to_owned(), span.style))
        }))
    };
    rows(&whole, width).take(most).map(row).collect()
}

/// Text for one row.
pub fn shown(text: &str) -> String {
    safe(text).replace('\t', TAB).replace('\n', " ")
}

/// Exactly so wide, and ending in a space.
pub fn column(text: &str, width: u16) -> String {
    let mut cell = text.to_owned();
    if cell.width() >= usize::from(width) {
        cell = wrap(text, width.saturating_sub(2)).next().unwrap_or_default().trim_end().to_owned()
            + "…";
    }
    let padding = usize::from(width).saturating_sub(cell.width());
    cell + &" ".repeat(padding)
}

/// As much of the start of a text as any row could show.
pub fn opening(text: &str) -> String {
    shown(text[..text.floor_char_boundary(500)].trim())
}

/// How long ago, in its largest whole unit. Both are milliseconds.
pub fn age(now: u64, then: u64) -> String {
    match now.saturating_sub(then) / 60_000 {
        0 => "now".into(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..2_880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1_440),
    }
}

/// Milliseconds, in their two largest units.
pub fn duration(millis: u64) -> String {
    let (seconds, minutes, hours) = (millis / 1_000, millis / 60_000, millis / 3_600_000);
    let (large, small) = match minutes {
        0 if seconds == 0 => return "<1s".into(),
        0 => return format!("{seconds}s"),
        1..60 => return format!("{minutes}m"),
        60..2_880 => (format!("{hours}h"), format!(" {}m", minutes % 60)),
        _ => (format!("{}d", hours / 24), format!(" {}h", hours % 24)),
    };
    if small.starts_with(" 0") { large } else { large + &small }
}

/// Rounded down, so that a budget never looks reached before it is.
pub fn tokens(count: u64) -> String {
    let units = [(1_000_000_000, "B"), (1_000_000, "M"), (1_000, "k")];
    match units.into_iter().find(|it| count >= it.0).map(|it| (count / (it.0 / 10), it.1)) {
        None => count.to_string(),
        Some((tenths, unit)) if tenths >= 1_000 || tenths % 10 == 0 => {
            format!("{}{unit}", tenths / 10)
        }
        Some((tenths, unit)) => format!("{}.{}{unit}", tenths / 10, tenths % 10),
    }
}

/// A name or a short text from a field, unless that was left empty.
pub fn given(field: String) -> Option<String> {
    Some(field.trim().to_owned()).filter(|field| !field.is_empty())
}

/// An empty field is no.
pub fn yes_or_no(label: &str, field: &str) -> Result<bool> {
    match &*field.trim().to_lowercase() {
        "y" | "yes" => Ok(true),
        "" | "n" | "no" => Ok(false),
        _ => Err(Error::new(Code::Usage, format!("{label} is {field:?}"), "write yes or no")),
    }
}

/// Tells one text from another without keeping either.
pub fn digest(text: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

/// The name, in lower case, and the argument of what is typed on the `:` line.
pub fn command_line(line: &str) -> (String, &str) {
    let line = line.trim().trim_start_matches([':', ' ']);
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (name.to_lowercase(), argument.trim_start())
}

/// A list as people type one.
pub fn words(text: &str) -> Vec<String> {
    text.replace(',', " ").split_whitespace().map(Into::into).collect()
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or_default() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}
