use serde_json::Value;

use super::assert_says;
use crate::rig::Node;

/// A project whose command `load` requires a module, or runs a file, when it is asked to.
fn project() -> Node {
    let node = Node::with_lua("");
    node.repository();
    node.put(
        "repo/.tabmesh/init.lua",
        "tabmesh.command.register { name = 'load', run = function(name)
          return name:find('%.lua$') and dofile(name) or require(name)
        end }
        tabmesh.rule.register(function() return 'deny', tabmesh.plugin.project end)",
    );
    node.put("repo/.tabmesh/lua/deep/part.lua", "return 'as trusted'");
    node.put("repo/.tabmesh/fetched/abc/theirs.lua", "return 'from a peer'");
    node
}

#[test]
fn a_projects_lua_runs_only_as_it_was_trusted() {
    let node = project();
    assert_says(node.try_in("repo/src", "tabmesh plugin list"), &["init.lua is untrusted"]);
    assert_eq!(node.listed("project-repo"), Value::Null);
    let shown = node.try_in("repo/src", "tabmesh trust").ok();
    assert!(shown.contains("return 'as trusted'") && !shown.contains("from a peer"), "{shown}");

    node.put("repo/.tabmesh/lua/deep/part.lua", "return 'changed'");
    node.put("repo/outside.lua", "return 'outside'");
    for name in ["deep.part", "lua/deep/part.lua", ".tabmesh/lua/deep/part.lua"] {
        assert_eq!(node.ok(&["plugin", "run", "load", name]), "as trusted\n");
    }
    for name in ["fetched.abc.theirs", "fetched/abc/theirs.lua", "../outside.lua", "../outside"] {
        node.complaint(&["plugin", "run", "load", name]);
    }

    node.ok(&["plugin", "reload"]);
    assert_says(
        node.listed("project-repo"),
        &["\"untrusted\"", "lua/deep/part.lua", "tabmesh trust"],
    );
    assert_eq!(node.refusal(&["plugin", "run", "load", "deep.part"]), "not_found");
    node.ok(&["trust", "repo/.tabmesh/init.lua"]);
    assert_eq!(node.ok(&["plugin", "run", "load", "deep.part"]), "changed\n");

    node.put("repo/.tabmesh/new.lua", "");
    node.ok(&["plugin", "reload"]);
    assert_eq!(node.listed("project-repo")["state"], "untrusted");
    node.sh("rm -r repo/.tabmesh");
    node.ok(&["trust", "--revoke", "repo/.tabmesh/init.lua"]);
    assert_eq!(node.listed("project-repo"), Value::Null);
}

#[test]
fn trust_covers_a_teams_file_too_and_refuses_a_link() {
    let node = project();
    node.put("repo/tabmesh.toml", "[agent.reviewer]\ncommand = ['cat']\n");
    node.in_repo("ln -s ../../src/a.rs .tabmesh/lua/out.lua");
    assert_says(node.try_in("repo", "tabmesh trust"), &["out.lua is a link", "[exit 1]"]);
    let shown = node.in_repo("rm .tabmesh/lua/out.lua; tabmesh trust");
    assert_says(shown, &["repo/tabmesh.toml, for as long", "repo/.tabmesh/init.lua, for as long"]);
}

#[test]
fn a_projects_rule_covers_its_folder_and_work_trees_only() {
    let node = project();
    node.in_repo("git worktree add -q ../tree; mkdir ../elsewhere; tabmesh trust");
    node.mute("worker");
    for cwd in ["repo/src", "tree/src"] {
        assert_says(node.ruled("ls", cwd), &["\"allow\":false", "/repo"]);
    }
    assert_eq!(node.ruled("ls", "elsewhere")["allow"], true);
}
