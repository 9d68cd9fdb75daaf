//! The mesh's tools and plugins', from the MCP server itself, which runs in this process.

use std::{env, path::Path, rc::Rc};

use rmcp::{
    Peer, RoleClient,
    model::CallToolRequestParams,
    service::{RunningService, serve_directly},
};
use serde_json::Value;
use tabmesh_agent::{Action, Definition, Tool};

use crate::{context::Context, verbs::mcp};

const PIPE_BYTES: usize = 64 << 10;

pub struct MeshTools(RunningService<RoleClient, ()>);

impl MeshTools {
    pub fn new(cx: &Context) -> Self {
        let (near, far) = tokio::io::duplex(PIPE_BYTES);
        mcp::serve_within(cx, far);
        Self(serve_directly((), near, None))
    }

    pub async fn list(&self) -> Vec<Rc<dyn Tool>> {
        let tools = self.0.list_all_tools().await.unwrap_or_default();
        tools.into_iter().map(|tool| Rc::new(MeshTool(self.0.peer().clone(), tool)) as _).collect()
    }
}

struct MeshTool(Peer<RoleClient>, rmcp::model::Tool);

impl Tool for MeshTool {
    fn definition(&self) -> Definition {
        Definition {
            name: self.1.name.to_string(),
            description: self.1.description.as_deref().unwrap_or_default().into(),
            parameters: self.1.schema_as_json_value(),
        }
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let (server, subject) = (self.0.clone(), arguments.to_string());
        // Hidden files hold keys, and a message cannot be taken back.
        let attached =
            arguments["attach"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let is_routine = !attached.map(Path::new).any(is_hidden);
        let mut call = CallToolRequestParams::new(self.1.name.clone());
        call.arguments = serde_json::from_value(arguments).ok();
        let run = async move {
            let result = server.call_tool(call).await.map_err(|error| error.to_string())?;
            let texts = result.content.iter().filter_map(|it| Some(&*it.as_text()?.text));
            let text = Vec::from_iter(texts).join("\n");
            if result.is_error == Some(true) { Err(text) } else { Ok(text.into()) }
        };
        Ok(Action { is_routine, ..Action::new(subject, run) })
    }
}

/// Within the agent's folder, outside which the server attaches nothing.
fn is_hidden(path: &Path) -> bool {
    let (Ok(path), Ok(folder)) = (path.canonicalize(), env::current_dir()) else { return false };
    let mut parts = path.strip_prefix(folder).into_iter().flatten();
    parts.any(|part| part.as_encoded_bytes().starts_with(b"."))
}
