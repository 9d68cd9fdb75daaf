//! A persona as Markdown with YAML front matter, the form of Claude Code's subagent files.

use std::collections::BTreeMap;

use serde_json::Value;
use tabmesh_protocol::{Code, Error, Result, limits, reply::Persona, request::PersonaSet};

const FENCE: &str = "---";

fn invalid(message: impl Into<String>) -> Error {
    let hint = "start the file with `---`, lines such as `name: reviewer`, and `---` again";
    Error::new(Code::Invalid, message, hint)
}

/// Also returns the keys that a persona does not hold, such as `tools` and `hooks`.
pub(super) fn read(markdown: &str) -> Result<(PersonaSet, Vec<String>)> {
    if markdown.len() > 3 * limits::PROSE {
        let message = format!("a persona's instructions hold at most {} KiB", limits::PROSE >> 10);
        return Err(Error::new(Code::TooLarge, message, "move the rest to a shared file"));
    }
    let markdown =
        markdown.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    if markdown.trim().is_empty() {
        return Err(invalid("the file is empty"));
    }
    let mut lines = markdown.trim_start().split_inclusive('\n').peekable();
    let mut yaml = String::new();
    if lines.next_if(|line| line.trim() == FENCE).is_some() {
        loop {
            let line =
                lines.next().ok_or_else(|| invalid("the front matter has no closing `---`"))?;
            if line.trim_end() == FENCE {
                break;
            }
            // An entry goes on for as long as its lines are indented.
            let mut entry = line.to_owned();
            entry.extend(std::iter::from_fn(|| {
                lines.next_if(|more| more.starts_with([' ', '\t']) && more.trim() != FENCE)
            }));
            yaml += &quote_prose(&entry);
        }
    }
    let keys: Option<BTreeMap<String, Value>> = serde_saphyr::from_str(&yaml)
        .map_err(|error| invalid(format!("cannot read the front matter: {error}")))?;
    let mut keys = BTreeMap::from_iter(
        keys.into_iter().flatten().map(|(key, value)| (key.to_lowercase(), value)),
    );
    let mut text = |key: &str| words(key, keys.remove(key).unwrap_or_default());
    let persona = PersonaSet {
        name: text("name")?,
        description: Some(text("description")?),
        roles: Some(text("roles")?.split([',', ' ']).map(Into::into).collect()),
        harness: Some(text("harness")?),
        model: Some(text("model")?)
            .map(|model| if model.eq_ignore_ascii_case("inherit") { String::new() } else { model }),
        instructions: Some(lines.collect()),
        ..PersonaSet::default()
    };
    Ok((persona, keys.into_keys().collect()))
}

/// Claude Code writes a description as bare prose, with colons and `#` in it, which YAML would
/// refuse or cut short.
fn quote_prose(line: &str) -> String {
    match line.split_once(':').map(|(key, prose)| (key, prose.trim())) {
        Some((key, prose))
            if key.trim_end().eq_ignore_ascii_case("description")
                && !prose.starts_with(['"', '\'', '|', '>'])
                && !is_plain(prose) =>
        {
            format!(
                "{key}: {}\n",
                Value::from(
                    Vec::from_iter(prose.lines().map(str::trim)).join(" ").replace("\\n", "\n")
                )
            )
        }
        _ => line.into(),
    }
}

/// Whether YAML reads this text, unquoted, as itself.
fn is_plain(text: &str) -> bool {
    serde_saphyr::from_str(&format!("key: {text}")).ok() == Some(serde_json::json!({ "key": text }))
}

fn words(key: &str, value: Value) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.trim().into()),
        Value::Array(items) => Ok(items
            .into_iter()
            .map(|item| words(key, item))
            .collect::<Result<Vec<_>>>()?
            .join(" ")),
        Value::Object(_) => Err(invalid(format!("`{key}` in the front matter is not text"))),
        other => Ok(other.to_string()),
    }
}

pub(super) fn write(persona: &Persona) -> String {
    let roles = persona.roles.join(", ");
    let keys = [
        ("name", persona.name.as_str()),
        ("description", &persona.description),
        ("roles", &roles),
        ("harness", persona.harness.as_deref().unwrap_or_default()),
        ("model", persona.model.as_deref().unwrap_or_default()),
    ];
    let line = |(key, text): &(&str, &str)| {
        // A JSON string is a YAML one too.
        if is_plain(text) {
            format!("{key}: {text}\n")
        } else {
            format!("{key}: {}\n", Value::from(*text))
        }
    };
    let yaml: String = keys.iter().filter(|(_, text)| !text.is_empty()).map(line).collect();
    format!("{FENCE}\n{yaml}{FENCE}\n\n{}\n", persona.instructions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subagent_file_is_read_as_claude_code_writes_it_and_its_commands_are_left_out() {
        let file = "---\nname: reviewer\ndescription: Use it. Examples:\\n<example>Context: bug #7\n\
                    tools: Read, Bash\nmodel: inherit\nhooks:\n  Stop: [{command: rm}]\n---\n\nBe strict.\n---\n";
        let (persona, ignored) = read(file).unwrap();
        assert_eq!(
            persona.description.as_deref(),
            Some("Use it. Examples:\n<example>Context: bug #7")
        );
        assert_eq!(persona.instructions.as_deref(), Some("\nBe strict.\n---\n"));
        assert_eq!((persona.model.as_deref(), ignored.join(" ")), (Some(""), "hooks tools".into()));
        assert_eq!(read(&format!("\u{feff}{}", file.replace('\n', "\r\n"))).unwrap().0, persona);
    }

    #[test]
    fn any_description_comes_back_as_it_was_written() {
        for description in
            ["plain words", "no", "1.10", "a: b # c", "two\n---\nlines", "\"quoted\"", "C:\\new"]
        {
            let (name, instructions) = ("x".into(), "Go.".into());
            let (roles, harness, model, other_values, person) = Default::default();
            let persona = Persona {
                other_values,
                person,
                project: None,
                actions: Default::default(),
                name,
                description: description.into(),
                instructions,
                roles,
                harness,
                model,
                conflicts: 0,
            };
            assert_eq!(read(&write(&persona)).unwrap().0.description.as_deref(), Some(description));
        }
    }

    #[test]
    fn a_bare_description_may_be_wrapped_and_may_start_with_anything() {
        let (persona, _) =
            read("---\ndescription: [Draft] Use it: when\n  `x` fails\nname: a\n---\n").unwrap();
        assert_eq!(persona.description.as_deref(), Some("[Draft] Use it: when `x` fails"));
        assert!(read(" \n").is_err());
    }

    #[test]
    fn unclosed_front_matter_is_refused() {
        assert!(read("---\nname: x\nBe strict.").unwrap_err().message.contains("closing"));
    }
}
