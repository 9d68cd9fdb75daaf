//! OpenAI's Responses API, as Codex uses it.

use serde_json::{Value, json};

use super::{Act, Dialect, Tokens, fresh_id};

pub(super) const RESPONSES: Dialect =
    Dialect { path: "/v1/responses", conversation: "input", is_models_own, events };

/// After compacting, Codex sends the old prompts again, and then the model's summary as the user's.
fn is_models_own(item: &Value) -> bool {
    let text = item["content"][0]["text"].as_str().unwrap_or_default();
    let is_summary = text.starts_with("Another language model started");
    item["role"] == "assistant" || item["type"] == "function_call" || is_summary
}

fn events(_request: &Value, act: &Act, tokens: Tokens) -> Vec<Value> {
    let item = match act {
        Act::Say(text) => json!({
            "type": "message",
            "role": "assistant",
            "id": fresh_id("msg"),
            "content": [{ "type": "output_text", "text": text }],
        }),
        Act::Call(tool, arguments) | Act::Use(tool, arguments) => json!({
            "type": "function_call",
            "call_id": fresh_id("call"),
            "namespace": match act {
                Act::Call(..) => Some("mcp__tabmesh"),
                _ => (*tool == "spawn_agent").then_some("multi_agent_v1"),
            },
            "name": tool,
            "arguments": arguments.to_string(),
        }),
    };
    let id = fresh_id("resp");
    let usage = json!({
        "input_tokens": tokens.prompt(),
        "input_tokens_details": { "cached_tokens": tokens.cached },
        "output_tokens": tokens.output,
        "total_tokens": tokens.total(),
    });
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ]
}
