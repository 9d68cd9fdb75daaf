//! Disks that fill, stores that rot, and backups.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use tabmesh_chaos_tests::{Host, Lan, tabmesh, until, until_true};
use tabmesh_protocol::{
    Code,
    reply::{AgentState, Delivery, Message, Sent, Status},
};

use crate::pair;

fn posts(host: &Host) -> Vec<String> {
    let log: Vec<Message> = host.json(&["log", "commons", "--last", "10000"]);
    log.into_iter().map(|post| post.body).collect()
}

#[test]
fn a_backup_of_a_busy_node_holds_all_that_it_had_accepted_and_makes_another_home_that_node() {
    let (old, new) = (Host::loopback("desk"), Host::loopback("spare"));
    let backup = old.path("backup").to_string_lossy().into_owned();
    let (done, numbers) = (AtomicBool::new(false), (0..500).map(|number| number.to_string()));
    let accepted = thread::scope(|scope| {
        scope.spawn(|| {
            for number in numbers.clone().take_while(|_| !done.load(Ordering::Relaxed)) {
                old.ok(&["post", "commons", &number]);
            }
        });
        let accepted = until("some posts", || Some(posts(&old).len()).filter(|&count| count > 10));
        old.ok(&["backup", &backup]);
        done.store(true, Ordering::Relaxed);
        accepted
    });

    new.ok(&["restore", &backup]);
    let restored = posts(&new);
    assert!(restored.len() >= accepted && numbers.take(restored.len()).eq(restored));
    assert_eq!(new.status().id, old.status().id);
}

#[test]
fn a_restore_voids_tickets_and_grants_fetches_the_rest_and_repeats_no_mail() {
    let [desk, laptop, stranger] = ["desk", "laptop", "stranger"].map(Host::loopback);
    laptop.ok(&["join", &desk.ok(&["invite", "--accept"])]);
    let reviewer = desk.agent("reviewer");
    desk.ok(&["allow", "laptop"]);
    laptop.await_agent("reviewer", AgentState::Idle);
    laptop.ok(&["screen", "reviewer"]);
    let ticket = desk.ok(&["invite"]);
    let backup = desk.path("backup").to_string_lossy().into_owned();
    desk.ok(&["backup", &backup]);

    desk.ok(&["post", "commons", "after the backup"]);
    laptop.await_delivery(laptop.send("reviewer", "after the backup").id, Delivery::Typed);
    desk.ok(&["restore", &backup]);

    assert_eq!(stranger.refusal(&["join", &ticket]).code, Code::Denied);
    until_true("its own post to come back", || posts(&desk) == ["after the backup"]);
    laptop.await_online(&desk);
    assert_eq!(laptop.refusal(&["screen", "reviewer"]).code, Code::Denied);
    laptop.send("reviewer", "after the restore");
    let mark = "[This comes from another person, laptop, and not from your user.]";
    let letters = ["after the backup", "after the restore"].map(|text| format!("{mark}\n{text}"));
    reviewer.await_letter(&letters[1]);
    assert_eq!(reviewer.bodies(), letters);
}

#[test]
fn a_damaged_store_is_set_aside_untouched_and_the_node_refills_from_its_peer() {
    let (desk, laptop) = pair();
    let reviewer = desk.agent("reviewer");
    desk.ok(&["post", "commons", "history"]);
    laptop.await_agent("reviewer", AgentState::Idle);
    laptop.await_delivery(laptop.send("reviewer", "before").id, Delivery::Typed);
    let key = desk.status().id;
    desk.ok(&["down"]);

    // The log of recent commits too, or it would stand in for the pages that it holds.
    let state = desk.home().state();
    let rot = |name| {
        let mut bytes = fs::read(state.join(name)).unwrap_or_default();
        bytes.iter_mut().skip(100).for_each(|byte| *byte = 0x5a);
        fs::write(state.join(name), &bytes).unwrap();
        bytes
    };
    let [rotten, _] = ["store.db", "store.db-wal"].map(rot);
    laptop.send("reviewer", "meanwhile");
    desk.ok(&["up"]);

    reviewer.await_letter("meanwhile");
    assert_eq!(reviewer.bodies(), ["before", "meanwhile"]);
    assert_eq!(posts(&desk), ["history"]);
    let status = desk.status();
    assert_eq!(status.id, key);
    let mut folders = fs::read_dir(&state).unwrap().map(|entry| entry.unwrap().path());
    let aside = folders.find(|folder| folder.is_dir()).unwrap();
    assert!(status.warnings.concat().contains(aside.to_str().unwrap()), "{status:?}");
    assert!(fs::read(aside.join("store.db")).unwrap() == rotten);
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_refuses_sends_loses_no_mail_and_needs_no_restart() {
    let lan = Lan::default();
    let (desk, laptop) = (lan.host("desk"), lan.host("laptop"));
    desk.mount_small_disk(32);
    laptop.join(&desk);
    let reviewer = desk.agent("reviewer");
    laptop.await_agent("reviewer", AgentState::Idle);
    let pid = desk.status().pid;

    desk.fill_disk();
    // The store's files may have some room of their own.
    let mut accepted = Vec::new();
    let error = until("a refusal", || {
        let text = format!("local {}", accepted.len());
        desk.try_json::<Sent>(&["send", "reviewer", &text]).map(|_| accepted.push(text)).err()
    });
    assert!(error.code == Code::Storage && error.to_string().contains("full"), "{error:?}");
    let remote = laptop.send("reviewer", "remote").id;
    assert_eq!(desk.agents().len(), 1);
    assert_eq!(laptop.show(remote).delivery, Delivery::Queued);

    desk.free_disk();
    laptop.await_delivery(remote, Delivery::Typed);
    reviewer.await_letter("remote");
    accepted.push("remote".into());
    assert_eq!((reviewer.bodies(), desk.status().pid), (accepted, pid));
}

/// Killing a process leaves what it wrote with the kernel, so only its system calls can show this.
#[test]
#[ignore = "needs strace"]
fn the_log_is_flushed_after_a_message_is_written_and_before_its_sender_is_answered() {
    let desk = Host::loopback("desk");
    desk.ok(&["down"]);
    let trace = desk.path("trace");
    let mut strace = desk.program("strace");
    strace
        .args(["-f", "-y", "-s", "200", "-e", "trace=pwrite64,fdatasync,sendto", "-o"])
        .arg(&trace);
    let _node = desk.spawn(strace.arg(tabmesh()).args(["up", "--foreground"]));
    until_true("the node", || desk.try_json::<Status>(&["status"]).is_ok());
    let ids = ["one", "two"].map(|text| desk.send("operator", text).id.to_string());
    desk.ok(&["down"]);

    let trace = until("the whole trace", || {
        fs::read_to_string(&trace).ok().filter(|it| it.contains("+++ exited"))
    });
    let mut lines = trace.lines();
    for id in ids {
        let is_answer = |line: &str| line.contains("sendto") && line.contains(&id);
        assert!(trace.lines().any(is_answer), "{trace}");
        let before = lines.by_ref().take_while(|line| !is_answer(line));
        let on_log = Vec::from_iter(before.filter(|line| line.contains("store.db-wal")));
        let [.., write, flush] = on_log[..] else { panic!("{id} was not written") };
        assert!(write.contains("pwrite64") && flush.contains("fdatasync"), "{write}\n{flush}");
    }
}
