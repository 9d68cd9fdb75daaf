//! OpenAI's Chat Completions API, which local servers and most other vendors have too.

use serde_json::{Value, json};

use super::{Act, Dialect, fresh_id, offered};

pub(super) const COMPLETIONS: Dialect = Dialect {
    path: "/v1/chat/completions",
    conversation: "messages",
    is_models_own: |item| item["role"] == "assistant",
    events,
};

fn events(request: &Value, act: &Act) -> Vec<Value> {
    let (delta, finish_reason) = match act {
        Act::Say(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Act::Call(tool, arguments) => {
            return events(request, &Act::Use(&offered(request, tool), arguments.clone()));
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
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12 });
    vec![
        chunk(json!({ "index": 0, "delta": delta, "finish_reason": null }), Value::Null),
        chunk(json!({ "index": 0, "delta": {}, "finish_reason": finish_reason }), usage),
        "[DONE]".into(),
    ]
}
