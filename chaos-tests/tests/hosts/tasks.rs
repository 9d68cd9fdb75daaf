//! A team that works through a graph of tasks.

use std::{collections::BTreeSet, sync::Mutex, thread};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tabmesh_chaos_tests::{Host, Lan, agent::FakeAgent, until, until_true};
use tabmesh_protocol::{
    Code, TaskId,
    reply::{Task, TaskState},
};

const TASKS: usize = 50;

/// Each task, with each agent that was told that it had finished it.
type Finishes = BTreeSet<(TaskId, String)>;

fn tasks(host: &Host) -> Vec<Task> {
    host.json(&["task", "list"])
}

fn add_graph(host: &Host) {
    let (mut rng, mut ids) = (StdRng::seed_from_u64(1), Vec::<String>::new());
    for number in 0..TASKS {
        let mut add = vec!["task".into(), "add".into(), format!("step {number}")];
        let after: BTreeSet<_> = (0..number.min(2)).map(|_| rng.random_range(0..number)).collect();
        add.extend(after.into_iter().map(|earlier| format!("--after={}", ids[earlier])));
        let task: Task = host.json(&Vec::from_iter(add.iter().map(String::as_str)));
        ids.push(task.id.to_string());
    }
}

fn done(host: &Host) -> usize {
    tasks(host).iter().filter(|task| task.state == TaskState::Done).count()
}

/// Takes and finishes up to `most` tasks, until its node shows them all done.
fn work(host: &Host, agent: &FakeAgent, most: usize, finishes: &Mutex<Finishes>) {
    let next = || match agent.try_json::<Task>(&["task", "next", "--provisional"]) {
        Ok(task) => Some(Some(task.id)),
        Err(error) => {
            assert!([Code::NotFound, Code::Conflict].contains(&error.code), "{error:?}");
            (done(host) == TASKS).then_some(None)
        }
    };
    for id in (0..most).map_while(|_| until("a task, or the end", next)) {
        match agent.try_json::<Task>(&["task", "done", &id.to_string()]) {
            Ok(_) => assert!(finishes.lock().unwrap().insert((id, agent.name.clone()))),
            // Its provisional claim was lost when the link came back.
            Err(error) => assert_eq!(error.code, Code::Conflict, "{error:?}"),
        }
    }
}

#[test]
#[ignore = "needs root"]
fn six_agents_finish_fifty_tasks_through_a_partition_and_every_double_is_shown() {
    let hosts = Lan::mesh(["desk", "vm", "laptop"]);
    let team = Vec::from_iter(
        (0..6)
            .map(|n| &hosts[n % 3])
            .enumerate()
            .map(|(n, host)| (host, host.agent(&format!("{}{n}", host.name)))),
    );
    add_graph(&hosts[0]);
    hosts.iter().for_each(|host| until_true("the graph", || tasks(host).len() == TASKS));

    let finishes = Mutex::new(Finishes::new());
    let laptop = &hosts[2];
    let work_while = |most, meanwhile: &dyn Fn()| {
        thread::scope(|scope| {
            for (host, agent) in &team {
                let finishes = &finishes;
                scope.spawn(move || work(host, agent, most, finishes));
            }
            meanwhile();
        })
    };
    // Nobody holds a task at the cut, or the far side might rightly have nothing to do.
    work_while(2, &|| ());
    until_true("the first tasks to show", || done(laptop) == 2 * team.len());
    laptop.link().cut();
    work_while(TASKS, &|| {
        until_true("work on both sides", || done(laptop).min(done(&hosts[0])) >= TASKS / 2);
        laptop.link().heal();
    });

    let finishes = finishes.into_inner().unwrap();
    assert!(finishes.len() > TASKS, "the partition made no double");
    let shown = |tasks: &Vec<Task>| -> Finishes {
        tasks
            .iter()
            .flat_map(|task| task.finished.iter().map(|it| (task.id, it.by.clone())))
            .collect()
    };
    for host in &hosts {
        let tasks =
            until("every finish to show", || Some(tasks(host)).filter(|it| shown(it) == finishes));
        let first_done = |id| {
            tasks.iter().find(|task| task.id == id).unwrap().finished.iter().map(|it| it.at).min()
        };
        for task in &tasks {
            assert!(task.finished.iter().filter(|it| it.fence.is_some()).count() <= 1, "{task:?}");
            assert!(task.after.iter().all(|&earlier| first_done(earlier) <= first_done(task.id)));
        }
    }
}
