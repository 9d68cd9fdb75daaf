//! agorahub: one hub over SQLite, with its clients on the same host.

use std::{
    net::{Ipv4Addr, SocketAddr},
    process::Command,
    time::{Duration, Instant},
};

use quinn::rustls::crypto::ring;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tabmesh_chaos_tests::{Footprint, Host, Process};
use tokio::task::JoinSet;

use super::{Program, inner_pid};

pub const AGORA: Program = Program::PyPi("agora");

const PORT: u16 = 8765;
const URL: &str = "http://127.0.0.1:8765";
const ADMIN_KEY: &str = "bench";

/// What its harnesses run after each tool call.
pub const HOOK: [&str; 6] = ["hook", "--as", "reader", "--url", URL, "PostToolUse"];

pub struct Hub<'a> {
    host: &'a Host,
    server: Process,
}

impl<'a> Hub<'a> {
    /// With no limit on the rate of posts, and an agent named `reader`.
    pub fn start(host: &'a Host) -> Self {
        let mut up = AGORA.on(host, &["up", "--rate-per-minute", "1e9", "--notify-dir", ""]);
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, PORT));
        let server = host.serve(up.env("AGORA_ADMIN_KEY", ADMIN_KEY), address);
        host.output(&mut AGORA.on(host, &["whoami", "--as", "reader"])).ok();
        Self { host, server }
    }

    pub fn send(&self, text: &str) -> Command {
        AGORA.on(self.host, &["dm", "--as", "writer", "--to", "reader", text])
    }

    pub fn inbox(&self) -> String {
        self.host.output(&mut AGORA.on(self.host, &["inbox", "--as", "reader"])).ok()
    }

    pub fn footprint(&self) -> Footprint {
        self.host.footprint(inner_pid(&self.server)).expect("a running hub")
    }

    /// Registers agents, which puts them in `commons`, and returns their keys.
    pub fn enrol(&self, agents: usize) -> Vec<String> {
        self.over_http(async |client| {
            let mut keys = Vec::new();
            for number in 0..agents {
                let agent = json!({ "id": format!("poster{number}") });
                let request = client.post(format!("{URL}/agents")).json(&agent);
                let agent = answer(request, ADMIN_KEY).await;
                keys.push(agent["api_key"].as_str().expect("a key").into());
            }
            keys
        })
    }

    /// How long these agents take to post the bodies between them. Each keeps a connection open,
    /// and waits for one post to be stored before it makes the next.
    pub fn post(&self, keys: &[String], bodies: &[String]) -> Duration {
        self.over_http(async |client| {
            let (began, mut agents) = (Instant::now(), JoinSet::new());
            for (key, share) in keys.iter().zip(bodies.chunks(bodies.len().div_ceil(keys.len()))) {
                let (client, key, share) = (client.clone(), key.clone(), share.to_vec());
                agents.spawn(async move {
                    for body in share {
                        let request = client.post(format!("{URL}/channels/commons/messages"));
                        let stored = answer(request.json(&json!({ "body": body })), &key).await;
                        assert!(stored["body"] == body && stored["seq"].is_u64(), "{stored}");
                    }
                });
            }
            agents.join_all().await;
            began.elapsed()
        })
    }

    fn over_http<T: Send>(&self, work: impl AsyncFnOnce(Client) -> T + Send) -> T {
        // The client wants one even for plain HTTP. It fails if there is one already.
        #[allow(deprecated, reason = "it encrypts nothing")]
        let _ = ring::default_provider().install_default();
        let client = Client::builder().no_proxy().build().expect("a client");
        self.host.enter(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime").block_on(work(client))
        })
    }
}

async fn answer(request: RequestBuilder, key: &str) -> Value {
    let response = request.bearer_auth(key).send().await.expect("a running hub");
    response.error_for_status().expect("the hub's consent").json().await.expect("JSON")
}
