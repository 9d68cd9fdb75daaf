use serde_json::json;

use crate::rig::{CODER, Node, until};

/// A person's two machines, and coder's work tree on the desk.
fn with_coder() -> (Node, Node, String) {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    let tree = laptop.coder("coder", "--on desk");
    (desk, laptop, tree)
}

#[test]
fn work_is_seen_and_landed_from_another_host_again_and_again() {
    let (desk, laptop, tree) = with_coder();
    desk.try_in(&tree, "echo new > new; git add new; git commit -qm new; echo two >> src/a.rs; echo hunter2 > .env").ok();
    laptop.in_repo("echo mine > mine; git add mine; git commit -qm mine; echo dirty >> mine");
    let patch = laptop.ok(&["diff", "coder"]);
    assert!(
        patch.contains("+new")
            && patch.contains("+two")
            && !patch.contains("hunter2")
            && !patch.contains("mine"),
        "{patch}"
    );
    laptop.await_json(&["agents"], |all| {
        all[0]["changes"]["files"] == 2 && all[0]["changes"]["added"] == 2
    });

    let landed =
        laptop.json_in("repo", "land coder --check 'grep -q two src/a.rs && ! grep -q dirty mine'");
    assert_eq!((&landed["landed"], &landed["withheld"]), (&json!(true), &json!([".env"])));
    assert_eq!(
        laptop.in_repo("cat new src/a.rs; git status --porcelain; git worktree list | wc -l"),
        "new\none\ntwo\n M mine\n1\n"
    );
    assert_eq!(laptop.ok(&["diff", "coder"]), "");
    assert_eq!(laptop.json_in("repo", "land coder")["landed"], false);

    desk.try_in(&tree, "sed -i s/two/three/ src/a.rs; tabmesh stop coder").ok();
    assert_eq!(laptop.in_repo("tabmesh land coder >&2; cat src/a.rs"), "one\nthree\n");
}

#[test]
fn a_conflict_and_a_failed_check_go_back_to_the_agent_and_what_it_mends_lands() {
    let (desk, laptop, tree) = with_coder();
    desk.try_in(&tree, "echo theirs > src/a.rs").ok();
    laptop.in_repo("echo ours > src/a.rs; echo fixture > test.pem; git add .; git commit -qm ours");
    for _ in 0..2 {
        assert!(
            laptop.fails_harmlessly("land coder", 3).contains("conflicts with main in src/a.rs")
        );
    }
    let question = desk.await_question("coder");
    assert_eq!(laptop.json(&["inbox"])["waiting_on"].as_array().unwrap().len(), 1);
    assert_eq!(desk.try_in(&tree, &format!("tabmesh apply {question} --as coder")).status, 3);
    assert!(laptop.fails_harmlessly("land coder", 3).contains("src/a.rs"), "markers never land");

    desk.try_in(&tree, "echo both > src/a.rs").ok();
    let check = "land coder --check 'cat src/a.rs; grep -q fine src/a.rs'";
    assert!(laptop.fails_harmlessly(check, 1).contains("both"));
    desk.await_screen("coder", "exit status: 1");
    desk.try_in(&tree, "echo fine >> src/a.rs; git commit -qam mend").ok();
    assert_eq!(
        laptop.in_repo(&format!("tabmesh {check} >&2; cat src/a.rs test.pem")),
        "both\nfine\nfixture\n"
    );
    assert_eq!(laptop.json(&["inbox"])["waiting_on"], json!([]));
}

#[test]
fn each_in_a_queue_is_checked_against_the_result_of_the_last() {
    let node = Node::named("desk");
    node.repository();
    for name in ["ann", "bob", "cat"] {
        node.try_in(&node.coder(name, ""), &format!("touch {name}.new")).ok();
    }
    let check = "--check 'test ! -e ann.new || test ! -e bob.new'";
    let statuses = node.in_repo(&format!("for name in ann bob; do (tabmesh land $name {check} >&2 && echo 0 || echo $?) & done | sort"));
    assert_eq!(statuses, "0\n1\n");
    assert_eq!(node.try_in("repo", &format!("tabmesh land ann bob cat {check}")).status, 1);
    assert_eq!(node.in_repo("ls *.new | wc -l; ls cat.new"), "2\ncat.new\n");
}

#[test]
fn a_finished_tasks_work_lands_while_its_host_is_off_and_no_colleague_can_read_it() {
    let (desk, laptop, tree) = with_coder();
    let anna = laptop.admit("anna", &[]);
    let tasks = ["one", "two"].map(|title| laptop.id_in("repo", &format!("task add {title}")));
    for (task, text) in tasks.iter().zip(["first", "second"]) {
        desk.await_json(&["task", "take", task, "--as", "coder"], |_| true);
        desk.try_in(&tree, &format!("echo {text} > src/a.rs; tabmesh task done {task} --as coder"))
            .ok();
    }
    desk.await_sent();
    desk.ok(&["down", "--all"]);
    laptop.await_state("coder", "stopped");
    laptop.fails_harmlessly("land coder", 1);
    assert!(laptop.ok(&["diff", &tasks[0]]).contains("+first"));
    assert_eq!(
        laptop.in_repo(&format!(
            "tabmesh land {} {0} {} >&2; cat src/a.rs; git log --format=%s",
            tasks[0], tasks[1]
        )),
        "second\ntwo\none\nfirst\n"
    );
    assert_eq!(laptop.json(&["inbox"])["unread"], json!([]));
    anna.await_json(&["task", "show", &tasks[0]], |task| task["state"] == "done");
    assert_eq!(anna.refusal(&["checkout", &tasks[0]]), "denied");
}

#[test]
fn a_task_that_went_back_lands_as_its_author_has_answered() {
    let (desk, laptop, tree) = with_coder();
    let task = laptop.id_in("repo", "task add edit");
    desk.await_json(&["task", "next", "--as", "coder"], |_| true);
    desk.try_in(&tree, &format!("echo theirs > src/a.rs; tabmesh task done {task} --as coder"))
        .ok();
    laptop.in_repo("echo ours > src/a.rs; git commit -qam ours");
    laptop.await_json(&["task", "show", &task], |task| task["state"] == "done");
    laptop.fails_harmlessly(&format!("land {task}"), 3);

    let question = desk.await_question("coder");
    let mend = format!(
        "! tabmesh apply {question}; echo both > src/a.rs; tabmesh reply {question} Mended. --code --as coder; echo later > later"
    );
    desk.try_in(&tree, &mend).ok();
    laptop.await_json(&["show", &question], |it| it["answer"].is_string());
    assert_eq!(
        laptop.in_repo(&format!("tabmesh land {task} {task} >&2; cat src/a.rs; ls")),
        "both\nsrc\n"
    );
    assert_eq!(laptop.in_repo("tabmesh land coder >&2; cat later"), "later\n");
}

#[test]
fn a_declared_check_is_never_skipped_and_only_a_named_agent_lands() {
    let node = Node::named("desk");
    node.repository();
    node.try_in(&node.coder("coder", ""), "touch work").ok();
    let try_to_land = |name: &str, options: &str| {
        node.in_repo(&format!(r#"tabmesh run {name} -d -- sh -c '"$TABMESH" ready; "$TABMESH" land coder {options}; echo status=$?; read x'"#));
        let screen = until("its status", || {
            Some(node.ok(&["screen", name])).filter(|it| it.contains("\nstatus="))
        });
        node.ok(&["stop", name]);
        screen
    };
    node.in_repo(r#"printf 'setup = "touch secret"\ncheck = "test -e secret -a -e work"\nlanders = ["Lead"]\n' > tabmesh.toml"#);
    assert!(node.fails_harmlessly("land coder", 1).contains("is not trusted"));
    assert!(try_to_land("lead", "").contains("status=1"));
    node.in_repo("tabmesh trust");
    assert!(try_to_land("other", "").contains("an agent cannot land"));
    assert!(try_to_land("lead", "--check true").contains("cannot choose the check"));
    assert!(try_to_land("lead", "").contains("the check passed"));
}

#[test]
fn what_cannot_land_is_refused_with_the_tree_and_index_as_they_were() {
    let (desk, laptop, tree) = with_coder();
    desk.try_in(&tree, "echo theirs >> src/a.rs; echo theirs > new").ok();
    for (before, cause, after) in [
        ("echo mine >> src/a.rs", "uncommitted changes in files", "git checkout -q ."),
        ("echo mine > new", "does not track: new", "rm new"),
        ("git checkout -q --detach", "HEAD is detached", "git checkout -q main"),
        (
            "git merge -q --no-ff --no-commit $(git commit-tree -m x -p HEAD HEAD^{tree})",
            "a merge is in progress",
            "git merge --abort",
        ),
        (
            "git checkout -q --orphan other; git commit -qm other",
            "shares no history",
            "git checkout -q main",
        ),
    ] {
        laptop.in_repo(before);
        assert!(laptop.fails_harmlessly("land coder", 1).contains(cause), "{cause}");
        laptop.in_repo(after);
    }
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\\noid sha256:{}\\nsize 1\\n",
        "ab".repeat(32)
    );
    desk.try_in(
        &tree,
        &format!("echo '*.psd filter=lfs' > .gitattributes; printf '{pointer}' > a.psd"),
    )
    .ok();
    assert!(
        laptop.fails_harmlessly("land coder", 1).contains("Git LFS holds the contents of a.psd")
    );
    assert_eq!(laptop.json(&["inbox"])["waiting_on"], json!([]));
}

#[test]
fn a_commit_during_the_check_is_kept_and_a_cancelled_landing_leaves_nothing() {
    let node = Node::named("desk");
    node.repository();
    node.try_in(&node.coder("coder", ""), "touch work").ok();
    let pid = node.in_repo(r#""$TABMESH" land coder --check 'echo $$ > ~/checking; exec sleep 60' >/dev/null 2>&1 & echo $!"#);
    let check = until("the check", || node.try_sh("cat checking").stdout.trim().parse().ok());
    node.sh(&format!("kill {pid}"));
    until("the check to end", || (!crate::rig::is_running(check)).then_some(()));
    until("the scratch tree to go", || {
        (node.in_repo("git worktree list | wc -l").trim() == "2").then_some(())
    });

    node.in_repo("tabmesh land coder --check 'test -e mine || (cd ~/repo; touch mine; git add mine; git commit -qm mine)'");
    assert_eq!(node.in_repo("ls; git status --porcelain"), "mine\nsrc\nwork\n");
}

#[test]
fn only_what_diff_shows_lands_and_an_undone_landing_is_unlanded_again() {
    let node = Node::named("desk");
    node.repository();
    node.in_repo("echo oops > oops; git add oops; git commit -qm oops");
    let tree = node.coder("coder", "");
    node.try_in(&tree, "echo new > new").ok();
    node.in_repo("git tag oops; git reset -q --hard HEAD~");
    assert!(node.fails_harmlessly("land coder", 1).contains("has not, in oops"));

    node.in_repo("git cherry-pick -x oops; tabmesh land coder; git reset -q --hard HEAD~");
    node.ok(&["stop", "coder"]);
    assert!(node.in_repo("tabmesh diff coder").contains("+new"));
    assert_eq!(node.refusal(&["worktree", "remove", "coder"]), "conflict");
}

#[test]
fn uncommitted_work_in_a_shared_clone_lands_as_it_changes() {
    let node = Node::named("desk");
    node.repository();
    node.sh("git clone -q repo other");
    node.try_in("other", &format!("tabmesh run coder -d -- sh -c '{CODER}'")).ok();
    for (edit, files) in [
        ("echo 1 | tee n > debug", "debug:1\nn:1\n"),
        ("rm debug", "n:1\n"),
        ("echo 2 > n; git add n; git commit -qm n", "n:2\n"),
        ("echo 3 > n", "n:3\n"),
    ] {
        node.try_in("other", edit).ok();
        assert_eq!(node.in_repo("tabmesh land coder > /dev/null; git grep . -- n debug"), files);
    }
}

#[test]
fn a_conflict_that_no_marker_shows_waits_for_the_agents_word() {
    let node = Node::named("desk");
    node.repository();
    let tree = node.coder("coder", "");
    node.try_in(&tree, r"printf 'its\0' > logo").ok();
    node.in_repo(r"printf 'mine\0' > logo; git add logo; git commit -qm logo");
    node.fails_harmlessly("land coder", 3);
    let id = node.json(&["inbox", "--as", "coder"])["to_answer"][0]["id"].clone();
    assert_eq!(node.try_in(&tree, &format!("tabmesh apply {id}")).status, 3);
    assert!(node.fails_harmlessly("land coder", 3).contains("logo has not been settled"));
    node.try_in(&tree, &format!("tabmesh reply {id} mine --code --as coder")).ok();
    assert_eq!(node.in_repo("tabmesh land coder > /dev/null; cat logo"), "its\0");
}

#[test]
fn the_check_holds_from_a_subfolder_and_with_crlf_and_a_task_keeps_its_work_from_anywhere() {
    let node = Node::named("desk");
    node.repository();
    node.in_repo(
        r#"printf 'check = """\r\ntrue\r\ntest -e good\r\n"""\r\n' > tabmesh.toml; tabmesh trust
        mkdir sub; echo '[agent.x]' > sub/tabmesh.toml"#,
    );
    let (tree, task) = (node.coder("coder", ""), node.id_in("repo", "task add it"));
    node.try_in(&tree, "touch bad; tabmesh task next --as coder").ok();
    assert!(node.try_in("repo/sub", "tabmesh land coder").stderr.contains("failed"));
    assert!(node.fails_harmlessly("land coder --check ' '", 1).contains("empty"));
    node.try_in(&tree, &format!("mv bad good; cd /; tabmesh task done {task} --as coder")).ok();
    assert!(node.try_in("repo/sub", &format!("tabmesh land {task}")).ok().contains("check passed"));
}

#[test]
fn a_repository_inside_the_work_is_named_and_kept_and_never_lands_as_a_bare_pointer() {
    let node = Node::named("desk");
    node.repository();
    node.sh("git init -q lib; cd lib; echo lib > lib; git add .; git commit -qm lib");
    node.in_repo("git -c protocol.file.allow=always submodule add -q ../lib; git commit -qm lib");
    let tree = node.coder("coder", "");
    node.ok(&["stop", "coder"]);
    assert_eq!(node.json_in("repo", "diff coder")["withheld"], json!([]));
    node.try_in(&tree, "echo more > lib/lib; git init -q app; echo app > app/app; touch new").ok();
    assert_eq!(node.json_in("repo", "land coder")["withheld"], json!(["app/", "lib/"]));
    assert_eq!(node.refusal(&["worktree", "remove", "coder"]), "conflict");

    node.try_in(&tree, "git -C lib commit -qam more").ok();
    assert!(node.fails_harmlessly("land coder", 1).contains("lib is at a commit that is only"));
    node.try_in(&tree, "git -C app add .; git -C app commit -qm app; git add app").ok();
    assert!(node.fails_harmlessly("land coder", 1).contains("app is a repository of its own"));
}
