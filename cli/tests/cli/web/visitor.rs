//! A browser, as far as the server can tell.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};
use tungstenite::{WebSocket, client::IntoClientRequest};

use crate::rig::{Node, Running};

pub struct Response {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> &str {
        let mut lines = self.head.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// What a browser sends with each request. An empty header is left out.
#[derive(Clone, Default)]
pub struct Visitor {
    pub address: String,
    pub host: String,
    pub origin: String,
    pub cookie: String,
    pub key: String,
}

impl Visitor {
    /// One who knows only where the server is, and the path in the address that it printed.
    pub fn of(server: &Running) -> (Self, String) {
        let url = server.line();
        let rest = url.strip_prefix("http://").unwrap();
        let (address, path) = rest.split_at(rest.find('/').unwrap());
        (Self { address: address.into(), ..Self::default() }.calling_it(address), path.into())
    }

    /// As a proxy for `origin` passes a stranger on to `address`.
    pub fn through(origin: &str, address: &str) -> Self {
        let host = origin.strip_prefix("https://").unwrap().into();
        Self { address: address.into(), host, origin: origin.into(), ..Self::default() }
    }

    /// The same device, with its secrets, where `other` is.
    pub fn at(&self, other: &Self) -> Self {
        Self { cookie: self.cookie.clone(), key: self.key.clone(), ..other.clone() }
    }

    pub fn pair(&self, code: &str) -> Option<Self> {
        let answer = self.send("POST", "/api/pair", &json!({ "code": code }).to_string());
        let cookie = answer.header("set-cookie").split_once(';')?.0.into();
        Some(Self { cookie, key: answer.json()["ok"]["key"].as_str()?.into(), ..self.clone() })
    }

    pub fn calling_it(self, host: &str) -> Self {
        Self { host: host.into(), origin: format!("http://{host}"), ..self }
    }

    pub fn enter(self, path: &str) -> Self {
        let welcome = self.send("GET", path, "");
        Self {
            cookie: welcome.header("set-cookie").split(';').next().unwrap().into(),
            key: welcome.header("location").strip_prefix("/#key=").unwrap().into(),
            ..self
        }
    }

    fn headers(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let headers = [("host", &self.host), ("origin", &self.origin), ("cookie", &self.cookie)];
        headers.into_iter().filter(|(_, value)| !value.is_empty())
    }

    pub fn send(&self, method: &str, path: &str, body: &str) -> Response {
        self.send_with(method, path, "", body)
    }

    pub fn send_with(&self, method: &str, path: &str, more: &str, body: &str) -> Response {
        let headers: String =
            self.headers().map(|(name, it)| format!("{name}: {it}\r\n")).collect();
        let end = format!("connection: close\r\ncontent-length: {}\r\n\r\n", body.len());
        let (mut socket, mut text) = (TcpStream::connect(&self.address).unwrap(), String::new());
        let request = format!("{method} {path} HTTP/1.1\r\n{headers}{more}{end}{body}");
        socket.write_all(request.as_bytes()).unwrap();
        socket.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Response { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn post(&self, request: &Value) -> Response {
        self.send("POST", &format!("/api/call?key={}", self.key), &request.to_string())
    }

    pub fn call(&self, request: Value) -> Value {
        self.post(&request).json()
    }

    pub fn socket(&self, first: Value) -> Option<WebSocket<TcpStream>> {
        let url = format!("ws://{}/api/stream?key={}", self.address, self.key);
        let mut request = url.into_client_request().unwrap();
        for (name, value) in self.headers() {
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let connection = TcpStream::connect(&self.address).unwrap();
        let (mut socket, _) = tungstenite::client(request, connection).ok()?;
        socket.send(first.to_string().into()).unwrap();
        Some(socket)
    }

    /// Whether it may make a call, open a socket, and upload.
    pub fn reach(&self) -> [bool; 3] {
        let upload = format!("/api/attachments?name=a&key={}", self.key);
        [
            self.post(&json!({ "op": "status" })).status != 403,
            self.socket(json!({ "op": "events" })).is_some(),
            self.send("POST", &upload, "a").status != 403,
        ]
    }
}

pub fn hear(socket: &mut WebSocket<TcpStream>) -> Value {
    serde_json::from_str(socket.read().unwrap().to_text().unwrap()).unwrap()
}

pub fn visit(node: &Node) -> (Running, Visitor) {
    let server = node.spawn(&["web"]);
    let (stranger, path) = Visitor::of(&server);
    (server, stranger.enter(&path))
}
