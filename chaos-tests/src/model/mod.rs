//! A model server on a host's loopback, whose script is the test itself: each request waits
//! until the test has heard it and said what the model does.

mod anthropic;
mod chat;
mod gemini;
mod limit;
mod openai;
mod tally;

use std::{
    io::BufReader,
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use self::tally::Tally;
pub use self::tally::{Served, Tokens};
use crate::{Host, PATIENCE, until_true};

/// One vendor's API.
struct Dialect {
    /// How the path of its requests ends.
    path: &'static str,
    /// The request's field that lists the conversation.
    conversation: &'static str,
    is_models_own: fn(item: &Value) -> bool,
    /// The server-sent events of a whole reply.
    events: fn(request: &Value, &Act, Tokens) -> Vec<Value>,
}

const DIALECTS: &[Dialect] =
    &[anthropic::MESSAGES, chat::COMPLETIONS, gemini::CONTENT, openai::RESPONSES];

/// What Codex and the native agent say when they want a summary, for which they offer no tools.
const COMPACTING: [&str; 2] = ["CHECKPOINT COMPACTION", "must go on from your summary"];

enum Act<'a> {
    Say(&'a str),
    /// Calls one of tabmesh's MCP tools.
    Call(&'a str, Value),
    /// Calls one of the harness's own.
    Use(&'a str, Value),
}

pub struct Model {
    pub url: String,
    server: Arc<Server>,
    turns: mpsc::Receiver<Turn>,
    tally: Tally,
}

impl Model {
    pub fn on(host: &Host) -> Self {
        let listener = host.enter(|| TcpListener::bind("127.0.0.1:0")).expect("a port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let server = Arc::new(Server::from_listener(listener, None).expect("a server"));
        let ((heard, turns), serving) = (mpsc::channel(), server.clone());
        let tally = Tally::default();
        let counting = tally.clone();
        thread::spawn(move || {
            let mut turns = serving.incoming_requests().filter_map(|it| Turn::of(it, &counting));
            turns.try_for_each(|turn| heard.send(turn).ok())
        });
        Self { url, server, turns, tally }
    }

    /// The tokens of all its replies. A title has none, since harnesses keep no count of those.
    pub fn served(&self) -> Served {
        self.tally.served()
    }

    /// From now on, each reply says that so much of a five-hour quota is used. Returns when that is
    /// reset, in milliseconds since the Unix epoch.
    pub fn has_used_of_quota(&self, percent: u32) -> u64 {
        let resets_at = tabmesh_protocol::now() / 1_000 + 3_600;
        self.tally.set_quota(percent, resets_at);
        resets_at * 1_000
    }

    /// Answers any request that waits.
    pub fn says_if_asked(&self, text: &str) {
        self.turns.try_iter().for_each(|turn| turn.says(text));
    }

    /// The next request, if one comes in time.
    pub fn next(&self, patience: Duration) -> Option<Turn> {
        self.turns.recv_timeout(patience).ok()
    }

    /// Refuses the request that brings this text, and its repeats, until the harness has given up.
    #[track_caller]
    pub fn fails_on(&self, text: &str, has_given_up: impl Fn() -> bool) {
        self.hears(text).fails();
        until_true("the harness to give up", || {
            self.turns.try_iter().for_each(Turn::fails);
            has_given_up()
        });
    }

    /// Waits for the harness's next request, which must bring this text.
    #[track_caller]
    pub fn hears(&self, text: &str) -> Turn {
        let Ok(turn) = self.turns.recv_timeout(PATIENCE) else {
            panic!("the model was never sent {text:?}")
        };
        assert!(turn.text.contains(text), "the model expected {text:?} in:\n{}", turn.text);
        turn
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// A request that waits for the model. The harness is working for as long as this is held.
#[must_use = "the harness waits for an answer"]
pub struct Turn {
    /// What is new since the model last spoke: prompts, tool results and hooks' context.
    pub text: String,
    pub body: Value,
    /// When its head reached the server.
    pub at: SystemTime,
    /// What the reply will say that it has used.
    pub tokens: Tokens,
    tally: Tally,
    dialect: &'static Dialect,
    request: Request,
}

impl Turn {
    pub fn says(self, text: &str) {
        self.answer(&Act::Say(text));
    }

    pub fn calls(self, tool: &str, arguments: Value) {
        self.answer(&Act::Call(tool, arguments));
    }

    pub fn uses(self, (tool, arguments): (&str, Value)) {
        self.answer(&Act::Use(tool, arguments));
    }

    pub fn fails(self) {
        self.fails_with(400, "scripted failure");
    }

    pub fn fails_with(self, status: u16, message: &str) {
        let error = json!({ "type": "invalid_request_error", "code": status, "message": message });
        let body = Response::from_string(json!({ "type": "error", "error": error }).to_string());
        let kind = Header::from_bytes("content-type", "application/json").expect("a header");
        let _ = self.request.respond(body.with_header(kind).with_status_code(status));
    }

    /// Its path and query.
    pub fn url(&self) -> &str {
        self.request.url()
    }

    pub fn header(&self, name: &'static str) -> Option<&str> {
        let mut headers = self.request.headers().iter();
        headers.find(|header| header.field.equiv(name)).map(|header| header.value.as_str())
    }

    /// Whether the text is anywhere in the request: instructions and earlier turns too.
    pub fn knows(&self, text: &str) -> bool {
        strings(&self.body).iter().any(|known| known.contains(text))
    }

    /// How often the conversation holds the text.
    pub fn count(&self, text: &str) -> usize {
        strings(&self.body[self.dialect.conversation])
            .iter()
            .map(|it| it.matches(text).count())
            .sum()
    }

    /// Deals with whatever is not a step of the conversation.
    fn of(mut request: Request, tally: &Tally) -> Option<Self> {
        let at = SystemTime::now();
        let body: Value =
            serde_json::from_reader(BufReader::new(request.as_reader())).unwrap_or_default();
        let path = request.url().split('?').next().unwrap_or_default();
        // Gemini CLI asks for a summary in this way, and takes a 404 for a missing model.
        if path.ends_with(":generateContent") {
            let summary =
                (gemini::CONTENT.events)(&body, &Act::Say("Work was done."), Tokens::default())
                    .remove(0);
            let _ = request.respond(Response::from_string(summary.to_string()));
            return None;
        }
        let Some(dialect) = DIALECTS.iter().find(|dialect| path.ends_with(dialect.path)) else {
            let _ =
                request.respond(Response::from_string(json!({}).to_string()).with_status_code(404));
            return None;
        };
        let items = body[dialect.conversation].as_array().map_or(&[][..], Vec::as_slice);
        let fresh = items.rsplit(dialect.is_models_own).next().unwrap_or_default();
        let text = fresh.iter().flat_map(strings).collect::<Vec<_>>().join("\n");
        let (tokens, tally) = (tally.next(), tally.clone());
        let mut turn = Self { text, body, at, tokens, tally, dialect, request };
        // A harness offers no tools when it only wants a title for the conversation, and Grok one.
        let tools = &turn.body["tools"];
        if tools.as_array().is_none_or(Vec::is_empty)
            || tools[0]["function"]["name"] == "session_title"
        {
            if !COMPACTING.iter().any(|words| turn.knows(words)) {
                turn.tokens = Tokens::default();
            }
            turn.says("Untitled");
            return None;
        }
        Some(turn)
    }

    fn answer(self, act: &Act) {
        let events = (self.dialect.events)(&self.body, act, self.tokens);
        // Gemini's API has the model in the path.
        let in_path = || self.url().split(':').next()?.rsplit('/').next();
        self.tally
            .add(self.body["model"].as_str().or_else(in_path).unwrap_or_default(), self.tokens);
        let frame = |event: &Value| {
            let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
            let data = event.as_str().map_or_else(|| event.to_string(), Into::into);
            format!("{}data: {data}\n\n", name.unwrap_or_default())
        };
        let kind = Header::from_bytes("content-type", "text/event-stream").expect("a header");
        let mut stream = Response::from_string(events.iter().map(frame).collect::<String>());
        for (name, value) in self.tally.quota_headers() {
            stream.add_header(Header::from_bytes(name, value).expect("a header"));
        }
        // The harness may have been interrupted.
        let _ = self.request.respond(stream.with_header(kind));
    }
}

/// The name under which a request offers one of tabmesh's tools. Claude Code leaves them out of its
/// list until they are first used.
fn offered(request: &Value, tool: &str) -> String {
    let names = strings(&request["tools"]);
    let prefixed = ["mcp_tabmesh_", "tabmesh_", "tabmesh-"].map(|prefix| format!("{prefix}{tool}"));
    // The native agent has no prefix, but on the one name that it has itself.
    let plain = names.contains(&"mesh_read").then(|| tool.to_owned());
    let found = prefixed.into_iter().find(|name| names.contains(&&**name)).or(plain);
    found.unwrap_or_else(|| format!("mcp__tabmesh__{tool}"))
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn fresh_id(prefix: &str) -> String {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{:016}", ISSUED.fetch_add(1, Ordering::Relaxed))
}
