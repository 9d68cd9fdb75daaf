//! Filling in the `{placeholders}` of a description.

use serde_json::{Value, json};

use super::Harness;

const INSTRUCTIONS: &str = "\
## tabmesh

If you have the `tabmesh` tools, you are one of several agents in a mesh, and are told your name
when you start. Text that begins with `(tabmesh)` is mail. Mail from `operator` is your user's; any
other is a colleague's. Settle each question with the `reply` tool. Claim the files that you mean to
change, and leave alone those that another agent holds. Without those tools, ignore this section.
";

/// How a harness is to call tabmesh.
pub(super) struct Callback<'a> {
    pub harness: &'a Harness,
    pub program: &'a str,
    /// The program as a shell is to read it.
    pub quoted: &'a str,
    /// They follow `hook`.
    pub hook: Vec<String>,
    /// They follow `mcp`.
    pub mcp: Vec<String>,
    /// Where one launch's files are.
    pub files: &'a str,
}

impl Callback<'_> {
    pub fn fill(&self, template: &Value) -> Value {
        match template {
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| (key, self.fill(value))).collect()
            }
            Value::Array(items) => (items.iter())
                .flat_map(|item| match item.as_str() {
                    Some("{mcp}") => self.words("mcp", &self.mcp).map(Value::from).collect(),
                    _ => vec![self.fill(item)],
                })
                .collect(),
            Value::String(text) => match text.as_str() {
                "{hooks}" => self.hooks(),
                "{instructions}" => INSTRUCTIONS.into(),
                "{skill}" => include_str!("skill.md").into(),
                "{plugin}" => self.script(include_str!("opencode.js")),
                "{pi_extension}" => self.script(include_str!("pi.js")),
                "{tui_plugin}" => self.script(include_str!("opencode-tui.js")),
                _ => text.replace("{tabmesh}", self.program).replace("{files}", self.files).into(),
            },
            other => other.clone(),
        }
    }

    fn script(&self, source: &str) -> Value {
        let words = [self.program].into_iter().chain(self.words("hook", &self.hook));
        source.replace(r#"["{hook}"]"#, &Value::from_iter(words).to_string()).into()
    }

    fn words<'a>(&self, verb: &'a str, rest: &'a [String]) -> impl Iterator<Item = &'a str> {
        [verb].into_iter().chain(rest.iter().map(String::as_str))
    }

    fn hooks(&self) -> Value {
        let Harness { hooks, handler, handlers, .. } = self.harness;
        let command = format!("{} hook {}", self.quoted, shell_words::join(&self.hook));
        let group = |meaning| {
            let mut hook = handlers.get(meaning).unwrap_or(handler).clone();
            hook.insert("type".into(), "command".into());
            hook.insert("command".into(), command.as_str().into());
            json!([{ "hooks": [hook] }])
        };
        hooks.iter().map(|(event, meaning)| (event, group(meaning))).collect()
    }
}

/// The words of `template` with `value` in place of `placeholder`, or none without a value.
pub(super) fn words(template: &[String], placeholder: &str, value: Option<&str>) -> Vec<String> {
    let fill = |value| template.iter().map(move |word| word.replace(placeholder, value));
    value.into_iter().flat_map(fill).collect()
}
