use serde_json::json;

use super::{Cli, DUMMY_KEY, ESCAPE, Habits, Setting, put};

pub const QWEN: Cli = Cli {
    name: "qwen",
    settle_in,
    dialogs: &[],
    trust: &[],
    shell: |command| ("run_shell_command", json!({ "command": command })),
    write: |path| ("write_file", json!({ "file_path": path, "content": "new" })),
    habits: Habits {
        options: &["--approval-mode=default"],
        input_box: "Type your message",
        permission: "Yes, allow once",
        answerable: true,
        clear: "/clear",
        compact: "/compress",
        menu: ("/model", "Esc to close"),
        modes: 5,
        interrupt: &[ESCAPE],
    },
};

fn settle_in(&Setting { home, model_url, .. }: &Setting) -> Vec<(&'static str, String)> {
    let settings = json!({
        "security": { "auth": { "selectedType": "openai" } },
        "general": { "enableAutoUpdate": false },
        "privacy": { "usageStatisticsEnabled": false },
        // These run an agent after each turn, whose requests would pass for turns.
        "memory": { "enableManagedAutoMemory": false, "enableManagedAutoDream": false },
    });
    put(&home.join(".qwen/settings.json"), &settings.to_string());
    vec![
        ("OPENAI_BASE_URL", format!("{model_url}/v1")),
        ("OPENAI_API_KEY", DUMMY_KEY.into()),
        ("OPENAI_MODEL", "scripted".into()),
    ]
}
