use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::assert_says;
use crate::rig::{Node, is_running, signal, until};

/// Leaves a child in the background, and writes its own parent's pid and that child's.
const FAMILY: &str = "{ 'sh', '-c', 'sleep 600 & echo $PPID $! > pids.new; mv pids.new pids; $0', ";

/// The host's pid, and the background child's.
fn await_family(node: &Node) -> (u64, u64) {
    let path = node.folder.path().join("pids");
    let pids = until("the pids", || fs::read_to_string(&path).ok());
    fs::remove_file(path).unwrap();
    let (host, child) = pids.trim().split_once(' ').unwrap();
    (host.parse().unwrap(), child.parse().unwrap())
}

#[track_caller]
fn await_end(pid: u64) {
    until("the process to end", || (!is_running(pid)).then_some(()));
}

#[test]
fn a_process_gets_its_input_folder_and_variables_and_its_output_is_bounded() {
    let node = Node::with_lua("");
    let script = r#"{ 'sh', '-c', 'cat; echo " $1 $A ${HOME-none} $PWD"; echo err >&2; exit 3', 'sh', '$(id);' }"#;
    let options = "{ stdin = 'in', cwd = '/', env = { A = 1, HOME = false } }";
    assert_eq!(
        node.eval(&format!("return tabmesh.process.run({script}, {options})"))[0],
        json!({ "ok": false, "status": 3, "stdout": "in $(id); 1 none /\n", "stderr": "err\n", "truncated": false })
    );
    let flood = "local it = tabmesh.process.run { 'head', '-c', '9000000', '/dev/zero' }";
    assert_eq!(
        node.eval(&format!("{flood} return #it.stdout, it.truncated, it.ok")),
        json!([4 << 20, true, true])
    );
    assert_says(
        node.eval("return tabmesh.process.run { 'no-such-program' }"),
        &["null", "cannot run no-such"],
    );
    assert_says(node.raised("tabmesh.process.run 'ls -l'"), &["give a list"]);
}

#[test]
fn a_process_group_ends_with_its_program_its_time_its_handler_or_its_host() {
    let node = Node::with_lua("");
    node.eval(&format!("assert(tabmesh.process.run({FAMILY} 'true' }}))"));
    await_end(await_family(&node).1);

    let timed_out = node.eval("return tabmesh.process.run({ 'sleep', '600' }, { timeout = 0.1 })");
    assert_says(timed_out, &["null", "timed out"]);

    let start =
        format!("job = tabmesh.spawn(function() tabmesh.process.run({FAMILY} 'wait' }}) end)");
    node.eval(&start);
    let (_, child) = await_family(&node);
    assert!(is_running(child));
    node.eval("job:cancel()");
    await_end(child);

    node.eval(&format!("assert(tabmesh.process.run({FAMILY} 'true' }}, {{ linger = true }}))"));
    let (_, lingering) = await_family(&node);
    node.eval(&start);
    let (host, child) = await_family(&node);
    assert!(is_running(lingering));
    signal(host, Signal::KILL);
    await_end(child);
    await_end(lingering);
}

#[test]
fn a_model_call_returns_the_answer_or_the_error() {
    let node = Node::with_lua("");
    node.put("good.jsonl", r#"{"text":"Forty-two."}"#);
    node.put("bad.jsonl", r#"{"error":"out of credit"}"#);
    let call = |mock| {
        node.eval(&format!("return tabmesh.agent.call {{ prompt = 'Why?', system = '- Be brief', mock = '{mock}' }}"))
    };
    assert_eq!(call("good.jsonl"), json!(["Forty-two."]));
    assert_says(call("bad.jsonl"), &["null", "out of credit"]);
}
