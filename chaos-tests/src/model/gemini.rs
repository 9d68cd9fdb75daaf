//! Google's Gemini API, as Gemini CLI uses it.

use serde_json::{Value, json};

use super::{Act, Dialect, Tokens};

pub(super) const CONTENT: Dialect = Dialect {
    path: ":streamGenerateContent",
    conversation: "contents",
    is_models_own: |item| item["role"] == "model",
    events,
};

fn events(_request: &Value, act: &Act, tokens: Tokens) -> Vec<Value> {
    let call = |name: &str, args: &Value| json!({ "functionCall": { "name": name, "args": args } });
    let part = match act {
        Act::Say(text) => json!({ "text": text }),
        Act::Call(tool, arguments) => call(&format!("mcp_tabmesh_{tool}"), arguments),
        Act::Use(tool, arguments) => call(tool, arguments),
    };
    vec![json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": tokens.prompt(),
            "cachedContentTokenCount": tokens.cached,
            "candidatesTokenCount": tokens.output,
            "totalTokenCount": tokens.total(),
        },
    })]
}
