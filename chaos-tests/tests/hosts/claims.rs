//! Claims, when agents race and nodes go away.

use std::thread;

use tabmesh_chaos_tests::{Host, Lan, agent::FakeAgent, await_links, until, until_true};
use tabmesh_protocol::{
    Code,
    reply::{AgentState, Claim, ClaimStatus},
};

fn claim_on(host: &Host, name: &str) -> Option<Claim> {
    host.json::<Vec<Claim>>(&["claims", "--name", name]).pop()
}

/// All claim one name at once. Exactly one must win, and the rest be told that it has.
#[track_caller]
fn race(racers: &[&FakeAgent], name: &str) -> Claim {
    let outcomes = thread::scope(|scope| {
        let claim = |racer: &FakeAgent| racer.try_json::<Claim>(&["claim", "--name", name]);
        let racing = Vec::from_iter(racers.iter().map(|racer| scope.spawn(move || claim(racer))));
        Vec::from_iter(racing.into_iter().map(|racer| racer.join().unwrap()))
    });
    let [winner] = Vec::from_iter(outcomes.iter().flatten())[..] else { panic!("{outcomes:#?}") };
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert!(error.code == Code::Conflict && error.message.contains(&winner.holder), "{error}");
    }
    winner.clone()
}

#[test]
#[ignore = "needs root"]
fn eight_racers_on_three_nodes_have_one_winner_and_one_on_each_side_of_a_cut() {
    let hosts = Lan::mesh(["arbiter", "desk", "laptop"]);
    let racers = Vec::from_iter((0..8).map(|n| hosts[n % 3].agent(&format!("racer{n}"))));
    let mut fence = None;
    for round in 0..5 {
        let winner = race(&Vec::from_iter(&racers), &format!("prize{round}"));
        assert!(winner.status == ClaimStatus::Confirmed && winner.fence > fence, "{winner:?}");
        fence = winner.fence;
    }

    hosts[0].link().cut();
    for host in &hosts[1..] {
        host.await_offline(&hosts[0]);
    }
    let side = |with_arbiter| {
        let racers = racers.iter().enumerate().filter(|(n, _)| (n % 3 == 0) == with_arbiter);
        Vec::from_iter(racers.map(|(_, racer)| racer))
    };
    let (provisional, confirmed) = (race(&side(false), "deploy"), race(&side(true), "deploy"));
    assert_eq!(provisional.status, ClaimStatus::Provisional);
    assert_eq!(confirmed.status, ClaimStatus::Confirmed);

    hosts[0].link().heal();
    let loser = racers.iter().find(|racer| racer.name == provisional.holder).unwrap();
    until_true("the loser to be told", || loser.input().contains("lost your claim on deploy"));
    for host in &hosts {
        until("one holder", || claim_on(host, "deploy").filter(|it| it.holder == confirmed.holder));
    }
}

#[test]
fn a_claim_ends_when_its_holder_is_killed() {
    let (desk, laptop) = crate::pair();
    let builder = laptop.agent("builder");
    builder.try_json::<Claim>(&["claim", "--name", "deploy"]).unwrap();
    assert_eq!(desk.refusal(&["claim", "--name", "deploy"]).code, Code::Conflict);
    laptop.signal(laptop.await_agent("builder", AgentState::Idle).pid.unwrap(), "KILL");
    until("the release", || desk.try_json::<Claim>(&["claim", "--name", "deploy"]).ok());
}

#[test]
#[ignore = "needs root"]
fn a_claim_lapses_when_its_node_is_cut_off_and_is_provisional_there_by_then() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    desk.configure("lease_seconds = 10");
    laptop.configure("lease_seconds = 10");
    await_links(&[&desk, &laptop]);
    let builder = laptop.agent("builder");
    let first: Claim =
        until("a claim", || builder.try_json(&["claim", "--name", "deploy", "--confirmed"]).ok());

    laptop.link().cut();
    assert_eq!(desk.refusal(&["claim", "--name", "deploy"]).code, Code::Conflict);
    let second: Claim = until("the lapse", || desk.try_json(&["claim", "--name", "deploy"]).ok());
    assert_eq!(claim_on(&laptop, "deploy").unwrap().status, ClaimStatus::Provisional);
    assert!(second.status == ClaimStatus::Confirmed && second.fence > first.fence, "{second:?}");

    laptop.link().heal();
    until_true("the holder to be told", || builder.input().contains("lost your claim on deploy"));
}
