//! Two projects in one mesh, with names in common.

use serde_json::{Value, json};
use tabmesh_chaos_tests::{Host, agent::FakeAgent, until};
use tabmesh_protocol::reply::AgentState;

use crate::{browser::Browser, repository, unfold, verb_in, views::portray};

/// `address` is what it is called once it runs.
fn agent_in(host: &Host, folder: &str, name: &str, address: &str) -> FakeAgent {
    let agent = FakeAgent::new(address);
    let mut run = host.verb(&["run", name, "--detach", "--worktree", "--"]);
    host.output(run.args(agent.command()).current_dir(folder)).ok();
    agent.await_start();
    host.await_agent(address, AgentState::Idle);
    agent
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn namesakes_are_grouped_by_project_and_each_gets_its_own_mail() {
    let desk = Host::loopback("desk");
    let _helper = desk.agent("helper");
    let mut browser = Browser::open(&desk);
    browser.sees(".resident");
    browser.reads(".project", &[]);

    let [api, site] = ["api", "site"].map(|name| repository(&desk, name));
    let first = agent_in(&desk, &api, "coder", "coder");
    browser.visit("agents/coder/messages");
    browser.sees(".work :text-is('api')");
    let second = agent_in(&desk, &site, "coder", "site/coder");
    browser.reads("h1", &["api/coder"]);
    browser.reads(".sidebar .project", &["api", "site", "No project"]);
    browser.click(".composer textarea");
    browser.enter("for the api");
    first.await_letter("for the api");
    first.verb(&["send", "operator", "from the api"]);
    browser.sees(".message :text('from the api')");

    browser.visit("channels/commons");
    browser.click(".composer textarea[placeholder*=commons]");
    browser.step(&["type", "@cod"]);
    browser.reads(".offers .chip", &["@api/coderTab", "@site/coder"]);
    browser.step(&["fill", ".composer textarea", "@site/c"]);
    browser.press("Tab");
    browser.enter("look");
    browser.reads(".mention", &["@site/coder"]);
    assert!(until("the mention", || second.bodies().pop()).ends_with("@site/coder look"));

    browser.visit("agents/coder");
    browser.click(".empty a:text-is('site/coder')");
    browser.sees(".screen[data-live=true]");
    browser.visit("");
    browser.reads(".host .project", &["api", "site", "No project"]);
    browser.reads(".resident .changes", &["no changes", "no changes"]);
    portray(&mut browser, "projects");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn an_agent_starts_in_the_chosen_project_and_starts_there_again() {
    let desk = Host::loopback("desk");
    let [api, site] = ["api", "site"].map(|name| repository(&desk, name));
    // Where `tabmesh web` runs is a third project, which none of these agents may end up in.
    desk.sh("git init -q .; git commit -qm home --allow-empty");
    let _coder = agent_in(&desk, &api, "coder", "coder");
    verb_in(&desk, &site, &["task", "add", "Style it"]);
    let mut browser = Browser::open(&desk);
    browser.push("New agent");
    unfold(&mut browser);
    browser.step(&["choose", "dialog [name=project]", "site"]);
    browser.step(&["choose", "dialog [name=worktree]", "Its own tree"]);
    portray(&mut browser, "start");
    let command = ("command", "sh -c 'echo in $(cat README); exec cat'");
    browser.offer(&[("name", "coder"), command]);
    browser.push("Close");
    browser.reads("h1", &["site/coder"]);
    browser.sees(".xterm-rows :text('in site')");
    browser.sees(".work .branch:has-text('coder')");

    browser.push("New agent");
    unfold(&mut browser);
    browser.submit(&[("name", "stylist"), ("cwd", &site), command]);
    browser.reads("h1", &["stylist"]);
    browser.reads(".work > strong", &["site"]);
    browser.push("Stop");
    browser.submit(&[]);
    browser.push("Start again");
    browser.sees("role=button[name='Stop']");
    browser.reads(".sidebar .project", &["api", "site"]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn tasks_claims_and_personas_show_their_project_and_are_edited_in_it() {
    let desk = Host::loopback("desk");
    let [api, site] = ["api", "site"].map(|name| repository(&desk, name));
    for folder in [&api, &site] {
        verb_in(&desk, folder, &["claim", "README"]);
    }
    verb_in(&desk, &api, &["task", "add", "Add a route"]);
    let mut browser = Browser::open(&desk);
    browser.visit("tasks");
    browser.reads(".task small", &[""]);
    browser.push("Add a task");
    browser.step(&["choose", "dialog [name=project]", "site"]);
    browser.submit(&[("title", "Style it"), ("role", "designer")]);
    browser.reads(".task small", &["api", "site · role:designer"]);
    portray(&mut browser, "project-tasks");

    let listed = || desk.json::<Value>(&["task", "list", "--project", "site"]);
    let id = listed()[0]["id"].as_str().unwrap().to_owned();
    browser.push("Edit");
    desk.ok(&["task", "edit", &id, "--details", "In blue."]);
    browser.submit(&[("title", "Style <b>it</b>"), ("role", "")]);
    browser.reads(".detail h3", &["Style <b>it</b>"]);
    browser.reads(".detail .prose", &["In blue."]);
    assert_eq!(listed()[0]["role"], json!(null));
    browser.push("List");
    browser.reads("td[data-label=Project]", &["api", "site"]);
    browser.push("Delete");
    browser.submit(&[]);
    browser.reads("td:first-child", &["Add a route"]);
    assert_eq!(listed(), json!([]));

    browser.visit("claims");
    browser.sees("tr:has-text('api')");
    portray(&mut browser, "project-claims");
    browser.click("tr:has-text('api') button");
    browser.submit(&[]);
    browser.reads("td[data-label=Project]", &["site"]);

    for address in ["api/critic", "site/critic"] {
        desk.ok(&["persona", "set", address, "--instructions", "Be brief."]);
    }
    browser.visit("personas");
    browser.click(".shelf a:has-text('site/critic')");
    browser.sees(".title :text('project:site')");
    browser.push("Edit");
    browser.submit(&[("instructions", "Be kind.")]);
    browser.reads("main .prose", &["Be kind."]);
    portray(&mut browser, "project-personas");
    browser.click(".shelf a:has-text('api/critic')");
    browser.reads("main .prose", &["Be brief."]);
}
