//! A node's answers, from a small mesh that a test may change.

use serde_json::{Value, json};
use tabmesh_protocol::Error;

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
    pub first_unread: Option<usize>,
    /// Of every panel.
    pub lines: usize,
    /// The op that fails.
    pub refused: &'static str,
    pub refusal: &'static str,
    /// In place of an error with that text.
    pub error: Option<Error>,
}

pub fn id(number: usize) -> String {
    format!("{number:012}")
}

/// Each is offered for a state that has its name.
pub fn offers(actions: &[&str]) -> Value {
    actions.iter().map(|&action| (action, json!({ "if_match": action }))).collect()
}

pub fn refusal(message: &str) -> Value {
    json!({ "refusal": { "code": "denied", "message": message, "hint": "ask them" } })
}

pub fn message(number: usize, kind: &str, from: &str, to: &str, body: &str) -> Value {
    let actions = offers(match (kind, to) {
        ("ask", "operator") => &["answer", "decline", "retract"],
        ("ask", _) => &["resolve", "retract"],
        ("post", _) | (_, "operator") => &["reply", "retract"],
        _ => &["retract"],
    });
    json!({
        "id": id(number), "kind": kind, "from": from, "to": to, "body": body, "delivery": "arrived",
        "sent_at": NOW - 300_000, "owed": kind == "ask", "retracted": false, "attachments": [],
        "actions": actions,
    })
}

pub fn agent(name: &str, node: &str, state: &str) -> Value {
    json!({
        "name": name, "node": node, "state": state, "pid": 7, "roles": [], "you": false,
        "unread": 0, "owes": 0,
    })
}

pub fn task(number: usize, title: &str, state: &str, holder: Option<&str>) -> Value {
    let actions = offers(match state {
        "ready" => &["edit", "delete", "take"],
        "claimed" => &["edit", "delete", "release"],
        "done" => &["edit", "delete", "reopen"],
        _ => &["edit", "delete"],
    });
    json!({
        "id": format!("{number}abcdefghjkm"), "title": title, "state": state, "holder": holder,
        "details": "Cap it at a minute.", "after": [], "ignored": [], "finished": [], "attachments": [],
        "actions": actions,
    })
}

/// With the usual offers for its state, under any that the test has set.
fn with_offers(agent: &Value) -> Value {
    let mut actions = match agent["state"].as_str() {
        Some("stopped") => vec!["start", "shell", "move"],
        _ => vec!["stop", "interrupt", "shell", "move"],
    };
    actions.extend(agent["held"].as_str().map(|_| "deliver"));
    actions.extend(agent["changes"].as_object().into_iter().flat_map(|_| ["diff", "land"]));
    let (mut agent, mut actions) = (agent.clone(), offers(&actions));
    actions["move"]["choices"] = json!([if agent["node"] == "desk" { "laptop" } else { "desk" }]);
    actions
        .as_object_mut()
        .unwrap()
        .extend(agent["actions"].as_object().cloned().unwrap_or_default());
    agent["actions"] = actions;
    agent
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
        (in_thread["re"], in_thread["mentions"]) = (id(21).into(), json!(["builder"]));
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
            first_unread: None,
            lines: 50_000,
            refused: "",
            refusal: "no",
            error: None,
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
            "agents" => self.agents.as_array().unwrap().iter().map(with_offers).collect(),
            "needs" => {
                // The one approval of these tests is the stalled agent's.
                let agents = self.agents.as_array().unwrap().iter();
                let stalled =
                    agents.filter(|it| it["needs_you"] == true && self.approvals == json!([]));
                let list = |name| self.inbox[name].as_array().unwrap().iter();
                let notices = list("unread").filter(|it| it["kind"] == "notice");
                let stalled = Vec::from_iter(stalled);
                let mail = Vec::from_iter(list("to_answer").chain(notices));
                let unlisted =
                    self.inbox["totals"]["to_answer"].as_u64().unwrap().saturating_sub(20);
                let listed =
                    [&self.approvals, &self.requests].map(|it| it.as_array().unwrap().len());
                let count = (listed[0] + listed[1] + stalled.len() + mail.len()) as u64 + unlisted;
                json!({
                    "approvals": self.approvals, "stalled": stalled, "requests": self.requests,
                    "mail": mail, "count": count,
                })
            }
            "peek" => self.inbox.clone(),
            "channel_list" => {
                let commons = json!({
                    "name": "commons", "topic": "Everyone", "archived": false, "members": [],
                    "joined": true, "unread": self.unread, "first_unread": self.first_unread.map(id),
                    "actions": offers(&["post"]),
                });
                [commons].into_iter().chain(self.channels.clone()).collect()
            }
            "channel_create" | "channel_readers" => json!({
                "name": request["channel"], "topic": "", "archived": false, "members": [],
                "joined": true, "unread": 0,
            }),
            "budgets" | "budget_set" => json!([]),
            "report" => json!({
                "since": NOW - 86_400_000, "until": NOW, "step": 900_000, "agents": [],
                "used": { "series": [] }, "tasks": [], "has_more_tasks": false, "offline": [],
                "needs": self.answer(&json!({ "op": "needs" })),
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
            "task_show" | "task_add" | "task_edit" | "task_next" | "task_finish"
            | "task_release" | "task_reopen" => {
                task(2, "Add back-off to the retry loop", "claimed", Some("builder"))
            }
            "claims" => json!([
                { "resource": "src/retry.rs", "holder": "builder", "node": "laptop", "status": "confirmed", "you": false,
                  "repository": "abc", "actions": offers(&["release"]) },
                { "resource": "deploy", "holder": "tester", "node": "desk", "status": "provisional", "you": false },
            ]),
            "log" if self.history > 0 => {
                let place = |field: &str| request[field].as_str().map(|id| id.parse().unwrap());
                let (last, end) =
                    (number("last").unwrap(), place("before").unwrap_or(self.history));
                let start = place("from").unwrap_or(end.saturating_sub(last));
                let post = |at| message(at, "post", "builder", "commons", &format!("post {at}."));
                (start..end.min(start + last)).map(post).collect()
            }
            "log" | "conversation" | "search" if request["before"].is_string() => json!([]),
            op @ ("log" | "conversation") if request["from"].is_string() => {
                let all = if op == "log" { &self.posts } else { &self.direct };
                all.iter().skip_while(|it| it["id"] != request["from"]).cloned().collect()
            }
            "show" => {
                let mut all = self.posts.iter().chain(&self.direct);
                all.find(|it| it["id"] == request["id"]).cloned().unwrap_or_default()
            }
            "release" => json!([]),
            "shell" => json!({ "name": "builder-shell", "node": "laptop", "pid": 9, "notes": [] }),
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
