//! Lua plugins under a real node: their API, their bounds, their packages, and a project's trust.

mod api;
mod bounds;
mod packages;
mod processes;
mod trust;

use std::fs;

use serde_json::{Value, json};

use crate::rig::{Node, until};

/// `plugin run eval CODE` runs Lua in a handler, and prints the list of its results as JSON.
const EVAL: &str = r#"
tabmesh.command.register { name = "eval", run = function(code)
  local results = table.pack(select(2, assert(pcall(assert(load(code))))))
  for index = 1, results.n do
    if results[index] == nil then results[index] = tabmesh.json.null end
  end
  results.n = nil
  return tabmesh.json.list(results)
end }
"#;

impl Node {
    /// A node whose only plugin is this `init.lua`, with the command `eval` after it.
    fn with_lua(lua: &str) -> Self {
        let node = Self::unstarted();
        node.put("home/plugins.lock", "");
        node.put("home/init.lua", &format!("{lua}\n{EVAL}"));
        node.ok(&["up", "--name", "desk", "--bind", "127.0.0.1:0"]);
        node.ok(&["plugin", "reload"]);
        node
    }

    /// Writes a file under the node's folder.
    fn put(&self, path: &str, text: &str) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[track_caller]
    fn eval(&self, code: &str) -> Value {
        serde_json::from_str(&self.ok(&["plugin", "run", "eval", code])).unwrap()
    }

    /// The error that the code raises.
    #[track_caller]
    fn raised(&self, code: &str) -> String {
        let results = self.eval(&format!("return pcall(function() {code} end)"));
        assert_eq!(results[0], false, "{code}");
        results[1].as_str().unwrap().into()
    }

    #[track_caller]
    fn await_lua(&self, condition: &str) {
        until(condition, || {
            (self.eval(&format!("return {condition}")) == json!([true])).then_some(())
        });
    }

    /// What a verb says as it exits with 1.
    #[track_caller]
    fn complaint(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.status, 1, "{output}");
        output.stderr
    }

    /// The entry in `plugin list` whose name starts so, or null.
    fn listed(&self, name: &str) -> Value {
        let plugins = self.json(&["plugin", "list"]);
        let mut plugins = plugins.as_array().unwrap().iter();
        plugins
            .find(|it| it["name"].as_str().unwrap().starts_with(name))
            .cloned()
            .unwrap_or_default()
    }

    /// The answer to a request for a view.
    fn composed(&self, view: Option<&str>) -> Value {
        self.request(json!({ "op": "render", "view": view, "size": { "cols": 20, "rows": 5 } }))
    }

    /// The verdict of rules alone on a call by the agent `worker`.
    #[track_caller]
    fn ruled(&self, subject: &str, cwd: &str) -> Value {
        self.reply(json!({
            "op": "permit", "as": "worker", "tool": "bash", "subject": subject, "input": "{}",
            "cwd": self.folder.path().join(cwd), "is_routine": true, "rules_only": true,
            "dialog": "beside-hook",
        }))
    }
}

#[track_caller]
fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in {text}");
}
