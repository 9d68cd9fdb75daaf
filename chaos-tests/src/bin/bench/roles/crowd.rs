//! Clients that each keep a connection to the node, and wait for one message to be stored before
//! they make the next.

use std::{fs, path::Path, thread, time::SystemTime};

use tabmesh_chaos_tests::Host;
use tabmesh_protocol::{
    Client, Home,
    request::{Post, Send},
};

use super::Role;

/// Has them send the bodies between them, waking nobody, and returns when they began.
pub fn send(host: &Host, clients: usize, to: &str, bodies: &[String]) -> SystemTime {
    let path = host.path("bodies");
    fs::write(&path, bodies.join("\n")).expect("a file");
    let [program, args @ ..] = Role::Crowd { clients, to: to.into(), bodies: path }.command();
    serde_json::from_str(&host.output(host.program(program).args(args)).ok()).expect("a time")
}

pub fn play(clients: usize, to: &str, bodies: &Path) {
    let (home, bodies) = (Home::from_env().expect("a home"), fs::read_to_string(bodies));
    let bodies = Vec::from_iter(bodies.expect("a file").lines().map(String::from));
    let began = SystemTime::now();
    thread::scope(|scope| {
        for share in bodies.chunks(bodies.len().div_ceil(clients)) {
            let mut node = Client::connect(&home).expect("a running node");
            scope.spawn(move || {
                for body in share {
                    let text = body.clone();
                    let stored = match to.strip_prefix('#') {
                        Some(name) => {
                            node.call(Post { channel: name.into(), texts: vec![text] }).map(drop)
                        }
                        None => node
                            .call(Send { to: to.into(), text, fyi: true, ..Send::default() })
                            .map(drop),
                    };
                    stored.expect("a stored message");
                }
            });
        }
    });
    print!("{}", serde_json::to_string(&began).expect("JSON"));
}
