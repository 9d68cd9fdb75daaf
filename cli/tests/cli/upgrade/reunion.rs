//! desk, laptop and friend were last run apart. They are upgraded one by one, and meet again.

use std::{
    collections::BTreeSet,
    fs,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::{Value, json};

use super::homes::{self, IDS, id, mark};
use crate::rig::{Node, until};

const UNSENT: [&str; 5] = [
    "unsent_from_friend",
    "unsent_post_from_friend",
    "unsent_from_laptop",
    "unsent_question_from_laptop",
    "unsent_post_from_laptop",
];

/// Every copy of these homes has the same keys and ports, so only one set may run at a time.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// Starts these nodes, which are all that run, and waits until they hold the same.
fn meet(nodes: &[&Node]) {
    let is_level = |node: &&Node| {
        let status = node.json(&["status"]);
        let level = items(&status["peers"]).filter(|it| it["online"] == true && it["backlog"] == 0);
        level.count() == nodes.len() - 1 && status["behind"] == 0
    };
    nodes.iter().for_each(|node| drop(node.ok(&["up"])));
    until("the nodes to hold the same", || nodes.iter().all(is_level).then_some(()));
}

/// The one message that holds the mark of `name`.
#[track_caller]
fn await_one(node: &Node, name: &str) -> Value {
    let found = node.await_json(&["search", &mark(name)], |found| found[0].is_object());
    assert_eq!(Vec::from_iter(items(&found).map(|it| &it["id"])), [id(name)]);
    found[0].clone()
}

/// What `desk` answered in format 1.
fn before(args: &[&str]) -> Value {
    let asked = homes::read("expected/desk.json");
    items(&asked).find(|it| it["args"] == json!(args)).unwrap()["answer"].clone()
}

/// Starts an agent that writes all that is typed into it to a file.
fn record(node: &Node, agent: &str) {
    node.script(agent, &format!(r#""$TABMESH" ready; cat >>"$HOME/{agent}"; exit"#));
}

/// The names of the old messages that an agent has been given, once for each time.
fn typed(node: &Node, from: &Node, agent: &str) -> Vec<&'static str> {
    // Mail that was waiting goes before this.
    from.ok(&["send", agent, "the last word"]);
    let text = until("the last word", || {
        let text = fs::read_to_string(node.folder.path().join(agent)).ok();
        text.filter(|text| text.contains("the last word"))
    });
    let names = IDS["messages"].as_object().unwrap().keys().map(String::as_str);
    let mut typed = Vec::from_iter(names.flat_map(|name| {
        std::iter::repeat_n(name, text.matches(&format!(" {}", mark(name))).count())
    }));
    typed.sort_unstable();
    typed
}

fn join(inviter: &Node, name: &str, flags: &[&str]) -> Node {
    let (node, ticket) = (Node::named(name), inviter.ok(&[&["invite"], flags].concat()));
    node.ok(&[&["join", ticket.trim()], flags].concat());
    node
}

/// Asserts that a node has the shared state that all three had, and what was added apart.
fn assert_shares_all(node: &Node) {
    let posts =
        ["post_in_commons", "post_in_archived", "thread", "post_of_gone", "post_of_wanderer"];
    for name in [&posts[..], &["unsent_post_from_friend", "unsent_post_from_laptop"]].concat() {
        await_one(node, name);
    }
    let fields = |list: &Value, fields: &[&str]| {
        Vec::from_iter(items(list).map(|it| Vec::from_iter(fields.iter().map(|f| it[f].clone()))))
    };
    let task = ["id", "title", "state", "after", "fence"];
    let tasks = fields(&before(&["task", "list"]), &task);
    node.await_json(&["task", "list"], |now| fields(now, &task) == tasks);
    let channel = ["name", "topic", "archived"];
    let channels = fields(&before(&["channel", "list"]), &channel);
    node.await_json(&["channel", "list"], |now| fields(now, &channel) == channels);
    for key in items(&before(&["store", "list"])).flat_map(Value::as_str) {
        let mut value = before(&["store", "get", key]);
        let all = [&value["value"]].into_iter().chain(items(&value["conflicts"]));
        value["json"] = all.map(Value::to_string).collect();
        node.await_json(&["store", "get", key], |now| *now == value);
    }
    for file in items(&before(&["file", "list"])).flat_map(Value::as_str) {
        let old = before(&["file", "get", file]);
        let is_same =
            |now: &Value| old.as_object().unwrap().iter().all(|(key, it)| now[key] == *it);
        node.await_json(&["file", "get", file], is_same);
    }
    // laptop and friend wrote this one apart.
    let both = json!({
        "value": "from laptop", "version": 2, "conflicts": ["from friend"],
        "json": ["\"from laptop\"", "\"from friend\""],
    });
    node.await_json(&["store", "get", "apart/both"], |now| *now == both);
    homes::assert_saves(node, "post_attachment");
    homes::assert_checks_out(node, "finished");
    assert_eq!(node.refusal(&["show", id("voided")]), "not_found");
    homes::assert_nowhere(node, &homes::old_traces());
}

#[test]
fn upgraded_at_different_times_they_converge_and_type_nothing_twice() {
    let _turn = take_turn();
    let [desk, laptop, friend] = ["desk", "laptop", "friend"].map(homes::member);
    // laptop and friend are never up together until the end.
    meet(&[&desk, &laptop]);
    let meanwhile = laptop.id(&["send", "operator@friend", "before friend was upgraded"]);
    desk.await_json(&["show", &meanwhile], |_| true);
    laptop.ok(&["down"]);
    meet(&[&desk, &friend]);
    friend.await_json(&["show", &meanwhile], |it| it["body"] == "before friend was upgraded");
    await_one(&friend, "unsent_from_laptop");
    let all = [&desk, &laptop, &friend];
    meet(&all);
    homes::assert_saves(&friend, "unsent_from_laptop");

    for node in all {
        assert_shares_all(node);
        for name in UNSENT {
            await_one(node, name);
        }
        node.await_json(&["search", &mark("receipt_unseen")], |it| it[0]["delivery"] == "received");
        let people = node.json(&["people"]);
        let machines = BTreeSet::from_iter(items(&people).map(|it| it["machines"].to_string()));
        assert_eq!(Vec::from_iter(machines), [r#"["desk","laptop"]"#, r#"["friend"]"#]);
        let is_elder =
            |it: &Value| ["owner", "accepted", "accepts_you"].iter().all(|f| it[f] == true);
        assert!(items(&people).all(is_elder), "{people}");
        assert_eq!(node.json(&["status"])["warnings"], json!([]));
    }
    // No stage or debt has moved, but for the receipt that desk had missed.
    for name in IDS["messages"].as_object().unwrap().keys() {
        if !["reassignment", "receipt_unseen"].contains(&name.as_str())
            && !UNSENT.contains(&&**name)
        {
            let state = |found: &Value| {
                Vec::from_iter(items(found).map(|it| json!([it["id"], it["delivery"], it["owed"]])))
            };
            let old = state(&before(&["search", &mark(name)]));
            all.iter().for_each(|it| {
                assert_eq!(state(&it.json(&["search", &mark(name)])), old, "{name}")
            });
        }
    }

    let again = ["send", "builder", "Sent twice, kept once keyedmark", "--key", "deploy-42"];
    assert_eq!(laptop.id(&again), id("keyed"));
    for (node, agent) in [
        (&desk, "builder"),
        (&desk, "sleeper"),
        (&laptop, "writer"),
        (&laptop, "rover"),
        (&friend, "reviewer"),
    ] {
        record(node, agent);
    }
    assert_eq!(typed(&desk, &friend, "builder"), ["unsent_from_friend"]);
    assert_eq!(typed(&desk, &laptop, "sleeper"), ["arrived", "fyi"]);
    assert_eq!(typed(&laptop, &desk, "writer"), [""; 0]);
    assert_eq!(typed(&laptop, &friend, "rover"), [""; 0]);
    assert_eq!(typed(&friend, &laptop, "reviewer"), ["unsent_from_laptop"]);

    let answer = friend.id(&["reply", id("owed"), "No longer", "--as", "reviewer"]);
    desk.ok(&["reply", id("owed_by_operator"), "Go ahead"]);
    for node in [&desk, &laptop] {
        node.await_json(&["show", id("owed")], |it| it["owed"] == false && it["answer"] == answer);
    }
    friend.await_json(&["show", id("owed_by_operator")], |it| it["owed"] == false);

    let fences = Vec::from_iter(items(&before(&["claims"])).flat_map(|it| it["fence"].as_u64()));
    let mut last = fences.into_iter().max().unwrap();
    for (node, name) in all.into_iter().zip(["released-early", "of-gone", "of-wanderer"]) {
        let fence = node.json(&["claim", "--confirmed", "--name", name])["fence"].as_u64().unwrap();
        assert!(fence > last, "{fence} after {last}");
        last = fence;
    }
    assert_eq!(friend.refusal(&["claim", "--name", "before-takeover"]), "conflict");
}

#[test]
fn newcomers_join_through_any_elder_and_a_colleague_gets_none_of_the_old_direct_mail() {
    let _turn = take_turn();
    let [desk, laptop, friend] = ["desk", "laptop", "friend"].map(homes::member);
    // While laptop's mail to friend still waits, and so is carried.
    meet(&[&desk, &laptop]);
    let colleague = join(&laptop, "colleague", &[]);
    meet(&[&desk, &laptop, &colleague]);
    meet(&[&desk, &laptop, &colleague, &friend]);
    let server = join(&friend, "server", &["--mine"]);
    let all = [&desk, &laptop, &friend, &colleague, &server];
    meet(&all);

    for node in [&colleague, &server] {
        assert_shares_all(node);
        let people = node.json(&["people"]);
        let mut people = Vec::from_iter(
            items(&people).map(|it| json!([it["machines"], it["owner"]]).to_string()),
        );
        people.sort_unstable();
        let expected = [
            r#"[["colleague"],false]"#,
            r#"[["desk","laptop"],true]"#,
            r#"[["friend","server"],true]"#,
        ];
        assert_eq!(people, expected);
        assert_eq!(node.json(&["arbiter"])["node"], "laptop");
        let name = node.json(&["status"])["node"].as_str().unwrap().to_owned();
        let fence = node.json(&["claim", "--confirmed", "--name", &name])["fence"].as_u64();
        assert!(fence > Some(1 << 32), "{fence:?}");
        assert_eq!(node.refusal(&["claim", "--name", "before-takeover"]), "conflict");
    }
    // What was still on its way to a person reaches their new machine too.
    assert_eq!(await_one(&server, "unsent_question_from_laptop")["owed"], true);
    let held = colleague.id(&["send", "builder", "from a stranger"]);
    desk.await_json(&["people"], |people| items(people).any(|it| it["held"] == 1));
    assert_eq!(colleague.json(&["show", &held])["body"], "from a stranger");

    meet(&all);
    let is_direct = |name: &&String| {
        let found = desk.json(&["search", &mark(name)]);
        found[0].is_object() && items(&found).all(|it| it["kind"] != "post")
    };
    let direct = IDS["messages"].as_object().unwrap().keys().filter(is_direct);
    let mut secrets = Vec::from_iter(direct.map(|name| format!(" {}", mark(name))));
    assert!(secrets.len() > 30, "{secrets:?}");
    secrets.extend(
        ["small line", "large: step", "unsent: step", "only laptop has this\n"].map(Into::into),
    );
    homes::assert_nowhere(&colleague, &secrets);
    let code = IDS["attachments"]["code_attachment"][1]["hash"].as_str().unwrap();
    assert!(!colleague.home.join("state/attachments").join(code).exists());
    for name in ["owed", "unsent_from_laptop", "typed"] {
        assert_eq!(colleague.json(&["search", &mark(name)]), json!([]));
    }
}

#[test]
fn an_old_backup_that_is_restored_after_the_upgrade_catches_up_and_undoes_nothing() {
    let _turn = take_turn();
    let [desk, laptop, friend] = ["desk", "laptop", "friend"].map(homes::member);
    let all = [&desk, &laptop, &friend];
    meet(&all);
    desk.ok(&["retract", id("post_in_commons")]);
    desk.ok(&["retract", id("unicode")]);
    desk.ok(&["release", "--name", "before-takeover"]);
    desk.ok(&["store", "set", "api/port", "7070"]);
    desk.ok(&["channel", "topic", "api", "The v3 API"]);
    friend.ok(&["reply", id("owed"), "No longer", "--as", "reviewer"]);
    let later = laptop.id(&["send", "operator@desk", "after the upgrade"]);
    meet(&all);

    homes::unpack(&desk, "desk.backup");
    let replaced = desk.json(&["restore", "desk.backup"])["replaced"].clone();
    fs::remove_dir_all(replaced.as_str().unwrap()).unwrap();
    meet(&all);
    desk.await_json(&["show", &later], |it| it["body"] == "after the upgrade");
    for node in all {
        await_one(node, "after_backup");
        await_one(node, "thread");
        node.await_json(&["show", id("owed")], |it| it["owed"] == false);
        node.await_json(&["store", "get", "api/port"], |it| {
            it["value"] == 7070 && it["conflicts"] == json!([])
        });
        node.await_json(&["channel", "list"], |it| it[1]["topic"] == "The v3 API");
        node.await_json(&["claims"], |it| {
            items(it).all(|claim| claim["resource"] != "before-takeover")
        });
        until("the erasure", || {
            homes::on_disk(node, &["post_in_commons", "unicode"].map(mark)).is_empty().then_some(())
        });
        assert_eq!(node.json(&["status"])["warnings"], json!([]));
    }
}
