//! Budgets, pauses and usage limits.

use serde_json::json;

use crate::{
    node::{NOW, offers, refusal},
    projects::with_projects,
    rig::{Rig, golden},
};

/// The reviewer is paused, the tester at its usage limit, and the builder over its budget.
fn suspended(mut rig: Rig) -> Rig {
    let spent = "the budget of 500000 tokens a day for builder is used up; `tabmesh budget` helps";
    let causes = [
        ("paused", None, "reviewer is paused; `tabmesh resume reviewer`", "resume"),
        ("usage_limit", Some(NOW + 7_500_000), "tester is at its usage limit; wait", "pause"),
        ("budget", Some(NOW + 57_600_000), spent, "pause"),
    ];
    for (index, (cause, until, reason, action)) in causes.into_iter().enumerate() {
        let agent = &mut rig.node.agents[index];
        agent["suspended"] = json!({ "cause": cause, "until": until, "reason": reason });
        (agent["held"], agent["actions"]) = (reason.into(), offers(&[action, "budget"]));
        (agent["state"], agent["needs_you"]) = ("idle".into(), false.into());
    }
    let pauses = json!({ "all": false, "paused": [], "offline": [] });
    rig.node.replies = json!({
        "pause": pauses, "resume": pauses,
        "budgets": [
            { "scope": "all", "tokens": 2_000_000, "used": 812_345, "is_spent": false, "is_declared": false },
            { "scope": "project", "name": "shop", "tokens": null, "used": 0, "is_spent": true, "is_declared": true },
            { "scope": "agent", "name": "builder", "tokens": 500_000, "used": 512_000, "is_spent": true, "is_declared": false },
        ],
    });
    rig.changed("budgets");
    rig
}

#[test]
fn a_suspended_agent_says_why_and_until_when_wherever_it_shows() {
    golden!("suspended", suspended(Rig::new(80, 28, "")));
    let mut rig = suspended(Rig::wide());
    golden!("suspended-tab", rig.keys("3").output("$ "));
    assert!(!rig.command("2").frame().contains("tabmesh resume"));
    rig.find("○ idle, paused");
}

#[test]
fn an_agent_is_paused_and_resumed_as_far_as_that_is_offered() {
    let mut rig = suspended(Rig::small());
    rig.keys("ju").find("that does not apply to builder");
    rig.keys("H").asked("pause", json!({ "names": ["builder"], "all": false }));
    rig.node.replies["resume"]["offline"] = json!(["desk"]);
    rig.keys("ju").asked("resume", json!({ "names": ["reviewer"], "if_match": "resume" }));
    rig.find("resumed reviewer; desk is out of reach");
}

#[test]
fn all_are_paused_or_resumed_after_a_confirmation() {
    let mut rig = suspended(Rig::small());
    for (keys, op) in [("(", "pause"), (":resume-all\r", "resume")] {
        assert!(rig.keys(keys).all(op).is_empty());
        rig.keys("y").asked(op, json!({ "names": [], "all": true }));
    }
}

#[test]
fn a_budget_is_set_and_removed_and_a_refused_one_comes_back() {
    let mut rig = suspended(Rig::small());
    golden!("budget-menu", rig.keys("jQ"));
    golden!("budget", rig.keys("a"));
    (rig.node.refused, rig.node.refusal) = ("budget_set", "that is not a number of tokens");
    rig.keys("x\r").find("500000x");
    rig.node.refused = "";
    rig.keys(&"\x7f".repeat(7)).keys(" 1.5M \r");
    rig.asked("budget_set", json!({ "agent": "builder", "tokens": "1.5M", "remove": false }));
    rig.keys("Qe").keys(&"\x7f".repeat(7)).keys("\r");
    rig.asked("budget_set", json!({ "agent": null, "all": true, "tokens": null, "remove": true }));
}

#[test]
fn a_projects_budget_is_set_in_that_project_wherever_the_ui_was_started() {
    let mut rig = suspended(Rig::small());
    rig.keys("Gkk\r1M\r");
    rig.asked("budget_set", json!({ "project": "shop", "in_project": true, "agent": null }));
    rig.keys("TShip\r").asked("task_add", json!({ "project": null }));

    let mut rig = with_projects(Rig::small());
    rig.node.agents[3]["actions"] = offers(&["budget"]);
    rig.changed("branch").keys("Qp1M\r").asked("budget_set", json!({ "project": "blog" }));
    rig.node.agents[3]["actions"]["budget"] = refusal("it is ada's");
    assert!(!rig.changed("branch").keys("Q").frame().contains("Of agent"));
}

#[test]
fn what_is_used_of_a_budget_follows_the_events() {
    let mut rig = suspended(Rig::new(80, 28, ""));
    rig.node.replies["budgets"][0]["used"] = 1_999_999.into();
    rig.changed("usage").find("███████████░  1.9M of 2M");
}
