use crate::rig::{Node, Output, snapshot};

#[test]
fn wrong_usage_is_an_error_with_a_hint_and_starts_nothing() {
    let node = Node::unstarted();
    snapshot!(node.run(&["send", "reviewer"]), @r"
    [stderr]
    error: the following required arguments were not provided: <TEXT>
    hint: usage: tabmesh send <TO> <TEXT>; `--help` says more
    [exit 2]
    ");
    snapshot!(node.run(&["inbx"]), @r"
    [stderr]
    error: unrecognized subcommand 'inbx'
    hint: a similar subcommand exists: 'inbox'; `--help` says more
    [exit 2]
    ");
    snapshot!(node.run(&["ask", "a", "b", "--wait", "NaN"]), @r"
    [stderr]
    error: invalid value 'NaN' for '--wait <TIME>': expected seconds, or a time such as 500ms, 15m, 2h or 7d
    hint: `--help` says more
    [exit 2]
    ");
    snapshot!(node.run(&["invite", "--expires", "soon"]), @r"
    [stderr]
    error: invalid value 'soon' for '--expires <TIME>': expected seconds, or a time such as 500ms, 15m, 2h or 7d
    hint: `--help` says more
    [exit 2]
    ");
    assert_eq!(node.run(&[]).status, 2);
    assert!(!node.home.exists());
}

#[test]
fn wrong_usage_is_json_when_asked() {
    let node = Node::unstarted();
    assert_eq!(node.refusal(&["post", "commons"]), "usage");
    assert_eq!(node.refusal(&["post", "commons", "hi", "--lines"]), "usage");
    assert!(node.run(&["stop", "a", "--", "--json"]).stderr.starts_with("error:"));
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let node = Node::named("desk");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Output::of(node.command(&["status"]).stdout(writer).spawn().unwrap());
    assert_eq!(output.to_string(), "[exit 0]");
}

#[test]
#[cfg(target_os = "linux")]
fn a_socket_never_stands_in_for_a_closed_stream() {
    let node = Node::named("desk");
    let output = node.sh(r#"
        "$TABMESH" events --follow >&- 2>&- &
        until ls -l /proc/$!/fd | grep -q socket; do sleep 0.1; done
        readlink /proc/$!/fd/1 || true
        kill $!"#);
    assert_eq!(output, "/dev/null\n");
}
