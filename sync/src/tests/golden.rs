//! The bytes of format 2. A line of `golden.txt` may be added, and never changed.

use data_encoding::HEXLOWER;
use ed25519_dalek::SigningKey;
use tabmesh_protocol::{
    RevisionId, TaskId,
    reply::{Attachment, Sealed, Snapshot},
};

use super::*;
use crate::{
    Local, Tip, codec, documents,
    entry::{Entry as Any, Item},
    id::Hash,
    journal::Body,
    keys::{self, KeyId, Secret, Vault},
    mail::{Blob, Envelope, Follows, Message},
    roster::{
        self, Admission, Birth, Bond, Elder, Placement,
        acts::Act,
        placements::{Heard, Placed},
    },
    texts::{self, Revision},
    usage::{self, Gauge, Quota, Report, Spend},
    work::{self, ArbiterTerm, Bid, ClaimField, Ending, Finish, Resource, Write, WriteId},
};

const NODE: NodeId = NodeId([1; 32]);
const TIP: Tip = Tip { seq: 2, hash: Hash([3; 32]) };
const AGENT: AgentId = AgentId(4);
const ID: MessageId = MessageId::from_bits(5);
const SECRET: Secret = Secret([6; 32]);

pub fn golden(label: &str) -> Vec<u8> {
    let mut lines = include_str!("golden.txt").lines().filter_map(|line| line.split_once(' '));
    HEXLOWER.decode(lines.find(|(it, _)| *it == label).expect(label).1.as_bytes()).unwrap()
}

fn key() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

fn content() -> Content {
    let code = Snapshot {
        root_commit: "aa".into(),
        branch: Some("main".into()),
        head: "bb".into(),
        work: "cc".into(),
        changes: vec!["M a".into()],
        changed: 1,
        withheld: vec![".env".into()],
        ..Snapshot::default()
    };
    let sealed = Some(Sealed { hash: "dd".into(), size: 9, key: "ee".into() });
    let file =
        Attachment { name: "a".into(), size: 8, hash: "ff".into(), code: Some(code), sealed };
    Content { text: "héllo".into(), attachments: vec![file] }
}

fn roster_entries() -> [(&'static str, roster::Entry); 8] {
    use roster::Entry::{Accepted, Born};
    let contact =
        Contact { addresses: vec!["a".into()], relays: vec!["r".into()], serves: vec!["s".into()] };
    let (node, bond) = (NODE, Some(Bond::sign(&key(), NODE)));
    let admission =
        Admission { node, name: name("desk"), contact: contact.clone(), bond, agents: vec![AGENT] };
    let elder = Elder {
        node,
        person: node,
        depth: 1,
        removed: true,
        name: name("desk"),
        contact: contact.clone(),
    };
    let place =
        Placement { roles: vec![name("review")], receipts: vec![TIP], ..place(3, Tenure::Yielded) };
    let after = vec![Heard { author: node, id: -3, term: Term(2) }];
    [
        ("admit", roster::Entry::Act(Act::Admit(admission))),
        ("remove", roster::Entry::Act(Act::Remove { node, seen: vec![TIP.hash] })),
        ("promote", roster::Entry::Act(Act::Promote(node))),
        ("inherit", roster::Entry::Act(Act::Inherit(vec![elder]))),
        ("contact", roster::Entry::Contact(contact)),
        ("accepted", Accepted(Journal { lane: Lane::MAIL, author: node }, 9)),
        ("born", Born(Birth { agent: AGENT, seed: Some(Seed(8)), place: Some(node) })),
        (
            "placed",
            roster::Entry::Placed(Placed { id: 1, replaces: vec![2], agent: AGENT, after, place }),
        ),
    ]
}

fn mail_entries() -> [(&'static str, Any); 11] {
    let (id, from) = (ID, Party::Operator(NODE));
    let post = Message {
        id: Seed(8).message_id(&from),
        kind: Kind::Post,
        from,
        to: channel("api"),
        re: None,
        depth: 0,
        term: Term(0),
        follows: Follows::default(),
        sent_at: 1,
    };
    let ask = Message {
        id,
        kind: Kind::Ask,
        from: Party::Agent(AGENT),
        to: Party::Operator(NODE),
        re: Some(id),
        depth: 2,
        term: Term(3),
        follows: Follows(vec![(NODE, TIP)]),
        sent_at: 4,
    };
    let notice = Message {
        id: Seed(8).notice_id(&ask.to),
        kind: Kind::Notice,
        from: Party::Mesh,
        ..ask.clone()
    };
    let mut ask = Envelope::new(NODE, None, ask);
    (ask.key, ask.blobs) = (Some(SECRET.id()), Some(vec![Blob { hash: "dd".into(), size: 9 }]));
    let private = Party::Channel(ChannelId { name: name("plans"), maker: Some(NODE) });
    let seen = Entry::Seen {
        reader: Party::Persona(name("critic")),
        channel: private,
        author: NODE,
        clock: 6,
    };
    [
        ("post", Any::Message(Envelope::new(NODE, Some(Seed(8)), post))),
        ("ask", Any::Message(ask)),
        ("notice", Any::Message(Envelope::new(NODE, Some(Seed(8)), notice))),
        ("receipt", Any::Mail(Entry::Receipt { id, stage: Stage::Typed })),
        ("resolve", Any::Mail(Entry::Resolve { id })),
        ("retract", Any::Mail(Entry::Retract { id })),
        ("seen", Any::Mail(seen)),
        ("fetched", Any::Mail(Entry::Fetched { id })),
        ("inquiry", Any::Mail(Entry::Inquiry { id, stage: Stage::Arrived, settled: true })),
        ("audience", Any::Key(keys::Entry::Audience { key: KeyId(-1), readers: vec![NODE] })),
        ("wrap", Any::Key(keys::Entry::Wrap { key: KeyId(-1), to: NODE, wrapped: vec![1, 2] })),
    ]
}

fn work_entries() -> [(&'static str, Any); 11] {
    let (mesh, task, by) = (NODE, TaskId::from_bits(5), Party::Agent(AGENT));
    let term =
        ArbiterTerm { epoch: 1, opener: NODE, handovers: 2, arbiter: NODE, after: <_>::default() };
    let attachments = content().attachments.into_iter().map(Into::into).collect();
    let finish = Finish {
        by: by.clone(),
        failed: true,
        note: "n".into(),
        commit: Some("aa".into()),
        fence: Some(3),
        at: 4,
        attachments,
        work: None,
    };
    let mut reply = content().attachments.remove(0);
    reply.code = reply.code.map(|code| Snapshot {
        base: Some("dd".into()),
        shallow: vec!["ee".into()],
        is_target: true,
        ..code
    });
    let with_work = Finish { work: Some(5), attachments: vec![reply.into()], ..finish.clone() };
    let write = Write {
        id: WriteId(1),
        key: "k".into(),
        json: Some("1".into()),
        replaces: vec![WriteId(-2)],
    };
    let [id, parent] = [1, 2].map(RevisionId::from_bits);
    let revision = Revision { id, name: "file/a".into(), parents: vec![parent], by, at: 3 };
    let pieces = texts::Content { pieces: vec![9; 16], bom: true, crlf: false };
    let change = documents::inherit(&Document::Task(task), "title", "\"t\"".into(), 1).unwrap();
    let later = documents::Change {
        generation: Some(-2),
        replaces: Some(vec![documents::generations::Replaced("f".into(), Hash([3; 32]))]),
        ..documents::Change::new("d".into(), vec![1])
    };
    [
        ("term", Any::Work(work::Entry::Term { mesh, term })),
        ("spent", Any::Work(work::Entry::Spent { mesh, fence: 7 })),
        ("finish", Any::Work(work::Entry::Finish { task, round: 1, finish })),
        ("finish-with-work", Any::Work(work::Entry::Finish { task, round: 1, finish: with_work })),
        ("reopen", Any::Work(work::Entry::Reopen { task, round: 2 })),
        ("write", Any::Work(work::Entry::Write(write))),
        ("piece", Any::Text(texts::Entry::Piece("text\n".into()))),
        ("revision", Any::Text(texts::Entry::Revision(revision, pieces))),
        ("change", Any::Change(change)),
        ("generation", Any::Change(later)),
        ("usage", Any::Usage(usage::Sealed { key: KeyId(-1), bytes: vec![1, 2] })),
    ]
}

/// One of each kind.
pub fn entries() -> Vec<(&'static str, Any)> {
    let roster = roster_entries().into_iter().map(|(label, entry)| (label, Any::Roster(entry)));
    roster.chain(mail_entries()).chain(work_entries()).collect()
}

fn record() -> Record {
    let journal = Journal { lane: Lane::MAIL, author: Identity::lone([7; 32]).founder };
    let item = Item { clock: 8, entry: vec![1, 2], content: Some(TIP.hash), author: Some(NODE) };
    Record::sign(&key(), Body { journal, parents: vec![TIP], clock: 9, items: vec![item] })
}

fn ids() -> Vec<u8> {
    let (seed, party) = (Seed(8), Party::Agent(AGENT));
    let messages = [seed.message_id(&party), seed.notice_id(&party)].map(MessageId::bits);
    let act = roster::acts::Signed::new(NODE, Act::Promote(NODE)).id;
    codec::encode(&(messages, AgentId::new(seed, NODE), work::ClaimId::new(seed, NODE).0, act))
}

fn claim_fields() -> Vec<ClaimField> {
    let (holder, resource) = (Party::Agent(AGENT), Resource::name(&name("deploy")));
    let resources = vec![resource.clone()];
    vec![
        ClaimField::Release(resources.clone()),
        ClaimField::Bid(Bid {
            seed: Some(Seed(8)),
            holder: holder.clone(),
            resources,
            lease: 9,
            bound: true,
        }),
        ClaimField::Provisional(Some(Ending::Lost { to: holder, node: NODE, resource })),
        ClaimField::Confirm { mesh: NODE, fence: 7, opener: NODE },
        ClaimField::End(Ending::Lapsed),
    ]
}

#[test]
fn each_kind_of_entry_is_written_and_read_as_it_always_was() {
    for (label, entry) in entries() {
        assert_eq!(codec::encode(&entry), golden(label), "{label}");
        assert_eq!(codec::decode(&golden(label)), Some(entry), "{label}");
    }
    let fields: Vec<ClaimField> = serde_json::from_slice(&golden("claim")).unwrap();
    assert_eq!(fields, claim_fields());
}

#[test]
fn a_record_is_signed_and_read_as_it_always_was() {
    let read = Record::parse(&golden("record")).unwrap();
    assert!(read.is_signed());
    assert_eq!((read.tip().seq, read), (3, record()));
}

#[test]
fn a_report_of_tokens_is_sealed_and_read_as_it_always_was() {
    let (model, task) = (Some("m".into()), Some(TaskId::from_bits(5)));
    let spend =
        Spend { at: 1, agent: AGENT, model, task, input: 6, cached: 7, output: 8, cost: Some(9) };
    let quotas = vec![Quota { name: "q".into(), used_percent: 4, resets_at: Some(5) }];
    let gauge =
        Gauge { agent: AGENT, harness: "h".into(), context: Some(2), window: Some(3), quotas };
    let report = Report { spends: vec![spend], gauges: vec![gauge], marks: None };
    let sealed = usage::Sealed::new(&mut Vault::new(&[7; 32], 0), &SECRET, NODE, &report);
    assert_eq!(SECRET.open(&sealed.bytes, &golden("usage-context")), Some(golden("report")));
    assert_eq!(codec::decode(&golden("report")), Some(report));
}

#[test]
fn a_mark_of_time_is_written_and_read_as_it_always_was() {
    use tabmesh_protocol::reply::Doing;
    let (term, on) = (Term(2), Some(Party::Agent(AGENT)));
    let mark = crate::timesheet::Mark::new(1, AGENT, term, Doing::AwaitsAnswer, on);
    let report = Report { marks: Some(vec![mark]), ..Report::default() };
    assert_eq!(codec::encode(&report), golden("marks"));
    assert_eq!(codec::decode(&golden("marks")), Some(report));
}

#[test]
fn ids_are_derived_as_they_always_were() {
    assert_eq!(ids(), golden("ids"));
}

#[test]
fn old_contents_and_wrapped_keys_still_open() {
    let secret = Vault::new(&[7; 32], 99).unwrap(&golden("wrapped")).unwrap();
    let context = Content::context(NODE, ID);
    assert_eq!(Content::unpack(&golden("sealed"), Some((&secret, &context))), Some(content()));
    assert_eq!(Content::unpack(&golden("clear"), None), Some(content()));
}

/// Adds the field `99: "new"` to the map that starts at `at` and ends with the bytes.
fn with_a_new_field(mut bytes: Vec<u8>, at: usize) -> Vec<u8> {
    assert!((0xa0..0xb7).contains(&bytes[at]), "no short map starts there");
    bytes[at] += 1;
    [&bytes[..], b"\x18\x63\x63new"].concat()
}

#[test]
fn a_field_from_a_later_version_is_passed_over() {
    for (label, at) in [("post", 2), ("ask", 2), ("receipt", 4), ("wrap", 4), ("change", 2)] {
        let read = codec::decode::<Any>(&with_a_new_field(golden(label), at));
        assert_eq!(read, Some(codec::decode(&golden(label)).unwrap()), "{label}");
    }
    let later = with_a_new_field(golden("record"), 64);
    let read = Record::parse(&later).unwrap();
    assert_eq!((read.body(), read.bytes()), (record().body(), &later[..]));
    assert_eq!(Content::unpack(&with_a_new_field(golden("clear"), 16), None), Some(content()));
}

#[test]
fn entries_that_cannot_be_read_are_counted_and_are_read_again_by_a_later_version() {
    let mut mesh = Mesh::of(2);
    let (author, id) = (mesh.id(0), mesh.post(0, "hello"));
    let document = documents::Change::new("project/x".into(), Vec::new());
    // A new kind of entry, a new kind of mark, and a new kind of document.
    for bytes in
        [vec![0x82, 23, 0xa0], vec![0x82, 3, 0x82, 23, 0xa0], codec::encode(&Any::Change(document))]
    {
        mesh.at(0).append_bytes(Lane::MAIL, bytes).unwrap();
    }
    mesh.meet(0, 1);
    assert_eq!(mesh.at(1).unreadable().unwrap(), [(author, 3)]);

    // As an earlier version that could not read posts would have left it.
    let store = mesh.at(1).store();
    let sql = "DELETE FROM messages; UPDATE unreadable SET entries = 4";
    store.connection().execute_batch(sql).unwrap();
    Local::new("views").set(store, &0).unwrap();
    let copy = mesh.copy(1);
    mesh.put_back(1, &copy);
    assert_eq!(mesh.read(1, id).unwrap(), "hello");
    assert_eq!(mesh.at(1).unreadable().unwrap(), [(author, 3)]);
}
