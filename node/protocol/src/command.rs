//! A command as a person types it into a form, where no shell reads it.

use crate::{Code, Error, Result};

/// Splits it as a shell would, and refuses what only a shell could run.
pub fn words(command: &str) -> Result<Vec<String>> {
    if let Some(operator) = shell_operator(command) {
        let message = format!("the command has `{operator}`, and no shell reads it");
        let hint = "write `sh -c '…'` around the command, or quote what is only an argument";
        return Err(Error::new(Code::Usage, message, hint));
    }
    shell_words::split(command).map_err(|_| {
        Error::new(Code::Usage, "the command has an unclosed quote", "quote as in a shell")
    })
}

/// The first unquoted character at which a shell would pipe, redirect or start another command.
fn shell_operator(command: &str) -> Option<char> {
    let (mut characters, mut quote) = (command.chars(), None);
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (None, '\'' | '"') => quote = Some(character),
            (None, '|' | '&' | ';' | '<' | '>') => return Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn what_only_a_shell_could_run_is_refused_unless_quoted() {
        for command in ["a | b", "a&&b", "a; b", "a >b", r"a '\' <b", r#"a "'" | b"#] {
            assert!(words(command).is_err_and(|error| error.hint.contains("sh -c")), "{command}");
        }
        let quoted = words(r#"a '|' "\";" \>"#);
        assert!(quoted.is_ok_and(|words| words == ["a", "|", "\";", ">"]));
    }
}
