//! Clients and peers that send too much or read too little, against a node that would die
//! if it kept what they sent.

#![cfg(target_os = "linux")]

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    thread,
};

use bytes::Bytes;
use rand::{Rng, SeedableRng, rngs::StdRng};
use tabmesh_chaos_tests::{Host, agent::FakeAgent, tabmesh, until, until_true};
use tabmesh_net::{Event, MAX_FRAME};
use tabmesh_protocol::{Client, Code, Line, limits, request, socket};
use tokio::io::AsyncWriteExt;

use crate::guest::Guest;

const MEMORY_CAP_MEBIBYTES: usize = 192;

struct Capped {
    host: Host,
    agent: FakeAgent,
    pid: u32,
}

impl Capped {
    fn start() -> Self {
        let host = Host::loopback("desk");
        let agent = host.agent("reviewer");
        host.sh(&format!("ulimit -d {}; exec {:?} restart", MEMORY_CAP_MEBIBYTES << 10, tabmesh()));
        Self { pid: host.status().pid, host, agent }
    }

    fn connect(&self) -> UnixStream {
        socket::connect(&self.host.home().node_socket()).unwrap()
    }

    /// The same process still carries mail.
    #[track_caller]
    fn assert_serves(&self, text: &str) {
        self.host.send("reviewer", text);
        self.agent.await_letter(text);
        assert_eq!(self.host.status().pid, self.pid);
    }
}

/// The code of the error with which the node answers.
fn refusal(connection: &UnixStream) -> Option<Code> {
    let line = BufReader::new(connection).lines().next()?.ok()?;
    let Line::<serde_json::Value>::Error(error) = serde_json::from_str(&line).ok()? else {
        return None;
    };
    Some(error.code)
}

#[test]
fn input_at_each_limit_is_taken_and_one_more_is_refused() {
    let node = Capped::start();
    let mut client = Client::connect(node.host.home()).unwrap();
    // Each of these bytes is six in JSON.
    let mut send = |length| {
        let (to, text) = ("operator".into(), "\u{1}".repeat(length));
        client.call(request::Send { to, text, ..Default::default() })
    };
    assert_eq!(send(limits::BODY + 1).unwrap_err().code, Code::TooLarge);
    assert_eq!(node.host.show(send(limits::BODY).unwrap().id).body.len(), limits::BODY);

    let name = "n".repeat(limits::NAME + 1);
    node.host.ok(&["run", &name[1..], "--detach", "--", "cat"]);
    assert_eq!(node.host.refusal(&["run", &name, "--detach", "--", "cat"]).code, Code::TooLarge);
    node.assert_serves("after the limits");
}

#[test]
fn sixty_requests_that_never_end_are_each_refused() {
    let node = Capped::start();
    let endless = vec![b'x'; 2 * limits::LINE];
    thread::scope(|scope| {
        for _ in 0..60 {
            scope.spawn(|| {
                let mut connection = node.connect();
                assert!(connection.write_all(&endless).is_err());
                assert_eq!(refusal(&connection), Some(Code::TooLarge));
            });
        }
        node.assert_serves("during the flood");
    });
}

#[test]
fn clients_that_ask_for_much_and_never_read_hold_up_nobody() {
    let node = Capped::start();
    let mut client = Client::connect(node.host.home()).unwrap();
    for _ in 0..8 {
        let (channel, texts) = ("commons".into(), vec!["x".repeat(limits::BODY)]);
        client.call(request::Post { channel, texts }).unwrap();
    }
    let request = "{\"v\":1,\"op\":\"log\",\"channel\":\"commons\"}\n".repeat(100);
    let idlers = Vec::from_iter((0..40).map(|_| node.connect()));
    idlers.iter().for_each(|mut idler| idler.write_all(request.as_bytes()).unwrap());
    node.assert_serves("past the idlers");
}

#[test]
fn clients_past_the_limit_are_told_so_until_some_have_gone() {
    let node = Capped::start();
    // Only an answer shows that a client has a place. One that has just left may still hold its own.
    let admitted = || {
        let mut client = Client::connect(node.host.home()).unwrap();
        client.call(request::Status {}).map(|_| client)
    };
    let crowd = Vec::from_iter((0..512).map(|_| until("a place", || admitted().ok())));
    let mut late = node.connect();
    late.write_all(b"{\"v\":1,\"op\":\"status\"}\n").unwrap();
    assert_eq!(refusal(&late), Some(Code::TooLarge));
    drop(crowd);
    until_true("room", || node.host.run(&["status"]).status == Some(0));
    node.assert_serves("after the crowd");
}

#[test]
fn a_member_that_floods_the_link_with_noise_holds_up_nobody() {
    let node = Capped::start();
    let mut guest = Guest::dialling(&node.host);
    guest.join();
    let mut noise = vec![0; MAX_FRAME];
    StdRng::seed_from_u64(1).fill_bytes(&mut noise);
    let noise = Bytes::from(noise);

    // Streams that open a request and never finish it.
    let _streams = Vec::from_iter((0..60).map(|_| {
        guest.runtime.block_on(async {
            let mut stream = guest.net.open(guest.host).await.unwrap();
            stream.write_all(&[b'x'; 100 << 10]).await.unwrap();
            stream
        })
    }));
    for at in 0..50_000 {
        // The first bytes choose the kind of frame, so small ones get past the outer decoder.
        let kinds = [at as u8 % 5, at as u8 % 4];
        guest.net.send(guest.host, [&kinds, &noise[at..at + at % 200]].concat().into());
    }
    (0..6).for_each(|_| guest.net.send(guest.host, noise.clone()));
    node.assert_serves("during the flood");

    // Frames are handled in order, so a greeting that shows has come after all of them.
    // It is a run, a version, and zeros for whatever else a greeting holds.
    guest.net.send(guest.host, [&b"\x00\x01\x04last"[..], &[0; 32]].concat().into());
    until("the flood to be read", || {
        node.host.status().peers.pop()?.version.filter(|version| version == "last")
    });
    node.assert_serves("after the flood");
}

#[test]
fn a_member_that_never_reads_loses_its_link_and_holds_up_nobody() {
    let node = Capped::start();
    let mut guest = Guest::dialling(&node.host);
    guest.join();
    let mut client = Client::connect(node.host.home()).unwrap();

    for _ in 0..MEMORY_CAP_MEBIBYTES {
        let (channel, texts) = ("commons".into(), vec!["x".repeat(limits::BODY)]);
        client.call(request::Post { channel, texts }).unwrap();
    }
    node.assert_serves("past the idler");

    while !matches!(guest.event(), Event::Down(_)) {}
}
