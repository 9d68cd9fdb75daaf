//! How each agent CLI is told about tabmesh's hooks and MCP server.
//!
//! The wiring is arguments for one launch, each of a kind that adds to the user's own
//! instead of replacing it. No file of the user's changes and no trust is granted for them.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use tabmesh_protocol::{Client, Code, Error, Home, Result};

/// Codex trusts a hook by the hash of its command and time-out, so the command finds the
/// binary through the environment. Changing either makes every user review the hooks again.
const HOOK_COMMAND: &str = r#""$TABMESH_BIN" hook"#;
const HOOK_SECONDS: u32 = 3;
const BIN_VARIABLE: &str = "TABMESH_BIN";

struct Harness {
    /// Also the name of its program.
    name: &'static str,
    /// As an argument of `npx` and its like.
    package: &'static str,
    events: &'static [&'static str],
    /// Added unless the user gave them, since a repeat is an error.
    switches: &'static [&'static str],
    arguments: fn(&Harness, exe: &str, &Home) -> Result<Vec<String>>,
    note: &'static str,
}

const HARNESSES: &[Harness] = &[
    Harness {
        name: "claude",
        package: "@anthropic-ai/claude-code",
        events: &[
            "SessionStart",
            "UserPromptSubmit",
            "PermissionRequest",
            "PostToolUse",
            "PostToolUseFailure",
            "Stop",
            "SessionEnd",
        ],
        switches: &[],
        arguments: claude_arguments,
        note: "in a new folder, Claude Code asks whether you trust it; mail waits until you answer",
    },
    Harness {
        name: "codex",
        package: "@openai/codex",
        events: &[
            "SessionStart",
            "UserPromptSubmit",
            "PermissionRequest",
            "PostToolUse",
            "Stop",
            "SessionEnd",
        ],
        // The shared daemon runs every session's hooks in the first session's environment.
        switches: &["--no-daemon"],
        arguments: codex_arguments,
        note: "Codex asks whether you trust a new folder and, once, tabmesh's hooks (\"Hooks need \
               review\"); mail waits until you answer, and receipts need the hooks",
    },
];

#[derive(Debug)]
pub(crate) struct Wired {
    pub command: Vec<String>,
    /// To add to the tab's environment.
    pub env: Vec<(String, String)>,
    /// What the harness will ask the user.
    pub notes: Vec<String>,
}

/// Adds a harness's wiring to `command`. A command that is empty, or only options, runs the
/// harness's own program. `exe` is the tabmesh binary.
pub(crate) fn wire(
    harness: &str,
    mut command: Vec<String>,
    exe: &Path,
    home: &Home,
) -> Result<Wired> {
    let harness = Harness::named(harness)?;
    let exe = utf8(exe)?;
    if command.first().is_none_or(|word| word.starts_with('-')) {
        command.insert(0, harness.name.into());
    }
    let switches = harness.switches.iter().map(ToString::to_string);
    let mut wiring: Vec<_> = switches.filter(|switch| !command.contains(switch)).collect();
    wiring.extend((harness.arguments)(harness, exe, home)?);

    // Straight after the program, so before any subcommand, prompt or `--`. A command that
    // does not name the harness is taken for a wrapper that passes its arguments on.
    let program = command.iter().position(|word| harness.is_named_by(word)).unwrap_or(0);
    command.splice(program + 1..program + 1, wiring);
    let env = vec![(BIN_VARIABLE.into(), exe.into())];
    Ok(Wired { command, env, notes: vec![harness.note.into()] })
}

impl Harness {
    fn named(name: &str) -> Result<&'static Self> {
        let name = name.trim();
        HARNESSES.iter().find(|known| known.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known: Vec<_> = HARNESSES.iter().map(|known| known.name).collect();
            let hint = format!(
                "the harnesses are {}; any other program can call `tabmesh ready`",
                known.join(", ")
            );
            Error::new(Code::Invalid, format!("no harness named {name:?}"), hint)
        })
    }

    fn is_named_by(&self, word: &str) -> bool {
        let version = word.strip_prefix(self.package);
        Path::new(word).file_name().is_some_and(|file| file == self.name)
            || version.is_some_and(|version| version.is_empty() || version.starts_with('@'))
    }
}

/// The hooks come as a plugin because Claude Code obeys only the last `--settings`. Each
/// value follows a `=`, or the option would swallow the user's prompt as one more value.
fn claude_arguments(claude: &Harness, exe: &str, home: &Home) -> Result<Vec<String>> {
    let hook = json!({ "type": "command", "command": HOOK_COMMAND, "timeout": HOOK_SECONDS });
    let hooks: Value = claude.events.iter().map(|&on| (on, json!([{ "hooks": [hook] }]))).collect();
    let plugin = home.run().join("claude-plugin");
    put(plugin.join(".claude-plugin/plugin.json"), &json!({ "name": "tabmesh" }))?;
    put(plugin.join("hooks/hooks.json"), &json!({ "hooks": hooks }))?;

    let servers = json!({ "mcpServers": { "tabmesh": { "command": exe, "args": ["mcp"] } } });
    Ok(vec![
        format!("--plugin-dir={}", utf8(&plugin)?),
        format!("--mcp-config={servers}"),
        "--allowedTools=mcp__tabmesh".into(),
    ])
}

/// Overrides form a config layer of their own, and Codex runs the hooks of every layer.
fn codex_arguments(codex: &Harness, exe: &str, _: &Home) -> Result<Vec<String>> {
    let (command, exe) = (toml_edit::Value::from(HOOK_COMMAND), toml_edit::Value::from(exe));
    let hook = format!(r#"{{type="command",command={command},timeout={HOOK_SECONDS}}}"#);
    let hooks = codex.events.iter().map(|event| format!("hooks.{event}=[{{hooks=[{hook}]}}]"));
    // Codex gives an MCP server only the variables that are named.
    let variables = json!([Client::TAB_VARIABLE, Home::VARIABLE]);
    let server = format!(
        "mcp_servers.tabmesh={{command={exe},args=[\"mcp\"],env_vars={variables},\
         default_tools_approval_mode=\"approve\"}}"
    );
    Ok(hooks.chain([server]).flat_map(|setting| ["-c".into(), setting]).collect())
}

/// Replaces the file in one step, since an agent that is starting may be reading it.
fn put(path: PathBuf, content: &Value) -> Result<()> {
    let write = || -> io::Result<()> {
        let draft = path.with_extension(format!("{:x}", rand::random::<u64>()));
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&draft, content.to_string())?;
        fs::rename(draft, &path)
    };
    let hint = "check that the home's disk has room";
    write().map_err(|e| Error::cannot(format_args!("write {}", path.display()), e, hint))
}

fn utf8(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        let message = format!("a harness cannot be given the path {path:?}");
        Error::new(Code::Invalid, message, "move it to a path that is valid UTF-8")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wired(harness: &str, command: &str, exe: &str) -> Result<Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        let command = command.split_whitespace().map(Into::into).collect();
        Ok(wire(harness, command, Path::new(exe), &Home::at(folder.path()))?.command)
    }

    #[test]
    fn the_wiring_follows_the_program_and_precedes_the_users_arguments() {
        for (command, before, after) in [
            ("", "codex", ""),
            ("--model big", "codex", "--model big"),
            ("/opt/codex resume --last", "/opt/codex", "resume --last"),
            ("env A=b codex -- codex", "env A=b codex", "-- codex"),
            ("npx -y @openai/codex@latest hi", "npx -y @openai/codex@latest", "hi"),
            ("./wrapper hi", "./wrapper", "hi"),
        ] {
            let line = wired(" Codex", command, "/bin/tabmesh").unwrap().join(" ");
            assert!(line.starts_with(&format!("{before} --no-daemon -c ")), "{line}");
            assert!(line.ends_with(format!("\"approve\"}} {after}").trim_end()), "{line}");
        }
    }

    #[test]
    fn a_switch_that_the_user_gave_is_not_repeated() {
        let command = wired("codex", "codex --no-daemon", "/bin/tabmesh").unwrap();
        assert_eq!(command.iter().filter(|word| *word == "--no-daemon").count(), 1);
    }

    #[test]
    fn codex_hooks_hash_the_same_wherever_the_binary_is() {
        let odd = "/a b/it's \"é\"\\/tabmesh";
        let command = wired("codex", "", odd).unwrap();
        let settings = command.iter().filter(|word| word.contains('=')).cloned();
        let config: Value = toml_edit::de::from_str(&Vec::from_iter(settings).join("\n")).unwrap();
        assert_eq!(config["mcp_servers"]["tabmesh"]["command"], odd);
        let trusted =
            json!({ "type": "command", "command": "\"$TABMESH_BIN\" hook", "timeout": 3 });
        assert_eq!(config["hooks"]["Stop"], json!([{ "hooks": [trusted] }]));
    }

    #[test]
    fn an_unknown_harness_is_refused_with_the_known_ones() {
        assert!(wired("clod", "", "/bin/tabmesh").unwrap_err().hint.contains("claude, codex"));
    }
}
