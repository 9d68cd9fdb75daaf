use std::{
    io::{BufRead, BufReader, Write},
    thread,
};

use serde_json::{Value, json};
use tabmesh_protocol::{Home, socket};

use crate::rig::{Node, Running, snapshot};

pub struct Session(pub Running);

impl Session {
    pub fn open(node: &Node, flags: &[&str]) -> Self {
        Self::with(node.spawn(&[&["mcp"], flags].concat()))
    }

    pub fn with(server: Running) -> Self {
        let mut session = Self(server);
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let discovered = session.request("server/discover", json!({ "_meta": meta }));
        let client = json!({ "name": "test", "version": "0" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        let initialized = session.request("initialize", hello);
        for opening in [discovered, initialized] {
            assert!(opening["instructions"].as_str().unwrap().contains("end your turn"));
        }
        session.0.write("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        session
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        self.0.write(&format!("{request}\n"));
        let response = self.0.json();
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    pub fn tool(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let result = self.request("tools/call", json!({ "name": name, "arguments": arguments }));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }
}

#[test]
fn typed_tools_carry_a_conversation_across_a_crash() {
    let node = Node::named("desk");
    node.mute("builder");
    let mut session = Session::open(&node, &["--as", "builder"]);
    let tools = session.request("tools/list", json!({}));
    let tools = tools["tools"].as_array().unwrap().iter();
    let tools = tools.map(|tool| format!("{} {}", tool["name"], tool["inputSchema"]["required"]));
    snapshot!(Vec::from_iter(tools).join("\n"), @r#"
    "agents" null
    "apply" ["id"]
    "ask" ["to","text"]
    "claim" null
    "commit" ["message"]
    "fetch" ["id"]
    "file" null
    "inbox" null
    "land" ["name"]
    "note" null
    "pane" null
    "read" null
    "reply" ["id","text"]
    "send" ["to","text"]
    "show" ["id"]
    "store" null
    "task" ["action"]
    "withdraw" ["id"]
    "todo" null
    "#);

    snapshot!(session.tool("agents", json!({})).unwrap(), @r"builder (you)  on desk  undeclared");
    let asked = session.tool("ask", json!({ "to": "operator", "text": "Deploy?" })).unwrap();
    snapshot!(asked, @r"
    ID to operator: arrived
    Outside a tabmesh tab nothing can wake you: the answer will be in `inbox`.
    ");
    node.ok(&["reply", &asked[..12], "Yes."]);
    let owed = node.id(&["ask", "builder", "When?"]);

    node.kill();
    snapshot!(session.tool("inbox", json!({})).unwrap(), @r"
    To answer with `reply` (1):
      ID ask from operator, AGE
        When?

    Answers (1):
      ID reply re ID from operator, AGE
        > Deploy?
        Yes.
    ");
    session.tool("reply", json!({ "id": owed, "text": "No idea.", "decline": true })).unwrap();
    session.tool("send", json!({ "to": "operator", "text": "Deployed.", "fyi": true })).unwrap();
    let inbox = node.json(&["inbox"]);
    assert!(inbox["to_consume"][0]["kind"] == "decline" && inbox["unread"][0]["kind"] == "fyi");

    snapshot!(session.tool("send", json!({ "to": "biulder", "text": "hi" })).unwrap_err(), @r#"
    error: no agent named "biulder"
    hint: did you mean "builder" (on desk)? `tabmesh agents` lists them all
    "#);
    assert_eq!(session.0.finish(), Some(0));
}

#[test]
fn a_long_body_is_read_whole_in_pages() {
    let node = Node::named("desk");
    let body = "日本語".repeat(2_000);
    let id = node.id(&["post", "commons", &body]);
    let mut session = Session::open(&node, &[]);
    let mut pages = Vec::new();
    let mut next = Some(0);
    while let Some(offset) = next {
        let text = session.tool("show", json!({ "id": id, "offset": offset })).unwrap();
        let (heading, page) = text.split_once("\n\n").unwrap();
        next = heading.split_once("offset ").map(|(_, offset)| offset.parse::<usize>().unwrap());
        pages.push(page.to_owned());
    }
    assert!(pages.len() > 1 && pages.concat() == body);
}

#[test]
fn a_send_that_the_node_did_not_answer_is_repeated_with_its_key() {
    let node = Node::unstarted();
    let home = Home::at(&node.home);
    home.create().unwrap();
    let listener = socket::listen(&home.node_socket()).unwrap();
    let flaky_node = thread::spawn(move || {
        let sent = json!({ "ok": { "id": "0123456789ab", "delivery": "queued", "to": "a" } });
        [String::new(), format!("{sent}\n")].map(|answer| {
            let (mut client, mut request) = (listener.accept().unwrap().0, String::new());
            BufReader::new(&client).read_line(&mut request).unwrap();
            client.write_all(answer.as_bytes()).unwrap();
            serde_json::from_str::<Value>(&request).unwrap()
        })
    });
    let sent = Session::open(&node, &[]).tool("send", json!({ "to": "a", "text": "once" }));
    assert_eq!(sent.unwrap(), "0123456789ab to a: queued");
    let [first, second] = flaky_node.join().unwrap();
    assert!(first["key"].is_string() && first == second, "{first} {second}");
}

#[test]
fn an_agent_claims_takes_a_task_and_shares_its_result_but_reaches_no_file_outside() {
    let node = Node::named("desk");
    node.mute("builder");
    node.sh("echo done > report");
    let mut session = Session::open(&node, &["--as", "builder"]);
    let mut tool = |name, arguments| session.tool(name, arguments).unwrap_or_else(|error| error);
    let id = tool("task", json!({ "action": "add", "text": "parser\nUse nom." }))[..12].to_owned();
    let sent = tool("send", json!({ "to": "#commons", "text": "see this", "attach": ["report"] }));
    let said = [
        tool("claim", json!({ "names": ["deploy"] })),
        tool("task", json!({ "action": "next" })),
        tool("task", json!({ "action": "done", "id": id, "text": "It parses." })),
        tool("claim", json!({ "release": true, "all": true })),
        tool("store", json!({ "key": "port", "value": "8080", "if_version": 0 })),
        tool("store", json!({ "key": "port" })),
        tool("file", json!({ "name": "plan", "text": "Step one." })),
        tool("file", json!({ "name": "plan" })),
        tool("read", json!({ "channel": "commons" })),
        tool("note", json!({ "text": "x" })),
        tool("send", json!({ "to": "operator", "text": "x", "attach": ["/bin/sh"] })),
    ];
    snapshot!(said.map(|text| text.trim_end().to_owned()).join("\n--\n"), @r"
    deploy  builder (you) on desk  confirmed, fence 1
    --
    ID  claimed by builder  parser
      Use nom.
    --
    ID  done by builder  parser
      Use nom.
    done by builder on desk, AGE
      It parses.
    --
    released deploy
    --
    version 1
    --
    version 1
    8080
    --
    saved plan
    --
    plan

    Step one.
    --
    ID builder in commons, AGE
      see this
    attached report (5 B)
    --
    error: you have no persona of your own
    hint: name one; `tabmesh persona list` lists them
    --
    error: cannot attach /bin/sh: it is outside your workspace
    hint: copy it in first
    ");
    let saved = tool("fetch", json!({ "id": sent[..12], "folder": ".claude" }));
    assert!(
        saved.ends_with(&format!("/.tabmesh/fetched/{}-files/report\n", &sent[..12])),
        "{saved}"
    );
}

#[test]
fn a_file_read_in_pages_is_one_version_and_writing_it_back_undoes_nothing() {
    let node = Node::named("desk");
    node.mute("builder");
    let text = String::from_iter((0..2_000).map(|line| format!("line {line}\n")));
    node.feed(&["file", "put", "plan", "-"], text.clone()).ok();
    let mut session = Session::open(&node, &["--as", "builder"]);
    session.tool("file", json!({ "name": "plan" })).unwrap();
    node.feed(&["file", "put", "plan", "-"], format!("new\n{text}")).ok();
    let page = session.tool("file", json!({ "name": "plan", "offset": 16_000 })).unwrap();
    assert_eq!(page.split_once("\n\n").unwrap().1, &text[16_000..]);
    session.tool("file", json!({ "name": "plan", "text": format!("{text}end\n") })).unwrap();
    assert_eq!(node.ok(&["file", "get", "plan"]), format!("new\n{text}end\n"));
}
