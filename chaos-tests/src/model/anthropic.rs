//! Anthropic's Messages API, as Claude Code, opencode and the native agent use it.

use serde_json::{Value, json};

use super::{Act, Dialect, Tokens, fresh_id, offered};

pub(super) const MESSAGES: Dialect = Dialect {
    path: "/v1/messages",
    conversation: "messages",
    is_models_own: |item| item["role"] == "assistant",
    events,
};

fn events(request: &Value, act: &Act, tokens: Tokens) -> Vec<Value> {
    let (block, delta, stop_reason) = match act {
        Act::Say(text) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        Act::Call(tool, arguments) => {
            return events(request, &Act::Use(&offered(request, tool), arguments.clone()), tokens);
        }
        Act::Use(tool, arguments) => (
            json!({ "type": "tool_use", "id": fresh_id("toolu"), "name": tool, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }),
            "tool_use",
        ),
    };
    let created = tokens.input / 3;
    let usage = |output: u64| {
        json!({
            "input_tokens": tokens.input - created,
            "cache_creation_input_tokens": created,
            "cache_read_input_tokens": tokens.cached,
            "output_tokens": output,
        })
    };
    let message = json!({
        "id": fresh_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": usage(tokens.output.min(1)),
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage(tokens.output) }),
        json!({ "type": "message_stop" }),
    ]
}
