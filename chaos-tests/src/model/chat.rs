//! OpenAI's Chat Completions API, which local servers and most other vendors have too.

use serde_json::{Value, json};

use super::{Act, Dialect, Tokens, fresh_id, offered, strings};

pub(super) const COMPLETIONS: Dialect = Dialect {
    path: "/v1/chat/completions",
    conversation: "messages",
    is_models_own: |item| item["role"] == "assistant",
    events,
};

fn events(request: &Value, act: &Act, tokens: Tokens) -> Vec<Value> {
    let (delta, finish_reason) = match act {
        Act::Say(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        // Grok has one tool for those of all servers.
        Act::Call(tool, arguments) if strings(&request["tools"]).contains(&"use_tool") => {
            let call = json!({ "tool_name": format!("tabmesh__{tool}"), "tool_input": arguments });
            return events(request, &Act::Use("use_tool", call), tokens);
        }
        Act::Call(tool, arguments) => {
            return events(request, &Act::Use(&offered(request, tool), arguments.clone()), tokens);
        }
        Act::Use(tool, arguments) => {
            let function = json!({ "name": tool, "arguments": arguments.to_string() });
            let call = json!({ "index": 0, "id": fresh_id("call"), "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
    };
    let id = fresh_id("chatcmpl");
    let chunk = |choice: Value, usage: Value| {
        let (object, model) = ("chat.completion.chunk", &request["model"]);
        json!({ "id": id, "object": object, "created": 0, "model": model, "choices": [choice], "usage": usage })
    };
    let usage = json!({
        "prompt_tokens": tokens.prompt(),
        "prompt_tokens_details": { "cached_tokens": tokens.cached },
        "completion_tokens": tokens.output,
        "total_tokens": tokens.total(),
    });
    vec![
        chunk(json!({ "index": 0, "delta": delta, "finish_reason": null }), Value::Null),
        chunk(json!({ "index": 0, "delta": {}, "finish_reason": finish_reason }), usage),
        "[DONE]".into(),
    ]
}
