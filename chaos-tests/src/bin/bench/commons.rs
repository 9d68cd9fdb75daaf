//! Filling the channel that everyone is in, and seeing that another host has it all.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use tabmesh_chaos_tests::Host;
use tabmesh_protocol::{limits, reply::Message};

use crate::{prose::Prose, timing};

/// Bytes in each post.
pub const BODY: usize = 200;

/// Each begins with a word that no other post has.
pub fn bodies(count: usize) -> Vec<String> {
    let (mut prose, first) = (Prose::new(), u64::from(rand::random::<u32>()) << 8);
    Vec::from_iter((first..).take(count).map(|number| prose.line(&format!("{number:010x}"), BODY)))
}

/// Runs `post --lines`, and returns when it was started and how long it ran.
pub fn post_lines(host: &Host, bodies: &[String]) -> (SystemTime, Duration) {
    let path = host.path("lines");
    fs::write(&path, bodies.join("\n")).expect("a file");
    let lines = File::open(&path).expect("a file");
    // Or the first commit would wait for it.
    lines.sync_all().expect("a disk");
    timing::run(host, host.verb(&["post", "commons", "--lines"]).stdin(lines))
}

/// The bodies of the last posts that a host has.
pub fn latest(host: &Host, count: usize) -> Vec<String> {
    let posts = host.json::<Vec<Message>>(&["log", "commons", "--last", &count.to_string()]);
    Vec::from_iter(posts.into_iter().map(|post| post.body))
}

/// When the reader was first seen to have the last post that the writer has.
pub fn caught_up(reader: &Host, writer: &Host) -> SystemTime {
    let last = latest(writer, 1);
    timing::moment_of(|| latest(reader, 1) == last)
}

/// The host's log ends with these, as far back as a log goes, and a search finds the first and
/// the last of them.
pub fn check(host: &Host, bodies: &[String]) {
    let mut expected = Vec::from_iter(bodies.iter().rev().take(limits::LOG).cloned());
    let mut found = latest(host, expected.len());
    expected.sort_unstable();
    found.sort_unstable();
    assert!(found == expected, "{} lacks some of {} posts", host.name, bodies.len());
    for body in [bodies.first(), bodies.last()].into_iter().flatten() {
        let word = body.split(' ').next().unwrap_or_default();
        let hits = host.json::<Vec<Message>>(&["search", word]);
        assert!(hits.iter().any(|hit| hit.body == *body), "{} cannot find {word}", host.name);
    }
}
