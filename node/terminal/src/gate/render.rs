//! The text that an agent is given.
//!
//! Every line starts with [`MARK`] and a word, or with [`QUOTE`]. So a body cannot pass for a
//! header or start a `!` or `/` command, and a shell that reads a line finds a syntax error
//! before it runs anything. The last line is a trailer, since a last `\`, `@word` or `$word`
//! would swallow Enter.

use tabmesh_protocol::reply::Kind;

use crate::{
    text,
    wire::{Letter, MAX_OPENING},
};

const MARK: &str = "(tabmesh)";
const QUOTE: &str = "| ";

/// A terminal in line mode keeps 1,024 bytes of a line on macOS.
const LONGEST_LINE: usize = 1_000;
/// An opening, with room for its quoting.
const LONGEST_BODY: usize = MAX_OPENING * 5 / 4;
/// Letters past this wait for the next batch. Harnesses cut what a hook returns at around
/// 10,000 characters.
const LONGEST_BATCH: usize = 9_000;

/// As many letters as fit in one batch, which is at least one, and how many that was.
pub(super) fn batch(letters: &[&Letter], wall: u64) -> (String, usize) {
    let (mut batch, mut count) = (String::new(), 0);
    for letter in letters {
        let body = quote(&letter.opening, &format!("\n{QUOTE}"));
        let kept = &body[..body.floor_char_boundary(LONGEST_BODY)];
        let trailer = trailer(letter, kept.len() < body.len());
        let block = format!("{}\n{QUOTE}{kept}\n{trailer}", header(letter, wall));
        if count > 0 {
            if batch.len() + block.len() > LONGEST_BATCH {
                break;
            }
            batch.push('\n');
        }
        batch += &block;
        count += 1;
    }
    (batch, count)
}

/// One letter as one line, for a program without bracketed paste.
pub(super) fn line(letter: &Letter, wall: u64) -> String {
    let header = header(letter, wall);
    // With no line of its own to set the mark apart, the body may not hold it. A tab would
    // ask a line editor to complete.
    let body =
        quote(&letter.opening, &format!(" {QUOTE}")).replace(MARK, "[tabmesh]").replace('\t', " ");
    let whole = format!("{header} {body} {}", trailer(letter, false));
    if whole.len() <= LONGEST_LINE {
        return whole;
    }
    let trailer = trailer(letter, true);
    let room = LONGEST_LINE.saturating_sub(header.len() + trailer.len() + 2);
    format!("{header} {} {trailer}", &body[..body.floor_char_boundary(room)])
}

fn header(letter: &Letter, wall: u64) -> String {
    let Letter { id, kind, .. } = letter;
    let plain = |c: &char| c.is_ascii_alphanumeric() || "-_.@".contains(*c);
    let from: String =
        letter.from.trim_start_matches('@').chars().filter(plain).take(160).collect();
    let re = letter.re.map(|re| format!(", re {re}")).unwrap_or_default();
    let again = if letter.again { ", may be a repeat" } else { "" };
    format!(
        "{MARK} {kind} from {from}, id {id}{re}, {}{again}:",
        age(wall.saturating_sub(letter.sent_at))
    )
}

fn trailer(letter: &Letter, cut: bool) -> String {
    let Letter { id, length, .. } = letter;
    let mut trailer = format!("{MARK} end.");
    if cut || letter.opening.len() < *length {
        trailer += &format!(" Cut short: `tabmesh show {id}` has all {length} bytes.");
    }
    if letter.kind == Kind::Ask {
        trailer += &format!(" Answer with the reply tool or `tabmesh reply {id} TEXT`.");
    }
    trailer
}

fn age(milliseconds: u64) -> String {
    match milliseconds / 1_000 {
        seconds @ ..120 => format!("{seconds}s ago"),
        seconds @ ..7_200 => format!("{}m ago", seconds / 60),
        seconds @ ..172_800 => format!("{}h ago", seconds / 3_600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

/// The body made safe, with `line_break` between its lines.
fn quote(body: &str, line_break: &str) -> String {
    let mut quoted = String::with_capacity(body.len());
    for c in text::safe(body).trim_end().chars() {
        match c {
            '\n' | '\u{2028}' | '\u{2029}' => quoted += line_break,
            // Claude Code attaches the file that `@name` names, unless it is escaped.
            '@' if !quoted.ends_with(|c: char| c.is_ascii_alphanumeric() || "\\`".contains(c)) => {
                quoted += "\\@";
            }
            _ => quoted.push(c),
        }
    }
    quoted
}
