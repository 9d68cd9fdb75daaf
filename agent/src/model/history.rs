//! Between a conversation's entries and Rig's messages.

use std::collections::VecDeque;

use rig_core::{
    completion::{CompletionResponse, FinishReason},
    message::{
        AssistantContent, AssistantMessage, Message, ToolName, ToolResultContent, UserContent,
    },
};
use serde::Deserialize;
use serde_json::Value;

use super::Reply;
use crate::conversation::{Call, Entry, Usage};

pub fn messages(context: &[Entry]) -> Vec<Message> {
    let (mut messages, mut open) = (Vec::new(), VecDeque::new());
    for entry in context {
        let said = match entry {
            // Models give such replies, and providers refuse to be shown them.
            Entry::Reply { text, calls, .. } if text.trim().is_empty() && calls.is_empty() => {
                continue;
            }
            Entry::Reply { text, calls, signed, .. } => {
                let reply =
                    AssistantMessage::deserialize(signed).unwrap_or_else(|_| plain(text, calls));
                open = reply.tool_calls().cloned().collect();
                messages.push(Message::Assistant(reply));
                continue;
            }
            Entry::Result { text, failed, .. } => {
                let Some(call) = open.pop_front() else { continue };
                let content = vec![ToolResultContent::text(text)];
                UserContent::ToolResult(if *failed {
                    call.error_result(content)
                } else {
                    call.result(content)
                })
            }
            Entry::Prompt { text } => UserContent::text(text),
            Entry::Summary { text, .. } => UserContent::text(format!(
                "Your context was full, so here is your own summary of the conversation. Go on from it.\n\n{text}"
            )),
            Entry::Header { .. } | Entry::Decision { .. } | Entry::End { .. } => continue,
        };
        // Many chat templates take no two messages of one role in a row.
        match messages.last_mut() {
            Some(Message::User { content }) => content.push(said),
            _ => messages.push(said.into()),
        }
    }
    messages
}

fn plain(text: &str, calls: &[Call]) -> AssistantMessage {
    let calls = calls.iter().filter_map(|Call { id, tool, arguments }| {
        Some(AssistantContent::tool_call(id, ToolName::new(tool).ok()?, arguments.clone()))
    });
    let text = (!text.trim().is_empty()).then(|| AssistantContent::text(text));
    AssistantMessage::new(text.into_iter().chain(calls).collect())
}

pub fn reply(response: &CompletionResponse) -> Reply {
    let calls = response.tool_calls().map(|call| Call {
        id: call.id.to_string(),
        tool: call.function.name.as_str().into(),
        arguments: match &call.function.invalid_arguments {
            Some(text) => text.as_str().into(),
            None => call.function.arguments_value(),
        },
    });
    let counted = response.usage;
    let cached = counted.cached_input_tokens.unwrap_or(0);
    let usage = counted.input_tokens.zip(counted.output_tokens);
    Reply {
        is_cut: response.finish_reason() == Some(FinishReason::Length),
        text: response.text(),
        calls: calls.collect(),
        usage: usage.map(|(input, output)| Usage {
            input: input.saturating_sub(cached),
            cached,
            output,
        }),
        signed: serde_json::to_value(response.continued(response.choice.clone()))
            .unwrap_or(Value::Null),
    }
}
