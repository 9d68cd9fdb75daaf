use serde_json::json;

use crate::rig::{LISTENER, Node, snapshot};

/// `shop` by its folder, and `blog` by its file. Each has a team of the same names.
fn two_projects(node: &Node) {
    for (folder, name) in [("shop", ""), ("site", "name = ' Blog '\r\n")] {
        node.sh(&format!(
            r#"git init -q -b main {folder}; cd {folder}; git commit -qm {folder} --allow-empty
            cat > tabmesh.toml <<'END'
{bom}{name}[persona.critic]
instructions = "Review the {folder}."
[agent.reviewer]
persona = "critic"
roles = ["review"]
command = ["sh", "-c", """{LISTENER}"""]
END
            "$TABMESH" trust; "$TABMESH" team up"#,
            bom = '\u{feff}'
        ));
    }
    node.await_state("shop/reviewer", "idle");
    node.await_state("blog/reviewer", "idle");
}

#[test]
fn two_projects_keep_their_names_roles_personas_and_tasks_apart() {
    let node = Node::named("desk");
    two_projects(&node);
    node.await_json(&["agents"], |all| {
        all.as_array().unwrap().iter().all(|it| it["changes"]["files"] == 1)
    });
    let listed = node.try_in("shop", "tabmesh agents | sed 's/ +.*  role/ role/'").ok();
    snapshot!(listed, @r"
    blog:
      blog/reviewer  on desk  idle  main  1 file role:review
    shop:
      reviewer       on desk  idle  main  1 file role:review
    ");

    for (folder, project) in [("shop", "shop"), ("site", "blog")] {
        for address in ["reviewer", "role:review"] {
            let sent = node.json_in(folder, &format!("send {address} hello"));
            assert_eq!(sent["to"], format!("{project}/reviewer"));
        }
        assert_eq!(
            node.json_in(folder, "persona show critic")["instructions"],
            format!("Review the {folder}.")
        );
        node.id_in(folder, &format!("task add 'For the {project}' --role review"));
    }
    assert_eq!(node.json_in("shop", "send Blog/Reviewer hello")["to"], "blog/reviewer");
    assert_eq!(node.json_in("shop", "--project blog send reviewer hello")["to"], "blog/reviewer");
    assert_eq!(node.json_in("shop", "send blog/role:review hello")["to"], "blog/reviewer");
    for verb in [
        &["send", "reviewer", "x"][..],
        &["send", "role:review", "x"],
        &["persona", "show", "critic"],
    ] {
        let output = node.run(verb);
        assert!(
            output.status == 1 && ["shop/", "blog/"].iter().all(|it| output.stderr.contains(it)),
            "{output}"
        );
    }
    node.json_in("shop", "post commons 'see this, @blog/reviewer'");
    node.await_screen("blog/reviewer", "see this");
    assert_eq!(node.refusal(&["--project", "shpo", "agents"]), "not_found");

    assert_eq!(node.json_in("shop", "task list").as_array().unwrap().len(), 1);
    assert_eq!(node.json_in("shop", "task list --all").as_array().unwrap().len(), 2);
    assert_eq!(node.json_in("shop", "task next --as blog/reviewer")["title"], "For the blog");
    assert_eq!(node.refusal(&["task", "next", "--as", "blog/reviewer"]), "not_found");

    node.try_in("shop", "tabmesh team down").ok();
    node.await_state("shop/reviewer", "stopped");
    node.await_state("blog/reviewer", "idle");
}

#[test]
fn the_only_agent_of_a_name_is_reached_from_anywhere_and_no_project_matches_any() {
    let node = Node::named("desk");
    node.repository();
    node.sh("git init -q other; cd other; git commit -qm other --allow-empty");
    node.in_repo(&format!("tabmesh run ann -d --role review -- sh -c '{LISTENER}'"));
    node.listener("bob");
    for (address, to) in
        [("ann", "ann"), ("repo/ann", "ann"), ("role:review", "ann"), ("bob", "bob")]
    {
        assert_eq!(node.json_in("other", &format!("send {address} hello"))["to"], to);
    }
    let (anyones, repos) = (node.id(&["task", "add", "a"]), node.id_in("repo", "task add b"));
    assert_eq!(node.id(&["task", "next", "--as", "ann"]), anyones);
    assert_eq!(node.id(&["task", "next", "--as", "bob"]), repos);
}

#[test]
fn two_repositories_in_folders_of_one_name_are_two_projects() {
    let node = Node::named("desk");
    for folder in ["a", "b"] {
        node.sh(&format!(
            "git init -q {folder}/app; cd {folder}/app; git commit -qm {folder} --allow-empty"
        ));
    }
    let [first, second] =
        ["a/app", "b/app"].map(|it| node.json_in(it, "task add x")["project"].clone());
    assert_eq!(first, "app");
    assert_eq!(second, format!("app-{:.6}", node.sh("git -C b/app rev-parse HEAD")));
}

#[test]
fn a_task_is_edited_and_deleted_and_its_paths_are_released_with_it() {
    let node = Node::named("desk");
    node.repository();
    node.coder("ann", "");
    let first = node.id_in("repo", "task add first");
    let second = node.id_in("repo", &format!("task add second --after {first}"));
    node.in_repo("tabmesh task next --as ann; tabmesh claim src --as ann; tabmesh claim --name deploy --as ann");
    assert!(node.ok(&["claims"]).contains("in repo"));

    let edited = node.json(&["task", "edit", &first, "--title", " better\r\n", "--role", "Build"]);
    assert_eq!((&edited["title"], &edited["role"]), (&json!("better"), &json!("build")));
    node.await_screen("ann", "has been edited");
    node.ok(&["task", "delete", &first]);
    node.await_screen("ann", "has been deleted");
    assert_eq!(node.refusal(&["task", "show", &first]), "not_found");
    assert_eq!(node.json(&["task", "list"]).as_array().unwrap().len(), 1);

    assert_eq!(node.id(&["task", "next", "--as", "ann"]), second);
    node.ok(&["task", "done", &second, "--as", "ann"]);
    let claims = node.json(&["claims"]);
    assert_eq!(
        Vec::from_iter(claims.as_array().unwrap().iter().map(|it| &it["resource"])),
        ["deploy"]
    );
}
