use crate::rig::{CODER, Node, folder_in, until};

#[test]
fn a_node_with_no_clone_gets_one_with_the_remotes_and_nothing_private() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    laptop.in_repo("git remote add origin https://me:hunter2@example.org/a.git; echo hunter2 | tee secret > .env; git checkout -qb fix; echo two >> src/a.rs; git commit -qam two");
    let tree = laptop.coder("coder", "--on desk");
    let seen = desk.try_in(&tree, "git log --format=%s; git branch --show-current; git remote get-url origin; git status --porcelain --ignored").ok();
    assert_eq!(seen, "two\nfirst\ntabmesh/coder\nhttps://example.org/a.git\n");
    assert_eq!(desk.traces("hunter2"), "");
    let agent =
        laptop.await_json(&["agents"], |all| all[0]["branch"] == "tabmesh/coder")[0].clone();
    assert_eq!(agent["project"], "repo");

    laptop.try_in("repo/src", "tabmesh run plain -d --on desk -- sh -c 'echo $PWD: $(git branch --show-current) $(cat a.rs); read x'").ok();
    laptop.await_screen("plain", "src: fix one two");
}

#[test]
fn a_remote_work_tree_starts_from_the_callers_head_and_the_clone_there_stays_as_it_is() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.repository();
    laptop.repository();
    desk.in_repo("echo dirty >> src/a.rs; tabmesh agents");
    laptop.in_repo("echo two >> src/a.rs; git commit -qam two");
    let tree = laptop.coder("coder", "--on desk");
    assert_eq!(desk.try_in(&tree, "cat src/a.rs").ok(), "one\ntwo\n");
    assert_eq!(
        desk.in_repo("git log --format=%s; cat src/a.rs; git worktree list | wc -l"),
        "first\none\ndirty\n2\n"
    );
}

#[test]
fn a_new_work_tree_has_the_included_files_the_guard_and_its_submodules() {
    let node = Node::named("desk");
    node.repository();
    node.sh("git init -q lib; cd lib; echo lib > lib; git add .; git commit -qm lib");
    node.in_repo(
        "git -c protocol.file.allow=always submodule add -q ../lib; rm -rf ../lib
        printf 'secret\r\nloose\r\n' > .worktreeinclude; git add .; git commit -qm more; echo key | tee secret > loose
        mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_
        tabmesh guard install; tabmesh claim src",
    );
    let tree = node.coder("coder", "");
    assert_eq!(node.try_in(&tree, "cat secret lib/lib; git status --porcelain").ok(), "key\nlib\n");
    node.in_repo("tabmesh release src; tabmesh claim src --as coder");
    let commit = node.try_in(&tree, "echo x >> src/a.rs; git commit -qam x");
    assert!(commit.stderr.contains("others have claimed"), "{commit}");
}

#[test]
fn setup_runs_once_and_only_from_a_file_that_the_caller_trusts() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    laptop.in_repo(r#"echo 'setup = "echo ready >> secret; test -e $HOME/fine || { echo broken; exit 7; }"' > tabmesh.toml; git add .; git commit -qm setup"#);
    let run = format!("run coder -d --worktree --on desk -- sh -c '{CODER}'");
    let launched = laptop.json_in("repo", &run);
    assert!(launched["notes"].to_string().contains("is not trusted"), "{launched}");
    desk.try_in(&folder_in(&launched), "test ! -e secret").ok();

    laptop.in_repo("tabmesh stop coder; tabmesh trust");
    let failed = laptop.try_in("repo", &format!("tabmesh {run}"));
    assert!(failed.status == 1 && failed.stderr.contains("broken"), "{failed}");
    desk.sh("touch fine");
    laptop.in_repo(&format!("tabmesh {run}; tabmesh stop coder; tabmesh {run}"));
    assert_eq!(desk.try_in(&folder_in(&launched), "cat secret").ok(), "ready\nready\n");
}

#[test]
fn an_agent_starts_again_after_its_repository_is_renamed() {
    let node = Node::named("desk");
    node.repository();
    let tree = node.coder("coder", "");
    node.try_in(&tree, "echo work > work; tabmesh stop coder").ok();
    node.sh("mv repo renamed");
    assert!(node.run(&["run", "coder", "-d"]).stderr.contains("in the new place"));
    assert_eq!(folder_in(&node.json_in("renamed", "run coder -d")), tree);
    assert_eq!(node.try_in(&tree, "git status --porcelain").ok(), "?? work\n");
}

#[test]
fn a_work_tree_is_removed_only_once_nothing_would_be_lost() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    let tree = laptop.coder("coder", "--on desk");
    let kept = |why: &str| {
        assert!(laptop.ok(&["worktree", "list", "--on", "desk"]).contains(why));
        assert!(laptop.fails_harmlessly("worktree remove coder", 3).contains(why));
    };
    kept("coder is running in it");
    desk.try_in(&tree, "echo work > work; echo built > secret; tabmesh stop coder").ok();
    kept("uncommitted changes");
    desk.try_in(&tree, "git add work; git commit -qm work").ok();
    kept("a commit that has not landed");
    laptop.in_repo("tabmesh land coder; tabmesh worktree remove coder");
    assert!(!std::path::Path::new(&tree).exists());

    laptop.in_repo("git commit -qm later --allow-empty; tabmesh run coder -d --on desk --worktree");
    until("a new tree", || {
        Some(()).filter(|()| desk.try_in(&tree, "git log -1 --format=%s").stdout == "later\n")
    });
}

#[test]
fn a_new_agent_of_an_old_name_starts_from_head_unless_work_would_be_lost() {
    let node = Node::named("desk");
    node.repository();
    let run_anew = || {
        node.in_repo("tabmesh stop coder; tabmesh forget coder; git commit -qm more --allow-empty");
        node.json_in("repo", "run coder -d --worktree -- sleep 600")["notes"].to_string()
    };
    let tree = node.coder("coder", "");
    run_anew();
    let head = node.try_in(&tree, "touch draft; git rev-parse HEAD").ok();
    assert_eq!(head, node.in_repo("git rev-parse HEAD"));
    assert!(run_anew().contains("as an earlier coder left it"));
    node.try_in(&tree, "test -e draft").ok();
}

#[test]
fn an_included_file_stays_home_when_the_rule_that_ignored_it_goes() {
    let node = Node::named("desk");
    node.repository();
    node.in_repo("echo local | tee .gitignore > .worktreeinclude; git add .; git commit -qm rules; touch local");
    node.try_in(&node.coder("coder", ""), "echo other > .gitignore").ok();
    assert_eq!(node.json_in("repo", "diff coder")["withheld"], serde_json::json!(["local"]));
}
