use crate::rig::{Node, snapshot};

#[test]
fn a_restored_node_refills_from_its_peer_and_its_old_ticket_is_void() {
    let (desk, laptop) = Node::pair(&[]);
    let ticket = desk.ok(&["invite"]);
    desk.ok(&["backup", "copy.db"]);
    assert_eq!(desk.refusal(&["backup", "copy.db"]), "invalid");
    let id = desk.id(&["post", "commons", "after the backup"]);
    let fence = laptop.json(&["claim", "--confirmed", "--name", "a"])["fence"].as_u64();
    laptop.await_json(&["show", &id], |_| true);

    desk.ok(&["restore", "copy.db"]);
    desk.await_json(&["show", &id], |_| true);
    assert!(
        desk.await_json(&["claim", "--confirmed", "--name", "b"], |_| true)["fence"].as_u64()
            > fence
    );
    assert_eq!(desk.json(&["arbiter"])["epoch"], 1);
    assert_eq!(Node::named("late").refusal(&["join", ticket.trim()]), "denied");
    desk.sh("echo junk > junk");
    assert_eq!(desk.refusal(&["restore", "junk"]), "storage");
}

#[test]
fn verify_finds_one_changed_byte() {
    let node = Node::named("desk");
    node.ok(&["post", "commons", "pay 100 to the builder"]);
    snapshot!(node.run(&["verify"]), @r"
    2 records in 2 journals: every signature holds
    [exit 0]
    ");
    node.ok(&["down"]);
    spoil(&node);
    assert_eq!(node.refusal(&["verify"]), "storage");
}

#[test]
fn one_bad_record_loses_nothing_else_that_was_waiting_to_go() {
    let (desk, laptop) = Node::pair(&[]);
    laptop.ok(&["down"]);
    let [before, _, after] =
        ["before", "pay 100", "after"].map(|text| desk.id(&["post", "commons", text]));
    desk.ok(&["down"]);
    spoil(&desk);
    desk.ok(&["up"]);
    for id in [before, after] {
        laptop.await_json(&["show", &id], |_| true);
    }
    assert_eq!(laptop.json(&["search", "pay"]), serde_json::json!([]));
    desk.await_json(&["status"], |status| status["warnings"][0].is_string());
}

#[test]
fn an_emptied_store_is_reported() {
    let node = Node::named("desk");
    node.ok(&["down"]);
    std::fs::write(node.home.join("state/store.db"), "").unwrap();
    assert!(node.ok(&["up"]).contains("a damaged store was set aside"));
}

#[test]
fn an_agent_cannot_copy_or_replace_the_store_or_change_settings() {
    let node = Node::named("desk");
    node.ok(&["backup", "copy.db"]);
    node.script("sly", r#""$TABMESH" ready >/dev/null; for verb in "backup key" "restore copy.db" "up --name x"; do "$TABMESH" $verb; done; echo over; read -r line"#);
    assert_eq!(node.await_screen("sly", "over").matches("an agent cannot").count(), 3);
}

fn spoil(node: &Node) {
    let path = node.home.join("state/store.db");
    let mut store = std::fs::read(&path).unwrap();
    assert!(store.windows(7).any(|bytes| bytes == b"pay 100"));
    while let Some(at) = store.windows(7).position(|bytes| bytes == b"pay 100") {
        store[at + 4] = b'9';
    }
    std::fs::write(path, store).unwrap();
}
