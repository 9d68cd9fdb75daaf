use serde_json::json;

use super::{Cli, DUMMY_KEY, ESCAPE, Habits, Setting, put};

pub const PI: Cli = Cli {
    name: "pi",
    settle_in,
    dialogs: &[],
    trust: &[],
    shell: |command| ("bash", json!({ "command": command })),
    write: |path| ("write", json!({ "path": path, "content": "new" })),
    habits: Habits {
        options: &[],
        input_box: "───",
        permission: "Run this command?",
        answerable: false,
        clear: "/new",
        compact: "/compact",
        menu: ("/model", "Enter to select"),
        modes: 0,
        interrupt: &[ESCAPE],
    },
};

/// Pi asks for no permission, so its user has an extension that does.
const ASK_FIRST: &str = r#"export default (pi) => pi.on("tool_call", async ({ toolName, input }, { ui }) =>
    toolName === "bash" && !(await ui.confirm("Run this command?", input.command)) ? { block: true } : undefined);"#;

fn settle_in(&Setting { home, project, model_url }: &Setting) -> Vec<(&'static str, String)> {
    let provider = json!({
        "baseUrl": format!("{model_url}/v1"),
        "api": "openai-completions",
        "apiKey": DUMMY_KEY,
        "models": [{ "id": "scripted" }],
    });
    // It refuses to compact a conversation that is shorter than what it would keep.
    let compaction = json!({ "keepRecentTokens": 1 });
    let settings = json!({ "defaultProvider": "scripted", "defaultModel": "scripted", "compaction": compaction });
    let own = home.join(".pi/agent");
    put(&own.join("models.json"), &json!({ "providers": { "scripted": provider } }).to_string());
    put(&own.join("settings.json"), &settings.to_string());
    put(&own.join("trust.json"), &json!({ project.to_string_lossy(): true }).to_string());
    put(&own.join("extensions/ask-first.js"), ASK_FIRST);
    vec![("PI_OFFLINE", "1".into())]
}
