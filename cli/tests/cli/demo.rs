use std::fs;

use rustix::process::Signal;
use tabmesh_protocol::{
    Client, Home,
    request::{Agents, Status},
};

use crate::rig::{Node, Output, is_running, signal};

fn leftovers(node: &Node) -> Vec<std::path::PathBuf> {
    fs::read_dir(node.folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_demo_lands_reviewed_work_even_from_a_tab_or_a_git_hook_and_leaves_nothing() {
    let node = Node::unstarted();
    let callers =
        [("TABMESH_TAB", "0123456789ab".into()), ("GIT_DIR", node.folder.path().join("git"))];
    let demo = node.command(&["demo"]).envs(callers).spawn();
    let story = Output::of(demo.unwrap()).ok();
    assert_eq!(story.matches("to builder: received").count(), 2, "{story}");
    assert_eq!(story.matches("Good now?").count(), 2, "asked once and typed once: {story}");
    let (_, end) = story.split_once("tabmesh diff builder").expect(&story);
    for text in
        ["sleep(jitter(wait))", "e.is_fatal()", "landed builder on main", "the check passed"]
    {
        assert!(end.contains(text), "{text}: {story}");
    }
    assert_eq!(leftovers(&node), Vec::<std::path::PathBuf>::new());
}

#[test]
fn an_interrupted_demo_leaves_nothing() {
    let node = Node::unstarted();
    let mut demo = node.spawn(&["demo"]);
    while !demo.line().contains("idle") {}
    let pid = demo.child.id().into();
    signal(pid, Signal::STOP);
    let mut pids = Vec::new();
    for home in leftovers(&node).iter().flat_map(|folder| fs::read_dir(folder).unwrap()) {
        let Ok(mut client) = Client::connect(&Home::at(home.unwrap().path())) else { continue };
        pids.extend(client.call(Status {}).map(|status| status.pid));
        pids.extend(client.call(Agents {}).into_iter().flatten().filter_map(|agent| agent.pid));
    }
    signal(pid, Signal::INT);
    signal(pid, Signal::CONT);
    demo.finish();
    assert!(pids.len() >= 2 && !pids.into_iter().any(|pid| is_running(pid.into())));
    assert!(leftovers(&node).is_empty());
}
