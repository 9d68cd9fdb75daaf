//! A team whose work is landed on one branch.

mod coder;
mod lander;

use std::{collections::BTreeSet, fs, ops::Range, sync::Arc, thread};

use tabmesh_chaos_tests::{Host, Lan, PATIENCE, until_true, within};
use tabmesh_protocol::reply::{Delivery, Task};

use self::{
    coder::{Coder, KINDS},
    lander::{Lander, finished},
};

const TASKS: usize = 30;
const CODERS: usize = 6;

const CHECK: &str = r#"! cat port* | grep -x '[0-9]*' | sort | uniq -d | sed 's/$/ is taken/' | grep . &&
! grep -v '^entry ' log
"#;

/// The first round has no pages, so that some of it must conflict and some fail the check.
fn title(number: usize) -> String {
    format!("{} {number}", KINDS[number % if number < CODERS { 2 } else { 3 }])
}

fn add_tasks(hosts: &[Host], numbers: Range<usize>) {
    for number in numbers.clone() {
        hosts[0].json_in::<Task>("repo", &["task", "add", &title(number)]);
    }
    for host in hosts {
        until_true("the tasks", || host.json::<Vec<Task>>(&["task", "list"]).len() == numbers.end);
    }
}

fn make_repository(hosts: &[Host]) {
    for host in hosts {
        host.sh("git config --global user.name test; git config --global user.email test@test");
    }
    fs::write(hosts[0].path("user/check.sh"), CHECK).unwrap();
    hosts[0].sh(r#"git init -q -b main repo; cd repo; cp ../check.sh .; echo 'entry first' > log
        echo 'check = "sh check.sh"' > tabmesh.toml; git add .; git commit -qm first"#);
    hosts[0].output(hosts[0].verb(&["trust"]).current_dir(hosts[0].path("user/repo"))).ok();
}

#[test]
#[ignore = "needs root"]
fn six_agents_land_thirty_tasks_through_a_partition_with_every_commit_checked_and_no_edit_lost() {
    let hosts = Lan::mesh(["laptop", "desk", "box"]);
    let [laptop, _, far] = &hosts;
    make_repository(&hosts);
    let mut team = Vec::from_iter(
        (0..CODERS).map(|n| Coder::start(laptop, &hosts[n / 2], &format!("coder{n}"), n % 2 == 0)),
    );

    // At the cut, each agent has one task that is done and has not landed, and holds another.
    add_tasks(&hosts, 0..CODERS);
    let first_round = Vec::from_iter(team.iter_mut().map(|coder| {
        let task = coder.take().unwrap();
        assert!(coder.finish());
        task
    }));
    add_tasks(&hosts, CODERS..TASKS);
    team.iter_mut().for_each(|coder| assert!(coder.take().is_some()));
    until_true("the first round to show", || finished(laptop).len() == CODERS);
    far.link().cut();
    laptop.await_offline(far);

    let mut lander = Lander::new(laptop);
    first_round.iter().for_each(|&task| lander.land(task));
    assert_eq!((lander.landed.len(), lander.conflicts, lander.failed_checks), (2, 2, 2));
    // Those of the far host came last, so at least one of them has gone back.
    let stranded = *first_round[4..].iter().find_map(|task| lander.returned.get(task)).unwrap();

    thread::scope(|scope| {
        // The agents stop once it is dropped, as it is by a panic too.
        let at_work = Arc::new(());
        for coder in &mut team {
            let at_work = Arc::downgrade(&at_work);
            scope.spawn(move || {
                while at_work.strong_count() > 0 {
                    within(PATIENCE, || {
                        (at_work.strong_count() == 0 || coder.step()).then_some(())
                    });
                }
            });
        }
        let mut land_until = |tasks| {
            while lander.landed.len() < tasks {
                until_true("work to land", || lander.step());
            }
        };
        land_until(TASKS / 3);
        until_true("work behind the cut", || finished(far).len() == CODERS + 2);
        let known = finished(laptop);
        assert_eq!(finished(far).iter().filter(|task| !known.contains(task)).count(), 2);
        assert_eq!(laptop.show(stranded).delivery, Delivery::Queued);
        far.link().heal();
        land_until(TASKS);
    });
    assert!(laptop.show(stranded).answer.is_some());

    let checked = laptop.sh("git clone -q repo audit; cd audit
        for commit in $(git rev-list --first-parent main); do
            git checkout -q $commit; sh ../check.sh >&2; echo $commit
        done");
    let edits = laptop.sh("cd audit; git checkout -q main; cat log page* port* | grep '[a-z]'");
    assert_eq!(
        BTreeSet::from_iter(edits.lines().map(String::from)),
        BTreeSet::from_iter((0..TASKS).map(title).chain(["entry first".into()]))
    );
    assert_eq!(checked.lines().count(), lander.commits + 1, "a commit came with no landing");
    println!(
        "{} commits, {} conflicts, {} failed checks",
        lander.commits, lander.conflicts, lander.failed_checks
    );
}
