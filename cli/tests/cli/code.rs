//! How much travels with `--code`, and from which kinds of clone.

use std::collections::BTreeMap;

use crate::rig::Node;

const MEGABYTE: &str = "head -c 1000000 /dev/urandom";

/// The bytes of each distinct attachment that has been sent.
#[derive(Default)]
struct Sent(BTreeMap<String, u64>);

impl Sent {
    /// The message's id, and the bytes that it adds.
    fn ask(&mut self, node: &Node, folder: &str, to: &str) -> (String, u64) {
        let (id, before) =
            (node.id_in(folder, &format!("ask {to} Good? --code")), self.0.values().sum::<u64>());
        for bundle in node.json(&["show", &id])["attachments"].as_array().unwrap() {
            self.0.insert(bundle["sealed"]["hash"].to_string(), bundle["size"].as_u64().unwrap());
        }
        (id, self.0.values().sum::<u64>() - before)
    }
}

fn has_the_same(desk: &Node, id: &str, laptop: &Node, folder: &str) {
    let files =
        "git rev-parse HEAD; find . -name .git -prune -o -type f -print | sort | xargs cksum";
    let tree = desk.await_json(&["checkout", id], |_| true);
    assert_eq!(
        desk.try_in(tree["path"].as_str().unwrap(), files).ok(),
        laptop.try_in(folder, files).ok()
    );
}

#[test]
fn two_branches_in_turn_and_an_unchanged_file_are_each_stored_once() {
    let (desk, laptop) = Node::pair(&[]);
    laptop.repository();
    laptop.in_repo(&format!(
        "{MEGABYTE} > big; git add big; git commit -qm big
        for branch in a b; do git checkout -qb $branch main
            for n in $(seq 25); do echo $n > $branch; git add .; git commit -qm $n; done
        done; {MEGABYTE} > untracked; for n in $(seq 100); do head -c 2000 /dev/urandom > small-$n; done"
    ));
    let (mut sent, mut added, mut last) = (Sent::default(), Vec::new(), String::new());
    for (round, branch) in ["a", "b"].repeat(7).into_iter().enumerate() {
        laptop.in_repo(&format!(
            "git checkout -q {branch}; git commit -qm more --allow-empty; echo {round} > edited"
        ));
        let (id, bytes) = sent.ask(&laptop, "repo", "operator@desk");
        (last, _) = (id, added.push(bytes));
    }
    assert!(
        added[0] < 2_300_000 && added[1] < 250_000 && added[2..].iter().all(|&it| it < 20_000),
        "{added:?}"
    );
    has_the_same(&desk, &last, &laptop, "repo");
}

#[test]
fn a_long_chain_of_history_is_packed_afresh_and_stays_whole() {
    let (desk, laptop) = Node::pair(&[]);
    laptop.repository();
    laptop.in_repo(&format!("{MEGABYTE} > big; git add big; git commit -qm big"));
    let (mut sent, mut last) = (Sent::default(), String::new());
    for round in 0..24 {
        laptop.in_repo(&format!("echo {round} > n; git add n; git commit -qm {round}"));
        let (id, bytes) = sent.ask(&laptop, "repo", "operator@desk");
        assert!(round == 0 || bytes < 20_000, "{round}: {bytes}");
        assert!(laptop.json(&["show", &id])["attachments"].as_array().unwrap().len() <= 11);
        last = id;
    }
    has_the_same(&desk, &last, &laptop, "repo");
}

#[test]
fn a_reader_with_a_clone_is_sent_no_history_and_fetches_it_if_the_clone_has_gone() {
    let (desk, laptop) = Node::pair(&[]);
    laptop.repository();
    laptop.in_repo(&format!("{MEGABYTE} > big; git add big; git commit -qm big"));
    desk.sh(&format!("git clone -q {}/repo", laptop.folder.path().display()));
    desk.in_repo("tabmesh agents");
    laptop.in_repo("echo two >> src/a.rs; git commit -qam two; echo three >> src/a.rs");
    let mut sent = Sent::default();
    let (first, bytes) = sent.ask(&laptop, "repo", "operator@desk");
    assert!(bytes < 2_000, "{bytes}");

    desk.ok(&["down"]);
    laptop.await_alone();
    laptop.in_repo("echo four >> src/a.rs");
    let (second, bytes) = sent.ask(&laptop, "repo", "operator@desk");
    assert!(bytes < 2_000, "what it had is remembered while it is away: {bytes}");
    desk.sh("rm -rf repo");
    has_the_same(&desk, &second, &laptop, "repo");
    desk.json(&["checkout", &first]);
}

#[test]
fn partial_and_shallow_clones_send_code_without_their_remote() {
    let (desk, laptop) = Node::pair(&[]);
    laptop.repository();
    laptop.in_repo("for n in 2 3; do echo $n >> src/a.rs; git commit -qam $n; done; git config uploadpack.allowFilter true");
    desk.sh(&format!("git clone -q {}/repo", laptop.folder.path().display()));
    laptop.sh(r#"git clone -q --filter=blob:none "file://$PWD/repo" partial; git clone -q --depth 1 "file://$PWD/repo" shallow; rm -rf repo"#);
    let ids = ["partial", "shallow"].map(|clone| {
        laptop
            .try_in(
                clone,
                &format!("echo new > {clone}; git add .; git commit -qm new; echo more >> {clone}"),
            )
            .ok();
        let id = laptop.id_in(clone, "ask operator@desk Good? --code");
        has_the_same(&desk, &id, &laptop, clone);
        id
    });
    for id in ids {
        desk.in_repo(&format!("tabmesh apply {id}"));
    }
    assert_eq!(
        desk.in_repo(
            "cat partial shallow; git rev-parse --is-shallow-repository; git fsck --no-dangling"
        ),
        "new\nmore\nnew\nmore\nfalse\n"
    );
}
