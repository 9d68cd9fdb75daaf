//! An Automerge change from a peer neither crashes the node nor takes much time or memory.

#![no_main]

use std::{panic, sync::LazyLock};

use automerge::{AutoCommit, ObjType, ROOT, transaction::Transactable};
use libfuzzer_sys::fuzz_target;
use tabmesh_sync::untrusted;

/// The magic bytes, the checksum and the chunk's type.
const HEADER: usize = 9;

static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut document = AutoCommit::new().with_actor([7; 24].as_slice().into());
    document.put(ROOT, "00", b"an entry".to_vec()).unwrap();
    document.put(ROOT, "fact", r#"{"fact":"bond"}"#).unwrap();
    let list = document.put_object(ROOT, "list", ObjType::List).unwrap();
    document.insert(&list, 0, 1).unwrap();
    document.delete(&list, 0).unwrap();
    let change = document.get_last_local_change().unwrap().raw_bytes().to_vec();
    assert!(untrusted::change(&change));
    change
});

fuzz_target!(
    // The node contains Automerge's panics, which libFuzzer's own hook would turn into aborts.
    // One that escapes is still a crash.
    init: panic::set_hook(Box::new(|_| {})),
    |data: &[u8]| {
        let mut framed = SOUND[..HEADER].to_vec();
        leb128::write::unsigned(&mut framed, data.len() as u64).unwrap();
        untrusted::change(&[&framed, data].concat());

        // Bytes made from nothing seldom get as far as the document.
        let mut damaged = SOUND.clone();
        for &[at, byte] in data.as_chunks().0 {
            damaged[usize::from(at) % SOUND.len()] = byte;
        }
        untrusted::change(&damaged);
    }
);
