//! Names of nodes, agents, roles and channels.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Code, Error, limits};

/// Lower-case ASCII letters, digits, `-`, `_` and `.`, starting with a letter or digit.
///
/// The alphabet is narrow so that a name is safe in a prompt, a path or a command, and so
/// that no two names look alike.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The nearest valid name to `text`, for names that nobody chose, such as a host name.
    pub fn lossy(text: &str) -> Self {
        let kept = text.chars().skip_while(|c| !c.is_ascii_alphanumeric()).take(limits::NAME);
        let kept: String = kept.map(|c| if allowed(c) { c } else { '-' }).collect();
        kept.parse().unwrap_or_else(|_| Self("node".into()))
    }
}

fn allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let text = text.strip_prefix('@').unwrap_or(text);
        if text.chars().count() > limits::NAME {
            let message = format!("a name has at most {} characters", limits::NAME);
            return Err(Error::new(Code::TooLarge, message, "choose a shorter name"));
        }
        if !text.starts_with(|c: char| c.is_ascii_alphanumeric()) || !text.chars().all(allowed) {
            let hint =
                "use ASCII letters, digits, '-', '_' and '.', starting with a letter or digit";
            return Err(Error::new(Code::Invalid, format!("{text:?} is not a valid name"), hint));
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spaces_and_a_leading_at_do_not_matter() {
        assert_eq!(" @Reviewer\r\n".parse::<Name>().unwrap().as_str(), "reviewer");
    }

    #[test]
    fn a_name_cannot_carry_syntax() {
        for text in ["", "-rf", "a b", "a@b", "a/b", "a\x1b[2J", "revisión"] {
            assert_eq!(text.parse::<Name>().unwrap_err().code, Code::Invalid, "{text:?}");
        }
        assert_eq!("a".repeat(65).parse::<Name>().unwrap_err().code, Code::TooLarge);
    }

    #[test]
    fn any_host_name_gives_a_name() {
        assert_eq!(Name::lossy("Zoë's Mac").as_str(), "zo--s-mac");
        assert_eq!(Name::lossy("…").as_str(), "node");
    }
}
