use serde_json::{Value, json};

use crate::{
    harness::{Pending, Toy},
    rig::{Node, until},
};

fn asking<'a>(node: &'a Node, config: &str) -> Toy<'a> {
    node.install_toy(config);
    node.set_up_toy("builder");
    let toy = node.toy("seat");
    node.ok(&["run", "builder", "--detach"]);
    toy.context("UserPromptSubmit");
    toy
}

fn ask(toy: &Toy, command: &str) -> Pending {
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": command } });
    toy.start_hook("PermissionRequest", call)
}

fn await_open(node: &Node) -> String {
    until("the request", || node.json(&["approvals"])[0]["id"].as_str().map(Into::into))
}

fn await_none(node: &Node) {
    until("the request to close", || (node.json(&["approvals"]) == json!([])).then_some(()));
}

fn log(node: &Node) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {} {}", it["subject"], it["resolution"], it["by"]).replace('"', "")
    };
    node.json(&["approvals", "--log"]).as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_request_shows_only_where_its_host_is_controlled_and_only_a_person_answers() {
    let (desk, laptop) = Node::pair(&[]);
    let toy = asking(&desk, "");
    let hook = ask(&toy, "make\u{1b}[2K");
    let id = await_open(&desk);
    assert!(desk.ok(&["approvals"]).contains("make\\u{1b}[2K"));
    assert!(toy.start(&format!("\"$TABMESH\" approve {id}")).text().contains("an agent cannot"));
    laptop.await_state("builder", "blocked");
    assert_eq!(laptop.refusal(&["approve", &id]), "not_found");

    desk.ok(&["allow", "laptop"]);
    assert_eq!(await_open(&laptop), id);
    desk.ok(&["disallow", "laptop"]);
    await_none(&laptop);
    desk.ok(&["allow", "laptop"]);
    await_open(&laptop);
    laptop
        .script("helper", &format!("\"$TABMESH\" ready; \"$TABMESH\" approve {id}; read -r line"));
    laptop.await_screen("helper", "an agent cannot");

    laptop.ok(&["approve", &id[..6]]);
    assert_eq!(hook.answer()["decision"], json!({ "behavior": "allow" }));
    assert_eq!(desk.refusal(&["deny", &id]), "not_found");
    assert_eq!(log(&desk), ["make\\u001b[2K allowed operator@laptop"]);
    await_none(&laptop);
    let events = laptop.ok(&["events", "--json"]);
    assert_eq!(["approval_opened", "approval_closed"].map(|it| events.matches(it).count()), [2, 2]);
}

#[test]
fn rules_decide_at_once_and_every_ending_is_logged() {
    let node = Node::named("desk");
    let toy = asking(&node, "[approvals]\nallow = ['Bash(make *)']\ndeny = ['Bash(rm *)']");
    assert_eq!(ask(&toy, "make all").answer()["decision"]["behavior"], "allow");
    assert_eq!(ask(&toy, "make all; rm x").answer()["decision"]["behavior"], "deny");

    let hook = ask(&toy, "ls");
    node.ok(&["deny", &await_open(&node), "not now"]);
    assert_eq!(hook.answer()["decision"]["message"], "Denied by operator@desk: not now");

    // Answered in the tab, which the hook is not told.
    let hook = ask(&toy, "pwd");
    await_open(&node);
    toy.context("PostToolUse");
    assert_eq!(hook.answer(), Value::Null);

    let hook = ask(&toy, "id");
    await_open(&node);
    node.ok(&["down"]);
    assert_eq!(hook.answer(), Value::Null);
    assert_eq!(
        log(&node),
        [
            "make all allowed the rule Bash(make *)",
            "make all; rm x denied the rule Bash(rm *)",
            "ls denied operator@desk",
            "pwd closed the harness",
        ]
    );
}

#[test]
fn a_request_too_long_to_show_is_left_to_the_dialog() {
    let node = Node::named("desk");
    let toy = asking(&node, "");
    assert_eq!(ask(&toy, &"x".repeat(9_000)).answer(), Value::Null);
    assert_eq!(node.refusal(&["approve", &await_open(&node)]), "invalid");
}

#[test]
fn rules_see_through_quotes_options_and_links_and_the_approver_sees_all_the_input() {
    let node = Node::named("desk");
    let src = node.folder.path().join("project/src");
    let rules = format!(
        "[approvals]\nallow = ['Bash(cargo *)', 'Write({}/*)']\ndeny = ['Bash(cargo publish*)', 'Bash(rm -rf *)']",
        src.display()
    );
    let toy = asking(&node, &rules);
    node.sh("mkdir project/src; ln -s ../.. project/src/out; ln -s ../../new project/src/broken");
    for command in ["cargo -q publish", "cargo  publish", "cargo \"publish\"", "/bin/rm  -rf x"] {
        assert_eq!(ask(&toy, command).answer()["decision"]["behavior"], "deny", "{command}");
    }
    let call = |tool, input: Value| {
        toy.start_hook("PermissionRequest", json!({ "tool_name": tool, "tool_input": input }))
    };
    let write =
        |file, text: &str| call("Write", json!({ "file_path": src.join(file), "content": text }));
    assert_eq!(write("new/a.rs", "").answer()["decision"]["behavior"], "allow");
    let is_asked = |hook: Pending, shown| {
        let id = await_open(&node);
        assert!(node.ok(&["approvals"]).contains(shown));
        node.ok(&["deny", &id]);
        hook.text();
    };
    is_asked(write("out/a.rs", "one"), "content: \"one\"");
    is_asked(write("broken", "two"), "content: \"two\"");
    let escape = json!({ "command": "cargo test", "dangerouslyDisableSandbox": true });
    is_asked(call("Bash", escape), "dangerouslyDisableSandbox: true");
    assert_eq!(write("out/a.rs", &"x".repeat(9_000)).answer(), Value::Null);
    assert_eq!(node.refusal(&["approve", &await_open(&node)]), "invalid");
}

#[test]
fn always_writes_a_rule_for_that_command_in_that_project_on_the_agents_node() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.sh("git init -q .; git commit -q --allow-empty -m first");
    let toy = asking(
        &desk,
        "[approvals] # mine\r\nallow = ['Bash(git add *)']\r\nask = ['Bash(make *)']\r\n",
    );
    let allowed = json!({ "behavior": "allow" });
    for command in ["rm *.o", "git commit"] {
        let hook = ask(&toy, command);
        laptop.ok(&["approve", &await_open(&laptop), "--always"]);
        assert_eq!(hook.answer()["decision"], allowed);
        await_none(&laptop);
    }
    for command in ["rm *.o", "git add -A && git commit"] {
        assert_eq!(ask(&toy, command).answer()["decision"], allowed);
    }
    let config = desk.sh(r#"cat "$TABMESH_HOME/config.toml""#);
    let rules =
        "allow = [\n    { tool = \"Bash\", exactly = \"rm *.o\" },\n    \"Bash(git commit)\",\n]\n";
    assert!(config.contains(rules) && config.contains("[approvals] # mine"), "{config}");

    let hook = ask(&toy, "make all");
    let id = await_open(&desk);
    assert_eq!(desk.refusal(&["approve", &id, "--always"]), "invalid");
    desk.ok(&["deny", &id]);
    assert_eq!(hook.answer()["decision"]["behavior"], "deny");

    desk.sh(r#"sed -i.old 's/project\.\("\{0,1\}\)/project.\1ff/' "$TABMESH_HOME/config.toml""#);
    let _hook = ask(&toy, "git commit");
    await_open(&desk);
}
