//! Records on their way between honest nodes.

use super::*;
use crate::{Error, mail::List};

#[test]
fn a_message_reaches_a_node_through_a_third_that_never_meets_both_at_once() {
    let mut mesh = Mesh::of(3);
    let id = mesh.tell(1, 2, "hello");
    mesh.meet(1, 0);
    mesh.meet(0, 2);
    assert_eq!(mesh.at(2).mail().body(id).unwrap(), "hello");
    mesh.assert_level(&[0, 1, 2]);
}

#[test]
fn a_message_is_forwarded_along_a_chain_of_live_links() {
    let mut mesh = Mesh::of(4);
    (0..3).for_each(|n| mesh.link(n, n + 1));
    mesh.settle();
    let id = mesh.say(0, "hello");
    assert!(mesh.has(3, id));
}

#[test]
fn in_a_full_mesh_a_record_reaches_each_node_once() {
    let mut mesh = Mesh::of(5);
    (0..5).for_each(|a| (0..a).for_each(|b| mesh.link(a, b)));
    mesh.settle();
    // The first message to a person brings a key along.
    mesh.say(2, "hello");
    mesh.carried = 0;
    mesh.say(2, "hello");
    assert_eq!(mesh.carried, 4);
}

#[test]
fn entries_that_wait_share_one_record_and_a_long_backlog_comes_in_batches() {
    let mut mesh = Mesh::of(2);
    for _ in 0..1_000 {
        let message = mesh.message(0, Kind::Message, None);
        mesh.send(0, message, &"x".repeat(1_000));
    }
    assert_eq!(mesh.at(0).commit().unwrap().len(), 4);
    mesh.meet(0, 1);
    let operator = Party::Operator(mesh.id(0));
    assert_eq!(mesh.at(1).mail().count(List::Unread(Kind::Message), &operator).unwrap(), 1_000);
}

#[test]
fn a_home_put_back_from_a_copy_forks_its_journal_and_loses_nothing() {
    let mut mesh = Mesh::of(3);
    let mut ids: Vec<_> = (0..9).map(|_| mesh.say(1, &"x".repeat(100_000))).collect();
    let copy = mesh.copy(1);
    ids.extend((0..6).map(|_| mesh.say(1, "after the copy")));
    mesh.meet(1, 0);

    mesh.put_back(1, &copy);
    ids.extend((0..6).map(|_| mesh.say(1, "after the restore")));
    mesh.meet(1, 2);
    mesh.meet(0, 2);
    mesh.meet(1, 2);

    let journal = Journal { lane: Lane::MAIL, author: mesh.id(1) };
    assert_eq!(mesh.at(0).journals().tips(journal).len(), 2);
    assert!(ids.iter().all(|&id| mesh.has(0, id)));
    mesh.assert_level(&[0, 1, 2]);
}

#[test]
fn what_a_later_version_writes_is_forwarded_whole_and_hides_nothing_beside_it() {
    let mut mesh = Mesh::of(3);
    mesh.at(0).append_bytes(Lane::MAIL, vec![1, 99, 1, 2, 3]).unwrap();
    mesh.at(0).append_bytes(Lane(9), b"a new lane".into()).unwrap();
    let id = mesh.say(0, "beside it");
    mesh.meet(0, 1);
    mesh.meet(1, 2);
    assert!(mesh.has(2, id));
    for lane in [Lane::MAIL, Lane(9)] {
        let journal = Journal { lane, author: mesh.id(0) };
        let tip = mesh.at(0).journals().tips(journal)[0];
        assert!(mesh.at(2).holds(journal, tip).unwrap());
    }
}

#[test]
fn a_newer_store_is_refused() {
    let connection = Connection::open_in_memory().unwrap();
    connection.pragma_update(None, "user_version", 3).unwrap();
    assert!(matches!(Store::new(connection), Err(Error::Newer(3))));
}

#[test]
fn every_list_is_served_by_its_index() {
    let mut mesh = Mesh::of(1);
    let party = Party::Operator(mesh.id(0));
    let lists = [
        (Kind::Ask, List::Owed),
        (Kind::Fyi, List::Fyis),
        (Kind::Reply, List::Unread(Kind::Reply)),
    ];
    for (kind, list) in lists {
        let draft = mesh.message(0, kind, None);
        mesh.send(0, draft.clone(), "x");
        assert_eq!(mesh.at(0).mail().first(list, &party, 9).unwrap()[0].message, draft.message);
    }
    let mail = mesh.at(0).mail();
    assert_eq!(mail.count(List::Waking, &party).unwrap(), 2);
    assert_eq!(mail.count(List::Awaited, &party).unwrap(), 1);
    assert_eq!(mail.last_between(&party, &party).unwrap().unwrap().message.kind, Kind::Reply);
}

#[test]
fn a_sender_that_is_passed_over_hides_no_other() {
    let mut mesh = Mesh::of(3);
    let ids = [1, 2, 1, 2, 1, 2].map(|n| mesh.say(n, "x"));
    [1, 2].into_iter().for_each(|n| mesh.meet(0, n));
    let party = Party::Operator(mesh.id(0));
    for (passed, seen) in [(0, [0, 1, 3, 5]), (1, [0, 1, 2, 4])] {
        let mut visited = BTreeSet::new();
        let visit = |stored: crate::mail::Stored| {
            visited.insert(stored.message.id);
            Ok(stored.message.id != ids[passed])
        };
        mesh.at(0).mail().scan_senders(List::Waking, &party, visit).unwrap();
        assert_eq!(visited, seen.map(|at| ids[at]).into());
    }
}

#[test]
fn a_store_of_format_1_is_refused_until_it_is_migrated() {
    let connection = Connection::open_in_memory().unwrap();
    connection.pragma_update(None, "user_version", 1).unwrap();
    assert!(matches!(Store::new(connection), Err(Error::Older(1))));
}

#[test]
fn a_reply_and_a_receipt_that_come_before_their_question_give_the_same_views() {
    let mut mesh = Mesh::of(3);
    let ask = mesh.draft(Kind::Ask, mesh.operator(0), mesh.operator(1), None);
    let id = ask.message.id;
    let reply = mesh.message(1, Kind::Reply, Some(id));
    mesh.send(1, reply, "yes");
    mesh.at(1).append(Entry::Receipt { id, stage: Stage::Received }).unwrap();
    mesh.at(1).append(Entry::Receipt { id, stage: Stage::Arrived }).unwrap();
    mesh.meet(1, 2);
    mesh.send(0, ask, "well?");
    mesh.meet(0, 2);
    let stored = mesh.stored(2, id);
    assert_eq!((stored.stage, stored.is_owed()), (Stage::Received, false));
    mesh.assert_level(&[0, 2]);
}

#[test]
fn an_altered_record_is_refused_and_a_replayed_one_changes_nothing() {
    let mut mesh = Mesh::of(3);
    let draft = mesh.draft(Kind::Post, mesh.operator(0), channel("pay-10"), None);
    let id = mesh.send(0, draft, "now");
    let record = mesh.at(0).commit().unwrap().remove(0);
    mesh.link(1, 2);
    let (forwarder, victim) = (mesh.id(1), mesh.id(2));

    let mut bytes = record.bytes().to_vec();
    let at = bytes.windows(6).position(|window| window == b"pay-10").unwrap();
    bytes[at + 4] = b'9';
    mesh.deliver(forwarder, victim, &Frame::Push(Record::parse(&bytes).unwrap()));
    mesh.settle();
    assert!(!mesh.has(2, id));

    mesh.deliver(forwarder, victim, &Frame::Push(record.clone()));
    assert_eq!(mesh.read(2, id).unwrap(), "now");
    mesh.at(2).take_changes();
    mesh.deliver(forwarder, victim, &Frame::Push(record));
    assert_eq!(mesh.at(2).take_changes(), []);
}

#[test]
fn an_altered_text_is_dropped_and_the_true_one_is_fetched_from_another_peer() {
    let mut mesh = Mesh::of(2);
    let id = mesh.post(0, "pay 10");
    let record = mesh.records(0, mesh.journal(0, Lane::POSTS)).remove(0);
    let mut text = record.contents().next().unwrap().1.to_vec();
    *text.last_mut().unwrap() = b'9';
    assert!(mesh.at(1).receive(&[record.with(vec![(0, text.into())])]).unwrap());
    assert_eq!(mesh.stored(1, id).access, Access::Lacking);
    mesh.meet(0, 1);
    assert_eq!(mesh.read(1, id).unwrap(), "pay 10");
    mesh.assert_level(&[0, 1]);
}

#[test]
fn a_forked_journal_heals_at_its_next_record_and_a_newcomer_gets_both_sides() {
    for (before, after) in [(1, 1), (5, 1), (1, 5)] {
        let mut mesh = Mesh::of(3);
        let mut ids = vec![mesh.post(1, "before the copy")];
        let copy = mesh.copy(1);
        ids.extend((0..before).map(|_| mesh.post(1, "after the copy")));
        mesh.meet(1, 0);
        mesh.put_back(1, &copy);
        ids.extend((0..after).map(|_| mesh.post(1, "after the restore")));
        mesh.meet(1, 0);
        let journal = mesh.journal(1, Lane::POSTS);
        assert_eq!(mesh.at(0).journals().tips(journal).len(), 2);

        ids.push(mesh.post(1, "healed"));
        mesh.meet(1, 0);
        mesh.meet(0, 2);
        for n in 0..3 {
            assert_eq!(mesh.at(n).journals().tips(journal).len(), 1);
            assert!(ids.iter().all(|&id| mesh.read(n, id).is_some()));
        }
        mesh.assert_level(&[0, 1, 2]);
    }
}

#[test]
fn a_salvage_keeps_all_that_follows_a_damaged_record_of_this_nodes() {
    let mut mesh = Mesh::of(2);
    let ids = ["one", "two", "three"].map(|text| mesh.post(0, text));
    let sealed = mesh.say(1, "sealed");
    mesh.meet(0, 1);
    let (copy, row) = (mesh.copy(0), mesh.stored(0, ids[1]).slot.record());
    let file = copy.path().join("copy");
    let damage = "UPDATE records SET bytes = x'00' WHERE id = ?";
    Connection::open(&file).unwrap().execute(damage, [row]).unwrap();

    let (store, identity) = (memory(), mesh.at(0).identity().clone());
    Identity::STORED.set(&store, &identity).unwrap();
    let (store, _) = crate::salvage(store, &file, 998).unwrap();
    mesh.nodes[0].replica = Replica::open(store, identity, 999).unwrap();
    assert_eq!(ids.map(|id| mesh.has(0, id)), [true, false, true]);
    assert_eq!(mesh.read(0, ids[2]).unwrap(), "three");
    assert_eq!(mesh.read(0, sealed).unwrap(), "sealed");
    mesh.meet(0, 1);
    assert_eq!(mesh.read(0, ids[1]).unwrap(), "two");
    mesh.assert_level(&[0, 1]);
}

/// The second node's exchange, just after the first has announced an agent and a message in these journals.
fn offered_an_agent_and_mail() -> (Mesh, crate::Exchange, [Journal; 2]) {
    let mut mesh = Mesh::of(2);
    mesh.agent(0, "scout");
    mesh.say(0, "hello");
    let (peer, mut exchange) = (mesh.id(0), crate::Exchange::default());
    exchange.handle_link_up(mesh.at(1), peer);
    let journals = [Lane::AGENTS, Lane::MAIL].map(|lane| mesh.journal(0, lane));
    let tips = journals.map(|it| (it, mesh.at(0).journals().tips(it))).into();
    exchange.handle_frame(mesh.at(1), peer, Frame::Announce { tips, links: Vec::new() }).unwrap();
    (mesh, exchange, journals)
}

#[test]
fn a_peer_is_asked_for_its_roster_before_any_mail() {
    let (mut mesh, mut exchange, journals) = offered_an_agent_and_mail();
    let peer = mesh.id(0);
    for journal in journals {
        let sent = exchange.poll_transmit(mesh.at(1), Vec::new(), Duration::ZERO).unwrap();
        let wanted = sent.into_iter().filter_map(|(_, frame)| match frame {
            Frame::Want { journal, .. } => Some(journal),
            _ => None,
        });
        assert_eq!(Vec::from_iter(wanted), [journal]);
        let answer = Frame::Records { journal, records: mesh.records(0, journal) };
        exchange.handle_frame(mesh.at(1), peer, answer).unwrap();
    }
}

#[test]
fn a_roster_that_does_not_come_holds_mail_up_for_a_second() {
    let (mut mesh, mut exchange, [_, mail]) = offered_an_agent_and_mail();
    exchange.poll_transmit(mesh.at(1), Vec::new(), Duration::ZERO).unwrap();
    let due = exchange.poll_timeout().unwrap();
    assert_eq!(due, Duration::from_secs(1));
    let sent = exchange.poll_transmit(mesh.at(1), Vec::new(), due).unwrap();
    assert!(matches!(sent[..], [(_, Frame::Want { journal, .. })] if journal == mail), "{sent:?}");
}
