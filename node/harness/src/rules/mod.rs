//! `[approvals]` in config.toml: what this machine's owner has decided in advance.

mod rule;
mod shell;

use std::{
    collections::BTreeMap,
    path::{self, Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;
use tabmesh_protocol::request::{Permit, Ruling};
use wildmatch::WildMatch;

pub use self::rule::Rule;
use self::rule::Subject;

/// What can start another command, or send one's output elsewhere, in a shell.
const OPERATORS: [char; 10] = [';', '&', '|', '`', '$', '(', ')', '<', '>', '\n'];
/// The tools that change a file, to all of which a restriction on `Edit` applies.
const EDITS: [&str; 3] = ["write", "multiedit", "notebookedit"];
/// No system opens a longer one.
const LONGEST_PATH: usize = 4096;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    deny: Vec<Rule>,
    ask: Vec<Rule>,
    allow: Vec<Rule>,
    /// By root commit.
    project: BTreeMap<String, ProjectRules>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectRules {
    allow: Vec<Rule>,
}

struct Call<'a> {
    tool: &'a str,
    subject: &'a str,
    cwd: &'a Path,
    /// The simple commands of a shell line, if it is made of nothing else.
    commands: Option<Vec<String>>,
}

impl Rules {
    /// The request by which a harness asks the node, with what these rules say of it. Deny beats
    /// ask, and ask beats allow.
    pub fn permit(&self, tool: &str, subject: &str, input: &Value, cwd: &Path) -> Permit {
        let is_shell = input["command"] == subject && is_shell_tool(tool);
        let commands = is_shell.then(|| shell::commands(subject)).flatten();
        let call = Call { tool, subject: subject.trim(), cwd, commands };
        let mut permit = Permit {
            tool: tool.into(),
            subject: subject.into(),
            input: input.to_string(),
            cwd: Some(cwd.into()),
            ..Permit::default()
        };
        let leaves_sandbox =
            !matches!(input["dangerouslyDisableSandbox"], Value::Null | Value::Bool(false));
        if let Some(rule) = self.deny.iter().find(|rule| call.is_touched_by(rule)) {
            permit.ruling = Some(Ruling { allow: false, rule: rule.to_string() });
        } else if leaves_sandbox || self.ask.iter().any(|rule| call.is_touched_by(rule)) {
            permit.must_ask = true;
        } else if let Some(rule) = call.allowed_by(&self.allow, &[]) {
            permit.ruling = Some(Ruling { allow: true, rule });
        } else {
            // Only the node knows the agent's project.
            let allowed = self.project.iter().filter_map(|(root, own)| {
                Some((root.trim().to_lowercase(), call.allowed_by(&self.allow, &own.allow)?))
            });
            permit.allowed_in = allowed.collect();
        }
        permit
    }

    /// Whether a `deny` or an `ask` rule is about this call.
    pub fn restrict(&self, tool: &str, subject: &str, cwd: &Path) -> bool {
        let call = Call { tool, subject, cwd, commands: None };
        self.deny.iter().chain(&self.ask).any(|rule| call.is_touched_by(rule))
    }
}

fn unquoted(text: &str) -> String {
    text.replace(['"', '\'', '\\'], "")
}

fn is_shell_tool(tool: &str) -> bool {
    ["bash", "shell", "run_shell_command"].iter().any(|name| name.eq_ignore_ascii_case(tool))
}

impl Call<'_> {
    /// For `deny` and `ask`, which take in as much as they can.
    fn is_touched_by(&self, rule: &Rule) -> bool {
        let inner = Path::new(self.subject).strip_prefix(self.cwd).ok().and_then(Path::to_str);
        let mut parts =
            self.subject.split(OPERATORS).chain([self.subject]).chain(inner).map(str::trim);
        let is_edit = EDITS.iter().any(|name| name.eq_ignore_ascii_case(self.tool));
        (rule.is_for(self.tool) || is_edit && rule.is_for("edit"))
            && match &rule.subject {
                Subject::Any => true,
                Subject::Exactly(text) => parts.any(|part| part == text),
                Subject::Like(pattern) => {
                    let whole = WildMatch::new(pattern);
                    let leads_there = |real: PathBuf| whole.matches(&real.to_string_lossy());
                    let parsed = self.commands.iter().flatten().map(String::as_str);
                    parts.chain(parsed).any(|part| whole.matches(part) || has_words(part, pattern))
                        || pattern.starts_with('/')
                            && resolve(self.cwd, self.subject).is_some_and(leads_there)
                }
            }
    }

    /// The rule that covers it whole, or else one for each of its commands. `own` are a project's.
    fn allowed_by(&self, rules: &[Rule], own: &[Rule]) -> Option<String> {
        let is_plain = !self.subject.contains(OPERATORS);
        if let Some(rule) =
            own.iter().chain(rules).find(|it| self.covers(it, self.subject, is_plain))
        {
            return Some(rule.to_string());
        }
        let (mut each, mut has_moved) = (Vec::new(), false);
        for command in self.commands.as_ref()? {
            // In another folder, a path means another file, and the project may be another too.
            let names_no_path = |rule: &&Rule| !rule.to_string().contains('/');
            let mut valid = (own.iter().filter(|_| !has_moved))
                .chain(rules.iter().filter(|rule| !has_moved || names_no_path(rule)));
            each.push(valid.find(|rule| self.covers(rule, command, true))?.to_string());
            has_moved |= ["cd", "pushd", "popd"].contains(&unquoted(command).split(' ').next()?);
        }
        each.dedup();
        Some(each.join(" and "))
    }

    /// Whether it may name a folder above its own. In plain words, `main..HEAD` and `./...` do not.
    fn goes_up(&self, text: &str) -> bool {
        let text = unquoted(text);
        let is_up = |part: &str| {
            // A shell's `.*` matches `..`, and `-C..` is an option with its value.
            let is_pattern = part.contains('[') || WildMatch::new(part).matches("..");
            part.starts_with('.') && is_pattern || part.starts_with('-') && part.ends_with("..")
        };
        match self.commands {
            Some(_) => text.split([' ', '\t', '\n', '/', '=', ':', ',', '@']).any(is_up),
            None => text.contains(".."),
        }
    }

    /// A wildcard never stands for a second command, or for the way out of a folder.
    fn covers(&self, rule: &Rule, text: &str, is_plain: bool) -> bool {
        let fits = |pattern: &str| {
            // `git status *` is `git status` with any arguments, or none.
            let is_bare = self.commands.is_some() && pattern.strip_suffix(" *") == Some(text);
            is_bare
                || WildMatch::new(pattern).matches(text)
                    && !self.goes_up(text)
                    && self.stays_inside(text, pattern)
        };
        rule.is_for(self.tool)
            && match &rule.subject {
                Subject::Any => true,
                Subject::Exactly(exact) => exact == text,
                Subject::Like(pattern) => pattern == text || is_plain && fits(pattern),
            }
    }

    fn stays_inside(&self, text: &str, pattern: &str) -> bool {
        let fixed = pattern.split(['*', '?']).next().unwrap_or_default();
        let top = if text.starts_with('/') { "/" } else { "" };
        let folder = resolve(self.cwd, fixed.rfind('/').map_or(top, |end| &fixed[..=end]));
        resolve(self.cwd, text).zip(folder).is_some_and(|(real, folder)| real.starts_with(folder))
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

    #[test]
    fn a_restriction_on_editing_covers_writing_and_may_start_at_the_agents_folder() {
        let rules: Rules = toml_edit::de::from_str("deny = ['Edit(keys/*)']").unwrap();
        let restricts = |tool, path| rules.restrict(tool, path, "/work".as_ref());
        assert!(restricts("write", "/work/keys/a") && restricts("Edit", "/work/keys/a"));
        assert!(!restricts("read", "/work/keys/a") && !restricts("write", "/work/a"));
    }

    fn permit(config: &str, command: &str) -> Permit {
        let rules: Rules = toml_edit::de::from_str(config).unwrap();
        rules.permit("Bash", command, &serde_json::json!({ "command": command }), "/".as_ref())
    }

    #[test]
    fn a_compound_command_is_allowed_only_if_every_part_is() {
        let config = "allow = ['Bash(git add *)', 'Bash(git commit *)', 'Bash(tail *)', 'Bash(cd *)', 'Bash(cat docs/*)']\n\
                      ask = ['Bash(git commit --amend)']";
        let rule = permit(config, "git add -A && git commit").ruling.unwrap().rule;
        assert_eq!(rule, "Bash(git add *) and Bash(git commit *)");
        for (command, is_allowed) in [
            ("git commit -m 'fix(net): a; b' 2>&1 | tail -n 3", true),
            ("git add -A && git push", false),
            ("git add -A && git commit --amend", false),
            ("git add -A && git commit -m \"$(make)\"", false),
            ("git add -A; tail .\"\"./secret", false),
            ("tail a > b", false),
            ("git add ./... && git commit -m 'wait...' main..HEAD", true),
            ("tail docs/.?/secret", false),
            ("git add -C.. a", false),
            ("cd src && git add -A", true),
            ("cat docs/a", true),
            ("cd /etc && cat docs/a", false),
            ("git commitx", false),
        ] {
            assert_eq!(permit(config, command).ruling.is_some(), is_allowed, "{command}");
        }
    }

    #[test]
    fn the_narrowest_rule_allows_that_very_command_in_that_project_and_no_other() {
        for (command, other) in
            [("rm *.o", "rm main.rs a.o"), ("cd a && make", "make"), ("a \"$b\"\nc)", "a")]
        {
            let config =
                format!("project.AB12.allow = [{}]", Rule::exactly("Bash", command).to_toml());
            let allowed = permit(&config, command);
            assert!(allowed.ruling.is_none() && allowed.allowed_in.keys().eq(["ab12"]), "{config}");
            assert!(permit(&config, other).allowed_in.is_empty(), "{config}");
        }
    }
}
