use crate::rig::{Node, snapshot};

#[test]
fn files_outlast_their_sender_and_replace_nothing_when_saved() {
    let (desk, laptop) = Node::pair(&[]);
    laptop.sh("head -c 3000000 /dev/urandom > data.bin; : > empty");
    let id =
        laptop.id(&["send", "operator@desk", "here", "--attach", "data.bin", "--attach", "empty"]);
    laptop.ok(&["down"]);
    desk.sh("mkdir in; echo mine > in/data.bin");
    for _ in 0..2 {
        desk.ok(&["save", &id, "in"]);
    }
    assert_eq!(desk.sh("ls -A in; cat in/data.bin"), "data-2.bin\ndata.bin\nempty\nmine\n");
    assert_eq!(desk.sh("cksum < in/data-2.bin"), laptop.sh("cksum < data.bin"));
    assert_eq!(desk.refusal(&["checkout", &id]), "invalid");

    desk.sh("dd if=/dev/null of=huge bs=1 seek=1073741825 2>/dev/null");
    for (file, code) in [("huge", "too_large"), ("in", "invalid"), ("lost", "not_found")] {
        assert_eq!(desk.refusal(&["send", "operator", "x", "--attach", file]), code);
    }
}

#[test]
fn a_latecomer_fetches_from_any_node_that_has_the_file() {
    let (desk, laptop) = Node::pair(&[]);
    laptop.sh("seq 50000 > list");
    let id = laptop.id(&["send", "#commons", "here", "--attach", "list"]);
    laptop.ok(&["down"]);
    let late = Node::named("late");
    late.ok(&["join", desk.ok(&["invite"]).trim()]);
    late.await_json(&["save", &id], |_| true);
    late.sh("seq 50000 | cmp list");
}

#[test]
fn uncommitted_code_is_checked_out_with_or_without_a_clone_and_neither_checkout_changes() {
    let (desk, laptop) = Node::pair(&[]);
    desk.repository();
    laptop.repository();
    let state = "cd repo; git status --porcelain --ignored; git for-each-ref; git ls-files -s";
    laptop.sh("cd repo; git checkout -qb fix; echo b > b; git add b; git commit -qm b; echo two >> src/a.rs; echo new > new; echo key > secret; rm b");
    let before = [desk.sh(state), laptop.sh(&format!("{state}; git count-objects"))];
    let ask = r#"cd repo/src; "$TABMESH" ask operator@desk Good? --code 2>&1"#;
    snapshot!(laptop.sh(ask), @r"
    note: attached fix at ID, uncommitted changes: 3
      D b
      A new
      M src/a.rs
    ID to operator@desk: queued
    ");
    laptop.sh(ask);
    laptop.ok(&["down"]);

    let asked = desk.json(&["inbox"])["to_answer"].clone();
    assert_eq!(
        asked[0]["attachments"][0]["hash"], asked[1]["attachments"][0]["hash"],
        "history crosses once"
    );
    for (index, from) in [(0, "repo"), (0, "repo"), (1, ".")] {
        let id = asked[index]["id"].as_str().unwrap();
        let seen = desk.sh(&format!(r#"cd {from}; cd "$("$TABMESH" checkout {id})"; git log --format=%s; git status --porcelain --ignored; cat src/a.rs"#));
        assert_eq!(seen, "b\nfirst\n D b\n A new\n M src/a.rs\none\ntwo\n");
    }
    assert_eq!([desk.sh(state), laptop.sh(&format!("{state}; git count-objects"))], before);
}

#[test]
fn code_leaves_out_all_that_git_ignores_for_the_caller_and_sends_each_commit_once() {
    let node = Node::named("desk");
    node.repository();
    let seen = node.sh(
        r#"mkdir -p xdg/git; echo mine > xdg/git/ignore; export XDG_CONFIG_HOME="$HOME/xdg"
        cd repo; echo sample > .env; git add .env; git commit -qm env
        git rm -q --cached .env; echo .env >> .gitignore; echo key > .env; echo key > mine
        git update-index --skip-worktree src/a.rs; echo key >> src/a.rs
        cd "$("$TABMESH" checkout "$("$TABMESH" send operator x --code | cut -c-12)")"
        grep -r key . --exclude-dir=.git || echo clean"#,
    );
    assert_eq!(seen, "clean\n");

    let send = |change: &str| {
        let id = node
            .sh(&format!(r#"cd repo; {change}; "$TABMESH" send operator x --code | cut -c-12"#));
        let message = node.json(&["show", id.trim()]);
        node.sh(&format!(r#"cd "$("$TABMESH" checkout {})"; cmp big ~/repo/big"#, id.trim()));
        Vec::from_iter(
            message["attachments"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| (it["hash"].clone(), it["size"].as_u64().unwrap())),
        )
    };
    let first = send("head -c 200000 /dev/urandom > big; git add big; git commit -qm big");
    for change in
        ["git commit -qm more --allow-empty", "git commit -q --amend -m other --allow-empty"]
    {
        let new: u64 = send(change)
            .iter()
            .filter(|bundle| !first.contains(bundle))
            .map(|(_, size)| size)
            .sum();
        assert!(new < 10_000, "{new}");
    }
}

#[test]
fn a_task_has_the_attachments_of_its_latest_finish_and_a_refused_message_stores_none() {
    let node = Node::named("desk");
    node.sh("echo first > out");
    assert_eq!(node.refusal(&["send", "nobody", "x", "--attach", "out"]), "not_found");
    assert!(!node.home.join("state/blobs").exists());
    let id = node.id(&["task", "add", "build"]);
    let saved = node.sh(&format!(
        r#"finish() {{ "$TABMESH" task reopen {id}; "$TABMESH" task next; "$TABMESH" task done {id} --attach out; }} >/dev/null
        finish; echo second > out; finish; "$TABMESH" save {id} in >/dev/null; cat in/*"#
    ));
    assert_eq!(saved, "second\n");
}
