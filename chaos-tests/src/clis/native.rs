use serde_json::json;

use super::{Cli, DUMMY_KEY, ESCAPE, Habits, Setting};

/// tabmesh's own agent.
pub const NATIVE: Cli = Cli {
    name: "native",
    settle_in,
    dialogs: &[],
    trust: &[],
    shell: |command| ("bash", json!({ "command": command })),
    write: |path| ("write", json!({ "path": path, "content": "new" })),
    habits: Habits {
        options: &[],
        input_box: "›",
        permission: "Allow bash?",
        answerable: true,
        clear: "/clear",
        compact: "/compact",
        menu: ("/help", "Esc interrupts"),
        modes: 0,
        interrupt: &[ESCAPE],
    },
};

fn settle_in(&Setting { model_url, .. }: &Setting) -> Vec<(&'static str, String)> {
    vec![
        ("ANTHROPIC_BASE_URL", model_url.into()),
        ("ANTHROPIC_API_KEY", DUMMY_KEY.into()),
        ("TABMESH_MODEL", "anthropic/claude-sonnet-4-5".into()),
    ]
}
