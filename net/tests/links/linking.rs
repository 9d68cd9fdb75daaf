use std::collections::HashSet;

use bytes::Bytes;
use tabmesh_net::{Contact, Error, Event, MAX_FRAME, MAX_QUEUED, Path};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::node::{Node, eventually};

/// Each node is once the one that chooses the link.
const BOTH_WAYS: [(u8, u8); 2] = [(1, 2), (2, 1)];

#[tokio::test]
async fn frames_arrive_in_order_on_one_link_though_both_ends_dial() {
    let (mut a, mut b) = Node::pair(1, 2).await;
    let frames: Vec<Bytes> = (0..2000).map(|n| vec![n as u8; n].into()).collect();
    frames.iter().for_each(|frame| a.net.send(b.key, frame.clone()));
    for frame in frames {
        assert_eq!(b.frame().await, frame);
    }
    a.talks_with(&mut b).await;
    let direct = Path::Direct(b.contact.addresses[0].parse().unwrap());
    assert_eq!(a.net.link(b.key).unwrap().path, direct);
}

#[tokio::test]
async fn each_reset_is_one_down_and_one_up_at_both_ends() {
    for (a, b) in BOTH_WAYS {
        let (mut a, mut b) = Node::pair(a, b).await;
        for _ in 0..4 {
            a.net.reset(b.key);
            for node in [&mut a, &mut b] {
                node.down().await;
                node.up().await;
            }
            a.talks_with(&mut b).await;
        }
    }
}

#[tokio::test]
async fn the_largest_frame_arrives_and_a_larger_one_resets_the_link() {
    let (a, mut b) = Node::pair(1, 2).await;
    a.net.send(b.key, vec![7; MAX_FRAME].into());
    assert!(b.frame().await == vec![7; MAX_FRAME]);
    a.net.send(b.key, vec![7; MAX_FRAME + 1].into());
    b.down().await;
}

#[tokio::test]
async fn a_queue_past_its_bound_resets_the_link() {
    let (mut a, b) = Node::pair(1, 2).await;
    let frame = Bytes::from(vec![0; MAX_FRAME]);
    (0..=MAX_QUEUED / MAX_FRAME).for_each(|_| a.net.send(b.key, frame.clone()));
    a.down().await;
    a.up().await;
}

#[tokio::test]
async fn a_peer_that_stops_reading_outlives_one_that_falls_silent() {
    let (mut a, mut busy) = Node::pair(1, 2).await;
    // The other peer has a runtime of its own, which is frozen by no longer driving it.
    let (key, contact) = (a.key, a.contact.clone());
    let (started, other) = tokio::sync::oneshot::channel();
    let (freeze, frozen) = tokio::sync::oneshot::channel::<()>();
    let thread = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let node = runtime.block_on(async {
            let node = Node::start(3).await;
            node.net.set_members(vec![(key, contact)]);
            started.send((node.key, node.contact.clone())).unwrap();
            frozen.await.unwrap();
            node
        });
        (node, runtime)
    });
    let silent = other.await.unwrap();
    a.net.set_members(vec![(busy.key, busy.contact.clone()), silent.clone()]);
    a.up().await;

    // More than the backlog of events and the stream's window together.
    let frames: Vec<Bytes> = (0..1000).map(|n| vec![n as u8; 4096].into()).collect();
    frames.iter().for_each(|frame| a.net.send(busy.key, frame.clone()));
    freeze.send(()).unwrap();
    assert!(matches!(a.next().await, Event::Down(peer) if peer == silent.0));

    for frame in frames {
        assert_eq!(busy.frame().await, frame);
    }
    a.talks_with(&mut busy).await;
    tokio::task::spawn_blocking(|| drop(thread.join())).await.unwrap();
}

#[tokio::test]
async fn a_peer_that_closes_and_returns_on_another_port_is_linked_again() {
    let (mut a, b) = Node::pair(1, 2).await;
    b.net.close().await;
    a.down().await;
    assert_eq!(a.net.open(b.key).await.unwrap_err(), Error::NoLink);

    let mut b = Node::start(2).await;
    b.admit(&a);
    a.up().await;
    b.up().await;
    a.talks_with(&mut b).await;
}

#[tokio::test]
async fn two_processes_with_one_key_take_turns() {
    for (a, b) in BOTH_WAYS {
        let mut a = Node::start(a).await;
        for name in ["first", "second"] {
            let mut twin = Node::start(b).await;
            a.net.set_members(vec![(twin.key, Contact::default())]);
            twin.admit(&a);
            tokio::spawn(async move {
                loop {
                    if let Event::Up(peer) = twin.next().await {
                        twin.net.send(peer, name.into());
                    }
                }
            });
        }
        let mut heard = Vec::new();
        eventually(async {
            while heard.len() < 3 {
                if let Event::Frame(_, name) = a.next().await {
                    heard.push(name);
                    heard.dedup();
                }
            }
        })
        .await;
        assert_eq!(heard.iter().collect::<HashSet<_>>().len(), 2);
        a.net.close().await;
    }
}

#[tokio::test]
async fn a_removed_member_has_no_link_until_it_is_admitted_again() {
    let (mut a, mut b) = Node::pair(1, 2).await;
    a.net.set_members(Vec::new());
    a.down().await;
    b.down().await;

    // While `b` dials in vain, `a` hears of nothing but a third node.
    let mut c = Node::start(3).await;
    a.admit(&c);
    c.admit(&a);
    a.up().await;
    c.up().await;
    b.net.send(a.key, "let me in".into());
    a.talks_with(&mut c).await;
    assert_eq!(b.net.link(a.key), None);

    a.net.set_members(vec![(b.key, Contact::default()), (c.key, c.contact.clone())]);
    a.up().await;
    b.up().await;
    a.talks_with(&mut b).await;
}

#[tokio::test]
async fn streams_carry_both_ways_and_fail_with_their_link() {
    for (a, b) in BOTH_WAYS {
        let (a, mut b) = Node::pair(a, b).await;
        let mut streams = Vec::new();
        for n in 0..64 {
            let mut opened = a.net.open(b.key).await.unwrap();
            opened.write_u8(n).await.unwrap();
            let Event::Stream(_, mut accepted) = b.next().await else { panic!("no stream") };
            assert_eq!(accepted.read_u8().await.unwrap(), n);
            accepted.write_u8(!n).await.unwrap();
            assert_eq!(opened.read_u8().await.unwrap(), !n);
            streams.extend([opened, accepted]);
        }
        a.net.reset(b.key);
        for mut stream in streams {
            assert!(eventually(stream.read(&mut [0])).await.is_err());
        }
    }
}

#[tokio::test]
async fn peers_agree_on_the_highest_version_that_both_speak() {
    let (mut old, new) = (Node::speaking(1, 1..=2).await, Node::speaking(2, 1..=3).await);
    old.admit(&new);
    new.admit(&old);
    old.up().await;
    assert_eq!(old.net.link(new.key).unwrap().wire, 2);
}

#[tokio::test]
async fn peers_with_no_version_in_common_are_both_told() {
    let (mut old, mut new) = (Node::speaking(1, 1..=2).await, Node::speaking(2, 3..=4).await);
    old.admit(&new);
    new.net.set_members(vec![(old.key, Contact::default())]);
    assert!(matches!(old.next().await, Event::Incompatible { theirs, .. } if theirs == (3..=4)));
    assert!(matches!(new.next().await, Event::Incompatible { theirs, .. } if theirs == (1..=2)));
}
