use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use rustix::process::Signal;
use serde_json::{Value, json};
use tabmesh_protocol::{Home, socket};

use crate::rig::{BIN, Node, Output, Running, assert_has, is_running, signal, snapshot, until};

#[test]
fn status_and_down_start_nothing() {
    let node = Node::unstarted();
    snapshot!(node.run(&["status"]), @r"
    [stderr]
    error: the node is not running
    hint: `tabmesh up` starts it
    [exit 1]
    ");
    snapshot!(node.run(&["down", "--all"]), @r"
    the node was not running
    [exit 0]
    ");
    assert!(!node.home.exists());
}

#[test]
fn up_restarts_the_node_only_for_new_settings_and_remembers_them() {
    let node = Node::named("desk");
    let status = node.json(&["status"]);
    assert_has(&status, &["node", "pid", "peers"]);
    snapshot!(node.run(&["up"]), @r"
    desk is up (pid PID, version 0.2.0)
    no peers; `tabmesh add` or `tabmesh invite` adds one
    [exit 0]
    ");
    assert_eq!(node.json(&["up", "--name", "DESK"])["pid"], status["pid"]);
    assert_ne!(node.json(&["up", "--advertise", "127.0.0.1:4000"])["pid"], status["pid"]);
    node.ok(&["down"]);
    assert_eq!(node.json(&["up"])["node"], "desk");
}

#[test]
fn a_bad_setting_is_refused_and_the_node_runs_on() {
    let node = Node::named("desk");
    let pid = node.pid();
    assert_eq!(node.refusal(&["up", "--bind", "nowhere"]), "invalid");
    assert_eq!(node.pid(), pid);
}

#[test]
fn a_start_up_error_reaches_the_verb_that_started_the_node() {
    let node = Node::named("desk");
    node.ok(&["down"]);
    fs::write(node.home.join("config.toml"), "name = [").unwrap();
    let output = node.run(&["agents"]);
    assert!(output.status == 1 && output.stderr.contains("config.toml"), "{output}");
}

#[test]
fn verbs_that_start_at_once_share_one_node() {
    let node = Node::unstarted();
    let verbs: Vec<_> = (0..8).map(|_| node.command(&["up", "--json"]).spawn().unwrap()).collect();
    for output in Vec::from_iter(verbs.into_iter().map(Output::of)) {
        assert_eq!(serde_json::from_str::<Value>(&output.ok()).unwrap()["pid"], node.pid());
    }
    assert_eq!(node.run(&["up", "--foreground"]).status, 3);
}

#[test]
fn up_starts_a_node_when_a_dying_one_takes_its_connection() {
    let node = Node::named("desk");
    node.ok(&["down"]);
    let home = Home::at(&node.home);
    let lock = File::create(home.lock()).unwrap();
    lock.lock().unwrap();
    let dying = socket::listen(&home.node_socket()).unwrap();

    let up = node.command(&["up", "--json"]).spawn().unwrap();
    let taken = dying.accept().unwrap();
    drop((dying, lock, taken));
    let status: Value = serde_json::from_str(&Output::of(up).ok()).unwrap();
    assert_eq!(status["pid"], node.pid());
}

#[test]
fn up_and_restart_refuse_a_project_that_does_not_exist_as_status_does() {
    let node = Node::named("desk");
    for verb in ["status", "up", "restart"] {
        let refused = node.run(&[verb, "--project", "nowhere"]);
        assert!(refused.status != 0 && refused.stderr.contains("nowhere"), "{verb}");
    }
}

#[test]
fn a_started_node_keeps_none_of_its_callers_descriptors() {
    let node = Node::unstarted();
    let mut shell = Command::new("sh");
    shell.args(["-c", r#""$0" up 7>&1 >/dev/null"#, BIN]).env_clear().envs(node.env());
    let mut shell = Running::start(shell.stdout(std::process::Stdio::piped()));
    assert_eq!(shell.finish(), Some(0));
    shell.await_end_of_output();
    assert!(is_running(node.pid()));
}

#[test]
fn only_the_owner_can_reach_the_socket_even_by_a_long_path() {
    let mut node = Node::unstarted();
    node.home = node.home.join("a très long home ".repeat(9));
    node.ok(&["up"]);
    let home = Home::at(&node.home);
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([home.node_socket(), home.run(), home.state()].map(mode), [0o600, 0o700, 0o700]);
}

#[test]
fn agents_outlive_restart_and_down_but_not_down_all() {
    let node = Node::named("desk");
    let (first, agent) = (node.pid(), node.listener("reviewer"));
    assert_ne!(node.json(&["restart"])["pid"], first);
    assert_eq!(node.await_state("reviewer", "idle")["pid"], agent);

    snapshot!(node.run(&["down"]), @r"
    the node is down; any agents keep running
    [exit 0]
    ");
    File::open(Home::at(&node.home).lock()).unwrap().try_lock().unwrap();
    assert!(is_running(agent));

    snapshot!(node.run(&["down", "--all"]), @r"
    the node is down, and its tabs have ended
    [exit 0]
    ");
    assert!(!is_running(agent));
    assert_eq!(node.refusal(&["status"]), "node_down");
}

#[test]
fn a_node_with_too_many_clients_refuses_more_and_can_still_be_ended() {
    tabmesh_terminal::platform::raise_descriptor_limit().unwrap();
    let node = Node::named("desk");
    let (agent, path) = (node.listener("reviewer"), Home::at(&node.home).node_socket());
    for (down, is_left) in [(&["down"][..], true), (&["down", "--all"], false)] {
        let pid = node.json(&["up"])["pid"].as_u64().unwrap();
        let (connect, mut clients) = (|| socket::connect(&path).unwrap(), Vec::new());
        let mut answer = String::new();
        while !answer.contains("512 clients are connected") {
            let mut client = connect();
            writeln!(client, "{}", json!({ "v": 1, "op": "file_list" })).unwrap();
            answer.clear();
            BufReader::new(&client).read_line(&mut answer).unwrap();
            clients.push(client);
        }
        // These say nothing.
        clients.extend((0..100).map(|_| connect()));
        assert_eq!(node.refusal(&["agents"]), "too_large");
        node.ok(down);
        until("the node's end", || (!is_running(pid)).then_some(()));
        assert_eq!(is_running(agent), is_left);
    }
}

#[test]
fn a_foreground_node_ends_cleanly_on_sigterm() {
    let node = Node::unstarted();
    let mut foreground = node.spawn(&["up", "--foreground"]);
    until("the node", || (node.run(&["status"]).status == 0).then_some(()));
    assert_eq!(node.pid(), u64::from(foreground.child.id()));
    signal(node.pid(), Signal::TERM);
    assert_eq!(foreground.finish(), Some(0));
}

#[test]
fn restart_replaces_a_node_of_another_version() {
    const ROLE: &str = "TABMESH_TEST_OTHER_VERSION";
    if let Ok(code) = std::env::var(ROLE) {
        return refuse_every_request(&code);
    }
    // It cannot read the request, or it has too many clients and says so or hangs up.
    for code in ["version", "too_large", "node_down"] {
        let node = Node::unstarted();
        // The node to be replaced must be a process, so this test runs itself as one.
        let mut other = Command::new(std::env::current_exe().unwrap());
        other.arg("restart_replaces_a_node_of_another_version").envs(node.env()).env(ROLE, code);
        let mut other = Running::start(other.stdout(std::process::Stdio::piped()));
        until("the other version", || socket::connect(&Home::at(&node.home).node_socket()).ok());
        assert_eq!(node.refusal(&["status"]), code);

        assert_eq!(node.json(&["restart"])["pid"], node.pid());
        assert_eq!(other.finish(), None);
    }
}

fn refuse_every_request(code: &str) {
    let home = Home::from_env().unwrap();
    home.create().unwrap();
    let lock = File::create(home.lock()).unwrap();
    lock.lock().unwrap();
    let refusal = json!({ "error": { "code": code, "message": "refused", "hint": "" } });
    for mut client in socket::listen(&home.node_socket()).unwrap().incoming().flatten() {
        let _ = BufReader::new(&client).read_line(&mut String::new());
        if code != "node_down" {
            let _ = writeln!(client, "{refusal}");
        }
    }
}

#[test]
fn following_events_skips_and_repeats_none_across_a_crash() {
    let node = Node::named("desk");
    let follower = node.spawn(&["events", "--json", "--follow", "--since", "0"]);
    let mut seen = Vec::new();
    for crash in [false, true] {
        if crash {
            node.kill();
        }
        let id = node.id(&["post", "commons", "hi"]);
        while seen.last().is_none_or(|event: &Value| event["id"] != id) {
            seen.push(follower.json());
        }
    }
    let all = node.ok(&["events", "--json"]);
    let all: Vec<Value> = all.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(seen, all[..seen.len()]);

    let since = node.ok(&["events", "--since", &seen[0]["cursor"].to_string()]);
    assert_eq!(since.lines().count(), all.len() - 1);
    assert!(since.contains("post from"), "{since}");
}

#[test]
fn a_slip_in_the_config_or_a_taken_port_ends_no_node_and_a_frozen_one_hangs_no_verb() {
    let node = Node::named("desk");
    let (pid, taken) = (node.pid(), std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
    assert_eq!(
        node.refusal(&["up", "--bind", &taken.local_addr().unwrap().to_string()]),
        "invalid"
    );
    node.sh("echo 'bogus = 1' >> home/config.toml");
    assert_eq!(node.refusal(&["restart"]), "invalid");
    assert_eq!(node.pid(), pid);

    signal(pid, Signal::STOP);
    let status = node.run(&["status"]).status;
    signal(pid, Signal::CONT);
    assert_eq!(status, 4);
}
