//! Who can read direct mail and private channels.

use tabmesh_protocol::reply::{Attachment, Sealed};

use super::*;

#[test]
fn a_bystander_carries_mail_between_two_machines_that_never_meet_and_can_read_none() {
    let mut mesh = Mesh::on_disk(2);
    let laptop = mesh.machine(0);
    mesh.gather(&[0, 1, laptop]);
    let sealed = Some(Sealed { hash: "b".repeat(64), size: 20, key: "c".repeat(64) });
    let file =
        Attachment { name: "zqfile".into(), size: 4, hash: "a".repeat(64), code: None, sealed };
    let content = Content { text: "zqsecret".into(), attachments: vec![file] };
    let draft = mesh.message(laptop, Kind::Message, None);
    let id = draft.message.id;
    mesh.at(laptop).send(draft.seed, draft.message, &content).unwrap();
    mesh.post(laptop, "zqpublic");
    mesh.meet(laptop, 1);
    mesh.meet(1, 0);

    assert_eq!(mesh.at(0).mail().content(id).unwrap(), content);
    assert_eq!(mesh.search(0, "zqsecret"), [id]);
    assert_eq!((mesh.stored(1, id).access, mesh.search(1, "zqsecret")), (Access::Locked, vec![]));
    // It can carry the sealed file, and learns nothing of the plain one.
    assert_eq!(mesh.at(1).store().blobs().of(id.bits()).unwrap()[0].hash, "b".repeat(64));
    for text in ["zqsecret", "zqfile", &"a".repeat(64), &"c".repeat(64)] {
        assert!(!mesh.disk_holds(1, text), "{text}");
    }
    assert!(mesh.disk_holds(1, "zqpublic"));
}

#[test]
fn a_persons_new_machine_reads_their_old_mail_and_a_new_colleague_reads_none() {
    let mut mesh = Mesh::of(3);
    let ids =
        [mesh.tell(0, 1, "to them"), mesh.tell(1, 0, "from them"), mesh.tell(0, 2, "not theirs")];
    mesh.gather(&[0, 1, 2]);
    let (laptop, colleague) = (mesh.machine(1), mesh.colleague(0));
    assert_eq!(
        ids.map(|id| mesh.read(laptop, id)),
        [Some("to them".into()), Some("from them".into()), None]
    );
    assert_eq!(mesh.search(laptop, "them").len(), 2);
    mesh.gather(&[0, 1, 2, laptop, colleague]);
    assert_eq!(ids.map(|id| mesh.stored(colleague, id).access), [Access::Locked; 3]);
    mesh.assert_level(&[0, 1, 2, laptop, colleague]);
    assert_eq!(mesh.read(laptop, ids[0]).unwrap(), "to them");
}

#[test]
fn a_report_of_tokens_opens_for_its_persons_machines_whenever_its_key_comes_and_for_no_other() {
    use crate::usage::{Report, Spend};
    let mut mesh = Mesh::of(2);
    let (agent, model) = (AgentId(u64::MAX), Some("big".into()));
    let spend =
        Spend { at: 5, agent, model, task: None, input: 1, cached: 2, output: 3, cost: None };
    mesh.at(0).report_usage(&Report { spends: vec![spend.clone()], ..Report::default() }).unwrap();
    mesh.meet(0, 1);
    let laptop = mesh.machine(0);
    mesh.gather(&[0, 1, laptop]);
    for _ in ["as they came", "rebuilt"] {
        let read = [0, 1, laptop].map(|node| {
            let mut spends = Vec::new();
            mesh.at(node).usage().scan(5, 6, |spend| spends.push(spend)).unwrap();
            mesh.at(node).rebuild_views().unwrap();
            spends
        });
        assert_eq!(read, [vec![spend.clone()], vec![], vec![spend.clone()]]);
    }
}

#[test]
fn mail_for_a_machine_that_its_sender_has_not_heard_of_opens_once_they_meet() {
    let mut mesh = Mesh::of(2);
    let laptop = mesh.machine(1);
    let id = mesh.tell(0, 1, "hello");
    mesh.meet(0, laptop);
    assert_eq!(mesh.read(laptop, id).unwrap(), "hello");
}

#[test]
fn a_removed_machine_reads_nothing_that_is_sent_afterwards() {
    let mut mesh = Mesh::of(2);
    let stolen = mesh.machine(1);
    mesh.meet(0, 1);
    let before = [mesh.tell(0, 1, "before"), mesh.tell(1, 0, "before")];
    mesh.gather(&[0, 1, stolen]);
    mesh.remove(1, stolen);
    mesh.meet(0, 1);
    let after = [mesh.tell(0, 1, "after"), mesh.tell(1, 0, "after"), mesh.tell(1, 1, "after")];
    // Even if it comes by every record.
    mesh.gather(&[0, 1, stolen]);
    assert!(before.iter().all(|&id| mesh.read(stolen, id).is_some()));
    assert_eq!(after.map(|id| mesh.stored(stolen, id).access), [Access::Locked; 3]);
    assert!(after.iter().all(|&id| mesh.read(1, id).is_some()));
}

#[test]
fn a_private_channel_is_read_by_those_who_are_in_it_at_the_time() {
    let mut mesh = Mesh::of(4);
    let id = ChannelId { name: name("plans"), maker: Some(mesh.id(1)) };
    let (document, to) = (Document::Channel(id.clone()), Party::Channel(id));
    let mut posts = Vec::new();
    for (reader, is_in) in [(2, true), (3, true), (2, false)] {
        let field = format!("{}{}", ChannelId::READER, mesh.id(reader));
        mesh.at(1).set(&document, &field, &is_in).unwrap();
        posts.push(mesh.write(1, Kind::Post, to.clone(), "plan"));
    }
    mesh.gather(&[0, 1, 2, 3]);
    posts.push(mesh.write(3, Kind::Post, to.clone(), "from a reader"));
    let topic = mesh.at(1).seal_text(&to, "the topic").unwrap();
    // Not even an owner lets itself in.
    let field = format!("{}{}", ChannelId::READER, mesh.id(0));
    mesh.at(0).set(&document, &field, &true).unwrap();
    let intrusion = mesh.write(0, Kind::Post, to.clone(), "let me in");
    mesh.gather(&[0, 1, 2, 3]);
    posts.push(mesh.write(1, Kind::Post, to.clone(), "later"));
    mesh.gather(&[0, 1, 2, 3]);

    let expected = ["-----", "rrrrr", "rr---", "-rrrr"];
    for (n, expected) in expected.into_iter().enumerate() {
        let read = posts.iter().map(|&id| if mesh.read(n, id).is_some() { 'r' } else { '-' });
        assert_eq!(String::from_iter(read), expected, "node {n}");
        let opened = mesh.at(n).open_text(&to, &topic).unwrap();
        assert_eq!(opened.as_deref(), expected.ends_with('r').then_some("the topic"));
        assert!(!mesh.has(n, intrusion));
    }
    mesh.assert_level(&[0, 1, 2, 3]);
}

#[test]
fn a_member_gets_no_key_by_naming_itself_a_reader_and_withholds_none_by_a_false_wrap() {
    use crate::{entry::Entry::Key, keys};
    let mut mesh = Mesh::of(3);
    let id = mesh.tell(0, 1, "secret");
    let key = keys::all(mesh.at(0).store()).unwrap()[0];
    let laptop = mesh.lone();
    let forged = [
        keys::Entry::Audience { key, readers: vec![mesh.id(2)] },
        keys::Entry::Wrap { key, to: mesh.id(laptop), wrapped: vec![0; 80] },
    ];
    forged.into_iter().for_each(|it| mesh.at(2).append_entry(&Key(it), None).unwrap());
    mesh.gather(&[0, 1, 2]);
    let bond = Some(mesh.nodes[laptop].replica.bond(mesh.id(1)));
    mesh.join_by(crate::roster::Admission { bond, ..mesh.admission(laptop) }, laptop, 1);
    mesh.gather(&[0, 1, 2]);
    assert_eq!(mesh.read(2, id), None);
    assert_eq!(mesh.read(laptop, id).unwrap(), "secret");
}

#[test]
fn a_key_that_a_removed_node_gave_to_nobody_is_not_waited_for() {
    let mut mesh = Mesh::of(2);
    mesh.remove(1, 1);
    let id = mesh.say(1, "last words");
    let records = mesh.records(1, mesh.journal(1, Lane::MAIL));
    assert!(mesh.at(0).receive(&records).unwrap());
    let stored = mesh.stored(0, id);
    assert!(!mesh.at(0).is_sealed_for_good(&stored).unwrap());
    mesh.meet(0, 1);
    assert!(mesh.at(0).is_sealed_for_good(&stored).unwrap());
}
