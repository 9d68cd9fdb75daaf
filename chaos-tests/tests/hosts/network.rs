//! What a node does on its network, and what it does not.

use std::net::{Ipv4Addr, UdpSocket};

use tabmesh_chaos_tests::{Lan, PATIENCE, await_links};
use tabmesh_protocol::reply::AgentState;

#[test]
#[ignore = "needs root"]
fn a_lone_node_does_its_work_and_opens_no_port_until_it_invites() {
    let desk = Lan::default().host("desk");
    let reviewer = desk.agent("reviewer");
    desk.send("reviewer", "hello");
    reviewer.await_letter("hello");
    let sockets = || desk.sh("ss --tcp --udp --raw --all --numeric --no-header");
    assert_eq!(sockets(), "");
    desk.ok(&["invite"]);
    assert!(sockets().contains(":8226 "), "{}", sockets());
}

#[test]
#[ignore = "needs root"]
fn by_default_a_node_sends_only_to_its_peers_and_to_mdns() {
    let lan = Lan::default();
    let hosts = [lan.host("desk"), lan.host("laptop")];
    let [desk, laptop] = &hosts;
    // Loopback counts too: a name would be looked up there. IPv6 has no route off the link.
    let allowed = format!("{}, {}, 224.0.0.251", desk.link().address(), laptop.link().address());
    let watch = format!(
        "nft 'table ip watch {{
             set strays {{ type ipv4_addr . inet_service; flags dynamic; }}
             chain out {{
                 type filter hook output priority filter
                 meta l4proto {{ tcp, udp }} ip daddr != {{ {allowed} }} add @strays {{ ip daddr . th dport }}
             }}
         }}'"
    );
    hosts.iter().for_each(|host| drop(host.sh(&watch)));

    laptop.join(desk);
    laptop.link().cut();
    laptop.await_offline(desk);
    laptop.link().heal();
    await_links(&[desk, laptop]);
    for host in &hosts {
        // One stray of our own shows that the watch works.
        host.enter(|| UdpSocket::bind("127.0.0.1:0")?.send_to(b"?", "127.0.0.1:9")).unwrap();
        let strays = host.sh("nft list set ip watch strays");
        assert!(strays.contains("elements = { 127.0.0.1 . 9 }"), "{strays}");
    }
}

#[test]
#[ignore = "needs root"]
fn an_announcement_names_no_host_and_no_agent() {
    let lan = Lan::default();
    let (desk, neighbour) = (lan.host("annsdesk"), lan.host("neighbour"));
    let ear = neighbour.enter(|| UdpSocket::bind("0.0.0.0:5353")).unwrap();
    ear.join_multicast_v4(&Ipv4Addr::new(224, 0, 0, 251), &neighbour.link().address()).unwrap();
    ear.set_read_timeout(Some(PATIENCE)).unwrap();
    let _agent = desk.agent("annsagent");
    desk.ok(&["invite"]);

    let mut buffer = [0; 9_000];
    loop {
        let length = ear.recv(&mut buffer).unwrap();
        let (packet, text) = (&buffer[..length], String::from_utf8_lossy(&buffer[..length]));
        assert!(text.contains("_tabmesh") && !text.contains("anns"), "{text:?}");
        if packet.windows(4).any(|bytes| bytes == desk.link().address().octets()) {
            break;
        }
    }
}

#[test]
#[ignore = "needs root"]
fn hosts_that_both_come_back_on_new_addresses_find_each_other_by_mdns() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let reviewer = desk.agent("reviewer");
    laptop.await_agent("reviewer", AgentState::Idle);

    // With both addresses new, neither roster leads anywhere.
    laptop.ok(&["down"]);
    desk.link().change_address();
    laptop.link().change_address();
    laptop.send("reviewer", "found you");
    reviewer.await_letter("found you");
    let path = laptop.await_online(&desk).path.unwrap();
    assert!(path.contains(&format!("{}:8226", desk.link().address())), "{path}");
}
