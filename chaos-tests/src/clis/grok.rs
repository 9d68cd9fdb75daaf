use serde_json::json;

use super::{Cli, DUMMY_KEY, Habits, Setting, put};

pub const GROK: Cli = Cli {
    name: "grok",
    settle_in,
    dialogs: &[],
    trust: &[("Do you trust the contents of this directory?", &["y"])],
    shell: |command| {
        // It runs `touch` alone without asking.
        let command = format!("{command} && env >/dev/null");
        ("run_terminal_command", json!({ "command": command, "description": "a test" }))
    },
    write: |path| ("write", json!({ "file_path": path, "content": "new" })),
    habits: Habits {
        options: &[],
        input_box: "│ ❯",
        permission: "Yes, proceed",
        answerable: false,
        clear: "/new",
        compact: "/compact",
        menu: ("/resume", "e expand"),
        modes: 4,
        interrupt: &["\x03"],
    },
};

fn settle_in(&Setting { home, project, model_url }: &Setting) -> Vec<(&'static str, String)> {
    // It asks for a turn's summary with all its tools, which would pass for a turn.
    let config = format!(
        r#"cli.auto_update = false
features = {{ remote_fetch = false, managed_config = false, telemetry = false, turn_summary = false, session_recap = false }}
models.default = "scripted"
ui.default_selected_permission = "allow_once"

[model.scripted]
model = "scripted"
base_url = "{model_url}/v1"
env_key = "SCRIPTED_KEY"
"#
    );
    put(&home.join(".grok/config.toml"), &config);
    put(
        &home.join(".grok/trusted_folders.toml"),
        &format!("[folders.{project:?}]\ntrusted = true\n"),
    );
    vec![("SCRIPTED_KEY", DUMMY_KEY.into())]
}
