//! A peer that the test plays by hand: tabmesh's network layer on loopback, with no node.

use serde_json::{Value, json};
use tabmesh_chaos_tests::{Host, PATIENCE};
use tabmesh_net::{Config, Event, Key, Net, Ticket};
use tokio::{runtime::Runtime, sync::mpsc::Receiver, time::timeout};

pub struct Guest {
    pub net: Net,
    /// The node that it dials.
    pub host: Key,
    ticket: Ticket,
    events: Receiver<Event>,
    pub runtime: Runtime,
}

impl Guest {
    /// One that knows the host's key and address, and dials it as a member would.
    pub fn dialling(host: &Host) -> Self {
        let ticket: Ticket = host.ok(&["invite"]).parse().unwrap();
        let config = Config {
            secret: rand::random(),
            bind: Some(([127, 0, 0, 1], 0).into()),
            last_port: None,
            advertise: Vec::new(),
            relay: None,
            serve_relay: false,
            login: None,
        };
        let runtime = Runtime::new().unwrap();
        let (net, events) = runtime.block_on(Net::start(config)).unwrap();
        net.set_members(vec![(ticket.node, ticket.contact.clone())]);
        Self { net, host: ticket.node, ticket, events, runtime }
    }

    /// Uses its ticket, and waits for the link.
    pub fn join(&mut self) {
        let addresses = [format!("127.0.0.1:{}", self.net.port())];
        let contact = json!({ "addresses": addresses, "relays": [], "serves": [] });
        let application = json!({ "node_name": "guest", "agents": [], "contact": contact });
        let join = self.net.request_join(&self.ticket, application.to_string().into());
        let answer: Value = serde_json::from_slice(&self.runtime.block_on(join).unwrap()).unwrap();
        assert!(answer.get("Ok").is_some(), "{answer}");
        while !matches!(self.event(), Event::Up(_)) {}
    }

    pub fn event(&mut self) -> Event {
        self.runtime
            .block_on(async { timeout(PATIENCE, self.events.recv()).await })
            .unwrap()
            .unwrap()
    }
}
