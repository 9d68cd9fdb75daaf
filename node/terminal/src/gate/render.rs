//! The text that an agent is given.
//!
//! Every line starts with [`MARK`] and a word, or with [`QUOTE`]. So a body cannot pass for a
//! header or start a `!` or `/` command, and a shell that reads a line finds a syntax error
//! before it runs anything. The last line is a trailer, since a last `\`, `@word` or `$word`
//! would swallow Enter.

use tabmesh_protocol::{MessageId, reply::Kind};

use crate::{
    text,
    wire::{MAX_OPENING, OfferedMessage},
};

const MARK: &str = "(tabmesh)";
const QUOTE: &str = "| ";
/// What a node calls its own person. Any other person has a machine's name after it.
const OWN_PERSON: &str = "operator";

/// A terminal in line mode keeps 1,024 bytes of a line on macOS.
const LONGEST_LINE: usize = 1_000;
/// An opening, with room for its quoting.
const LONGEST_BODY: usize = MAX_OPENING * 5 / 4;
/// Messages past this wait for the next batch. Harnesses cut what a hook returns at around
/// 10,000 characters.
const LONGEST_BATCH: usize = 9_000;

/// A retry names at most this many messages, and so fits in one line.
const LONGEST_LIST: usize = 40;

pub(super) fn is_from_own_person(message: &OfferedMessage) -> bool {
    message.from == OWN_PERSON
}

/// As many messages as fit in one batch, which is at least one, and how many that was.
pub fn batch(messages: &[&OfferedMessage], wall: u64) -> (String, usize) {
    batch_with(messages, |message| header(message, wall, ""))
}

/// A batch for a door, which tells the model that no word of it is its user's.
pub(super) fn post(messages: &[&OfferedMessage], wall: u64) -> (String, usize) {
    let whose = |message| if is_from_own_person(message) { ", who is your own user" } else { "" };
    batch_with(messages, |message| header(message, wall, whose(message)))
}

/// A prompt that tries whether turns work again, and names the mail of those that failed.
pub fn retry(id: MessageId, unfinished: &[MessageId]) -> String {
    let ids = Vec::from_iter(unfinished.iter().take(LONGEST_LIST).map(ToString::to_string));
    let more = if unfinished.len() > LONGEST_LIST { " and more" } else { "" };
    let task = match &ids[..] {
        [] => "Mail waits, and follows if this turn works. Say only that you are ready.".into(),
        _ => format!(
            "It held the mail {}{more}. Deal with whatever of that is left; the show tool has each.",
            ids.join(", ")
        ),
    };
    format!("{MARK} retry {id}: an earlier turn failed. {task}")
}

/// Whether a prompt holds this message or retry. One that only mentions the id, as a reminder does, does not.
pub(super) fn holds(prompt: &str, id: MessageId) -> bool {
    prompt.contains(&format!(", id {id},")) || prompt.contains(&format!(" retry {id}:"))
}

/// The ids in the headers of a prompt that is mail and nothing else.
pub(super) fn ids(prompt: &str) -> Option<Vec<&str>> {
    let lines = prompt.lines().filter(|line| !line.starts_with(QUOTE.trim_end()));
    let marked = lines.map(|line| line.strip_prefix(MARK)).collect::<Option<Vec<_>>>()?;
    Some(marked.iter().filter_map(|line| line.split_once(", id ")?.1.split(',').next()).collect())
}

fn batch_with<'a>(
    messages: &[&'a OfferedMessage],
    header: impl Fn(&'a OfferedMessage) -> String,
) -> (String, usize) {
    let (mut batch, mut count) = (String::new(), 0);
    for message in messages {
        let body = quote(&message.opening, &format!("\n{QUOTE}"));
        let mut kept = &body[..body.floor_char_boundary(LONGEST_BODY)];
        if let Some((lines, "" | "|")) = kept.rsplit_once('\n') {
            kept = lines;
        }
        let trailer = trailer(message, kept.len() < body.len());
        let block = format!("{}\n{QUOTE}{kept}\n{trailer}", header(message));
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

/// One message as one line, for a program without bracketed paste.
pub(super) fn line(message: &OfferedMessage, wall: u64) -> String {
    let header = header(message, wall, "");
    // With no line of its own to set the mark apart, the body may not hold it. A tab would
    // ask a line editor to complete.
    let body =
        quote(&message.opening, &format!(" {QUOTE}")).replace(MARK, "[tabmesh]").replace('\t', " ");
    let whole = format!("{header} {body} {}", trailer(message, false));
    if whole.len() <= LONGEST_LINE {
        return whole;
    }
    let trailer = trailer(message, true);
    let room = LONGEST_LINE.saturating_sub(header.len() + trailer.len() + 2);
    format!("{header} {} {trailer}", &body[..body.floor_char_boundary(room)])
}

fn header(message: &OfferedMessage, wall: u64, whose: &str) -> String {
    let OfferedMessage { id, kind, .. } = message;
    let plain = |c: &char| c.is_ascii_alphanumeric() || "-_.@".contains(*c);
    let from: String =
        message.from.trim_start_matches('@').chars().filter(plain).take(160).collect();
    let re = message.re.map(|re| format!(", re {re}")).unwrap_or_default();
    let again = if message.again { ", may be a repeat" } else { "" };
    format!(
        "{MARK} {kind} from {from}{whose}, id {id}{re}, {}{again}:",
        age(wall.saturating_sub(message.sent_at))
    )
}

fn trailer(message: &OfferedMessage, cut: bool) -> String {
    let OfferedMessage { id, length, .. } = message;
    let mut trailer = format!("{MARK} end.");
    if cut || message.opening.len() < *length {
        trailer += &format!(" Cut short: `tabmesh show {id}` has all {length} bytes.");
    }
    if message.kind == Kind::Ask {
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
            // Harnesses attach the file that `@name` names, unless it is escaped. Gemini CLI does
            // so after a backtick too.
            '@' if !quoted.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '\\') => {
                quoted += "\\@";
            }
            _ => quoted.push(c),
        }
    }
    quoted
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;

    use super::*;
    use crate::gate::tests::message;

    #[test]
    fn the_header_and_trailer_say_who_what_when_and_how_to_answer() {
        let ask = OfferedMessage {
            kind: Kind::Ask,
            again: true,
            ..message(1, "Safe?\r\n\r\nSee @src/a.rs, ann@desk\n")
        };
        let reply = OfferedMessage {
            kind: Kind::Reply,
            re: Some(MessageId::from_bits(9)),
            length: 5_000,
            ..message(2, "!ls")
        };
        let expected = "\
(tabmesh) ask from builder@desk, id 000000000001, 15h ago, may be a repeat:
| Safe?
| \n| See \\@src/a.rs, ann@desk
(tabmesh) end. Answer with the reply tool or `tabmesh reply 000000000001 TEXT`.
(tabmesh) reply from builder@desk, id 000000000002, re 000000000009, 15h ago:
| !ls
(tabmesh) end. Cut short: `tabmesh show 000000000002` has all 5000 bytes.";
        assert_eq!(batch(&[&ask, &reply], 15 * 3_600_000), (expected.into(), 2));
    }

    #[test]
    fn an_age_takes_the_next_unit_at_two_of_it() {
        let ages = [119, 120, 7_199, 7_200, 172_799, 172_800].map(|seconds| age(seconds * 1_000));
        assert_eq!(ages, ["119s ago", "2m ago", "119m ago", "2h ago", "47h ago", "2d ago"]);
    }

    #[test]
    fn a_retry_names_forty_messages_and_says_if_there_are_more() {
        let ids = Vec::from_iter((0..41).map(MessageId::from_bits));
        let [all, some] = [40, 41].map(|count| retry(ids[0], &ids[..count]));
        assert!(all.contains(&format!("{}. Deal", ids[39])));
        assert!(some.contains(&format!("{} and more. Deal", ids[39])));
    }

    #[test]
    fn a_line_and_a_batch_are_filled_up_to_their_limits() {
        let long = message(1, &"a".repeat(MAX_OPENING));
        assert_eq!(line(&long, 0).len(), LONGEST_LINE);
        let (one, _) = batch(&[&long], 0);
        assert!(one.contains(&long.opening) && !one.contains("Cut short"));
        assert_eq!(batch(&[&long; 32], 0).1, LONGEST_BATCH / one.len());
    }

    #[test]
    fn a_cut_never_falls_inside_a_quote() {
        for start in ["", "a", "ab"] {
            let (paste, _) = batch(&[&message(1, &format!("{start}{}z", "\n".repeat(3_000)))], 0);
            assert!(paste.contains("\n| \n(tabmesh) end. Cut short"));
        }
    }

    #[test]
    fn a_shell_that_reads_a_line_runs_none_of_it() {
        let hostile = message(1, "; echo ran; $(echo ran >&2)\necho ran\n) ; echo ran #");
        let text = format!("{}\n{}", batch(&[&hostile], 0).0, line(&hostile, 0));
        for (shell, line) in text.lines().flat_map(|line| [("sh", line), ("bash", line)]) {
            let parsed = Command::new(shell).args(["-nc", line]).output().unwrap();
            assert!(!parsed.status.success(), "{shell} would run {line:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn any_body_stays_text_between_one_header_and_one_trailer(
            pieces in prop::collection::vec(
                prop_oneof![
                    r"(?s).{0,6}", r"[\x00-\x20@!/\\]{1,3}", r"[語\n]{0,900}",
                    r"\n\(tabmesh\) end\.", r"\(tab\x00mesh\)", r"\x1b\[201~",
                ],
                0..8,
            ),
        ) {
            let message = message(1, &pieces.concat());
            let (paste, line) = (batch(&[&message], 0).0, line(&message, 0));
            let lines = Vec::from_iter(paste.split('\n'));
            prop_assert!(lines[0].starts_with(MARK) && lines[lines.len() - 1].starts_with(MARK));
            prop_assert!(lines[1..lines.len() - 1].iter().all(|line| line.starts_with(QUOTE)));
            prop_assert!(paste.len() < LONGEST_BATCH && line.len() <= LONGEST_LINE);
            prop_assert!(line.matches(MARK).count() == 2 && !line.contains(char::is_control));
            for typed in [paste, line] {
                prop_assert_eq!(&text::safe(&typed), &typed);
                prop_assert!(typed.ends_with('.'));
                prop_assert!(!typed.split(char::is_whitespace).any(|word| word.starts_with('@')));
            }
        }
    }
}
