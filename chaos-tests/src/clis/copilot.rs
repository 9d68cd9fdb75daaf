use serde_json::json;

use super::{Cli, DUMMY_KEY, ESCAPE, Habits, Setting, put};

pub const COPILOT: Cli = Cli {
    name: "copilot",
    settle_in,
    dialogs: &[],
    trust: &[("Do you trust the files in this folder?", &["\r"])],
    shell: |command| ("bash", json!({ "command": command, "description": "a test" })),
    write: |path| ("create", json!({ "path": path, "file_text": "new" })),
    habits: Habits {
        options: &[],
        input_box: "? help",
        permission: "enter to select",
        answerable: false,
        clear: "/clear",
        compact: "/compact",
        menu: ("/model", "Search models"),
        modes: 3,
        interrupt: &[ESCAPE, ESCAPE],
    },
};

fn settle_in(&Setting { home, project, model_url }: &Setting) -> Vec<(&'static str, String)> {
    let state = json!({ "trustedFolders": [project], "appTipShown": true });
    put(&home.join(".copilot/config.json"), &state.to_string());
    vec![
        ("COPILOT_OFFLINE", "true".into()),
        ("COPILOT_PROVIDER_BASE_URL", format!("{model_url}/v1")),
        ("COPILOT_PROVIDER_API_KEY", DUMMY_KEY.into()),
        ("COPILOT_MODEL", "scripted".into()),
    ]
}
