//! The node beside a plugin host that dies, hangs or oversteps.

use std::{fs, io::BufRead};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::rig::{Node, is_running, signal, until};

/// `host` gives the pid of the host, and `linger` starts a child and never returns.
const BASE: &str = r#"
    local function sh(script)
        local result = assert(tabmesh.process.run({ "sh", "-c", script }, { inherit = "node", timeout = 600 }))
        return result.stdout .. result.stderr
    end
    local function command(name, run) tabmesh.command.register { name = name, run = run } end
    command("host", function() return sh("printf $PPID") end)
    command("linger", function() return sh("echo $$ >~/part; mv ~/part ~/child; exec sleep 600") end)
"#;

fn load(node: &Node, lua: &str) {
    fs::write(node.home.join("init.lua"), format!("{BASE}{lua}")).unwrap();
    let plugins = node.reply(json!({ "op": "plugin_reload" }));
    assert!(plugins.as_array().unwrap().iter().all(|it| it["state"] == "loaded"), "{plugins}");
}

fn with_lua(lua: &str) -> Node {
    let node = Node::named("desk");
    load(&node, lua);
    node
}

fn command(line: &str) -> Value {
    json!({ "op": "run_command", "line": line })
}

#[track_caller]
fn said(node: &Node, line: &str) -> String {
    node.reply(command(line)).as_str().unwrap().into()
}

fn host(node: &Node) -> u64 {
    until("a host", || node.request(command("host"))["ok"].as_str()?.parse().ok())
}

fn await_file(node: &Node, name: &str) -> String {
    let path = node.folder.path().join(name);
    let text = until(name, || fs::read_to_string(&path).ok());
    fs::remove_file(path).map(|()| text.trim().into()).unwrap()
}

fn await_gone(pid: u64) {
    until("a process to end", || (!is_running(pid)).then_some(()));
}

fn first_line(answer: impl BufRead) -> Value {
    serde_json::from_str(&answer.lines().next().unwrap().unwrap()).unwrap()
}

/// As the native agent asks about a call that its mode allows.
fn routine(subject: &str) -> Value {
    json!({
        "op": "permit", "as": "builder", "tool": "paint", "subject": subject, "input": "{}",
        "dialog": "beside-hook", "is_routine": true,
    })
}

#[test]
fn a_killed_host_fails_its_work_leaves_no_child_and_is_replaced() {
    let node = with_lua("");
    let (first, waiting) = (host(&node), node.begin(command("linger")));
    let child = await_file(&node, "child").parse().unwrap();
    signal(first, Signal::KILL);
    let error = first_line(waiting)["error"]["message"].to_string();
    assert!(error.contains("linger") && error.contains("plugin host has ended"), "{error}");
    await_gone(child);
    assert_ne!(host(&node), first);
    assert_eq!(node.ok(&["inbox"]).matches("the plugin host has ended").count(), 1);
}

#[test]
fn a_stuck_host_holds_no_mail_lets_nothing_through_and_is_replaced() {
    let node = with_lua(
        r#"tabmesh.rule.register(function() end)
           sh("echo $PPID >~/part; mv ~/part ~/host")"#,
    );
    node.listener("builder");
    let stuck = await_file(&node, "host").parse().unwrap();
    signal(stuck, Signal::STOP);
    node.ok(&["send", "builder", "still flowing"]);
    node.await_screen("builder", "still flowing");
    // While nobody waits for it, the node takes over a minute to notice.
    assert!(is_running(stuck));

    let waiting = node.begin(routine("a door"));
    let open = node.await_json(&["approvals"], |open| open[0]["subject"] == "a door");
    node.ok(&["deny", open[0]["id"].as_str().unwrap()]);
    assert_eq!(first_line(waiting)["ok"]["allow"], false);
    await_gone(stuck);
    assert_ne!(host(&node), stuck);
    assert!(node.ok(&["inbox"]).contains("answered nothing"));
    assert_eq!(node.reply(routine("a door"))["allow"], true);
}

#[test]
fn a_caller_that_hangs_up_ends_the_work() {
    let node = with_lua("");
    let waiting = node.begin(command("linger"));
    let child = await_file(&node, "child").parse().unwrap();
    drop(waiting);
    await_gone(child);
}

#[test]
fn no_host_or_child_outlives_its_node_and_a_home_with_no_lua_has_none() {
    let node = with_lua("");
    for is_orderly in [true, false] {
        node.ok(&["up"]);
        let (host, _waiting) = (host(&node), node.begin(command("linger")));
        let child = await_file(&node, "child").parse().unwrap();
        if is_orderly {
            node.ok(&["down"]);
            assert!(!is_running(host));
        } else {
            node.kill();
        }
        [host, child].into_iter().for_each(await_gone);
    }

    node.ok(&["up"]);
    let last = host(&node);
    node.sh("rm home/init.lua; : >home/plugins.lock; echo \"notify = 'true'\" >>home/config.toml");
    assert_eq!(node.reply(json!({ "op": "plugin_reload" })), json!([]));
    assert!(!is_running(last));
    assert!(node.run(&["doctor"]).stdout.contains("FAULT  plugins: `notify` is set"));
}

#[test]
fn a_plugin_and_its_children_are_refused_what_is_for_people() {
    let node = with_lua(
        r#"command("try", function(op) return (select(2, tabmesh.request(op))) end)
           command("sh", sh)"#,
    );
    node.mute("builder");
    for op in ["decide", "invite", "accept", "trust", "trust_lua", "plugin_reload", "dialog_answer"]
    {
        assert!(said(&node, &format!("try {op}")).contains("a plugin cannot"), "{op}");
    }
    for script in [
        r#""$TABMESH" approve abc"#,
        r#""$TABMESH" backup ~/copy"#,
        r#""$TABMESH" plugin remove stock"#,
        r#""$TABMESH" send operator hi --as builder"#,
        r#"env -u TABMESH_PLUGIN "$TABMESH" invite"#,
    ] {
        assert!(said(&node, &format!("sh {script}")).contains("a plugin cannot"), "{script}");
    }
    // As a child that has left the host behind.
    let orphan = node.try_sh(r#"TABMESH_PLUGIN=1 "$TABMESH" invite"#);
    assert!(orphan.stderr.contains("a plugin cannot"), "{orphan}");

    node.script("helper", r#""$TABMESH" ready; "$TABMESH" plugin reload; read -r line"#);
    node.await_screen("helper", "an agent cannot");
    assert_eq!(node.denial(json!({ "op": "host_offer" })), "denied");
}

#[test]
fn a_plugins_mail_is_not_its_persons_and_a_loop_with_an_agent_is_held() {
    let node = Node::unstarted();
    node.sh("mkdir home; echo 'max_depth = 3' >home/config.toml");
    node.ok(&["up", "--bind", "127.0.0.1:0"]);
    load(
        &node,
        r#"tabmesh.on("delivery", function(event)
               if event.delivery == "typed" then tabmesh.request("send", { to = "builder", text = "go on" }) end
           end)"#,
    );
    node.script("builder", r#"while "$TABMESH" ready; read -r line; do :; done"#);
    node.ok(&["send", "builder", "begin"]);
    let agents = node.await_json(&["agents"], |it| it[0]["held"].to_string().contains("no person"));
    let screen = node.await_screen("builder", "go on");
    assert_eq!(screen.matches("from operator").count(), 1, "{screen}");
    assert!(screen.contains("from plugin"), "{screen} {agents}");
}

#[test]
fn rules_see_all_of_a_request_and_are_logged_under_their_plugin() {
    let node = with_lua(
        r#"tabmesh.rule.register(function(call)
               if call.subject == "long" then return "deny", #call.input.content .. " bytes" end
               if call.subject == "fine" then return "allow" end
           end)"#,
    );
    node.mute("builder");
    let mut long = routine("long");
    long["input"] = json!({ "content": "x".repeat(500_000) }).to_string().into();
    assert_eq!(node.reply(long)["reason"], "Denied by the plugin init: 500000 bytes");
    for subject in ["fine", "routine"] {
        assert_eq!(node.reply(routine(subject))["allow"], true);
    }
    let log = node.json(&["approvals", "--log"]);
    let log = log.as_array().unwrap().iter().map(|it| json!([it["resolution"], it["by"]]));
    assert_eq!(
        Value::from_iter(log),
        json!([["denied", "the plugin init"], ["allowed", "the plugin init"]])
    );
}

#[test]
fn a_panel_and_a_command_for_an_agent_are_served_by_its_node() {
    let lua = |name: &str| {
        format!(
            r#"local text = "{name}"
               tabmesh.view.register {{ name = "note", title = "A note", slot = "panel",
                   render = function(view) return view.agent .. " " .. text end }}
               tabmesh.command.register {{ name = "jot", for_agent = true,
                   run = function(more) text = text .. " " .. more; tabmesh.redraw() end }}"#
        )
    };
    let (desk, laptop) = Node::pair(&["--mine"]);
    load(&desk, &lua("on the desk"));
    load(&laptop, &lua("on the laptop"));
    desk.mute("builder");
    laptop.await_state("builder", "undeclared");

    assert!(
        laptop.run(&["open", "--view", "nite", "--tab", "builder"]).stderr.contains("\"note\"?")
    );
    for _ in 0..2 {
        let opened = laptop.json(&["open", "--view", " Note", "--tab", "builder"]);
        assert_eq!((&opened["pane"], &opened["panes"][1]["view"]), (&json!(1), &json!("note")));
    }
    let mut layouts = laptop.begin(json!({ "op": "follow_layout", "agent": "builder" }));
    let mut revision =
        || first_line(&mut layouts)["item"]["panes"][1]["revision"].as_u64().unwrap();
    let before = revision();
    laptop.reply(json!({ "op": "run_command", "line": ":jot again", "agent": "builder" }));
    assert_ne!(revision(), before);
    assert_eq!(
        laptop.ok(&["panel", "note", "--tab", "builder"]).trim(),
        "builder on the desk again"
    );
    let size = json!({ "cols": 40, "rows": 2 });
    let plan =
        laptop.reply(json!({ "op": "render", "view": "note", "agent": "builder", "size": size }));
    assert!(plan.to_string().contains("on the desk"), "{plan}");

    desk.ok(&["frame", "save", "saved", "--tab", "builder"]);
    desk.ok(&["frame", "load", "saved", "--tab", "builder"]);
    assert!(desk.ok(&["panel", "a note", "--tab", "builder"]).contains("again"));
    desk.ok(&["disallow", "laptop"]);
    assert_eq!(
        laptop.denial(json!({ "op": "run_command", "line": "jot", "agent": "builder" })),
        "denied"
    );
}

#[test]
fn a_backup_holds_plugins_streams_and_doctor_names_a_broken_plugin() {
    let node = with_lua(
        r#"command("add", function(text) return tostring(tabmesh.stream.append("notes", text)) end)"#,
    );
    assert_eq!(said(&node, "add one"), "1");
    node.ok(&["backup", "copy"]);
    assert_eq!(said(&node, "add two"), "2");
    node.ok(&["restore", "copy"]);
    node.ok(&["up"]);
    host(&node);
    assert_eq!(said(&node, "add three"), "2");

    fs::write(node.home.join("init.lua"), "\nlocal = 1").unwrap();
    node.reply(json!({ "op": "plugin_reload" }));
    let report = node.run(&["doctor"]);
    assert!(report.status == 1 && report.stdout.contains("init.lua:2"), "{report}");
}
