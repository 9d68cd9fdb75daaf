//! The faults are real, or the other tests would prove nothing.

use std::{
    net::UdpSocket,
    time::{Duration, Instant},
};

use tabmesh_chaos_tests::{Host, Lan, agent::Script, until};
use tabmesh_protocol::reply::{AgentState, Message};

/// Sends datagrams, and returns how long after the first each one arrived.
fn arrivals(from: &Host, to: &Host, count: usize) -> Vec<Duration> {
    let [sender, receiver] = [from, to].map(|h| h.enter(|| UdpSocket::bind("0.0.0.0:0").unwrap()));
    receiver.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let (address, began) =
        ((to.link().address(), receiver.local_addr().unwrap().port()), Instant::now());
    for _ in 0..count {
        sender.send_to(b"?", address).unwrap();
    }
    (0..count).map_while(|_| receiver.recv(&mut [0]).ok().map(|_| began.elapsed())).collect()
}

#[test]
#[ignore = "needs root"]
fn each_fault_of_a_link_does_what_it_says() {
    let lan = Lan::default();
    let (a, b, hidden) = (lan.host("a"), lan.host("b"), lan.host_behind_nat("hidden"));
    let passes = |from, to| !arrivals(from, to, 1).is_empty();
    let await_passage = |from, to| until("a datagram", || arrivals(from, to, 1).pop());

    await_passage(&a, &b);
    b.link().cut();
    assert!(!passes(&a, &b));
    b.link().heal();
    b.link().be_deaf_to(&[&a]);
    await_passage(&b, &a);
    assert!(!passes(&a, &b));
    b.link().be_deaf_to(&[]);

    b.link().change_address();
    await_passage(&a, &b);
    b.link().lose(50);
    assert!((10..90).contains(&arrivals(&a, &b, 100).len()));
    b.link().lose(0);

    b.link().delay(Duration::from_millis(150));
    assert!(await_passage(&a, &b).min(await_passage(&b, &a)) >= Duration::from_millis(140));
    b.link().delay(Duration::ZERO);
    await_passage(&b, &a);

    await_passage(&hidden, &a);
    assert!(!passes(&a, &hidden));
    a.link().block_udp();
    assert!(!passes(&b, &a));
}

#[test]
fn the_fake_agent_reports_its_state_and_follows_its_script() {
    let desk = Host::loopback("desk");
    let oracle = desk.agent("oracle");
    oracle.follow(Script::Answer("42".into()));
    oracle.open_dialog();
    desk.await_agent("oracle", AgentState::Blocked);
    oracle.go_idle();
    let answer: Message = desk.json(&["ask", "oracle", "Well?\nTell me.", "--wait", "120"]);
    assert_eq!(answer.body, "42");
    assert_eq!(oracle.await_letter("Well?\nTell me.").kind, "ask");
}
