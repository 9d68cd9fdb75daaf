//! A node for tests, which checks the order of its events as it reads them.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use tabmesh_net::{Config, Contact, Event, Key, Net, WIRE};
use tokio::sync::mpsc::Receiver;

pub fn config(seed: u8) -> Config {
    Config {
        secret: [seed; 32],

        bind: Some(([127, 0, 0, 1], 0).into()),
        last_port: None,
        advertise: Vec::new(),
        relay: None,
        serve_relay: false,
        login: None,
    }
}

/// Turns a hang into a failure.
pub async fn eventually<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it never happened")
}

pub struct Node {
    pub net: Net,
    pub key: Key,
    pub contact: Contact,
    events: Receiver<Event>,
    up: HashSet<Key>,
}

impl Node {
    pub async fn start(seed: u8) -> Self {
        Self::speaking(seed, WIRE).await
    }

    pub async fn speaking(seed: u8, wire: RangeInclusive<u16>) -> Self {
        let (net, mut events) = Net::start_speaking(config(seed), wire).await.unwrap();
        let Some(Event::Contact(contact)) = events.recv().await else { panic!("no contact") };
        let key = *iroh::SecretKey::from_bytes(&[seed; 32]).public().as_bytes();
        Self { net, key, contact, events, up: HashSet::new() }
    }

    /// Two nodes that dialled each other at once, and have seen the link come up.
    pub async fn pair(a: u8, b: u8) -> (Self, Self) {
        let (mut a, mut b) = (Self::start(a).await, Self::start(b).await);
        a.admit(&b);
        b.admit(&a);
        a.up().await;
        b.up().await;
        (a, b)
    }

    pub fn admit(&self, other: &Self) {
        self.net.set_members(vec![(other.key, other.contact.clone())]);
    }

    pub async fn next(&mut self) -> Event {
        let mut event = eventually(self.events.recv()).await.unwrap();
        // It follows any dial that comes before an admission.
        while matches!(event, Event::Disowned(_)) {
            event = eventually(self.events.recv()).await.unwrap();
        }
        let in_order = match &event {
            Event::Up(peer) => self.up.insert(*peer),
            Event::Down(peer) => self.up.remove(peer),
            Event::Frame(peer, _) | Event::Stream(peer, _) => self.up.contains(peer),
            _ => true,
        };
        assert!(in_order, "{event:?} is out of order");
        event
    }

    pub async fn up(&mut self) {
        let event = self.next().await;
        assert!(matches!(event, Event::Up(_)), "{event:?}");
    }

    pub async fn down(&mut self) {
        let event = self.next().await;
        assert!(matches!(event, Event::Down(_)), "{event:?}");
    }

    pub async fn frame(&mut self) -> Bytes {
        match self.next().await {
            Event::Frame(_, frame) => frame,
            other => panic!("{other:?}"),
        }
    }

    /// Shows that the link carries a frame each way, with no other event first.
    pub async fn talks_with(&mut self, other: &mut Self) {
        self.net.send(other.key, "ping".into());
        assert_eq!(other.frame().await, "ping");
        other.net.send(self.key, "pong".into());
        assert_eq!(self.frame().await, "pong");
    }
}
