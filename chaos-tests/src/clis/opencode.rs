use serde_json::json;

use super::{Cli, DUMMY_KEY, Setting, put};

pub const OPENCODE: Cli = Cli {
    name: "opencode",
    settle_in,
    dialogs: &[],
    shell: |command| ("bash", json!({ "command": command, "description": "a test" })),
    write: |path| ("write", json!({ "filePath": path, "content": "new" })),
};

fn settle_in(&Setting { home, model_url, .. }: &Setting) -> Vec<(&'static str, String)> {
    let options = json!({ "baseURL": format!("{model_url}/v1"), "apiKey": DUMMY_KEY });
    let config = json!({
        "model": "anthropic/claude-sonnet-4-5",
        "share": "disabled",
        "permission": { "bash": "ask" },
        "provider": { "anthropic": { "options": options } },
    });
    put(&home.join(".config/opencode/opencode.json"), &config.to_string());
    vec![
        ("OPENCODE_DISABLE_AUTOUPDATE", "1".into()),
        ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1".into()),
        ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1".into()),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
        ("npm_config_offline", "true".into()),
    ]
}
