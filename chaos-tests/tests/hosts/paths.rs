//! Links that move between a relay and a direct path.

use std::{thread, time::Duration};

use tabmesh_chaos_tests::{Host, Lan, await_links, until_true};

use crate::relays::{assert_mail_flows, await_path};

const FALLBACK: &str = "falling back to a relay";

/// A member that serves a relay, and two others.
fn mesh(host: fn(&Lan, &str) -> Host) -> [Host; 3] {
    let lan = Lan::default();
    let [vm, desk, laptop] = [lan.host("vm"), host(&lan, "desk"), host(&lan, "laptop")];
    vm.ok(&["up", "--serve-relay"]);
    vm.link().block_udp_except(8226);
    desk.join(&vm);
    laptop.join(&vm);
    await_links(&[&vm, &desk, &laptop]);
    [vm, desk, laptop]
}

/// Breaks the direct path, sends mail, and mends the path.
fn fall_back(desk: &Host, laptop: &Host) {
    desk.await_watched_path(laptop);
    desk.link().be_deaf_to(&[laptop]);
    laptop.link().be_deaf_to(&[desk]);
    assert_mail_flows(laptop, desk, "the long way round");
    await_path(laptop, desk, "relay");
    // Not by waiting for the link to die.
    until_true("a fallback", || (desk.log() + &laptop.log()).contains(FALLBACK));
    desk.link().be_deaf_to(&[]);
    laptop.link().be_deaf_to(&[]);
}

#[test]
#[ignore = "needs root"]
fn hosts_behind_two_nats_go_direct_fall_back_return_and_outlast_the_relay() {
    let [vm, desk, laptop] = mesh(|lan, name| {
        let host = lan.host_behind_nat(name);
        host.link().renumber_ports();
        host
    });
    let public = format!("direct {}:", desk.link().address());
    await_path(&laptop, &desk, &public);
    fall_back(&desk, &laptop);
    await_path(&laptop, &desk, &public);

    vm.kill_node();
    laptop.await_offline(&vm);
    assert_mail_flows(&desk, &laptop, "with the relay gone");
}

#[test]
#[ignore = "needs root"]
fn a_link_that_began_directly_falls_back_and_returns_to_the_one_open_port() {
    let [_vm, desk, laptop] = mesh(|lan, name| {
        let host = lan.host(name);
        // No hole can be punched through this.
        host.link().block_udp_except(8226);
        host
    });
    let port = format!("direct {}:8226", desk.link().address());
    await_path(&laptop, &desk, &port);
    fall_back(&desk, &laptop);
    await_path(&laptop, &desk, &port);
}

/// The way through the relay loses nothing, so it always looks the better one.
fn keep_a_bad_path(host: fn(&Lan, &str) -> Host) {
    let [_vm, desk, laptop] = mesh(host);
    desk.await_watched_path(&laptop);
    let report = "A long line of a long report.\n".repeat(1_000);
    let load = || {
        for _ in 0..15 {
            laptop.ok(&["post", "commons", &report]);
            thread::sleep(Duration::from_millis(200));
        }
    };
    let assert_kept = |what: &str| {
        let log = desk.log() + &laptop.log();
        assert!(!log.contains(FALLBACK), "the link left a path that was {what}");
    };
    desk.link().lose_from(&laptop, 20);
    laptop.link().lose_from(&desk, 20);
    load();
    assert_kept("lossy");
    laptop.link().delay(Duration::from_millis(150));
    load();
    assert_kept("lossy and slow");
    laptop.while_asleep(|| thread::sleep(Duration::from_secs(2)));
    load();
    assert_kept("lossy, slow and stalled");
}

#[test]
#[ignore = "needs root"]
fn a_link_that_began_directly_keeps_a_path_that_is_lossy_slow_and_loaded() {
    keep_a_bad_path(Lan::host);
}

#[test]
#[ignore = "needs root"]
fn a_link_between_two_nats_keeps_a_path_that_is_lossy_slow_and_loaded() {
    keep_a_bad_path(Lan::host_behind_nat);
}
