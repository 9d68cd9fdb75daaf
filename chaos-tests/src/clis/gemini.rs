use serde_json::json;

use super::{Cli, DUMMY_KEY, ESCAPE, Habits, Setting, put};

pub const GEMINI: Cli = Cli {
    name: "gemini",
    settle_in,
    dialogs: &[],
    trust: &[("Do you trust the files in this folder?", &["\r"])],
    shell: |command| ("run_shell_command", json!({ "command": command })),
    write: |path| ("write_file", json!({ "file_path": path, "content": "new" })),
    habits: Habits {
        options: &[],
        input_box: "Type your message",
        permission: "Allow once",
        answerable: false,
        clear: "/clear",
        compact: "/compress",
        menu: ("/model", "Press Esc to close"),
        modes: 3,
        interrupt: &[ESCAPE],
    },
};

fn settle_in(&Setting { home, project, model_url }: &Setting) -> Vec<(&'static str, String)> {
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        "model": { "name": "gemini-2.5-flash" },
        "privacy": { "usageStatisticsEnabled": false },
    });
    put(&home.join(".gemini/settings.json"), &settings.to_string());
    let trusted = json!({ project.to_string_lossy(): "TRUST_FOLDER" });
    put(&home.join(".gemini/trustedFolders.json"), &trusted.to_string());
    vec![("GEMINI_API_KEY", DUMMY_KEY.into()), ("GOOGLE_GEMINI_BASE_URL", model_url.into())]
}
