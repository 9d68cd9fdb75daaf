//! Meshes that reach beyond one LAN.

use std::net::Ipv4Addr;

use iroh_relay::server::{RelayConfig, Server, ServerConfig};
use tabmesh_chaos_tests::{Host, Lan, await_links, until, until_true};
use tabmesh_protocol::{
    Code,
    reply::{AgentState, Delivery},
};
use tokio::runtime::Runtime;

pub fn walled_in(lan: &Lan, name: &str) -> Host {
    let host = lan.host_behind_nat(name);
    host.link().block_udp();
    host
}

/// Waits for a path that starts so, and returns it.
#[track_caller]
pub fn await_path(from: &Host, to: &Host, start: &str) -> String {
    until(&format!("{} to reach {} by {start}", from.name, to.name), || {
        from.peer(to)?.path.filter(|path| path.starts_with(start))
    })
}

#[track_caller]
pub fn assert_mail_flows(from: &Host, to: &Host, text: &str) {
    let name = format!("on-{}", to.name);
    let agent = to.agent(&name);
    from.await_agent(&name, AgentState::Idle);
    from.await_delivery(from.send(&name, text).id, Delivery::Typed);
    agent.await_letter(text);
}

#[test]
#[ignore = "needs root"]
fn hosts_behind_two_nats_with_no_udp_mail_and_attach_through_a_members_relay() {
    let lan = Lan::default();
    let (vm, desk, laptop) = (lan.host("vm"), walled_in(&lan, "desk"), walled_in(&lan, "laptop"));
    vm.ok(&["up", "--serve-relay"]);
    desk.join(&vm);
    // This ticket is made behind a NAT, and leads there only by the relay.
    laptop.join(&desk);
    await_links(&[&vm, &desk, &laptop]);
    let peer = laptop.await_online(&desk);
    assert_eq!(peer.path, Some(format!("relay http://{}:8226/", vm.link().address())));
    assert!(peer.rtt_ms.is_some() && peer.version.is_some(), "{peer:?}");

    let reviewer = desk.agent("reviewer");
    laptop.await_agent("reviewer", AgentState::Idle);
    laptop.send("reviewer", "from the train");
    reviewer.await_letter("from the train");
    let mut terminal = laptop.attach("reviewer");
    terminal.await_output("from the train");
    terminal.press("typed on the train\r");
    until_true("the keys", || reviewer.turns().contains(&"typed on the train".into()));
    terminal.detach();

    vm.kill_node();
    laptop.send("reviewer", "with the relay gone");
    assert!(laptop.await_offline(&desk).backlog > 0);
    vm.ok(&["up"]);
    reviewer.await_letter("with the relay gone");
}

#[test]
#[ignore = "needs root"]
fn strangers_cannot_meet_at_a_members_relay_but_can_at_an_open_one() {
    let lan = Lan::default();
    let (vm, open) = (lan.host("vm"), lan.host("open"));
    let (desk, laptop) = (walled_in(&lan, "desk"), walled_in(&lan, "laptop"));
    let use_relay = |at: &Host| {
        let url = format!("http://{}:8226", at.link().address());
        for host in [&desk, &laptop] {
            host.ok(&["up", "--relay", &url]);
        }
    };

    vm.ok(&["up", "--serve-relay"]);
    vm.ok(&["invite"]);
    assert!(vm.sh("ss --tcp --listening --numeric").contains(":8226 "));
    use_relay(&vm);
    let error = laptop.refusal(&["join", &desk.ok(&["invite"])]);
    assert!(error.code == Code::Unreachable && error.message.contains("the relay"), "{error:?}");

    let (runtime, mut config) = (Runtime::new().unwrap(), ServerConfig::default());
    config.relay = Some(RelayConfig::new((Ipv4Addr::UNSPECIFIED, 8226)));
    let _server = open.enter(|| runtime.block_on(Server::spawn(config))).unwrap();
    use_relay(&open);
    laptop.join(&desk);
    assert_mail_flows(&laptop, &desk, "by an outside relay");
}

#[test]
#[ignore = "needs root"]
fn a_forwarded_port_leads_to_a_host_once_it_is_advertised() {
    let lan = Lan::default();
    let (desk, laptop) = (lan.host_behind_nat("desk"), lan.host_behind_nat("laptop"));
    desk.link().forward_port(4000, 8226);
    let error = laptop.refusal(&["join", &desk.ok(&["invite"])]);
    assert!(error.message.contains("192.168.") && error.hint.contains("--advertise"), "{error:?}");

    let public = format!("{}:4000", desk.link().address());
    desk.ok(&["up", "--advertise", &public]);
    laptop.join(&desk);
    assert_mail_flows(&desk, &laptop, "through the router");
    assert_eq!(laptop.await_online(&desk).path, Some(format!("direct {public}")));
}
