use std::net::UdpSocket;

use tabmesh_net::{Config, Error, Net};

use crate::node::config;

#[tokio::test]
async fn a_taken_port_is_an_error_if_asked_for_and_passed_over_if_remembered() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let taken = socket.local_addr().unwrap();
    let asked = Net::start(Config { bind: Some(taken), ..config(1) }).await;
    assert!(matches!(asked.err(), Some(Error::Bind { address, .. }) if address == taken));
    let (net, _) = Net::start(Config { last_port: Some(taken.port()), ..config(1) }).await.unwrap();
    assert_ne!(net.port(), taken.port());
}

#[tokio::test]
async fn a_contact_leads_with_what_is_advertised() {
    let advertise = vec![" LocalHost:9000\r\n".into()];
    let (net, _) = Net::start(Config { advertise, ..config(1) }).await.unwrap();
    let bound = format!("127.0.0.1:{}", net.port());
    assert_eq!(net.contact().addresses, ["localhost:9000", &bound]);
}

#[tokio::test]
async fn malformed_settings_are_named() {
    for bad in ["localhost", "localhost:0", "localhost:99999", ":80", "::1", "a b:80"] {
        let started = Net::start(Config { advertise: vec![bad.into()], ..config(1) }).await;
        assert_eq!(started.err(), Some(Error::BadAddress(bad.into())));
    }
    for bad in ["localhost", "localhost:80", "ftp://localhost"] {
        let started = Net::start(Config { relay: Some(bad.into()), ..config(1) }).await;
        assert_eq!(started.err(), Some(Error::BadRelay(bad.into())));
    }
}
