use crate::rig::{Node, Output, snapshot};

#[test]
fn wrong_usage_is_an_error_with_a_hint_and_starts_nothing() {
    let node = Node::unstarted();
    snapshot!(node.run(&["send", "reviewer"]), @"");
    snapshot!(node.run(&["inbx"]), @"");
    snapshot!(node.run(&["ask", "a", "b", "--wait", "NaN"]), @"");
    snapshot!(node.run(&["invite", "--expires", "soon"]), @"");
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
