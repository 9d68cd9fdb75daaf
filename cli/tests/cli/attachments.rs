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
