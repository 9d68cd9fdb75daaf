use serde_json::json;

use super::{Cli, DUMMY_KEY, ESCAPE, Habits, Setting, put};

pub const CLAUDE: Cli = Cli {
    name: "claude",
    settle_in,
    dialogs: &[],
    trust: &[("Trust this repository?", &["\x1b[B", "\r"])],
    shell: |command| ("Bash", json!({ "command": command })),
    write: |path| ("Write", json!({ "file_path": path, "content": "new" })),
    habits: Habits {
        options: &["--permission-mode=default"],
        input_box: "❯",
        permission: "Do you want to proceed?",
        answerable: true,
        clear: "/clear",
        compact: "/compact",
        menu: ("/model", "Select model"),
        modes: 4,
        interrupt: &[ESCAPE],
    },
};

fn settle_in(&Setting { home, project, model_url }: &Setting) -> Vec<(&'static str, String)> {
    let projects = json!({ project.to_string_lossy(): { "hasTrustDialogAccepted": true } });
    let state = json!({ "hasCompletedOnboarding": true, "projects": projects });
    put(&home.join(".claude.json"), &state.to_string());
    vec![
        ("ANTHROPIC_BASE_URL", model_url.into()),
        // ANTHROPIC_API_KEY would open a dialog.
        ("ANTHROPIC_AUTH_TOKEN", DUMMY_KEY.into()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
        ("DISABLE_AUTOUPDATER", "1".into()),
        ("DISABLE_TELEMETRY", "1".into()),
    ]
}
