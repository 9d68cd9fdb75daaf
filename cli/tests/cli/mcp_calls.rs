//! MCP calls that take a while, overlap, or are cancelled.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    mcp::Session,
    rig::{Node, Running, is_running, signal, until},
};

impl Session {
    fn in_repository(node: &Node) -> Self {
        let folder = node.folder.path().join("repo");
        Self::with(Running::start(node.command(&["mcp", "--as", "builder"]).current_dir(folder)))
    }

    fn notify(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.0.write(&format!("{message}\n"));
    }

    /// The call's id is also its progress token.
    fn begin(&mut self, id: u64, tool: &str, arguments: &Value) {
        let params =
            json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": id } });
        self.notify(json!({ "id": id, "method": "tools/call", "params": params }));
    }

    fn cancel(&mut self, id: u64) {
        self.notify(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    }

    #[track_caller]
    fn progress(&self, id: u64) -> Value {
        until("progress", || {
            let message = self.0.json();
            assert_eq!(message["method"], "notifications/progress", "{message}");
            (message["params"]["progressToken"] == id).then(|| message["params"].clone())
        })
    }

    /// The next result, which must be this call's.
    #[track_caller]
    fn result(&self, id: u64) -> String {
        let response = until("a result", || Some(self.0.json()).filter(|it| it["id"].is_u64()));
        assert!(response["id"] == id && response["result"]["isError"] != true, "{response}");
        response["result"]["content"][0]["text"].as_str().unwrap_or_default().into()
    }

    /// Returns once the server has read all that was written before.
    fn ping(&mut self) {
        self.notify(json!({ "id": 99, "method": "ping" }));
        self.result(99);
    }
}

/// A node whose git takes as long over `repo/slow` as the file `hold` exists.
fn with_slow_git(direction: &str) -> Node {
    let node = Node::named("desk");
    node.repository();
    node.mute("builder");
    node.sh(&format!(
        r#"echo 'echo $$ >~/pid.part; mv ~/pid.part ~/pid; while [ -e ~/hold ]; do sleep 0.05; done; cat' >filter
        touch hold; cd repo; git config filter.slow.{direction} "sh $HOME/filter"
        echo 'slow filter=slow' >.gitattributes; echo text >slow"#
    ));
    node
}

fn await_filter(node: &Node) -> u64 {
    let pid = until("git", || fs::read_to_string(node.folder.path().join("pid")).ok());
    pid.trim().parse().unwrap()
}

fn received(node: &Node) -> Vec<String> {
    let inbox = node.json(&["inbox"]);
    let lists = ["to_answer", "to_consume", "unread"].map(|list| inbox[list].as_array().unwrap());
    lists.into_iter().flatten().map(|it| it["body"].as_str().unwrap().into()).collect()
}

#[test]
fn a_slow_call_reports_progress_and_its_cancellation_ends_the_work_in_the_node() {
    let node = with_slow_git("clean");
    let mut session = Session::in_repository(&node);
    let ask = json!({ "to": "operator", "text": "Review this.", "code": true });
    session.begin(2, "ask", &ask);
    let filter = await_filter(&node);
    session.ping();
    let [first, second] = [(); 2].map(|()| session.progress(2));
    assert!(first["progress"].as_f64() < second["progress"].as_f64());
    assert_eq!(second["message"], "attaching the code");

    session.cancel(2);
    until("git's filter to end", || (!is_running(filter)).then_some(()));
    assert_eq!(received(&node), [""; 0]);
    node.sh("rm hold");
    session.begin(3, "ask", &ask);
    session.result(3);
    assert_eq!(received(&node), ["Review this."]);
}

#[test]
fn calls_made_together_keep_their_order_and_a_retry_among_them_is_one_message() {
    let node = with_slow_git("clean");
    let mut session = Session::in_repository(&node);
    let slow = json!({ "to": "operator", "text": "slow", "code": true });
    session.begin(2, "send", &slow);
    for id in 3..9 {
        session.begin(id, "send", &json!({ "to": "operator", "text": id.to_string() }));
    }
    assert_eq!(session.progress(8)["message"], "waiting for earlier calls");
    // The client has given up on the first call without a word, and has cancelled another.
    session.begin(9, "send", &slow);
    session.cancel(5);
    session.ping();
    node.sh("rm hold");
    let ids = [2, 3, 4, 6, 7, 8, 9].map(|id| session.result(id)[..12].to_owned());
    assert_eq!(ids[0], ids[6]);
    assert_eq!(received(&node), ["slow", "3", "4", "6", "7", "8"]);
}

#[test]
fn a_retry_after_a_cancellation_is_one_message_and_a_repeat_after_a_result_is_two() {
    let node = Node::named("desk");
    node.mute("builder");
    let question = node.id(&["ask", "builder", "Well?"]);
    let mut session = Session::open(&node, &["--as", "builder"]);
    for (tool, to, value) in
        [("send", "to", "operator"), ("ask", "to", "operator"), ("reply", "id", &question)]
    {
        let (arguments, pid) = (json!({ to: value, "text": tool }), node.pid());
        // The request lies in the socket, and the node finds it there when it wakes.
        signal(pid, Signal::STOP);
        let asleep = Asleep(pid);
        session.begin(2, tool, &arguments);
        session.progress(2);
        session.cancel(2);
        session.ping();
        drop(asleep);
        session.begin(3, tool, &arguments);
        let first = session.result(3);
        // This cancellation crosses the result.
        session.cancel(3);
        session.begin(4, tool, &arguments);
        let second = session.result(4);
        assert!(first[..12] == second[..12] && second.contains("sent this already"), "{second}");
        session.begin(5, tool, &arguments);
        assert_ne!(session.result(5)[..12], first[..12]);
        assert_eq!(received(&node).iter().filter(|text| *text == tool).count(), 2);
    }
}

struct Asleep(u64);

impl Drop for Asleep {
    fn drop(&mut self) {
        signal(self.0, Signal::CONT);
    }
}

#[test]
fn a_retry_whose_file_has_changed_is_a_new_message() {
    let node = Node::named("desk");
    node.mute("builder");
    let mut session = Session::open(&node, &["--as", "builder"]);
    let ids = [2, 3].map(|id| {
        node.sh(&format!("echo {id} >report"));
        session.begin(id, "send", &json!({ "to": "operator", "text": "x", "attach": ["report"] }));
        let sent = session.result(id);
        session.cancel(id);
        sent[..12].to_owned()
    });
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn a_slow_fetch_holds_up_no_other_call_and_can_be_cancelled_and_made_again() {
    let node = with_slow_git("smudge");
    let mut session = Session::in_repository(&node);
    let sent = session.tool("send", json!({ "to": "operator", "text": "x", "code": true }));
    let fetch = json!({ "id": sent.unwrap()[..12] });
    session.begin(2, "fetch", &fetch);
    let filter = await_filter(&node);
    session.begin(3, "agents", &json!({}));
    assert!(session.result(3).contains("builder"));

    session.cancel(2);
    until("git's filter to end", || (!is_running(filter)).then_some(()));
    node.sh("rm hold");
    session.begin(4, "fetch", &fetch);
    let fetched = session.result(4);
    let tree = fetched.split_once(" has ").unwrap().0;
    assert_eq!(fs::read_to_string(format!("{tree}/slow")).unwrap(), "text\n");
}

#[test]
fn a_cancelled_attachment_leaves_no_part_of_its_copy() {
    let node = Node::named("desk");
    node.mute("builder");
    fs::File::create(node.folder.path().join("big")).unwrap().set_len(1 << 30).unwrap();
    let mut session = Session::open(&node, &["--as", "builder"]);
    let drafts =
        || fs::read_dir(node.home.join("state/attachments/drafts")).map_or(0, Iterator::count);
    session.begin(2, "send", &json!({ "to": "operator", "text": "x", "attach": ["big"] }));
    until("the copy to begin", || (drafts() > 0).then_some(()));
    session.cancel(2);
    until("the copy to go", || (drafts() == 0).then_some(()));
    assert_eq!(received(&node), [""; 0]);
}
