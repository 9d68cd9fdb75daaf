//! Requests as a client other than the command line makes them.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
};

use serde_json::{Value, json};
use tabmesh_protocol::{Client, Home};

use super::Node;

impl Node {
    /// Makes a request that asks for actions, and leaves its answer unread.
    pub fn begin(&self, mut request: Value) -> BufReader<UnixStream> {
        (request["v"], request["actions"]) = (json!(1), json!(true));
        let mut stream = Client::connect(&Home::at(&self.home)).unwrap().into_stream();
        writeln!(stream.get_mut(), "{request}").unwrap();
        stream
    }

    /// The first line of the answer.
    pub fn request(&self, request: Value) -> Value {
        serde_json::from_str(&self.begin(request).lines().next().unwrap().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn reply(&self, request: Value) -> Value {
        let line = self.request(request);
        line.get("ok").unwrap_or_else(|| panic!("{line}")).clone()
    }

    /// The code of the error.
    pub fn denial(&self, request: Value) -> Value {
        self.request(request)["error"]["code"].clone()
    }

    pub fn posts(&self, mut request: Value) -> Vec<Value> {
        (request["op"], request["channel"]) = (json!("log"), json!("commons"));
        let lines = self.begin(request).lines();
        let lines = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        lines.map_while(|line| line.get("item").cloned()).collect()
    }
}

/// The actions that an item allows.
pub fn allowed(item: &Value) -> Vec<&str> {
    let offers = item["actions"].as_object().into_iter().flatten();
    let allowed = offers.filter(|(_, it)| it["refusal"].is_null()).map(|(action, _)| &**action);
    std::collections::BTreeSet::from_iter(allowed).into_iter().collect()
}

/// `request`, for the state in which `item` offered `action`.
#[track_caller]
pub fn as_offered(item: &Value, action: &str, mut request: Value) -> Value {
    request["if_match"] = item["actions"][action]["if_match"].as_str().expect("an offer").into();
    request
}
