use serde_json::json;

use super::{Cli, DUMMY_KEY, ESCAPE, Habits, Setting, put};

pub const OPENCODE: Cli = Cli {
    name: "opencode",
    settle_in,
    dialogs: &[],
    trust: &[],
    shell: |command| ("bash", json!({ "command": command, "description": "a test" })),
    write: |path| ("write", json!({ "filePath": path, "content": "new" })),
    habits: Habits {
        options: &[],
        input_box: "┃",
        permission: "Allow once",
        answerable: true,
        clear: "/new",
        compact: "/compact",
        menu: ("/models", "Select model"),
        modes: 2,
        interrupt: &[ESCAPE, ESCAPE],
    },
};

fn settle_in(&Setting { home, project, model_url }: &Setting) -> Vec<(&'static str, String)> {
    let options = json!({ "baseURL": format!("{model_url}/v1"), "apiKey": DUMMY_KEY });
    let config = json!({
        "model": "anthropic/claude-sonnet-4-5",
        "share": "disabled",
        "permission": { "bash": "ask" },
        "provider": { "anthropic": { "options": options } },
    });
    put(&home.join(".config/opencode/opencode.json"), &config.to_string());
    // Until this package is installed, which takes a network, opencode tries again in the
    // background. A short turn can exit with that lock held, and the next then waits for a minute.
    let installed =
        json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
    for folder in [home.join(".config/opencode"), project.join(".opencode")] {
        for name in ["package-lock.json", "node_modules/.package-lock.json"] {
            put(&folder.join(name), &installed.to_string());
        }
    }
    vec![
        ("OPENCODE_DISABLE_AUTOUPDATE", "1".into()),
        ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1".into()),
        ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1".into()),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
        ("npm_config_offline", "true".into()),
    ]
}
