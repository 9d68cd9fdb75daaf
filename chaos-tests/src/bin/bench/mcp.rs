//! A client of `tabmesh mcp`.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    time::SystemTime,
};

use serde_json::{Value, json};

pub struct Session {
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    id: u64,
}

impl Session {
    pub fn pipe(server: &mut Command) -> &mut Command {
        server.stdin(Stdio::piped()).stdout(Stdio::piped())
    }

    /// With a server that was started from [`Self::pipe`].
    pub fn open(server: &mut Child) -> Self {
        let requests = server.stdin.take().expect("a pipe");
        let replies = BufReader::new(server.stdout.take().expect("a pipe"));
        let mut session = Self { requests, replies, id: 0 };
        let client = json!({ "name": "bench", "version": "0" });
        session.request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        );
        session.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        session
    }

    /// Returns when the call was made.
    pub fn call(&mut self, tool: &str, arguments: Value) -> SystemTime {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    fn request(&mut self, method: &str, params: Value) -> SystemTime {
        self.id += 1;
        let began = self
            .write(json!({ "jsonrpc": "2.0", "id": self.id, "method": method, "params": params }));
        let mut line = String::new();
        self.replies.read_line(&mut line).expect("a running server");
        let result = &serde_json::from_str::<Value>(&line).expect("JSON")["result"];
        assert!(result.is_object() && result["isError"] != true, "{method}: {line}");
        began
    }

    fn write(&mut self, message: Value) -> SystemTime {
        let line = format!("{message}\n");
        let began = SystemTime::now();
        self.requests.write_all(line.as_bytes()).expect("a running server");
        began
    }
}
