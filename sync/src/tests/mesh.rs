//! The nodes of a test, and the links between them.

use tempfile::TempDir;

use super::*;
use crate::{
    Exchange,
    roster::{Admission, Agent},
};

pub struct Node {
    pub replica: Replica,
    pub exchange: Exchange,
}

#[derive(Default)]
pub struct Mesh {
    pub nodes: Vec<Node>,
    links: BTreeSet<(usize, usize)>,
    pub now: Duration,
    /// Supplies seeds and start numbers.
    counter: u64,
    /// Records carried, by any frame.
    pub carried: usize,
    /// It holds the stores, unless they are in memory.
    folder: Option<TempDir>,
}

impl Mesh {
    /// One machine each of so many people, level and cut apart. The first is the owner.
    pub fn of(size: usize) -> Self {
        Self::default().grown(size)
    }

    pub fn on_disk(size: usize) -> Self {
        Self { folder: Some(tempfile::tempdir().unwrap()), ..Self::default() }.grown(size)
    }

    fn grown(mut self, size: usize) -> Self {
        self.lone();
        for _ in 1..size {
            let node = self.lone();
            self.join(node, 0);
        }
        self.settle();
        self.cut_all();
        self
    }

    pub fn next(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub fn lone(&mut self) -> usize {
        let (n, start) = (self.nodes.len(), self.next());
        let file = self.folder.as_ref().map(|folder| folder.path().join(n.to_string()));
        let store = file.map_or_else(memory, |file| Store::open(&file).unwrap());
        let replica = Replica::open(store, Identity::lone([n as u8; 32]), start).unwrap();
        self.nodes.push(Node { replica, exchange: Exchange::default() });
        self.describe(n);
        n
    }

    pub fn describe(&mut self, n: usize) {
        self.at(n).describe(name(&format!("n{n}")), Contact::default()).unwrap();
    }

    /// As a new person.
    pub fn admission(&self, n: usize) -> Admission {
        let (node, name) = (self.id(n), name(&format!("n{n}")));
        Admission { node, name, contact: Contact::default(), bond: None, agents: Vec::new() }
    }

    pub fn join(&mut self, node: usize, inviter: usize) {
        self.join_by(self.admission(node), node, inviter);
    }

    pub fn join_by(&mut self, admission: Admission, node: usize, inviter: usize) {
        let (Identity { founder, elder, .. }, start) =
            (self.at(inviter).identity().clone(), self.next());
        self.at(inviter).admit(admission).unwrap();
        self.at(node).join(founder, elder, start, 0).unwrap();
        self.link(node, inviter);
    }

    /// A new person, who has met only the inviter.
    pub fn colleague(&mut self, inviter: usize) -> usize {
        let node = self.lone();
        self.join(node, inviter);
        self.settle();
        self.cut_all();
        node
    }

    /// A new machine of the inviter's person, which has met only the inviter.
    pub fn machine(&mut self, inviter: usize) -> usize {
        let node = self.lone();
        let bond = Some(self.nodes[node].replica.bond(self.id(inviter)));
        self.join_by(Admission { bond, ..self.admission(node) }, node, inviter);
        self.settle();
        self.cut_all();
        node
    }

    pub fn remove(&mut self, by: usize, node: usize) {
        let id = self.id(node);
        self.at(by).remove(id).unwrap();
    }

    pub fn promote(&mut self, by: usize, node: usize) {
        let id = self.id(node);
        self.at(by).promote(id).unwrap();
    }

    pub fn at(&mut self, n: usize) -> &mut Replica {
        &mut self.nodes[n].replica
    }

    pub fn id(&self, n: usize) -> NodeId {
        self.nodes[n].replica.me()
    }

    pub fn journal(&self, n: usize, lane: Lane) -> Journal {
        Journal { lane, author: self.id(n) }
    }

    /// Whether a node's file or its write-ahead log holds a text, once all is committed.
    pub fn disk_holds(&mut self, n: usize, text: &str) -> bool {
        self.at(n).commit().unwrap();
        assert!(!self.at(n).store().is_scrubbing());
        ["", "-wal"].iter().any(|suffix| {
            let file = self.folder.as_ref().unwrap().path().join(format!("{n}{suffix}"));
            String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(text)
        })
    }

    /// A folder that holds the node's store as it is now.
    pub fn copy(&mut self, n: usize) -> TempDir {
        self.at(n).commit().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let sql = format!("COMMIT; VACUUM INTO '{}'; BEGIN", folder.path().join("copy").display());
        self.at(n).store().connection().execute_batch(&sql).unwrap();
        folder
    }

    pub fn put_back(&mut self, n: usize, copy: &TempDir) {
        let (store, start) = (Store::open(&copy.path().join("copy")).unwrap(), self.next());
        self.nodes[n].replica = Replica::open(store, Identity::lone([99; 32]), start).unwrap();
    }

    pub fn link(&mut self, a: usize, b: usize) {
        for (from, to) in [(a, b), (b, a)] {
            let (id, node) = (self.id(to), &mut self.nodes[from]);
            node.exchange.handle_link_up(&node.replica, id);
            self.links.insert((from, to));
        }
    }

    pub fn cut_all(&mut self) {
        for (from, to) in std::mem::take(&mut self.links) {
            let id = self.id(to);
            self.nodes[from].exchange.handle_link_down(id);
        }
    }

    /// Links two nodes until they are level.
    pub fn meet(&mut self, a: usize, b: usize) {
        self.gather(&[a, b]);
    }

    /// Links the first to each of the others until all are level.
    pub fn gather(&mut self, nodes: &[usize]) {
        nodes[1..].iter().for_each(|&n| self.link(nodes[0], n));
        self.settle();
        self.cut_all();
    }

    /// Runs until no frame is due for a second. Lacking mail is asked for for ever, but more seldom.
    pub fn settle(&mut self) {
        for _ in 0..1_000 {
            self.now += Duration::from_millis(50);
            let mut frames = Vec::new();
            for Node { replica, exchange } in &mut self.nodes {
                exchange.handle_roster_change(replica);
                let written = replica.commit().unwrap();
                let sent = exchange.poll_transmit(replica, written, self.now).unwrap();
                frames.extend(sent.into_iter().map(|(to, frame)| (replica.me(), to, frame)));
            }
            let mut timers = self.nodes.iter().filter_map(|node| node.exchange.poll_timeout());
            if frames.is_empty() && timers.all(|at| at > self.now + Duration::from_secs(1)) {
                return;
            }
            for (from, to, frame) in frames {
                self.deliver(from, to, &frame);
            }
        }
        panic!("the exchange never went quiet");
    }

    pub fn deliver(&mut self, from: NodeId, to: NodeId, frame: &Frame) {
        self.carried += match frame {
            Frame::Push(_) => 1,
            Frame::Records { records, .. } => records.len(),
            _ => 0,
        };
        let frame = postcard::from_bytes(&postcard::to_stdvec(frame).unwrap()).unwrap();
        let node = self.nodes.iter_mut().find(|node| node.replica.me() == to).unwrap();
        node.exchange.handle_frame(&mut node.replica, from, frame).unwrap();
    }

    /// All that a node would serve of a journal that has not forked.
    pub fn records(&mut self, n: usize, journal: Journal) -> Vec<Record> {
        let replica = self.at(n);
        replica.commit().unwrap();
        let tip = replica.journals().tips(journal)[0];
        replica.journals().between(replica.store(), journal, &[], tip, usize::MAX).unwrap()
    }

    pub fn members(&mut self, n: usize) -> Vec<String> {
        let mut names = Vec::from_iter(self.at(n).members().current().map(|it| it.name.clone()));
        names.sort();
        names
    }

    /// The nodes agree, with each other and with a rebuild from their journals, which verify.
    pub fn assert_level(&mut self, nodes: &[usize]) {
        let view = |replica: &Replica| {
            // Labels differ between people.
            let agents = replica.agents().ever().cloned().map(|mut it: Agent| {
                it.label.clear();
                it
            });
            (replica.members().clone(), Vec::from_iter(agents), replica.fingerprint().unwrap())
        };
        let expected = view(self.at(nodes[0]));
        for &n in nodes {
            assert_eq!(view(self.at(n)), expected, "node {n}");
            let start = self.next();
            self.at(n).commit().unwrap();
            self.at(n).reopen(start).unwrap();
            assert_eq!(view(self.at(n)), expected, "node {n}, reopened");
            self.at(n).rebuild_views().unwrap();
            assert_eq!(view(self.at(n)), expected, "node {n}, rebuilt");
            crate::audit(self.at(n).store()).unwrap();
        }
    }
}
