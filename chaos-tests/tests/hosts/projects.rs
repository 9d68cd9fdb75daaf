//! Two projects whose agents, roles, personas and files have the same names, at work on one box.

use std::thread;

use serde_json::Value;
use tabmesh_chaos_tests::{Host, until, until_true};
use tabmesh_protocol::reply::{Task, TaskState};

use crate::pair;

const PROJECTS: [&str; 2] = ["shop", "blog"];
const TASKS: usize = 3;

/// Woken by any mail, it writes the title of each task that it gets into a file.
const TEAM: &str = r#"check = "! grep -v PROJECT done"
[persona.builder]
instructions = "Build the PROJECT."
[agent.coder]
on = "desk"
worktree = true
persona = "builder"
roles = ["build"]
command = ["sh", "-c", '''tabmesh ready
    while read -r line; do
        while task=$(tabmesh task next --json); do
            tabmesh claim done
            echo "$task" | grep -o '"title": *"[^"]*' | cut -d'"' -f4 >> done
            tabmesh task done "$(echo "$task" | grep -o '"id": *"[^"]*' | head -1 | cut -d'"' -f4)"
        done
    done''']
"#;

fn start(laptop: &Host, project: &str) {
    laptop.sh(&format!(
        "git init -q -b main {project}; cd {project}; touch done
         cat > tabmesh.toml <<'END'\n{}END\ngit add .; git commit -qm {project}",
        TEAM.replace("PROJECT", project)
    ));
    laptop.json_in::<Value>(project, &["trust"]);
    laptop.json_in::<Value>(project, &["team", "up"]);
    for number in 0..TASKS {
        let title = format!("{project} {number}");
        laptop.json_in::<Task>(project, &["task", "add", &title, "--role", "build"]);
    }
}

fn work_and_land(laptop: &Host, project: &str) {
    laptop.json_in::<Value>(project, &["send", "role:build", "go"]);
    let tasks = until("the tasks to be done", || {
        let tasks: Vec<Task> = laptop.json_in(project, &["task", "list"]);
        tasks.iter().all(|task| task.state == TaskState::Done).then_some(tasks)
    });
    for task in tasks {
        laptop.json_in::<Value>(project, &["land", &task.id.to_string()]);
    }
}

#[test]
fn two_teams_of_the_same_names_each_do_and_land_their_own_work() {
    let (desk, laptop) = pair();
    laptop
        .sh("git config --global user.name test; git config --global user.email test@example.com");
    PROJECTS.iter().for_each(|project| start(&laptop, project));
    until_true("the tasks", || desk.json::<Vec<Task>>(&["task", "list"]).len() == 2 * TASKS);

    thread::scope(|scope| PROJECTS.map(|it| scope.spawn(|| work_and_land(&laptop, it))).map(drop));
    for project in PROJECTS {
        let titles = String::from_iter((0..TASKS).map(|number| format!("{project} {number}\n")));
        assert_eq!(laptop.sh(&format!("git -C {project} show main:done | sort")), titles);
        let persona: Value = desk.json(&["persona", "show", &format!("{project}/builder")]);
        assert_eq!(persona["instructions"], format!("Build the {project}."));
    }
    assert_eq!(desk.agents().len(), 2);
}
