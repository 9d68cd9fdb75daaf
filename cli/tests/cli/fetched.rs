//! Where fetched code lies, and when it goes.

use std::path::Path;

use crate::rig::{Node, until};

fn await_gone(path: &str) {
    until("the work tree to go", || (!Path::new(path).exists()).then_some(()));
}

#[test]
fn an_agents_copy_lies_in_its_workspace_is_what_it_replies_with_and_then_goes() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.repository();
    laptop.repository();
    // It runs each line that it is given.
    desk.sh("mkfifo orders");
    desk.in_repo(
        r#"tabmesh run reviewer -d -- sh -c '"$TABMESH" ready; while :; do sh ../orders; done'"#,
    );
    laptop.await_state("reviewer", "idle");
    laptop.in_repo("echo asked >> src/a.rs; tabmesh claim src");
    let question = laptop.id_in("repo", "ask reviewer Good? --code");
    desk.await_question("reviewer");

    desk.sh(&format!(
        r#"echo '"$TABMESH" checkout {question} > ../made; mv ../made ../path' > orders"#
    ));
    let path =
        until("the checkout", || Some(desk.try_sh("cat path")).filter(|it| it.status == 0)).stdout;
    assert!(path.ends_with(&format!("/repo/.tabmesh/fetched/{question}\n")), "{path}");
    assert_eq!(desk.in_repo("git status --porcelain; tabmesh guard install >&2"), "");
    desk.try_in(path.trim(), "echo mended >> src/a.rs; git commit -qam 'no claim applies here'")
        .ok();
    let reply = desk.id_in("repo", &format!("reply {question} Mended. --code --as reviewer"));

    await_gone(path.trim());
    await_gone(&format!("{}/repo/.tabmesh", desk.folder.path().display()));
    assert_eq!(desk.in_repo("git worktree list | wc -l").trim(), "1");
    laptop.await_json(&["show", &reply], |_| true);
    assert_eq!(
        laptop.in_repo(&format!("tabmesh apply {reply} >&2; cat src/a.rs")),
        "one\nasked\nmended\n"
    );
}

#[test]
fn a_copy_stays_while_it_holds_what_was_not_sent_and_a_named_folder_for_good() {
    let node = Node::named("desk");
    node.repository();
    node.listener("ann");
    let [edited, named, untouched] =
        [("a", ""), ("b", "../named"), ("c", "")].map(|(text, folder)| {
            node.in_repo(&format!("echo {text} >> src/a.rs"));
            let id = node.id_in("repo", "ask operator Good? --code --as ann");
            (
                id.clone(),
                node.json_in("repo", &format!("checkout {id} {folder}"))["path"]
                    .as_str()
                    .unwrap()
                    .to_owned(),
            )
        });
    node.try_in(&edited.1, "echo unsent > unsent").ok();
    for (id, _) in [&edited, &named, &untouched] {
        node.ok(&["reply", id, "Fine."]);
    }
    await_gone(&untouched.1);
    assert!(Path::new(&named.1).exists());

    let reply = node.id(&["reply", &edited.0, "And this.", "--code"]);
    await_gone(&edited.1);
    assert_eq!(node.in_repo(&format!("tabmesh apply {reply} >&2; cat unsent")), "unsent\n");
}
