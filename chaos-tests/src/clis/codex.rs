use serde_json::json;

use super::{Cli, DUMMY_KEY, ESCAPE, Habits, Setting, put};

pub const CODEX: Cli = Cli {
    name: "codex",
    settle_in,
    dialogs: &[("Hooks need review", &["2", "\r"])],
    trust: &[("Trust this folder?", &["\r"])],
    shell: |command| {
        let call = json!({ "cmd": command, "sandbox_permissions": "require_escalated", "justification": "a test" });
        ("exec_command", call)
    },
    write: |path| {
        let patch =
            format!("*** Begin Patch\n*** Add File: {}\n+new\n*** End Patch", path.display());
        ("exec_command", json!({ "cmd": format!("apply_patch <<'EOF'\n{patch}\nEOF") }))
    },
    habits: Habits {
        options: &[],
        input_box: "›",
        permission: "Yes, proceed",
        answerable: true,
        clear: "/clear",
        compact: "/compact",
        menu: ("/model", "GPT-6-Luna"),
        modes: 2,
        interrupt: &[ESCAPE],
    },
};

fn settle_in(&Setting { home, project, model_url }: &Setting) -> Vec<(&'static str, String)> {
    let config = format!(
        r#"model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "{model_url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"

[projects.{project:?}]
trust_level = "trusted"
"#
    );
    put(&home.join(".codex/config.toml"), &config);
    vec![("SCRIPTED_KEY", DUMMY_KEY.into())]
}
