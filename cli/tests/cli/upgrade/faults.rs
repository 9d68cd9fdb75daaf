//! An upgrade that is killed, or short of disk. laptop's home has the most to lose: a log that was
//! never folded in, and mail and files that no other node has.

use std::{
    fs,
    process::{Child, Command},
};

use serde_json::Value;

use super::{
    answers,
    homes::{self, ALONE},
};
use crate::rig::{BIN, Node, until};

/// Every call by which an upgrade changes the disk. `?` passes over one that this processor lacks.
const CHANGES: [&str; 6] = [
    "pwrite64",
    "fsync",
    "fdatasync",
    "ftruncate",
    "?rename,?renameat,renameat2",
    "?unlink,?rmdir,unlinkat",
];

/// Runs a verb, and kills it on entering its `nth` call of one of `calls`. Only its first thread is
/// counted, which is the one that upgrades.
fn killed_at(node: &Node, calls: &str, nth: usize, verb: &[&str]) -> Child {
    let mut strace = Command::new("strace");
    strace.args(["-o", "trace", "-e", &format!("trace={calls}")]);
    strace.args(["-e", &format!("inject={calls}:signal=KILL:when={nth}"), BIN]).args(verb);
    let said = fs::File::create(node.folder.path().join("said")).unwrap();
    strace.env_clear().envs(node.env()).current_dir(node.folder.path()).stderr(said);
    strace.spawn().unwrap()
}

/// Returns whether the node was killed before it had finished the upgrade.
fn kill_upgrade(node: &Node, calls: &str, nth: usize) -> bool {
    let mut strace = killed_at(node, calls, nth, &["up", "--foreground"]);
    let is_done = || !node.home.join("state/blobs").exists();
    until("a kill, or the end of the upgrade", || {
        (is_done() || strace.try_wait().unwrap().is_some()).then_some(())
    });
    let was_killed = !is_done();
    if was_killed {
        let trace = fs::read_to_string(node.folder.path().join("trace")).unwrap();
        assert!(trace.contains("killed by SIGKILL"), "{calls} {nth}: {trace}");
    } else {
        node.ok(&["down"]);
    }
    strace.wait().unwrap();
    was_killed
}

/// Enough answers to show a loss, where asking for all would be slow.
fn summary(node: &Node) -> Vec<Value> {
    let questions: [&[&str]; 8] = [
        &["agents"],
        &["claims"],
        &["task", "list"],
        &["channel", "list"],
        &["store", "list"],
        &["file", "list"],
        &["persona", "list"],
        &["search", "only"],
    ];
    let mut answers = Vec::from_iter(questions.map(|args| node.json(args)));
    let files = homes::files(&node.home.join("state/attachments"));
    let mut files = Vec::from_iter(
        files.iter().map(|it| (it.file_name().unwrap().to_str(), it.metadata().unwrap().len())),
    );
    files.sort_unstable();
    answers.push(serde_json::json!(files));
    answers
}

fn assert_whole(laptop: &Node) {
    answers::assert_unchanged(laptop, "laptop");
    homes::assert_has_attachments(laptop);
    homes::assert_saves(laptop, "unsent_from_laptop");
    homes::assert_clean(laptop);
}

#[test]
#[ignore = "needs strace"]
fn killed_at_any_change_to_the_disk_a_home_opens_whole_at_the_next_start() {
    let whole = summary(&homes::alone("laptop"));
    for calls in CHANGES {
        // Pages are written by the hundred, and each of the other calls ends a step.
        let step = if calls == "pwrite64" { 61 } else { 1 };
        let kills = (1..).step_by(step).take_while(|&nth| {
            let laptop = homes::alone("laptop");
            let was_killed = kill_upgrade(&laptop, calls, nth);
            if was_killed {
                assert_eq!(summary(&laptop), whole, "{calls} {nth}");
                homes::assert_clean(&laptop);
            }
            was_killed
        });
        assert_ne!(kills.count(), 0, "{calls}");
    }
}

#[test]
#[ignore = "needs strace"]
fn killed_again_and_again_each_time_later_a_home_still_opens_whole() {
    let laptop = homes::alone("laptop");
    let attachments = laptop.home.join("state/attachments");
    for nth in (1..).take_while(|_| !attachments.exists()) {
        assert!(kill_upgrade(&laptop, "fsync", nth));
    }
    // The store is the new one by now, and these are among the attachments.
    for nth in 2..6 {
        assert!(kill_upgrade(&laptop, "fsync", nth));
    }
    assert_whole(&laptop);
}

#[test]
#[ignore = "needs strace"]
fn a_killed_restore_changes_nothing_and_its_copy_goes_at_the_next_start() {
    let node = Node::unstarted();
    homes::unpack(&node, "desk.backup");
    let id = node.json(&["up", "--name", "desk", "--bind", ALONE])["id"].clone();
    killed_at(&node, "pwrite64", 60, &["restore", "desk.backup"]).wait().unwrap();
    assert!(!homes::on_disk(&node, &homes::old_traces()).is_empty());
    assert_eq!(node.json(&["restart"])["id"], id);
    homes::assert_clean(&node);
}

/// A small disk under a home.
struct Disk<'a>(&'a Node);

impl<'a> Disk<'a> {
    fn under(node: &'a Node) -> Self {
        node.sh("mv home old; mkdir home; mount -t tmpfs -o size=16m,mode=700 small home");
        let disk = Self(node);
        node.sh("cp -a old/. home");
        disk
    }

    fn leave_free(&self, kibibytes: u32) {
        self.0.sh(&format!(
            "rm -f home/filler; ! cat /dev/zero >home/filler; truncate -s -{kibibytes}K home/filler"
        ));
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        self.0.run(&["down"]);
        self.0.sh("umount --lazy home");
    }
}

#[test]
#[ignore = "needs root"]
fn short_of_disk_an_upgrade_says_so_loses_nothing_and_works_once_there_is_room() {
    // Only laptop's log and its index are there already, and only desk must make them.
    for name in ["laptop", "desk"] {
        let node = homes::alone(name);
        let disk = Disk::under(&node);
        let refusals = (0..).map(|step| 8 * step * step).take_while(|&free| {
            disk.leave_free(free);
            let start = node.run(&["up"]);
            let says_so = ["free about", "has room"].iter().any(|it| start.stderr.contains(it));
            assert!(start.status == 0 || says_so, "with {free} KiB: {start}");
            assert!(!node.home.join("state/store.db.new").exists());
            start.status != 0
        });
        assert!(refusals.count() > 3);
        node.sh("rm home/filler");
        node.ok(&["restart"]);
        answers::assert_unchanged(&node, name);
        homes::assert_has_attachments(&node);
        homes::assert_clean(&node);
    }
}
