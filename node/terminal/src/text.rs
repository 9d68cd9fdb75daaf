//! Other people's text, made fit for a terminal.

/// `text` without what a terminal would act on: control characters other than newline and
/// tab, and the characters that override the direction of writing.
pub fn safe(text: &str) -> String {
    let overrides = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || overrides(c)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_overrides_go_and_all_other_text_stays() {
        assert_eq!(safe("a\x1b[201~\r\n\tb\u{9b}2J\x7f\u{202e}c\u{2066}\0"), "a[201~\n\tb2Jc");
        let text = "naïve 日本語 שלום 👩‍💻 🇳🇴";
        assert_eq!(safe(text), text);
    }
}
