//! `[approvals]` in config.toml: what this machine's owner has decided in advance.

use std::path::{self, Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tabmesh_protocol::request::{Permit, Ruling};
use wildmatch::WildMatch;

/// What can start another command, or send one's output elsewhere, in a shell.
const OPERATORS: [char; 10] = [';', '&', '|', '`', '$', '(', ')', '<', '>', '\n'];
/// No system opens a longer one.
const LONGEST_PATH: usize = 4096;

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

#[derive(PartialEq)]
enum Judgement {
    Settled(Ruling),
    Ask,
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
    /// The request by which a harness asks the node, with what these rules say of it.
    pub fn permit(&self, tool: &str, subject: &str, input: &Value, cwd: &Path) -> Permit {
        let judgement = self.judge(tool, subject, input, cwd);
        Permit {
            tool: tool.into(),
            subject: subject.into(),
            input: input.to_string(),
            cwd: Some(cwd.into()),
            must_ask: judgement == Some(Judgement::Ask),
            ruling: match judgement {
                Some(Judgement::Settled(ruling)) => Some(ruling),
                _ => None,
            },
            ..Permit::default()
        }
    }

    /// `None` if no rule fits. Deny beats ask, and ask beats allow.
    fn judge(&self, tool: &str, subject: &str, input: &Value, cwd: &Path) -> Option<Judgement> {
        let subject = subject.trim();
        let real = resolve(cwd, subject);
        let find = |rules: &[Rule], fits: &dyn Fn(&str) -> bool| {
            let rule = rules.iter().find(|rule| {
                WildMatch::new_case_insensitive(&rule.tool).matches(tool)
                    && rule.pattern.as_deref().is_none_or(fits)
            });
            rule.map(|rule| rule.text.clone())
        };
        let any_part = |pattern: &str| {
            let whole = WildMatch::new(pattern);
            let mut parts = subject.split(OPERATORS).chain([subject]);
            parts.any(|part| whole.matches(part.trim()) || has_words(part, pattern))
                || pattern.starts_with('/')
                    && real.as_ref().is_some_and(|real| whole.matches(&real.to_string_lossy()))
        };
        // A wildcard never stands for a second command, or for the way out of a folder.
        let is_plain = !subject.contains(OPERATORS) && !subject.contains("..");
        let stays_inside = |pattern: &str| {
            let fixed = pattern.split(['*', '?']).next().unwrap_or_default();
            let top = if subject.starts_with('/') { "/" } else { "" };
            let folder = resolve(cwd, fixed.rfind('/').map_or(top, |end| &fixed[..=end]));
            real.as_ref().zip(folder).is_some_and(|(real, folder)| real.starts_with(folder))
        };
        let whole = |pattern: &str| {
            pattern == subject
                || is_plain && WildMatch::new(pattern).matches(subject) && stays_inside(pattern)
        };
        match (find(&self.deny, &any_part), find(&self.ask, &any_part)) {
            (Some(rule), _) => Some(Judgement::Settled(Ruling { allow: false, rule })),
            (_, Some(_)) => Some(Judgement::Ask),
            _ if !matches!(
                input["dangerouslyDisableSandbox"],
                Value::Null | Value::Bool(false)
            ) =>
            {
                Some(Judgement::Ask)
            }
            _ => find(&self.allow, &whole)
                .map(|rule| Judgement::Settled(Ruling { allow: true, rule })),
        }
    }
}

/// Whether a command has a pattern's words in their order, whatever stands between them.
fn has_words(command: &str, pattern: &str) -> bool {
    // A quotation that holds an operator has been cut in two.
    let split = |text: &str| {
        shell_words::split(text).unwrap_or_else(|_| {
            text.split_whitespace().map(|word| word.replace(['"', '\''], "")).collect()
        })
    };
    let mut words = split(command).into_iter();
    split(pattern).iter().filter(|wanted| *wanted != "*").all(|wanted| {
        let wanted = WildMatch::new(wanted);
        words.any(|word| {
            wanted.matches(&word)
                || word.rsplit('/').next().is_some_and(|name| wanted.matches(name))
        })
    })
}

/// Where a path leads, though its end may not exist yet. `None` if it goes by a broken link.
pub fn resolve(cwd: &Path, path: &str) -> Option<PathBuf> {
    let path = path::absolute(cwd.join(".").join(path)).ok()?;
    let known = path
        .ancestors()
        .find(|it| it.as_os_str().len() <= LONGEST_PATH && it.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(known).ok()?;
    Some(known.canonicalize().ok()?.components().chain(rest.components()).collect())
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
            assert_eq!(
                rules.permit(tool, subject, &Value::Null, "/".as_ref()).ruling.map(|it| it.allow),
                allow,
                "{subject}"
            );
        }
        assert!(toml_edit::de::from_str::<Rules>("deny = ['Bash(rm *']").is_err());
    }
}
