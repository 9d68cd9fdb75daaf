use crate::rig::Node;

const LINES: &str = "seq 30 > src/a.rs; seq 100 130 > old; printf 'a\\0b' > binary; git add .; git commit -qm lines";

/// The laptop asks with uncommitted work. The desk, which has no clone, mends that and replies.
fn review(edit: &str, fix: &str) -> (Node, Node, String) {
    let (desk, laptop) = Node::pair(&[]);
    laptop.repository();
    laptop.in_repo(&format!("{LINES}; {edit}"));
    let question = laptop.id_in("repo", "ask operator@desk Good? --code");
    let tree = desk.await_json(&["checkout", &question], |_| true);
    desk.try_in(tree["path"].as_str().unwrap(), fix).ok();
    let reply = desk.id(&["reply", &question, "Mended.", "--code"]);
    laptop.await_json(&["show", &reply], |_| true);
    (desk, laptop, reply)
}

#[test]
fn a_reply_brings_only_its_own_changes_and_local_edits_and_the_index_stay() {
    let (_desk, laptop, reply) = review(
        "sed -i s/^5$/asked/ src/a.rs; head -c 300000 /dev/urandom > untracked; echo x > gone",
        r"sed -i s/asked/mended/ src/a.rs; git mv old new; git commit -qam mend; rm gone; printf 'a\0c' > binary; printf 'x\r\n' > 'é crlf'; chmod +x new",
    );
    let sizes = laptop.json(&["show", &reply])["attachments"].clone();
    assert!(
        sizes.as_array().unwrap().iter().all(|it| it["size"].as_u64().unwrap() < 5_000),
        "{sizes}"
    );
    laptop.in_repo("sed -i s/^25$/since/ src/a.rs; echo since >> old; echo staged > staged; git add staged; git checkout -q --detach");
    let index = laptop.in_repo("git ls-files -s; git rev-parse HEAD");
    laptop.in_repo(&format!("cd src; tabmesh apply {reply}"));
    let seen = laptop.in_repo(r"grep '[a-z]' src/a.rs; tail -n1 new; test -x new; test ! -e old; test ! -e gone; tr '\0' - < binary; cat 'é crlf'; wc -c < untracked");
    assert_eq!(seen, "mended\nsince\nsince\na-cx\r\n300000\n");
    assert_eq!(laptop.in_repo("git ls-files -s; git rev-parse HEAD"), index);
    assert!(laptop.in_repo(&format!("tabmesh apply {reply}")).contains("has all of that already"));
}

#[test]
fn a_conflict_exits_3_and_loses_neither_side() {
    let (_desk, laptop, reply) = review(
        "true",
        r"sed -i s/^5$/theirs/ src/a.rs; rm old; printf 'a\0c' > binary; echo clean > clean",
    );
    laptop.in_repo(r"sed -i s/^5$/ours/ src/a.rs; echo ours >> old; printf 'a\0d' > binary");
    let output = laptop.try_in("repo", &format!("tabmesh apply {reply}"));
    assert!(output.status == 3 && output.stderr.contains("binary, old, src/a.rs"), "{output}");
    let seen =
        laptop.in_repo(r"grep -x '[a-z]*' src/a.rs; tail -n1 old; cat clean; tr '\0' - < binary");
    assert_eq!(seen, "ours\ntheirs\nours\nclean\na-d");
    assert!(laptop.fails_harmlessly(&format!("apply {reply}"), 3).contains("an earlier `apply`"));
}

#[test]
fn files_that_git_checks_out_with_crlf_keep_it() {
    let (_desk, laptop, reply) = review(
        "git config core.autocrlf true; rm src/a.rs; git checkout -q src; sed -i s/^5/asked/ src/a.rs",
        "sed -i s/^20$/mended/ src/a.rs",
    );
    laptop.in_repo(&format!("sed -i s/^9/since/ src/a.rs; tabmesh apply {reply}"));
    assert_eq!(laptop.in_repo("grep '[a-z]' src/a.rs"), "asked\r\nsince\r\nmended\r\n");
}

#[test]
fn what_cannot_be_applied_is_refused_with_the_tree_and_index_as_they_were() {
    let (_desk, laptop, reply) = review("true", "echo theirs > secret; git add -f secret");
    let apply = format!("apply {reply}");
    laptop.in_repo("echo mine > secret");
    assert!(laptop.fails_harmlessly(&apply, 1).contains("does not track: secret"));
    assert_eq!(laptop.in_repo("cat secret; rm secret"), "mine\n");

    laptop.in_repo("git checkout -qb other; echo a > old; git commit -qam a; git checkout -q main; echo b > old; git commit -qam b; ! git merge other");
    assert!(laptop.fails_harmlessly(&apply, 1).contains("a merge with conflicts is in progress"));

    laptop.sh("mv repo first; git init -q repo; cd repo; git commit -qm other --allow-empty");
    assert!(laptop.fails_harmlessly(&apply, 1).contains("shares no history"));
    assert_eq!(laptop.refusal(&["apply", &reply]), "invalid");
}

#[test]
fn a_reply_from_a_tree_that_never_had_the_question_takes_nothing_away() {
    let (desk, laptop) = Node::pair(&[]);
    desk.repository();
    laptop.repository();
    laptop.in_repo("echo asked >> src/a.rs");
    let question = laptop.id_in("repo", "ask operator@desk Good? --code");
    desk.await_json(&["show", &question], |_| true);
    desk.in_repo("echo theirs > theirs");
    let reply = desk.id_in("repo", &format!("reply {question} Here. --code"));
    laptop.await_json(&["show", &reply], |_| true);
    assert_eq!(
        laptop.in_repo(&format!("tabmesh apply {reply} >&2; cat src/a.rs theirs")),
        "one\nasked\ntheirs\n"
    );
}

#[test]
fn no_file_takes_the_place_of_an_ignored_folder_nor_a_folder_that_of_an_ignored_file() {
    let node = Node::named("desk");
    node.repository();
    node.sh("git clone -q repo other");
    node.in_repo("printf 'out/\ncfg\n' >> .git/info/exclude; mkdir out; touch out/mine cfg");
    node.try_in("other", "mkdir cfg; touch out cfg/theirs").ok();
    let id = node.id_in("other", "send operator see --code");
    assert!(node.fails_harmlessly(&format!("apply {id}"), 1).contains("cfg/theirs, out"));
    node.in_repo("test -e out/mine && test -f cfg");
}
