//! A node's answers, from a small mesh that a test may change.

use serde_json::{Value, json};

pub const NOW: u64 = 1_800_000_000_000;

pub struct Node {
    pub down: bool,
    pub agents: Value,
    pub approvals: Value,
    pub requests: Value,
    pub people: Value,
    /// Besides #commons.
    pub channels: Vec<Value>,
    /// Of each text that is sent.
    pub warning: Option<&'static str>,
    pub inbox: Value,
    pub direct: Vec<Value>,
    /// Replies by op, in place of the usual ones.
    pub replies: Value,
    /// In #commons. Those beyond `posts` are made up as they are asked for.
    pub posts: Vec<Value>,
    pub history: usize,
    pub unread: usize,
    /// Of every panel.
    pub lines: usize,
    /// The op that fails.
    pub refused: &'static str,
    pub refusal: &'static str,
}

pub fn id(number: usize) -> String {
    format!("{number:012}")
}

pub fn message(number: usize, kind: &str, from: &str, to: &str, body: &str) -> Value {
    json!({
        "id": id(number), "kind": kind, "from": from, "to": to, "body": body, "delivery": "arrived",
        "sent_at": NOW - 300_000, "owed": kind == "ask", "retracted": false, "attachments": [],
    })
}

pub fn agent(name: &str, node: &str, state: &str) -> Value {
    json!({
        "name": name, "node": node, "state": state, "pid": 7, "roles": [], "you": false,
        "unread": 0, "owes": 0,
    })
}

pub fn task(number: usize, title: &str, state: &str, holder: Option<&str>) -> Value {
    json!({
        "id": format!("{number}abcdefghjkm"), "title": title, "state": state, "holder": holder,
        "details": "Cap it at a minute.", "after": [], "ignored": [], "finished": [], "attachments": [],
    })
}

impl Default for Node {
    fn default() -> Self {
        let mut agents = json!([
            agent("reviewer", "desk", "idle"),
            agent("tester", "desk", "blocked"),
            agent("builder", "laptop", "working"),
        ]);
        agents[0]["held"] = "a person's draft is in the prompt".into();
        agents[0]["roles"] = json!(["review"]);
        agents[0]["unread"] = 2.into();
        agents[1]["stalled"] = "a dialog is open".into();
        agents[1]["needs_you"] = true.into();
        let mut sent = message(12, "message", "operator", "reviewer", "Look at the retry loop.");
        sent["held"] = agents[0]["held"].clone();
        let mut in_thread = message(22, "post", "reviewer", "commons", "Thanks, @builder.");
        in_thread["re"] = id(21).into();
        Self {
            down: false,
            agents,
            approvals: json!([]),
            requests: json!([]),
            people: json!([{
                "name": "desk", "machines": ["desk", "laptop"], "you": true, "owner": true,
                "accepted": true, "accepted_for": [], "accepts_you": true, "held": 0,
            }]),
            channels: Vec::new(),
            warning: None,
            inbox: json!({
                "to_answer": [message(1, "ask", "builder", "operator", "May I merge the retry loop?")],
                "to_consume": [],
                "unread": [message(2, "message", "tester", "operator", "All 214 tests pass.")],
                "waiting_on": [message(3, "ask", "operator", "reviewer", "Is it safe?")],
                "totals": { "to_answer": 1, "to_consume": 0, "unread": 1, "waiting_on": 1 },
                "channels": [],
            }),
            direct: vec![message(11, "ask", "builder", "reviewer", "Is the loop safe?"), sent],
            posts: vec![
                message(21, "post", "builder", "commons", "Back-off is in. 日本語 too."),
                in_thread,
            ],
            replies: json!({}),
            history: 0,
            unread: 2,
            lines: 50_000,
            refused: "",
            refusal: "no",
        }
    }
}

impl Node {
    pub fn answer(&self, request: &Value) -> Value {
        let number = |field: &str| request[field].as_u64().map(|number| number as usize);
        let sent =
            json!({ "id": id(99), "delivery": "queued", "to": "builder", "warning": self.warning });
        match request["op"].as_str().unwrap() {
            op if !self.replies[op].is_null() => self.replies[op].clone(),
            "status" => json!({
                "node": "laptop", "id": "", "pid": 1, "version": "0", "addresses": [], "behind": 0,
                "warnings": [], "cursor": 40,
                "peers": [{
                    "name": "desk", "id": "", "online": true, "mine": true, "allowed": true,
                    "rtt_ms": 2.4, "backlog": 0,
                }],
            }),
            "agents" => self.agents.clone(),
            "needs" => {
                // The one approval of these tests is the stalled agent's.
                let agents = self.agents.as_array().unwrap().iter();
                let stalled =
                    agents.filter(|it| it["needs_you"] == true && self.approvals == json!([]));
                let list = |name| self.inbox[name].as_array().unwrap().iter();
                let notices = list("unread").filter(|it| it["kind"] == "notice");
                let stalled = Vec::from_iter(stalled);
                let mail = Vec::from_iter(list("to_answer").chain(notices));
                json!({
                    "approvals": self.approvals, "stalled": stalled, "requests": self.requests,
                    "mail": mail, "count": 2,
                })
            }
            "peek" => self.inbox.clone(),
            "channel_list" => {
                let commons = json!({
                    "name": "commons", "topic": "Everyone", "archived": false, "members": [],
                    "joined": true, "unread": self.unread,
                });
                [commons].into_iter().chain(self.channels.clone()).collect()
            }
            "channel_create" | "channel_readers" => json!({
                "name": request["channel"], "topic": "", "archived": false, "members": [],
                "joined": true, "unread": 0,
            }),
            "people" => self.people.clone(),
            "accept" => self.people[1].clone(),
            "retract" => json!({
                "out_of_reach": ["reviewer's own transcript and terminal", "backups made before now"],
            }),
            "task_list" => json!([
                task(1, "Reproduce the storm", "done", Some("tester")),
                task(2, "Add back-off to the retry loop", "claimed", Some("builder")),
                task(3, "Document the limits", "ready", None),
                task(4, "Release", "blocked", None),
            ]),
            "task_show" | "task_add" | "task_edit" => {
                task(2, "Add back-off to the retry loop", "claimed", Some("builder"))
            }
            "claims" => json!([
                { "resource": "src/retry.rs", "holder": "builder", "node": "laptop", "status": "confirmed", "you": false },
                { "resource": "deploy", "holder": "tester", "node": "desk", "status": "provisional", "you": false },
            ]),
            "log" if self.history > 0 => {
                let end = request["before"].as_str().map_or(self.history, |id| id.parse().unwrap());
                let post = |at| message(at, "post", "builder", "commons", &format!("post {at}."));
                (end.saturating_sub(number("last").unwrap())..end).map(post).collect()
            }
            "log" | "conversation" if request["before"].is_string() => json!([]),
            "log" | "search" => json!(self.posts),
            "conversation" => json!(self.direct),
            "send" | "ask" | "reply" | "resolve" | "review_submit" => sent,
            "run" => json!({ "name": request["name"], "node": "desk", "pid": 9, "notes": [] }),
            "invite" => json!({ "ticket": "tabmesh1ticket", "expires": 3600 }),
            "screen" => json!({ "text": "its last words\n" }),
            "find" => json!(41_999),
            "comment_add" => json!({
                "id": 5, "author": "operator", "place": { "path": "a.rs", "line": 1, "old": false },
                "quote": [], "text": "", "sent": false, "answers": [],
            }),
            "rows" => {
                let count = number("count").unwrap().min(self.lines);
                let from = number("from").unwrap_or(0).min(self.lines - count);
                let row = |line: usize| {
                    json!({
                        "spans": [
                            { "text": format!("{line:5} "), "role": "gutter" },
                            { "text": format!("let line = {line};"), "role": "plain" },
                        ],
                        "place": { "path": "a.rs", "line": line, "old": false },
                        "highlighted": false,
                    })
                };
                let rows = Vec::from_iter((from + 1..=from + count).map(row));
                json!({ "from": from, "total": self.lines, "revision": 0, "rows": rows })
            }
            "decide" => {
                let mut decision = self.approvals[0].clone();
                (decision["resolution"], decision["by"]) = ("allowed".into(), "operator".into());
                decision["decided_at"] = 0.into();
                decision
            }
            _ => json!({}),
        }
    }
}
