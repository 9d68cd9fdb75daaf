//! Reading a tab's screen and its harness's transcript, by that harness's profile.

use std::{path::PathBuf, time::Duration};

use tabmesh_protocol::reply::Conversation;

use crate::{
    gate::InputBox,
    keys::PASTE_END,
    profile::{Pattern, Profile},
    screen::{CURSOR, Screen},
    text,
};

/// Codex reports a failure first, and writes the reason to its transcript a moment later.
const REASON_WAIT: Duration = Duration::from_secs(2);

/// The harness that a tab runs. With no profile, it finds nothing.
#[derive(Default)]
pub struct Harness {
    pub profile: Profile,
    /// Of its last prompt.
    pub transcript: Option<PathBuf>,
    /// When to stop looking there for the reason of a failure.
    reason_due: Option<Duration>,
}

impl Harness {
    pub fn new(profile: Option<Profile>) -> Self {
        Self { profile: profile.unwrap_or_default(), ..Self::default() }
    }

    /// `typed` is the text that the gate typed last.
    pub fn input_box(&self, screen: &mut Screen, typed: &str) -> InputBox {
        let Some(empty) = &self.profile.empty_box else { return InputBox::Other };
        let excerpt = screen.excerpt();
        let shows = |pattern: &Pattern| pattern.find(&excerpt).is_some();
        let before = excerpt.split(CURSOR).next().unwrap_or_default();
        let word = before.split_whitespace().last().unwrap_or_default();
        // A long paste is shown as a label in brackets. A harness that was busy may have taken
        // our Enter for a part of the paste, and so the cursor may be on a row below.
        let label = before.trim_end().strip_suffix(']').and_then(|it| it.rsplit_once('['));
        let ends_paste = before.trim_end_matches(' ').ends_with(']')
            || label.is_some_and(|(_, label)| label.starts_with("Pasted"))
            || word.ends_with('.') && typed.trim_end_matches(PASTE_END).ends_with(word);
        match (shows(empty), self.profile.busy.iter().any(shows)) {
            (true, false) => InputBox::Empty,
            _ if ends_paste => InputBox::Pasted,
            (_, true) => InputBox::Busy,
            (false, false) => InputBox::Other,
        }
    }

    pub fn startup_dialog(&self, screen: &mut Screen) -> Option<String> {
        // Above the prompt, a title is only text of the conversation.
        if self.input_box(screen, "") == InputBox::Empty {
            return None;
        }
        let text = screen.text(false);
        self.profile.startup_dialogs.iter().find(|title| text.contains(*title)).cloned()
    }

    pub fn conversation(&self, screen: &Screen) -> Option<Conversation> {
        let id = self.profile.title.as_ref()?.find(screen.title()?)?;
        Some(Conversation {
            harness: self.profile.harness.clone(),
            id: id.into(),
            transcript: None,
        })
    }

    /// Why the last turn failed, or `None` while that may yet be written.
    pub fn reason_for_failure(&mut self, now: Duration) -> Option<String> {
        let due = *self.reason_due.get_or_insert(now + REASON_WAIT);
        let reason = match self.profile.transcript.as_ref().zip(self.transcript.as_ref()) {
            Some((format, path)) if now < due => format.last_error(path)?,
            _ => String::new(),
        };
        self.reason_due = None;
        Some(text::reason(&reason))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input_box(empty: &str, drawn: &str) -> InputBox {
        let empty_box = Some(Pattern::try_from(empty.to_owned()).unwrap());
        let mut screen = Screen::new(Default::default());
        screen.feed(drawn.as_bytes());
        Harness::new(Some(Profile { empty_box, ..Profile::default() }))
            .input_box(&mut screen, "(tabmesh) end.")
    }

    #[test]
    fn a_paste_is_still_in_the_box_when_its_enter_has_made_a_newline() {
        for drawn in [
            "> (tabmesh) end.",
            "> (tabmesh) end.\r\n  ",
            "> [Pasted text] ",
            "> [Pasted Text: 9 lines]\r\n  ",
        ] {
            assert_eq!(input_box("> ▮$", drawn), InputBox::Pasted, "{drawn:?}");
        }
        for drawn in ["> (tabmesh) end.\r\n  more", "1. Yes [y]\r\n"] {
            assert_eq!(input_box("> ▮$", drawn), InputBox::Other, "{drawn:?}");
        }
    }

    #[test]
    fn a_row_above_the_box_is_told_from_one_in_it_by_its_background() {
        let row = "\x1b[44m|\x1b[K";
        assert_eq!(input_box(r"▕\n\|▮", &format!("|\r\n{row}")), InputBox::Empty);
        assert_eq!(input_box(r"▕\n\|▮", &format!("{row}\r\n{row}")), InputBox::Other);
    }
}
