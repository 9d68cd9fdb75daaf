use std::io::Write;

use serde_json::json;

use crate::rig::Node;

#[test]
fn a_shell_opens_once_in_an_agents_folder_on_its_host_and_leaves_no_name() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.sh(r#"mkdir work && cd work && "$TABMESH" run ann --detach -- cat"#);
    laptop.await_state("ann", "undeclared");
    let open = json!({ "op": "shell", "name": "ann" });
    let shell = laptop.reply(open.clone());
    assert_eq!([&shell["name"], &shell["node"]], ["ann-sh", "desk"]);
    assert_eq!(laptop.reply(open)["pid"], shell["pid"]);

    let mut viewer = desk.begin(json!({ "op": "attach", "name": "ann-sh" }));
    // "pwd" and Enter.
    writeln!(viewer.get_mut(), "{}", json!({ "input": "cHdkDQ==" })).unwrap();
    desk.await_screen("ann-sh", desk.folder.path().join("work").to_str().unwrap());
    desk.ok(&["stop", "ann-sh"]);
    laptop.await_json(&["agents"], |agents| agents.as_array().unwrap().len() == 1);
}

#[test]
fn a_shell_that_is_moved_arrives() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.repository();
    desk.in_repo(r#""$TABMESH" run ann --detach -- cat"#);
    desk.reply(json!({ "op": "shell", "name": "ann" }));
    desk.ok(&["move", "ann-sh", "--to", "laptop"]);
    assert_eq!(laptop.await_state("ann-sh", "undeclared")["node"], "laptop");
}
