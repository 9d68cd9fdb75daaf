//! What plugins say, made fit for a screen.

use tabmesh_protocol::limits;
use tabmesh_terminal::text::safe;

use crate::hub::validate::clip;

/// With no control character at all.
pub fn line(text: &str) -> String {
    safe(text).replace(['\n', '\t', '\u{2028}', '\u{2029}'], " ")
}

/// One line, cut to the length of a title.
pub fn label(text: &str) -> String {
    line(clip(text, limits::LABEL).trim())
}

/// Lines, cut to what a person might read.
pub fn prose(text: &str) -> String {
    safe(&clip(text, limits::PROSE))
}
