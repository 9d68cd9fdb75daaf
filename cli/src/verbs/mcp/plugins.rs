//! The tools that plugins add. The node lists them, and passes each call to their host.

use std::time::Duration;

use rmcp::{
    Peer, RoleServer,
    model::{CallToolRequestParams, CallToolResult, ContentBlock, Tool},
};
use tabmesh_protocol::{
    Result, reply,
    request::{CallTool, PluginTools},
};
use tokio::time::{sleep, timeout};

use super::{connection::Connection, tools::Tools};
use crate::context::Context;

/// A harness waits for the list before it starts. One that comes later is announced.
const PATIENCE: Duration = Duration::from_secs(3);
/// How often a node that is away is looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// It starts no node.
async fn fetch(cx: &Context, known: Option<Vec<reply::Tool>>) -> Result<Vec<reply::Tool>> {
    let connection = Connection::over(cx.running_client()?, PluginTools { known }, None).await?;
    connection.reply::<PluginTools>().await
}

/// None, if the node cannot say.
pub async fn list(cx: &Context) -> Vec<reply::Tool> {
    timeout(PATIENCE, fetch(cx, None)).await.ok().and_then(Result::ok).unwrap_or_default()
}

pub fn describe(reply::Tool { name, description, parameters, .. }: reply::Tool) -> Tool {
    Tool::new(name, description, parameters)
}

/// Tells the client whenever they are no longer the `known` ones.
pub async fn announce(cx: Context, client: Peer<RoleServer>, mut known: Vec<reply::Tool>) {
    loop {
        match fetch(&cx, Some(known.clone())).await {
            Ok(tools) if tools != known => {
                known = tools;
                if client.notify_tool_list_changed().await.is_err() {
                    return;
                }
            }
            _ => sleep(LOOK_AGAIN).await,
        }
    }
}

impl Tools {
    pub async fn call_plugin(&self, request: CallToolRequestParams) -> CallToolResult {
        self.let_others_pass();
        self.report("waiting for the plugin");
        let (name, arguments) = (request.name.into(), request.arguments.unwrap_or_default());
        match self.once(CallTool { name, arguments }).await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }
    }
}
