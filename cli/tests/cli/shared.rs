use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};
use tabmesh_protocol::{Home, socket};

use crate::rig::{Node, snapshot};

/// Does one thing on each node while the other is down.
fn apart(desk: &Node, laptop: &Node, on_desk: impl FnOnce(), on_laptop: impl FnOnce()) {
    laptop.ok(&["down"]);
    on_desk();
    desk.ok(&["down"]);
    on_laptop();
    desk.ok(&["up"]);
}

#[test]
fn the_store_keeps_concurrent_writes_and_compares_and_sets_through_the_arbiter() {
    let (desk, laptop) = Node::pair(&[]);
    assert_eq!(
        laptop.json(&["store", "set", "k", r#"{"n":1}"#, "--if-version", "0"])["version"],
        1
    );
    assert_eq!(desk.refusal(&["store", "set", "k", "2", "--if-version", "0"]), "conflict");
    for slip in ["{oops", "[12345678901234567890123]"] {
        assert_eq!(desk.refusal(&["store", "set", "k", slip]), "invalid");
    }
    apart(
        &desk,
        &laptop,
        || drop(desk.ok(&["store", "set", "k", "left"])),
        || {
            assert_eq!(
                laptop.refusal(&["store", "set", "k", "2", "--if-version", "1"]),
                "unreachable"
            );
            laptop.ok(&["store", "set", "k", "right"]);
        },
    );
    let [one, other] = [&desk, &laptop]
        .map(|node| node.await_json(&["store", "get", "k"], |it| it["version"] == 3));
    assert_eq!(one, other);
    assert_eq!(one["conflicts"].as_array().unwrap().len(), 1);
    let settled = laptop.json(&["store", "set", "k", "null", "--if-version", "3"]);
    assert_eq!(settled, json!({ "value": null, "version": 4, "conflicts": [], "json": ["null"] }));
    laptop.ok(&["store", "set", "k", "449.49106478873813"]);
    assert_eq!(laptop.ok(&["store", "get", "k"]), "449.49106478873813\n");
    assert_eq!(laptop.json(&["store", "list"]), json!(["k"]));
    laptop.ok(&["store", "delete", "k"]);
    assert_eq!(laptop.refusal(&["store", "get", "k"]), "not_found");
}

#[test]
fn edits_of_different_lines_merge_and_edits_of_the_same_line_are_flagged() {
    let (desk, laptop) = Node::pair(&[]);
    let put =
        |node: &Node, text: &str| drop(node.feed(&["file", "put", "plan.md", "-"], text).ok());
    put(&desk, "a\nb\nc\nd\ne\nf\ng\n");
    laptop.await_json(&["file", "list"], |names| names[0] == "plan.md");
    assert_eq!(laptop.feed(&["file", "put", "plan.md", "-"], "blind").status, 3);
    laptop.ok(&["file", "get", "Plan.md"]);
    apart(
        &desk,
        &laptop,
        || put(&desk, "A\nb\nc\ndesk\ne\nf\ng\n"),
        || put(&laptop, "\u{feff}a\r\nb\r\nc\r\nlaptop\r\ne\r\nf\r\nG\r\n"),
    );
    let [one, other] = [&desk, &laptop]
        .map(|node| node.await_json(&["file", "get", "plan.md"], |it| it["conflicts"] == 1));
    assert_eq!(one, other);
    let lines =
        Vec::from_iter(one["text"].as_str().unwrap().trim_start_matches('\u{feff}').lines());
    assert!(
        ["A", "desk", "laptop", "G"].iter().all(|line| lines.contains(line)) && lines.len() == 11,
        "{lines:?}"
    );

    put(&laptop, "settled\r\n");
    desk.await_json(&["file", "get", "plan.md"], |it| it["text"] == "settled\r\n");
    let first = desk.json(&["file", "history", "plan.md"])[0]["version"].clone();
    assert_eq!(
        desk.ok(&["file", "get", "plan.md", "--at", first.as_str().unwrap()]),
        "a\nb\nc\nd\ne\nf\ng\n"
    );
}

#[test]
fn a_put_that_needs_a_large_merge_has_one_effect_however_often_it_is_made() {
    let (node, middle) = (Node::named("desk"), "pass\nfail\nskip\n".repeat(20_000));
    let text = |first, last| format!("{first}\n{middle}{last}\n");
    node.feed(&["file", "put", "runs", "-"], text("a", "z")).ok();
    let base = node.json(&["file", "get", "runs"])["versions"].clone();
    node.feed(&["file", "put", "runs", "-"], text("A", "z")).ok();
    let put = json!({
        "v": 1, "op": "file_put", "name": "runs", "text": text("a", "Z"), "base": base,
        "idempotency_key": "once",
    });
    for _ in 0..2 {
        let mut client = socket::connect(&Home::at(&node.home).node_socket()).unwrap();
        client.write_all(format!("{put}\n").as_bytes()).unwrap();
        let line = BufReader::new(client).lines().next().unwrap().unwrap();
        assert!(serde_json::from_str::<Value>(&line).unwrap()["ok"]["text"] == text("A", "Z"));
        node.ok(&["restart"]);
    }
    assert_eq!(node.json(&["file", "history", "runs"]).as_array().unwrap().len(), 3);
}

#[test]
fn files_at_the_limit_merge_however_much_they_differ() {
    let node = Node::named("desk");
    node.mute("a");
    let text = |step: usize| {
        String::from_iter((0..1 << 16).map(|line| format!("{:063}\n", line * step % 1_000)))
    };
    node.feed(&["file", "put", "big", "-"], text(1)).ok();
    assert!(node.ok(&["file", "get", "big", "--as", "a"]) == text(1));
    node.feed(&["file", "put", "big", "-"], text(7)).ok();
    assert!(
        node.feed(&["file", "put", "big", "-", "--as", "a"], text(13)).stderr.contains("conflict")
    );
    assert!(node.feed(&["file", "put", "big", "-"], text(1) + "x").stderr.contains("4 MiB"));
}

#[test]
fn a_persona_is_imported_edited_on_both_sides_and_exported() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let file = |top: &str, model: &str, last: &str| {
        format!(
            "---\nname: critic\ndescription: Reviews code\ntools: Bash\nmodel: {model}\n---\n{top}\n\nRead it all.\n\n{last}\n"
        )
    };
    snapshot!(desk.feed(&["persona", "import", "-"], file("Be strict.", "opus", "Be brief.")), @r"
    critic  opus  Reviews code
    [stderr]
    note: a persona holds no tools, commands or flags; left out: tools
    [exit 0]
    ");
    laptop.await_json(&["persona", "show", "critic"], |it| it["instructions"] != "");
    apart(
        &desk,
        &laptop,
        || {
            drop(
                desk.feed(&["persona", "import", "-"], file("Be kind.", "sonnet", "Be brief."))
                    .ok(),
            )
        },
        || {
            laptop
                .feed(&["persona", "import", "-"], file("Be strict.", "opus", "Be thorough."))
                .ok();
            laptop.ok(&["persona", "set", "critic", "--role", "review", "--harness", "Codex"]);
            laptop.ok(&["persona", "note", "critic", "The parser has no tests."]);
            laptop.ok(&["persona", "note", "critic", "Releases are on Tuesdays."]);
        },
    );
    desk.await_json(&["persona", "show", "critic"], |it| {
        it["harness"] == "codex" && it["instructions"].as_str().unwrap().contains("thorough")
    });
    snapshot!(desk.ok(&["persona", "export", "critic"]), @r"
    ---
    name: critic
    description: Reviews code
    roles: review
    harness: codex
    model: sonnet
    ---

    Be kind.

    Read it all.

    Be thorough.
    ");
    desk.await_json(&["persona", "notes", "critic", "PARSER"], |notes| {
        notes.as_array().unwrap().len() == 1
    });
    assert_eq!(desk.refusal(&["persona", "set", "critic", "--model=--yolo"]), "invalid");
    assert_eq!(desk.refusal(&["persona", "set", "critic", "--harness", "sh -c evil"]), "invalid");
    snapshot!(desk.run(&["persona", "show", "critc"]), @r#"
    [stderr]
    error: no persona named "critc"
    hint: did you mean "critic"? `tabmesh persona list` lists them all
    [exit 1]
    "#);
}

#[test]
fn an_import_is_merged_with_what_has_happened_since_its_export() {
    let node = Node::named("desk");
    node.ok(&[
        "persona",
        "set",
        "critic",
        "--model",
        "opus",
        "--instructions",
        "One.\n\nTwo.\n\nThree.",
    ]);
    let file = node.ok(&["persona", "export", "critic"]);
    node.ok(&[
        "persona",
        "set",
        "critic",
        "--model",
        "haiku",
        "--instructions",
        "First.\n\nTwo.\n\nThree.",
    ]);
    for last in ["Third.", "Last."] {
        node.feed(&["persona", "import", "-"], file.replace("Three.", last)).ok();
        let persona = node.json(&["persona", "show", "critic"]);
        assert_eq!(
            (&persona["model"], &persona["instructions"]),
            (&json!("haiku"), &json!(format!("First.\n\nTwo.\n\n{last}")))
        );
    }
}

#[test]
fn a_line_end_of_the_other_kind_is_no_conflict() {
    let node = Node::named("desk");
    node.mute("a");
    node.feed(&["file", "put", "f", "-"], "a\r\nb\r\nc\r\n").ok();
    node.ok(&["file", "get", "f", "--as", "a"]);
    node.feed(&["file", "put", "f", "-"], "a\r\nb\r\nc\r\nd\n").ok();
    node.feed(&["file", "put", "f", "-", "--as", "a"], "A\r\nb\r\nc\r\n").ok();
    assert_eq!(node.ok(&["file", "get", "f"]), "A\r\nb\r\nc\r\nd\r\n");
}

#[test]
fn a_persona_that_is_made_again_has_none_of_its_old_fields() {
    let node = Node::named("desk");
    node.ok(&[
        "persona",
        "set",
        "qa",
        "--description",
        "Old",
        "--instructions",
        "Old.",
        "--model",
        "m",
    ]);
    node.ok(&["persona", "remove", "qa"]);
    let made = node.json(&["persona", "set", "qa", "--harness", "claude"]);
    assert_eq!([&made["description"], &made["instructions"], &made["harness"]], ["", "", "claude"]);
    assert!(made["model"].is_null());
}

#[test]
fn a_value_that_is_given_as_text_keeps_every_digit() {
    let (node, number) = (Node::named("desk"), "123456789012345678901234567890");
    let set = |json| serde_json::json!({ "op": "store_set", "key": "k", "json": json });
    assert_eq!(node.reply(set(number))["json"][0], number);
    assert_eq!(node.denial(set("{1")), "invalid");
    assert_eq!(node.ok(&["store", "get", "k"]).trim(), number);
}
