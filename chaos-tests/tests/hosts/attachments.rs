//! Code and files that travel with a message.

use tabmesh_chaos_tests::{Lan, until};
use tabmesh_protocol::reply::{AgentState, Delivery, Sent, WorkTree};

#[test]
#[ignore = "needs root"]
fn uncommitted_code_is_reviewed_while_its_sender_is_offline() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    laptop.sh("git init --quiet project; cd project
         echo secrets > .gitignore; echo 'loop {}' > retry.rs; git add .
         git -c user.name=test -c user.email=test commit --quiet --message first
         echo 'back_off();' >> retry.rs; echo new > untracked.rs; echo key > secrets");
    let reviewer = desk.agent("reviewer");
    let builder = laptop.agent_with("builder", &["--cwd", "project"]);
    laptop.await_agent("reviewer", AgentState::Idle);

    let question: Sent = builder.try_json(&["ask", "reviewer", "Good now?", "--code"]).unwrap();
    laptop.link().cut();
    let id = question.id.to_string();
    let letter = until("the question", || reviewer.letters().pop());
    assert!(letter.body.contains(&format!("tabmesh checkout {id}")), "{letter:?}");

    let tree: WorkTree = reviewer.try_json(&["checkout", &id]).unwrap();
    let look = |command| desk.sh(&format!("cd {:?}; {command}", tree.path));
    assert_eq!(look("ls"), "retry.rs\nuntracked.rs\n");
    assert!(look("git diff").contains("+back_off();"));
    reviewer.try_json::<Sent>(&["reply", &id, "Merge it."]).unwrap();

    laptop.link().heal();
    builder.await_letter("Merge it.");
}

#[test]
#[ignore = "needs root"]
fn an_attachment_that_is_cut_off_part_way_resumes_where_it_was() {
    const SIZE: u64 = 32 << 20;
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    laptop.sh(&format!("head -c {SIZE} /dev/urandom > data"));
    desk.link().ration(Some(SIZE * 3 / 4));
    let id = laptop.json::<Sent>(&["send", "operator", "the data", "--attach", "data"]).id;
    desk.await_offline(&laptop);
    assert!((SIZE * 3 / 4..SIZE).contains(&desk.link().bytes_received()));
    desk.await_delivery(id, Delivery::Queued);

    desk.link().ration(None);
    desk.await_online(&laptop);
    desk.ok(&["save", &id.to_string()]);
    desk.sh(&format!("cmp data {:?}", laptop.path("user/data")));
    // Starting again would make it seven quarters.
    let crossed = desk.link().bytes_received();
    assert!(crossed < SIZE * 3 / 2, "{crossed} bytes crossed");
}
