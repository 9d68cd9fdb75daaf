//! `[approvals]` in config.toml: what this machine's owner has decided in advance.

use serde::Deserialize;
use tabmesh_protocol::{Home, Result, request::Ruling};
use wildmatch::WildMatch;

use crate::settings::Config;

/// What can start another command, or send one's output elsewhere, in a shell.
const OPERATORS: [char; 10] = [';', '&', '|', '`', '$', '(', ')', '<', '>', '\n'];

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    deny: Vec<Rule>,
    ask: Vec<Rule>,
    allow: Vec<Rule>,
}

/// `TOOL` or `TOOL(PATTERN)`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Rule {
    text: String,
    tool: String,
    pattern: Option<String>,
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        let call = text.strip_suffix(')').and_then(|call| call.split_once('('));
        let (tool, pattern) =
            call.map_or((text, None), |(tool, it)| (tool.trim(), Some(it.trim())));
        if tool.is_empty() || tool.contains([' ', '(', ')']) {
            return Err(format!("the rule {text:?} is not TOOL or TOOL(PATTERN)"));
        }
        Ok(Self { text: text.into(), tool: tool.into(), pattern: pattern.map(Into::into) })
    }
}

impl Rules {
    pub fn load(home: &Home) -> Result<Self> {
        Ok(Config::load(home)?.approvals)
    }

    /// `None` leaves it to a person. Deny beats ask, and ask beats allow.
    pub fn judge(&self, tool: &str, subject: &str) -> Option<Ruling> {
        let subject = subject.trim();
        let find = |rules: &[Rule], fits: &dyn Fn(&str) -> bool| {
            let rule = rules.iter().find(|rule| {
                WildMatch::new_case_insensitive(&rule.tool).matches(tool)
                    && rule.pattern.as_deref().is_none_or(fits)
            });
            rule.map(|rule| rule.text.clone())
        };
        let any_part = |pattern: &str| {
            let pattern = WildMatch::new(pattern);
            subject.split(OPERATORS).chain([subject]).any(|part| pattern.matches(part.trim()))
        };
        // A wildcard never stands for a second command, or for the way out of a folder.
        let is_plain = !subject.contains(OPERATORS) && !subject.contains("..");
        let whole = |pattern: &str| {
            pattern == subject || is_plain && WildMatch::new(pattern).matches(subject)
        };
        match (find(&self.deny, &any_part), find(&self.ask, &any_part)) {
            (Some(rule), _) => Some(Ruling { allow: false, rule }),
            (_, Some(_)) => None,
            _ => find(&self.allow, &whole).map(|rule| Ruling { allow: true, rule }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deny_beats_ask_beats_allow_and_a_wildcard_allows_no_second_command() {
        let rules: Rules = toml_edit::de::from_str(
            "deny = ['Bash(rm *)']\nask = [' bash (cargo publish*) ']\n\
             allow = ['Bash(cargo *)', 'Bash(ls | wc)', 'Edit(/src/*)', 'mcp__docs__*']",
        )
        .unwrap();
        for (tool, subject, allow) in [
            ("bash", "cargo test", Some(true)),
            ("Bash", "cargo publish", None),
            ("Bash", "cargo test && rm -r x", Some(false)),
            ("Bash", "cargo test; make", None),
            ("Bash", "cargo $(make)", None),
            ("Bash", "ls | wc", Some(true)),
            ("Edit", "/src/a.rs", Some(true)),
            ("Edit", "/src/../a.rs", None),
            ("Write", "/src/a.rs", None),
            ("mcp__docs__find", "{}", Some(true)),
        ] {
            assert_eq!(rules.judge(tool, subject).map(|it| it.allow), allow, "{subject}");
        }
        assert!(toml_edit::de::from_str::<Rules>("deny = ['Bash(rm *']").is_err());
    }
}
