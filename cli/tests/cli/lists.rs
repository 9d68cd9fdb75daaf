//! A list that is cut short says so, and the rest can be had.

use serde_json::json;

use crate::rig::Node;

#[test]
fn each_list_leads_to_what_it_leaves_out() {
    let node = Node::named("desk");
    node.ok(&["persona", "set", "qa"]);
    for word in ["one", "two", "three"] {
        node.ok(&["task", "add", word]);
        node.ok(&["persona", "note", "qa", &format!("cache {word}")]);
        node.feed(&["file", "put", "plan", "-"], word).ok();
    }
    for (list, id) in [
        (&["task", "list"][..], "id"),
        (&["persona", "notes", "qa"], "id"),
        (&["persona", "notes", "qa", "cache"], "id"),
        (&["file", "history", "plan"], "version"),
    ] {
        let all = node.json(list);
        let second = all[1][id].as_str().unwrap();
        let note = node.run(&[list, &["-n", "2"]].concat()).stderr;
        assert!(note.contains(&format!("`--before {second}`")), "{list:?}: {note}");
        let rest = [list, &["--before", second]].concat();
        assert_eq!((node.json(&rest), node.run(&rest).stderr), (json!([all[0]]), String::new()));
    }
}

#[test]
fn keys_and_a_conversation_go_on_from_a_given_item() {
    let node = Node::named("desk");
    node.mute("ann");
    let ids = ["a", "b", "c", "d"].map(|word| {
        node.ok(&["store", "set", word, "1"]);
        node.id(&["send", "ann", word])
    });
    assert_eq!(node.reply(json!({ "op": "store_list", "after": "b" })), json!(["c", "d"]));
    let page =
        node.reply(json!({ "op": "conversation", "with": "ann", "from": ids[1], "last": 2 }));
    assert_eq!(Vec::from_iter(page.as_array().unwrap().iter().map(|it| &it["body"])), ["b", "c"]);
}

#[test]
fn pages_of_a_search_miss_no_hit_that_came_late() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.ok(&["down"]);
    laptop.ok(&["post", "commons", "needle late"]);
    laptop.ok(&["down"]);
    for _ in 0..6 {
        desk.ok(&["post", "commons", "needle"]);
    }
    laptop.ok(&["up"]);
    let all = desk.await_json(&["search", "needle"], |hits| !hits[6].is_null());
    let page = desk.json(&["search", "needle", "-n", "3"]);
    let rest = desk.json(&["search", "needle", "--before", page[0]["id"].as_str().unwrap()]);
    assert_eq!(json!([rest, page].map(|it| it.as_array().unwrap().clone()).concat()), all);
}
