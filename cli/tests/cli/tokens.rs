//! `usage`, with a shell script that writes a transcript and calls hooks as Claude Code does.

use std::{fs, io::Write};

use serde_json::{Value, json};

use crate::rig::{Node, snapshot, until};

const HARNESS: &str = r#"
    exec 3<>calls
    while read -r call <&3; do printf '%s' "$call" | "$TABMESH" hook >/dev/null; : >answered; done"#;

struct Conversation<'a>(&'a Node, &'a str);

impl<'a> Conversation<'a> {
    fn start(node: &'a Node, agent: &str) -> Self {
        node.sh("rm -f calls; mkfifo calls; ln -sf /bin/sh harness");
        node.ok(&["run", agent, "--detach", "--", "./harness", "-c", HARNESS]);
        Self(node, "first").open()
    }

    fn open(self) -> Self {
        self.hook("UserPromptSubmit");
        self
    }

    fn hook(&self, event: &str) {
        let folder = self.0.folder.path();
        let call = json!({ "hook_event_name": event, "session_id": self.1, "transcript_path": folder.join(self.1) });
        writeln!(fs::File::options().write(true).open(folder.join("calls")).unwrap(), "{call}")
            .unwrap();
        until("the hook", || fs::remove_file(folder.join("answered")).ok());
    }

    /// A turn of one request, with half as many tokens cached and a tenth as output.
    fn turn(&self, model: &str, input: u64) {
        let usage = json!({ "input_tokens": input, "cache_read_input_tokens": input / 2, "output_tokens": input / 10 });
        let message = json!({ "model": model, "usage": usage });
        let line = json!({ "type": "assistant", "timestamp": tabmesh_protocol::now(), "message": message });
        let path = self.0.folder.path().join(self.1);
        writeln!(fs::File::options().create(true).append(true).open(path).unwrap(), "{line}")
            .unwrap();
        self.hook("Stop");
    }
}

fn await_input(node: &Node, input: u64) {
    node.await_json(&["usage", "--by", "day"], |days| {
        days.as_array().unwrap().iter().filter_map(|day| day["input"].as_u64()).sum::<u64>()
            == input
    });
}

fn column(rows: Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn a_persons_machines_show_the_tokens_of_one_that_is_offline_and_a_colleagues_shows_none() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let friend = desk.admit("friend", &[]);
    Conversation::start(&laptop, "builder").turn("marked-model", 1_000);
    await_input(&desk, 1_000);
    laptop.await_sent();
    laptop.ok(&["down"]);

    let row = &desk.json(&["usage"])[0];
    let shown = ["agent", "model", "input", "cached", "output", "cost"].map(|field| &row[field]);
    assert_eq!(json!(shown), json!(["builder", "marked-model", 1_000, 500, 100, null]));
    assert_eq!(friend.json(&["usage"]), json!([]));
    assert_eq!(friend.traces("marked-model"), "");
    assert_ne!(desk.traces("marked-model"), "");

    desk.ok(&["prune", "--before", "now"]);
    await_input(&desk, 1_000);
    await_input(&desk.admit("newer", &["--mine"]), 1_000);
}

#[test]
fn a_cost_comes_only_from_prices_and_a_plain_program_is_unknown() {
    let node = Node::named("desk");
    node.mute("plain");
    let conversation = Conversation::start(&node, "builder");
    conversation.turn("big", 2_000_000);
    conversation.turn("small", 1_000);
    await_input(&node, 2_001_000);
    assert_eq!(column(node.json(&["usage"]), "input"), json!([2_000_000, 1_000, null]));
    assert_eq!(column(node.json(&["usage"]), "cost"), json!([null, null, null]));

    node.sh(r#"printf '[prices." Big"]\r\ninput = 3\r\ncached = 0.3\r\noutput = 15\r\n' >>"$TABMESH_HOME/config.toml""#);
    node.ok(&["restart"]);
    assert_eq!(column(node.json(&["usage"]), "cost"), json!([9.3, null, null]));
    assert_eq!(column(node.json(&["usage", "--by", " Agent"]), "cost"), json!([null, null]));
    snapshot!(node.ok(&["usage"]), @r"
    AGENT    MODEL  INPUT      CACHED     OUTPUT   COST  CONTEXT
    builder  big    2,000,000  1,000,000  200,000  9.30  1,600
    builder  small  1,000      500        100      -     -
    plain    -      unknown    unknown    unknown  -     -
    ");

    node.sh(r#"printf '[prices.small]\ninput = -1\noutput = 1\n' >>"$TABMESH_HOME/config.toml""#);
    assert!(node.run(&["restart"]).to_string().contains("a price of zero or more"));
}

#[test]
fn tokens_belong_to_the_task_that_was_held_and_to_the_time_at_which_they_were_used() {
    let node = Node::named("desk");
    let conversation = Conversation::start(&node, "builder");
    conversation.turn("big", 100);
    let task = node.id(&["task", "add", "Mend it"]);
    node.ok(&["task", "next", "--as", "builder"]);
    let since = jiff::Timestamp::now().to_string();
    conversation.turn("big", 20);
    node.ok(&["task", "done", &task, "--as", "builder"]);
    conversation.turn("big", 3);
    await_input(&node, 123);

    let by_task = node.json(&["usage", "--by", "task"]);
    assert_eq!(column(by_task.clone(), "task"), json!([null, task]));
    assert_eq!(column(by_task, "input"), json!([103, 20]));
    assert_eq!(column(node.json(&["usage", "--since", &since]), "input"), json!([23]));
    assert_eq!(node.json(&["usage", "--since", "2999-01-01"]), json!([]));
}

#[test]
fn a_conversation_that_begins_and_ends_while_the_node_is_down_is_counted() {
    let node = Node::named("desk");
    let first = Conversation::start(&node, "builder");
    first.turn("big", 100);
    node.kill();
    first.turn("big", 20);
    Conversation(&node, "second").open().turn("big", 3);
    await_input(&node, 123);
    node.kill();
    await_input(&node, 123);
}
