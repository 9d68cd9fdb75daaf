//! Examples, man pages and completions.

use std::{fs, path::Path, process::Command};

use rustix::process::Signal;

use crate::rig::{BIN, Node, signal, until};

/// What the program answers when a shell asks it to complete the last word of `line`.
fn completions(node: &Node, line: &str) -> Vec<String> {
    let words = Vec::from_iter(["--", "tabmesh"].into_iter().chain(line.split(' ')));
    let printed = node.command(&words).env("TABMESH_COMPLETE", "fish").output().unwrap();
    assert!(printed.status.success(), "{printed:?}");
    let printed = String::from_utf8(printed.stdout).unwrap();
    let values = printed.lines().filter_map(|line| line.split('\t').next());
    values.filter(|value| !value.starts_with('-')).map(Into::into).collect()
}

#[test]
fn help_and_man_pages_end_in_examples() {
    let node = Node::unstarted();
    for args in [&["task", "add", "--help"][..], &["task", "add", "-h"], &["help", "task", "add"]] {
        let help = node.ok(args);
        let (_, examples) = help.split_once("\nExamples:\n").unwrap();
        assert!(examples.starts_with("  tabmesh task add ") && examples.lines().count() == 1);
    }
    node.ok(&["generate", "man", "man1"]);
    let page = |name| fs::read_to_string(node.folder.path().join("man1").join(name));
    assert!(page("tabmesh.1").unwrap().contains(r"tabmesh\-send(1)"));
    assert!(page("tabmesh-task-add.1").unwrap().contains("EXAMPLES\n.nf\ntabmesh task add "));
    assert!(page("tabmesh-keeper.1").is_err());
    assert!(!node.home.exists());
}

#[test]
fn names_are_completed_from_the_mesh() {
    let (desk, laptop) = Node::pair(&[]);
    laptop.mute("reviewer");
    desk.await_state("reviewer", "undeclared");
    desk.ok(&["channel", "create", "api"]);
    desk.ok(&["persona", "set", "critic"]);
    for (line, names) in [
        ("send ", &["reviewer", "operator"][..]),
        ("attach re", &["reviewer"]),
        ("inbox --as ", &["reviewer"]),
        ("review list --tab ", &["reviewer"]),
        ("post a", &["api"]),
        ("channel join c", &["commons"]),
        ("channel create ", &[]),
        ("run x --on ", &["laptop"]),
        ("run x --persona ", &["critic"]),
    ] {
        // A node that is slow to answer offers no names.
        until(&format!("{names:?} for {line:?}"), || {
            (completions(&desk, line) == names).then_some(())
        });
    }
}

#[test]
fn completing_starts_no_node_and_outwaits_none() {
    let unstarted = Node::unstarted();
    assert_eq!(completions(&unstarted, "inb"), ["inbox"]);
    assert!(completions(&unstarted, "send ").is_empty() && !unstarted.home.exists());

    let node = Node::named("desk");
    let pid = node.pid();
    signal(pid, Signal::STOP);
    let names = completions(&node, "post ");
    signal(pid, Signal::CONT);
    assert!(names.is_empty());
}

#[test]
#[ignore = "needs bash, zsh and fish"]
fn each_shell_completes_an_agent() {
    let node = Node::named("desk");
    node.mute("reviewer");
    let bash = r#"eval "$(tabmesh generate completions bash)"
        COMP_WORDS=(tabmesh attach rev) COMP_CWORD=2
        $(complete -p tabmesh | sed 's/.*-F //') rev attach; echo "${COMPREPLY[@]}""#;
    // Only a line editor may call the real `_describe`.
    let zsh = r#"autoload -U compinit; compinit -u; eval "$(tabmesh generate completions zsh)"
        _describe() { print -r -- ${(P)3} }
        words=(tabmesh attach rev) CURRENT=3; $_comps[tabmesh]"#;
    let fish = "tabmesh generate completions fish | source; complete -C 'tabmesh attach rev'";
    let folder = Path::new(BIN).parent().unwrap().display();
    for (shell, script) in [("bash", bash), ("zsh", zsh), ("fish", fish)] {
        let mut command = Command::new(shell);
        command.args(["-c", script]).env_clear().envs(node.env());
        command.env("PATH", format!("{folder}:/usr/bin:/bin"));
        until(shell, || command.output().unwrap().stdout.starts_with(b"reviewer").then_some(()));
    }
}
