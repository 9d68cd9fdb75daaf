//! The command behind every harness hook. Claude Code and Codex share this JSON.

use std::io::{self, Read};

use serde::Deserialize;
use serde_json::{Value, json};
use tabmesh_protocol::Home;
use tabmesh_terminal::HookEvent;

use crate::{context, failure::Outcome, output};

/// A call carries the tool's whole output, which is skipped but must be read.
const LONGEST_CALL: u64 = 64 << 20;

#[derive(Deserialize)]
struct Call {
    hook_event_name: String,
    prompt: Option<String>,
    /// Only a subagent has one. Its turns are not the tab's, and the mail is not for it.
    agent_id: Option<String>,
}

/// A harness shows a hook's failure to the user or the model, so this one never fails.
pub fn run() -> Outcome {
    if let Some(answer) = answer() {
        let _ = output::line(answer.to_string());
    }
    Ok(())
}

fn answer() -> Option<Value> {
    let tab = context::tab()?;
    let mut input = Vec::new();
    io::stdin().lock().take(LONGEST_CALL).read_to_end(&mut input).ok()?;
    let call: Call = serde_json::from_slice(&input).ok()?;
    if call.agent_id.is_some() {
        return None;
    }
    let name = call.hook_event_name.as_str();
    let event = match name {
        "SessionStart" => HookEvent::SessionStart,
        "UserPromptSubmit" => HookEvent::Prompt { text: call.prompt.unwrap_or_default() },
        "PermissionRequest" => HookEvent::Permission,
        "PostToolUse" | "PostToolUseFailure" => HookEvent::ToolDone,
        "Stop" => HookEvent::Stop,
        "SessionEnd" => HookEvent::SessionEnd,
        _ => return None,
    };
    let mail = tabmesh_terminal::hook(&Home::from_env().ok()?, tab, event).ok()??;
    Some(match name {
        "Stop" => json!({ "decision": "block", "reason": mail }),
        _ => json!({ "hookSpecificOutput": { "hookEventName": name, "additionalContext": mail } }),
    })
}
