//! Ready tasks that wake agents on several hosts.

use tabmesh_chaos_tests::{Host, Lan, agent::FakeAgent, await_links, until, until_true};
use tabmesh_protocol::reply::{AgentState, Task, WhyCause};

/// Two on each host, which all know of each other.
fn builders(hosts: &[Host]) -> Vec<FakeAgent> {
    let start = |host: &Host| {
        [1, 2].map(|n| host.agent_with(&format!("{}{n}", host.name), &["--role", "build"]))
    };
    let team = Vec::from_iter(hosts.iter().flat_map(start));
    for host in hosts {
        team.iter().for_each(|agent| _ = host.await_agent(&agent.name, AgentState::Idle));
    }
    team
}

fn add(host: &Host) -> String {
    host.json::<Task>(&["task", "add", "Paint", "--role", "build"]).id.to_string()
}

fn woken<'a>(team: &'a [FakeAgent], task: &str) -> Vec<&'a FakeAgent> {
    let wakes = |agent: &'a FakeAgent| {
        agent.bodies().into_iter().filter(|body| body.contains(task)).map(move |_| agent)
    };
    team.iter().flat_map(wakes).collect()
}

/// Has the agent that is woken take the task.
#[track_caller]
fn take<'a>(team: &'a [FakeAgent], task: &str) -> &'a FakeAgent {
    let agent = until("a wake", || woken(team, task).pop());
    agent.try_json::<Task>(&["task", "take", task]).unwrap();
    agent
}

#[test]
fn each_task_wakes_one_agent_of_six_on_three_hosts_even_when_nodes_are_killed() {
    let hosts = ["desk", "vm", "laptop"].map(Host::loopback);
    hosts[1..].iter().for_each(|host| host.join(&hosts[0]));
    await_links(&hosts.each_ref());
    let team = builders(&hosts);
    let mut tasks = Vec::from_iter((0..5).map(|n| add(&hosts[n % 3])));
    until_true("the wakes", || tasks.iter().all(|task| !woken(&team, task).is_empty()));
    for host in &hosts {
        host.kill_node();
        host.ok(&["up"]);
        await_links(&hosts.each_ref());
    }

    // It is offered after all that the restarts could have caused.
    tasks.push(add(&hosts[2]));
    tasks.iter().rev().for_each(|task| _ = take(&team, task));
    assert_eq!(Vec::from_iter(team.iter().map(|agent| agent.bodies().len())), [1; 6]);
}

#[test]
#[ignore = "needs root"]
fn out_of_the_arbiters_reach_a_task_wakes_nobody_and_after_the_cut_it_wakes_one() {
    let hosts = Lan::mesh(["desk", "vm", "laptop"]);
    let (team, laptop) = (builders(&hosts), &hosts[2]);
    laptop.link().cut();
    hosts[0].await_agent("laptop1", AgentState::Unreachable);
    laptop.await_agent("desk1", AgentState::Unreachable);
    let (far, near) = (add(laptop), add(&hosts[1]));
    assert!(!take(&team, &near).name.starts_with("laptop"));
    let why = laptop.json::<Task>(&["task", "show", &far]).why.unwrap();
    assert_eq!((why.cause, woken(&team, &far).len()), (WhyCause::NoArbiter, 0));

    laptop.link().heal();
    await_links(&hosts.each_ref());
    take(&team, &far);
    let last = add(laptop);
    take(&team, &last);
    assert_eq!([far, near, last].map(|task| woken(&team, &task).len()), [1; 3]);
}
