use crate::rig::{Node, assert_has, snapshot};

#[test]
fn tasks_go_out_by_role_and_longest_chain_and_need_their_claim_to_finish() {
    let node = Node::named("desk");
    node.ok(&["run", "qa", "--role", "test", "--detach", "--", "cat"]);
    node.id(&["task", "add", "polish"]);
    let schema = node.id(&["task", "add", "schema"]);
    let api = node.id(&["task", "add", "api", "--after", &schema]);
    let tests =
        node.id(&["task", "add", "tests", "--after", &api, "--after", &schema, "--role", "Test"]);
    assert_eq!(node.refusal(&["task", "link", &schema, "--after", &tests]), "invalid");

    let next = node.json(&["task", "next"]);
    assert_has(&next, &["id", "title", "state", "holder"]);
    assert_eq!(next["title"], "schema");
    assert_eq!(node.refusal(&["task", "done", &schema, "--as", "qa"]), "conflict");
    snapshot!(node.run(&["task", "done", &schema, "two tables", "--commit", "abcdef1234"]), @r"
    ID  done by operator  schema
    done by operator on desk, AGE, commit abcdef1234
      two tables
    [exit 0]
    ");
    assert_eq!(node.id(&["task", "next"]), api);
    snapshot!(node.run(&["task", "tree"]), @r"
    ID polish (ready)
    ID schema (done by operator)
      ID api (claimed by operator)
        ID tests (blocked; also after ID)
    [exit 0]
    ");
    node.ok(&["task", "fail", &api]);
    assert_eq!(node.json(&["task", "show", &tests])["state"], "blocked");
    node.ok(&["task", "reopen", &api]);
    node.ok(&["task", "take", &api]);
    node.ok(&["task", "done", &api]);

    assert_eq!(node.json(&["task", "next"])["title"], "polish");
    assert_eq!(node.refusal(&["task", "next"]), "not_found");
    assert_eq!(node.id(&["task", "next", "--as", "qa"]), tests);
    assert_eq!(node.json(&["task", "release", &tests, "--as", "qa"])["state"], "ready");
}

#[test]
fn a_cycle_and_a_double_made_across_a_cut_look_the_same_on_both_sides() {
    let (desk, laptop) = Node::pair(&[]);
    let [a, b, both] = ["a", "b", "both"].map(|title| desk.id(&["task", "add", title]));
    laptop.await_json(&["task", "show", &both], |_| true);
    desk.ok(&["down"]);
    laptop.await_alone();
    laptop.ok(&["task", "link", &a, "--after", &b]);
    assert_eq!(laptop.refusal(&["task", "next"]), "unreachable");
    assert_eq!(laptop.json(&["task", "take", &both, "--provisional"])["status"], "provisional");
    laptop.ok(&["task", "done", &both]);
    laptop.ok(&["down"]);
    desk.ok(&["task", "link", &b, "--after", &a]);
    desk.ok(&["task", "take", &both]);
    desk.ok(&["task", "done", &both]);

    let graphs = [&laptop, &desk].map(|node| {
        let ignored = |task: &serde_json::Value| task["ignored"].as_array().unwrap().len();
        let tasks = node.await_json(&["task", "list"], |tasks| {
            tasks[2]["finished"][1].is_object() && ignored(&tasks[0]) + ignored(&tasks[1]) == 1
        });
        [0, 1].map(|index| tasks[index]["state"].as_str().unwrap().to_owned())
    });
    assert_eq!(graphs[0], graphs[1]);
    assert!(graphs[0].contains(&"ready".into()) && graphs[0].contains(&"blocked".into()));
    assert!(desk.ok(&["task", "list"]).contains("done 2 times"));
}
