use serde_json::json;
use tabmesh_tui::Input;

use crate::{
    node::{NOW, agent, task},
    rig::{Rig, golden},
};

pub const BASE: &str = "0123456789abcdef0123456789abcdef01234567";

/// Two projects with a coder each, and an agent of none. The first row is blog's coder.
pub fn with_projects(mut rig: Rig) -> Rig {
    let of = |project: &str, name, node, files: u64| {
        let mut agent = agent(name, node, "idle");
        (agent["project"], agent["branch"]) = (project.into(), "tabmesh/work".into());
        agent["changes"] = json!({ "base": BASE, "files": files, "added": 12, "removed": 3 });
        agent
    };
    rig.node.agents = json!([
        agent("scout", "laptop", "idle"),
        of("shop", "reviewer", "desk", 0),
        of("shop", "shop/coder", "laptop", 1),
        of("blog", "blog/coder", "desk", 2),
    ]);
    rig.node.inbox["to_answer"] = json!([]);
    rig.changed("people");
    rig
}

#[test]
fn agents_are_grouped_by_project_and_their_changes_are_followed() {
    let mut rig = with_projects(Rig::new(110, 26, ""));
    golden!("projects", rig);
    rig.node.agents[3]["changes"]["files"] = 7.into();
    rig.changed("branch").find("tabmesh/work · 7 files +12 -3");
    assert_eq!(rig.keys("2").stream("attach").1["name"], "shop/coder");
    rig.find("tabmesh/work · 1 file +12 -3");
}

#[test]
fn changes_in_the_middle_of_a_turn_are_asked_for_only_while_the_overview_shows() {
    let mut rig = with_projects(Rig::small());
    rig.node.agents[3]["changes"]["files"] = 7.into();
    rig.feed(Input::Tick(NOW + 5_000)).find("7 files");
    let asked = rig.all("agents").len();
    assert_eq!(rig.keys("t").feed(Input::Tick(NOW + 10_000)).all("agents").len(), asked);
}

#[test]
fn tasks_show_their_project_only_where_there_are_several() {
    let mut rig = Rig::small();
    let mut tasks = json!([task(1, "Tax", "ready", None), task(2, "Feed", "ready", None)]);
    (tasks[0]["project"], tasks[1]["project"]) = ("shop".into(), "shop".into());
    rig.node.replies["task_list"] = tasks;
    assert!(!rig.changed("task").keys("t").frame().contains("shop"));
    rig.node.replies["task_list"][1]["project"] = "blog".into();
    golden!("project-tasks", rig.changed("task"));
}

#[test]
fn one_path_claimed_in_two_repositories_is_two_rows() {
    let mut rig = Rig::small();
    let claim = |project| {
        json!({
            "resource": "README.md", "repository": project, "project": project, "you": false,
            "holder": "builder", "node": "laptop", "status": "confirmed",
        })
    };
    rig.node.replies["claims"] = json!([claim("blog"), claim("shop")]);
    rig.changed("claims").keys("C").find("▎builder  blog: README.md");
    rig.find(" builder  shop: README.md");
}

#[test]
fn an_edit_sends_only_what_changed_and_a_deletion_is_confirmed() {
    let mut rig = Rig::small();
    golden!("edit-task", rig.keys("tllE\t\ttest"));
    let edit = json!({ "id": "2abcdefghjkm", "title": null, "details": null, "role": "test" });
    rig.keys("\r").asked("task_edit", edit);
    rig.keys("E\t\x15\r").asked("task_edit", json!({ "details": "", "role": null }));
    assert!(rig.keys("x\r").all("task_delete").is_empty());
    rig.keys("y").asked("task_delete", json!({ "id": "2abcdefghjkm" }));
}
