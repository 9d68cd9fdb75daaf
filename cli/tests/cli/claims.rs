use crate::rig::{Node, assert_has, snapshot};

#[test]
fn a_folder_conflicts_with_what_is_under_it_in_every_clone_and_paths_come_all_or_none() {
    let (desk, laptop) = Node::pair(&[]);
    desk.repository();
    laptop.repository();
    laptop.mute("builder");
    let claim = laptop.json(&["claim", "repo/src/", "--as", "builder"]);
    assert_has(&claim, &["resource", "holder", "status", "fence"]);
    snapshot!(desk.run(&["claim", "repo/README", "repo/x/../src/new.rs"]), @r"
    [stderr]
    error: src is held by builder on laptop
    hint: nothing was claimed; ask builder to release it, or work on something else
    [exit 3]
    ");
    snapshot!(desk.run(&["claims"]), @r"
    src  builder on laptop  confirmed, fence 1  in repo
    [exit 0]
    ");
    assert_eq!(desk.refusal(&["claim", "repo"]), "conflict");
    assert_eq!(desk.refusal(&["release", "repo/src"]), "conflict");
    assert!(
        desk.json(&["claim", "repo/src2", "repo/README"])["fence"].as_u64()
            > claim["fence"].as_u64()
    );
    snapshot!(desk.run(&["release", "repo/README"]), @r"
    released README
    [exit 0]
    ");
    assert_eq!(desk.refusal(&["claim", "/"]), "invalid");

    laptop.ok(&["stop", "builder"]);
    let left = desk.await_json(&["claims"], |claims| claims.as_array().unwrap().len() == 1);
    assert_eq!(left[0]["resource"], "src2");
}

#[test]
fn without_the_arbiter_a_claim_is_provisional_and_its_loser_is_told() {
    let (desk, laptop) = Node::pair(&[]);
    desk.ok(&["down"]);
    laptop.await_alone();
    assert_eq!(laptop.refusal(&["claim", "--name", "db", "--confirmed"]), "unreachable");
    snapshot!(laptop.run(&["claim", "--name", "deploy"]), @r"
    deploy  operator (you) on laptop  provisional
    the arbiter has not confirmed this; you are told if it is lost
    [exit 0]
    ");
    laptop.ok(&["claim", "--name", "db"]);
    laptop.ok(&["down"]);
    assert_eq!(desk.json(&["claim", "--name", "Deploy"])["status"], "confirmed");

    let inbox = laptop.await_json(&["inbox"], |inbox| inbox["unread"][0].is_object());
    snapshot!(inbox["unread"][0]["body"].as_str().unwrap(), @r"You have lost your claim on deploy: deploy is held by operator@desk on desk. Stop working on it; `tabmesh claims` shows who holds what.");
    laptop.await_json(&["claims", "--name", "db"], |claims| claims[0]["status"] == "confirmed");
}

#[test]
fn fences_rise_through_a_hand_over_and_a_takeover() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let fence = |node: &Node, name| {
        node.await_json(&["claim", "--confirmed", "--name", name], |_| true)["fence"]
            .as_u64()
            .unwrap()
    };
    let first = fence(&desk, "a");
    snapshot!(laptop.run(&["arbiter", "laptop"]), @r"
    [stderr]
    error: desk is the arbiter, and only it can hand over
    hint: run `tabmesh arbiter laptop` on desk; if desk is gone for good, run `tabmesh arbiter --force` on laptop
    [exit 1]
    ");
    desk.ok(&["arbiter", "laptop"]);
    let second = fence(&desk, "b");
    laptop.ok(&["down"]);
    assert_eq!(desk.json(&["arbiter", "--force"])["epoch"], 1);
    assert!(first < second && second < fence(&desk, "c"));
    laptop.await_json(&["arbiter"], |arbiter| arbiter["node"] == "desk");
}

#[test]
fn a_lone_nodes_claims_are_judged_again_when_it_joins() {
    let (desk, laptop) = (Node::named("desk"), Node::named("laptop"));
    desk.ok(&["claim", "--name", "deploy"]);
    for name in ["one", "two", "deploy"] {
        assert_eq!(laptop.json(&["claim", "--name", name])["status"], "confirmed");
    }
    laptop.ok(&["join", desk.ok(&["invite"]).trim()]);
    laptop.await_json(&["inbox"], |inbox| inbox["unread"][0].is_object());
    assert_eq!(laptop.json(&["claims", "--name", "deploy"])[0]["node"], "desk");
    laptop.await_json(&["claims", "--name", "two"], |claims| claims[0]["status"] == "confirmed");
}

#[test]
fn the_guard_stops_a_commit_and_leaves_any_earlier_hook_working() {
    let node = Node::named("desk");
    node.repository();
    node.mute("builder");
    node.ok(&["claim", "repo/src", "--as", "builder"]);
    let script = r"printf '#!/bin/sh\necho ran >> ../ran\n' > ../hook; chmod +x ../hook";
    for earlier in ["cp ../hook .git/hooks/pre-commit", "ln -s ../../../hook .git/hooks/pre-commit"]
    {
        let said = node.sh(&format!(
            r#"cd repo; {script}; {earlier}; "$TABMESH" guard install; "$TABMESH" guard install
            echo more >> src/a.rs; git commit -qam no 2>&1 || echo stopped; git checkout -q src
            echo more >> free; git add free; git commit -qm yes
            "$TABMESH" guard uninstall; cmp ../hook .git/hooks/pre-commit
            cat ../ran; rm ../ran .git/hooks/pre-commit"#
        ));
        assert!(said.contains("src  builder on desk") && said.contains("stopped"), "{said}");
        assert_eq!(said.lines().filter(|&line| line == "ran").count(), 1, "{said}");
    }
}

#[test]
fn a_repository_is_known_by_the_branch_that_is_checked_out_now() {
    let node = Node::named("desk");
    node.repository();
    let root = || node.json(&["claim", "repo/README"])["repository"].as_str().unwrap().to_owned();
    let main = root();
    node.sh("cd repo; git checkout -q --orphan pages; git commit -qm pages");
    assert_ne!(root(), main);
    node.sh("cd repo; git checkout -q main; git commit -qm more --allow-empty");
    assert_eq!(root(), main);
}

#[test]
fn the_guard_lets_links_and_merges_through() {
    let node = Node::named("desk");
    node.repository();
    node.mute("builder");
    node.sh("cd repo; git checkout -qb side; echo two >> src/a.rs; git commit -qam side; git checkout -q main");
    node.ok(&["claim", "repo/src", "--as", "builder"]);
    node.sh(
        r#"cd repo; "$TABMESH" guard install; ln -s /bin/sh out; ln -s src/a.rs in; git add .; git commit -qm links
        git merge -q --no-commit side; git commit -qm merge"#,
    );
}
