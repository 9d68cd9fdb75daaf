//! Replicas joined by links that a test opens and cuts.

mod agents;
mod hostility;
mod membership;
mod replication;

use std::{collections::BTreeSet, time::Duration};

use rusqlite::Connection;
use tabmesh_protocol::{MessageId, Name, reply::Kind};
use tempfile::TempDir;

use crate::{
    Exchange, Frame, Identity, NodeId, Replica, Store,
    mail::{Entry, Follows, Message, Party},
    roster::{Contact, Term},
};

struct Node {
    replica: Replica,
    exchange: Exchange,
}

#[derive(Default)]
struct Mesh {
    nodes: Vec<Node>,
    links: BTreeSet<(usize, usize)>,
    now: Duration,
    /// Supplies ids and start numbers.
    counter: u64,
    /// Records carried, by any frame.
    carried: usize,
}

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn memory() -> Store {
    Store::new(Connection::open_in_memory().unwrap()).unwrap()
}

impl Mesh {
    /// Nodes admitted by the first, level with each other, and then cut apart.
    fn of(size: usize) -> Self {
        let mut mesh = Self::default();
        mesh.lone();
        for _ in 1..size {
            let node = mesh.lone();
            mesh.join(node, 0);
        }
        mesh.settle();
        mesh.cut_all();
        mesh
    }

    fn next(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    fn lone(&mut self) -> usize {
        let n = self.nodes.len();
        let mut replica =
            Replica::open(memory(), Identity::lone([n as u8; 32]), self.next()).unwrap();
        replica.describe(name(&format!("n{n}")), Contact::default()).unwrap();
        self.nodes.push(Node { replica, exchange: Exchange::default() });
        n
    }

    fn join(&mut self, node: usize, inviter: usize) {
        let (id, founder, start) =
            (self.id(node), self.at(inviter).identity().founder, self.next());
        self.at(inviter).admit(id, name(&format!("n{node}")), Contact::default()).unwrap();
        let identity = Identity { founder, ..self.at(node).identity().clone() };
        self.at(node).assume(identity, start).unwrap();
        self.link(node, inviter);
    }

    fn at(&mut self, n: usize) -> &mut Replica {
        &mut self.nodes[n].replica
    }

    fn id(&self, n: usize) -> NodeId {
        self.nodes[n].replica.me()
    }

    /// A folder that holds the node's store as it is now.
    fn copy(&mut self, n: usize) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        let sql = format!("COMMIT; VACUUM INTO '{}'; BEGIN", folder.path().join("copy").display());
        self.at(n).store().connection().execute_batch(&sql).unwrap();
        folder
    }

    fn put_back(&mut self, n: usize, copy: &TempDir) {
        let (store, start) = (Store::open(&copy.path().join("copy")).unwrap(), self.next());
        self.nodes[n].replica = Replica::open(store, Identity::lone([9; 32]), start).unwrap();
    }

    fn link(&mut self, a: usize, b: usize) {
        for (from, to) in [(a, b), (b, a)] {
            let (id, node) = (self.id(to), &mut self.nodes[from]);
            node.exchange.handle_link_up(&node.replica, id);
            self.links.insert((from, to));
        }
    }

    fn cut_all(&mut self) {
        for (from, to) in std::mem::take(&mut self.links) {
            let id = self.id(to);
            self.nodes[from].exchange.handle_link_down(id);
        }
    }

    /// Links two nodes until they are level.
    fn meet(&mut self, a: usize, b: usize) {
        self.link(a, b);
        self.settle();
        self.cut_all();
    }

    fn settle(&mut self) {
        for _ in 0..1_000 {
            self.now += Duration::from_millis(50);
            let mut frames = Vec::new();
            for Node { replica, exchange } in &mut self.nodes {
                exchange.handle_roster_change(replica);
                let written = replica.commit().unwrap();
                let sent = exchange.poll_transmit(replica, written, self.now).unwrap();
                frames.extend(sent.into_iter().map(|(to, frame)| (replica.me(), to, frame)));
            }
            if frames.is_empty()
                && self.nodes.iter().all(|node| node.exchange.poll_timeout().is_none())
            {
                return;
            }
            for (from, to, frame) in frames {
                self.deliver(from, to, &frame);
            }
        }
        panic!("the exchange never went quiet");
    }

    fn deliver(&mut self, from: NodeId, to: NodeId, frame: &Frame) {
        self.carried += match frame {
            Frame::Push(_) => 1,
            Frame::Records { records, .. } => records.len(),
            _ => 0,
        };
        let frame = postcard::from_bytes(&postcard::to_stdvec(frame).unwrap()).unwrap();
        let node = self.nodes.iter_mut().find(|node| node.replica.me() == to).unwrap();
        node.exchange.handle_frame(&mut node.replica, from, frame).unwrap();
    }

    /// A message from a node's operator to the founder's.
    fn message(&mut self, n: usize, kind: Kind, re: Option<MessageId>) -> Message {
        let (from, to) = (Party::Operator(self.id(n)), Party::Operator(self.id(0)));
        let id = MessageId::from_bits(self.next());
        Message {
            id,
            kind,
            from,
            to,
            re,
            depth: 0,
            term: Term(0),
            follows: Follows::default(),
            sent_at: 0,
        }
    }

    fn say(&mut self, n: usize, body: &str) -> MessageId {
        let message = self.message(n, Kind::Message, None);
        let id = message.id;
        self.at(n).append(Entry::Message { message, body: body.into() }).unwrap();
        self.settle();
        id
    }

    fn has(&mut self, n: usize, id: MessageId) -> bool {
        self.at(n).mail().get(id).unwrap().is_some()
    }

    fn members(&mut self, n: usize) -> Vec<String> {
        let mut names: Vec<_> = self.at(n).members().current().map(|m| m.name.clone()).collect();
        names.sort();
        names
    }

    /// The nodes agree, with each other and with a rebuild from their journals.
    fn assert_level(&mut self, nodes: &[usize]) {
        let view = |replica: &Replica| {
            (
                replica.mail().fingerprint().unwrap(),
                replica.members().clone(),
                replica.agents().clone(),
            )
        };
        let expected = view(self.at(nodes[0]));
        for &n in nodes {
            assert_eq!(view(self.at(n)), expected, "node {n}");
            let start = self.next();
            self.at(n).reopen(start).unwrap();
            self.at(n).rebuild_views().unwrap();
            assert_eq!(view(self.at(n)), expected, "node {n}, rebuilt");
        }
    }
}
