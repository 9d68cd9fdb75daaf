//! `budget`, `pause`, and usage limits.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{Node, allowed, snapshot, until};

impl Node {
    /// What a verb that fails says.
    #[track_caller]
    fn reason_against(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_ne!(output.status, 0, "{output}");
        output.stderr
    }

    /// The native agent, whose model gives these replies.
    fn mocked(&self, name: &str, options: &[&str], replies: &[Value]) {
        let script = self.folder.path().join(format!("{name}.jsonl"));
        fs::write(&script, String::from_iter(replies.iter().map(|it| format!("{it}\n")))).unwrap();
        let harness = ["--harness", "native", "--", "--mock", script.to_str().unwrap()];
        self.ok(&[&["run", name, "--detach"], options, &harness].concat());
        self.await_state(name, "idle");
    }

    #[track_caller]
    fn await_suspension(&self, name: &str, cause: &str) -> Value {
        until(&format!("{name} to be suspended: {cause}"), || {
            let agents = self.json(&["agents"]);
            let mut agents = agents.as_array().unwrap().iter();
            agents.find(|it| it["name"] == name && it["suspended"]["cause"] == cause).cloned()
        })
    }

    /// Sends a message, and sees that the agent's host keeps it back. The host has made the offer
    /// that would have held it by the time that it says `arrived`, and a keeper acts on an offer
    /// before it answers for its screen.
    #[track_caller]
    fn send_in_vain(&self, host: &Node, name: &str, text: &str) -> String {
        let id = self.id(&["send", name, text]);
        self.await_delivery(&id, "arrived");
        assert!(!host.ok(&["screen", name, "--history"]).contains(text));
        id
    }
}

#[test]
fn a_pause_holds_on_every_machine_across_restarts_and_for_later_agents() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.listener("ann");
    laptop.await_state("ann", "idle");
    desk.kill();
    laptop.await_alone();
    snapshot!(laptop.run(&["pause", "--all"]), @r"
    paused: ann, any agent that is started before `tabmesh resume --all`
    desk is out of reach, and hears of this when it is back
    [exit 0]
    ");
    let offline = "note: desk is out of reach, and its agents may have used more\n";
    assert_eq!(laptop.run(&["usage"]).stderr, offline);
    let id = laptop.id(&["send", "ann", "kept for later"]);
    desk.await_suspension("ann", "paused");
    laptop.await_delivery(&id, "arrived");
    assert_eq!(laptop.run(&["usage"]).stderr, "");
    desk.listener("bob");
    desk.kill();
    let ann = desk.await_state("ann", "idle");
    assert!(ann["needs_you"] == false && ann["held"] == ann["suspended"]["reason"], "{ann}");
    laptop.await_state("bob", "idle");
    laptop.send_in_vain(&desk, "bob", "not for bob yet");
    for verb in ["wait", "deliver"] {
        assert!(laptop.reason_against(&[verb, "ann"]).contains("`tabmesh resume ann`"));
    }
    assert!(!desk.ok(&["screen", "ann"]).contains("kept for later"));

    laptop.ok(&["resume", " Ann "]);
    desk.await_screen("ann", "kept for later");
    let listed = desk.reply(json!({ "op": "agents", "actions": true }));
    let has = |at: usize, action| allowed(&listed[at]).contains(&action);
    assert!(has(0, "pause") && has(1, "resume") && !has(1, "deliver"), "{listed}");
    assert_eq!(laptop.ok(&["resume", "--all"]), "no agent is paused\n");
    desk.await_screen("bob", "not for bob yet");
}

#[test]
fn only_its_own_person_caps_an_agent_and_others_learn_only_that_mail_waits() {
    let (desk, laptop) = Node::pair(&["--accept"]);
    desk.script(
        "ann",
        r#""$TABMESH" ready >/dev/null 2>&1; read -r go
           for verb in 'budget ann --tokens 9M' 'budget ann --remove' 'pause --all' 'resume ann'; do
               "$TABMESH" $verb; done; echo tried; while read -r l; do :; done"#,
    );
    desk.await_state("ann", "idle");
    desk.ok(&["send", "ann", "go"]);
    assert_eq!(desk.await_screen("ann", "tried").matches("an agent cannot").count(), 4);
    laptop.await_state("ann", "idle");
    for verb in [&["pause", "ann"][..], &["resume", "ann"], &["budget", "ann", "--tokens", "1"]] {
        assert!(laptop.reason_against(verb).contains("an agent of another person"));
    }
    laptop.ok(&["pause", "--all"]);
    laptop.ok(&["send", "ann", "not theirs to pause"]);
    desk.await_screen("ann", "not theirs to pause");

    desk.ok(&["budget", "--all", "--tokens", "987,654,321"]);
    desk.ok(&["budget", "ann", "--tokens", "0"]);
    laptop.await_suspension("ann", "private");
    laptop.ok(&["ask", "ann", "anybody there?"]);
    laptop.await_json(&["inbox"], |it| it.to_string().contains("cannot answer your question"));
    let seen = laptop.ok(&["agents", "--json"]);
    assert!(!seen.contains("budget") && seen.contains("takes no mail for now"), "{seen}");
    assert_eq!(laptop.json(&["budget"]), json!([]));
    assert_eq!(laptop.traces("987654321") + &laptop.traces("tokens a day"), "");

    desk.ok(&["leave"]);
    assert_eq!(desk.json(&["budget"])[0]["tokens"], 987_654_321);
    desk.await_suspension("ann", "budget");
}

#[test]
fn a_budget_is_read_as_people_write_it_and_a_slip_changes_nothing() {
    let node = Node::named("desk");
    node.listener("ann");
    node.ok(&["budget", "ann", "--tokens", " 1.5m"]);
    node.ok(&["budget", "--all", "--tokens", "2,000,000"]);
    for slip in ["1,5M", "-3", "lots", ""] {
        assert!(
            node.reason_against(&["budget", "ann", "--tokens", slip]).contains("number of tokens")
        );
    }
    assert!(node.reason_against(&["budget", "--tokens", "5"]).contains("`--project P`"));
    assert!(node.reason_against(&["budget", "amn", "--tokens", "5"]).contains("ann"));
    snapshot!(node.run(&["budget"]), @r"
    all agents  0 of 2,000,000 tokens today
    agent ann   0 of 1,500,000 tokens today
    [exit 0]
    ");
    assert_eq!(node.json(&["budget", "ann", "--remove"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_removal_or_a_resume_that_does_nothing_says_so() {
    let node = Node::named("desk");
    node.listener("ann");
    let notes = |args: &[&str]| {
        let output = node.run(args);
        assert_eq!(output.status, 0, "{output}");
        output.stderr
    };
    assert_eq!(notes(&["resume", "ann"]), "note: ann was not paused\n");
    assert_eq!(notes(&["resume", "--all"]), "note: there was no pause to end\n");
    for resumed in ["ann", "--all"] {
        node.ok(&["pause", "ann"]);
        assert_eq!(notes(&["resume", resumed]), "");
    }
    node.ok(&["budget", "--all", "--tokens", "0"]);
    node.ok(&["pause", "ann"]);
    assert!(notes(&["resume", "ann"]).starts_with("note: ann still waits: the budget of 0"));
    assert_eq!(notes(&["budget", "ann", "--remove"]), "note: there was no such budget to remove\n");
    assert_eq!(notes(&["budget", "--all", "--remove"]), "");
}

#[test]
fn a_spent_budget_needs_its_person_once_and_no_longer_when_it_is_raised() {
    let node = Node::named("desk");
    node.listener("ann");
    node.await_state("ann", "idle");
    let unread = || node.reply(json!({ "op": "peek" }))["totals"]["unread"].clone();
    node.ok(&["budget", "ann", "--tokens", "0"]);
    until("the notice", || (unread() == 1).then_some(()));
    let needs = &node.json(&["report"])["needs"];
    assert!(needs["count"] == 1 && needs["mail"] == json!([]), "{needs}");
    assert_eq!(needs["stalled"][0]["name"], "ann");
    let events = node.ok(&["events", "--since", "0"]);
    assert!(events.contains("the budget of agent ann changed"), "{events}");

    node.kill();
    node.ok(&["budget", "ann", "--tokens", "1M"]);
    until("the notice to go", || (unread() == 0).then_some(()));
    assert_eq!(node.json(&["report"])["needs"]["count"], 0);
}

#[test]
fn a_teams_budgets_count_once_its_file_is_trusted() {
    let node = Node::named("desk");
    node.repository();
    let write = |tokens: &str| {
        let file = format!(
            "name = 'shop'\r\nbudget = '2M'\r\n[agent.ann]\r\ncommand = ['cat']\r\n{tokens}"
        );
        fs::write(node.folder.path().join("repo/tabmesh.toml"), file).unwrap();
    };
    let caps = || {
        Vec::from_iter(
            node.json(&["budget"]).as_array().unwrap().iter().map(|it| it["tokens"].clone()),
        )
    };
    write("budget = 'plenty'");
    assert!(node.try_in("repo", r#""$TABMESH" trust"#).stderr.contains("not a number of tokens"));
    assert!(caps().is_empty());
    write("budget = 0");
    node.in_repo(r#""$TABMESH" trust && "$TABMESH" team up"#);
    assert_eq!(caps(), [2_000_000, 0]);
    node.await_suspension("ann", "budget");

    write("");
    assert!(node.try_in("repo", r#""$TABMESH" team up"#).stderr.contains("has changed"));
    assert_eq!(caps(), [2_000_000, 0]);
    node.in_repo(r#""$TABMESH" trust"#);
    assert_eq!(caps(), [2_000_000]);
    let set = node.json(&["budget", "--project", "shop", "--tokens", "0"]);
    assert!(set[0]["name"] == "shop" && set[0]["is_declared"] == false, "{set}");
    node.await_suspension("ann", "budget");
}

#[test]
fn a_paused_agent_gets_no_driven_turn_and_no_mail_by_a_hook() {
    let node = Node::named("desk");
    node.install_toy("");
    node.set_up_toy("builder");
    let toy = node.toy("seat");
    node.ok(&["send", "builder", "first"]);
    let _driver = node.spawn(&["drive", "builder"]);
    assert!(toy.take_turn().contains("first"));
    node.ok(&["pause", "builder"]);
    node.ok(&["ask", "builder", "second"]);
    assert_eq!(toy.context("PostToolUse"), "");
    toy.exit(0);
    node.await_state("builder", "idle");
    let turn = node.reply(json!({ "op": "begin_turn", "as": "builder" }));
    assert_eq!((turn, toy.starts().len()), (json!("nothing_to_do"), 1));
    node.ok(&["resume", "builder"]);
    toy.await_start(2);
    assert!(toy.take_turn().contains("second"));
    toy.exit(0);
}

#[test]
fn a_limited_agent_shows_when_that_ends_loses_its_role_and_goes_on_across_a_restart() {
    let node = Node::named("desk");
    let limit = |seconds: u64| json!({ "error": "out of quota", "retry_after": seconds });
    let says = |text: &str| json!({ "text": text });
    node.mocked(
        "ann",
        &["--role", "coder"],
        &[limit(3_600), limit(8), says("Done."), says("Next.")],
    );
    let first = node.id(&["send", "ann", "the first job"]);
    let ann = node.await_suspension("ann", "usage_limit");
    let until = ann["suspended"]["until"].as_u64().unwrap();
    assert!(until > tabmesh_protocol::now() + 3_000_000 && ann["needs_you"] == false, "{ann}");
    assert!(node.reason_against(&["wait", "ann"]).contains("at its usage limit until"));
    node.send_in_vain(&node, "ann", "the second job");
    node.ok(&["run", "zed", "--detach", "--role", "coder", "--", "cat"]);
    assert_eq!(node.json(&["send", "role:coder", "who is free?"])["to"], "zed");

    node.ok(&["deliver", "ann"]);
    node.await_json(&["agents"], |it| {
        it[0]["suspended"]["until"].as_u64().is_some_and(|it| it < until)
    });
    node.kill();
    node.ok(&["agents"]);
    let screen = node.await_screen("ann", "Next.");
    assert!(screen.contains(&first) && screen.contains("the second job"), "{screen}");
    assert_eq!(node.await_state("ann", "idle")["suspended"], Value::Null);
    assert!(!node.ok(&["events", "--since", "0", "--json"]).contains(r#""needs_you":true"#));
}
