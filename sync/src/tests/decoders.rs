//! Arbitrary and damaged bytes, in each place where a peer's are read.

use proptest::{collection::vec, prelude::*, sample::Index};

use super::{golden::golden, *};
use crate::{codec, entry, mail::Envelope, untrusted};

fn damage() -> impl Strategy<Value = Vec<(Index, u8)>> {
    vec(any::<(Index, u8)>(), 1..4)
}

fn damaged(mut bytes: Vec<u8>, damage: &[(Index, u8)]) -> Vec<u8> {
    damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
    bytes
}

fn party() -> impl Strategy<Value = Party> {
    let node = || any::<[u8; 32]>().prop_map(NodeId);
    let called = || "[a-z]{1,8}".prop_map(|it| name(&format!("x{it}")));
    prop_oneof![
        any::<u64>().prop_map(|id| Party::Agent(AgentId(id))),
        node().prop_map(Party::Operator),
        (called(), proptest::option::of(node()))
            .prop_map(|(name, maker)| Party::Channel(ChannelId { name, maker })),
        called().prop_map(Party::Persona),
        Just(Party::Mesh),
    ]
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn an_entry_that_can_be_read_reads_back_the_same(
        kind: Index, damage in damage(), noise: Vec<u8>,
    ) {
        let labels = Vec::from_iter(include_str!("golden.txt").lines().flat_map(|it| it.split(' ').next()));
        for bytes in [damaged(golden(labels[kind.index(labels.len())]), &damage), noise] {
            if let Some(entry) = codec::decode::<entry::Entry>(&bytes) {
                prop_assert_eq!(codec::decode(&codec::encode(&entry)), Some(entry));
            }
        }
    }

    #[test]
    fn an_envelope_gives_back_its_message(
        from in party(), to in party(), seed: u64, re: Option<u64>, depth: u32, term: u64,
        sent_at: u64, is_proven: bool,
    ) {
        let (seed, author) = (Seed(seed), NodeId([1; 32]));
        let message = crate::mail::Message {
            id: seed.message_id(&from),
            kind: Kind::Ask,
            re: re.map(MessageId::from_bits),
            term: Term(term),
            follows: <_>::default(),
            from, to, depth, sent_at,
        };
        let bytes = codec::encode(&Envelope::new(author, is_proven.then_some(seed), message.clone()));
        prop_assert_eq!(codec::decode::<Envelope>(&bytes).unwrap().message(author), Some(message));
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_record_is_never_taken_as_signed(damage in damage(), noise: Vec<u8>) {
        for bytes in [damaged(golden("record"), &damage), [vec![0; 64], noise].concat()] {
            let is_signed = Record::parse(&bytes).is_some_and(|record| record.is_signed());
            prop_assert_eq!(is_signed, bytes == golden("record"));
        }
    }

    #[test]
    fn a_damaged_content_is_refused_or_read(damage in damage(), noise: Vec<u8>) {
        for bytes in [damaged(golden("clear"), &damage), noise] {
            prop_assert_eq!(untrusted::content(&bytes), Content::unpack(&bytes, None).is_some());
        }
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_member_that_signs_damaged_entries_brings_no_replica_down(
        damages in vec(damage(), 4), noise: Vec<u8>,
    ) {
        untrusted::entry(&noise);
        let mut mesh = Mesh::of(2);
        mesh.agent(1, "scout");
        mesh.bid(1, "deploy");
        let own = mesh.at(1).commit().unwrap();
        let own = own.iter().flat_map(|it| &it.body().items).map(|it| codec::decode(&it.entry).unwrap());
        for entry in golden::entries().into_iter().map(|(_, entry)| entry).chain(own) {
            for damage in &damages {
                let bytes = damaged(codec::encode(&entry), damage);
                mesh.at(1).append_bytes(entry.lane(), bytes).unwrap();
            }
        }
        let id = mesh.post(1, "later");
        mesh.meet(0, 1);
        prop_assert!(mesh.has(0, id));
        prop_assert_eq!(mesh.members(0).len(), 2);
        mesh.assert_level(&[0, 1]);
    }
}
