use crate::rig::{Node, assert_has, is_running, snapshot};

#[test]
fn invite_prints_only_the_ticket_and_says_what_it_grants() {
    let desk = Node::named("desk");
    let output = desk.run(&["invite", "--mine", "--expires", "15M"]);
    assert_eq!(output.stdout.split_whitespace().count(), 1);
    snapshot!(output.stderr, @r"
    note: with --mine, your machines share your agents and mail, and control each other's tabs: each can run any command on the others
    note: on the other machine, run `tabmesh join --mine TICKET`; it works once, within 15m
    ");
    assert_eq!(desk.json(&["invite", "--expires", "90"])["expires"], 90);
}

#[test]
fn a_wrapped_ticket_works_once_as_arguments_or_on_standard_input() {
    let [desk, laptop, server] = ["desk", "laptop", "server"].map(Node::named);
    let ticket = desk.ok(&["invite"]);
    let (head, tail) = ticket.trim().split_at(40);
    assert_ne!(laptop.run(&["join", "--mine", head, tail]).status, 0);
    assert_ne!(laptop.run(&["join", head]).status, 0);
    let joined = laptop.run(&["join", head, tail]);
    assert!(joined.stderr.contains("who wrote to whom") && joined.ok().contains("desk"));
    assert_has(&laptop.json(&["status"])["peers"][0], &["name", "online"]);
    assert_ne!(server.run(&["join", head, tail]).status, 0);

    let ticket = desk.ok(&["invite"]);
    let (head, tail) = ticket.split_at(40);
    server.feed(&["join", "-"], format!("\u{feff} {head}\r\n  {tail}")).ok();
    assert_eq!(server.json(&["status"])["peers"].as_array().unwrap().len(), 2);
}

#[test]
fn a_question_crosses_to_another_node_and_its_answer_comes_back() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.listener("reviewer");
    laptop.await_state("reviewer", "idle");
    let mut asker = laptop.spawn(&["ask", "reviewer@desk", "Good?", "--wait", "120", "--json"]);
    desk.await_screen("reviewer", "Good?");
    let question = desk.await_question("reviewer");
    let reply = desk.json(&["reply", &question, "Good.", "--as", "reviewer"]);
    assert_has(&reply, &["id", "delivery"]);

    let answer = asker.json();
    assert!(answer["body"] == "Good." && answer["re"] == question, "{answer}");
    assert_eq!(asker.finish(), Some(0));
    laptop.await_delivery(&question, "received");
    desk.await_delivery(reply["id"].as_str().unwrap(), "received");
}

#[test]
fn another_nodes_tabs_are_controlled_only_while_it_allows() {
    let (desk, laptop) = Node::pair(&[]);
    desk.mute("theirs");
    laptop.await_state("theirs", "undeclared");
    let run = ["run", "ours", "--on", "desk", "-d", "--", "sh", "-c", "echo hello; read -r line"];
    let all_are_refused = || {
        for verb in [&run[..], &["screen", "theirs"], &["stop", "theirs"]] {
            assert_eq!(laptop.refusal(verb), "denied");
        }
    };
    all_are_refused();

    assert_eq!(desk.refusal(&["allow", "lapotp"]), "not_found");
    snapshot!(desk.run(&["allow", "laptop"]), @r"
    laptop may now control this node's tabs
    [stderr]
    note: control is a shell as you on this machine, and includes all that this node controls; `tabmesh disallow` withdraws it
    [exit 0]
    ");
    let launched = laptop.json(&run);
    assert_eq!(launched["node"], "desk");
    laptop.await_screen("ours", "hello");
    laptop.ok(&["stop", "ours"]);
    assert!(!is_running(launched["pid"].as_u64().unwrap()));

    snapshot!(desk.run(&["disallow", "laptop"]), @r"
    laptop may no longer control this node's tabs
    [exit 0]
    ");
    all_are_refused();
}

#[test]
fn a_node_that_leaves_or_is_removed_is_no_longer_a_peer() {
    let peers = |node: &Node| node.json(&["status"])["peers"].as_array().unwrap().len();
    let (desk, laptop) = Node::pair(&[]);
    snapshot!(laptop.run(&["leave"]), @r"
    left the mesh; this node keeps its agents
    [stderr]
    note: what that mesh shared is set aside; `tabmesh export --former` writes it
    [exit 0]
    ");
    assert_eq!((peers(&desk), peers(&laptop)), (0, 0));

    laptop.ok(&["join", desk.ok(&["invite"]).trim()]);
    assert_eq!(desk.refusal(&["remove", "desk"]), "invalid");
    snapshot!(desk.run(&["remove", "laptop"]), @r"
    removed laptop; it keeps the history that it has
    [exit 0]
    ");
    assert_eq!(peers(&desk), 0);
}

#[test]
fn a_removed_node_finds_out_whether_or_not_it_was_online() {
    let warns = |node: &Node, words: &str| {
        node.await_json(&["status"], |status| status["warnings"].to_string().contains(words));
    };
    let (desk, laptop) = Node::pair(&[]);
    desk.ok(&["remove", "laptop"]);
    warns(&laptop, "no longer a member");
    assert_eq!(laptop.refusal(&["send", "operator@desk", "hi"]), "denied");
    laptop.ok(&["leave"]);

    laptop.ok(&["join", desk.ok(&["invite"]).trim()]);
    laptop.ok(&["down"]);
    desk.ok(&["remove", "laptop"]);
    laptop.ok(&["up"]);
    warns(&laptop, "does not count this node as a member");
}

#[test]
fn a_missing_program_is_reported_with_the_machine_that_lacks_it() {
    let (_desk, laptop) = Node::pair(&["--mine"]);
    let output = laptop.run(&["run", "coder", "--on", "desk", "--", "no-such-program"]);
    assert!(output.stderr.contains("no such command on PATH (on desk)"), "{output}");
}
