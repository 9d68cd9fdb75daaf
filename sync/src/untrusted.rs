//! Entry points for fuzzers and the simulator: each does what a hostile peer would.

pub use crate::documents::probe as change;
use crate::{
    Identity, Lane, Replica, Result, Store,
    entry::Entry,
    keys::{self, KeyId, Secret, Vault},
    mail::Content,
};

/// Takes `bytes` as an entry that a member has signed, in each kind of lane, and then builds the
/// views again.
pub fn entry(bytes: &[u8]) {
    let connection = rusqlite::Connection::open_in_memory().expect("there is memory");
    let run = || {
        let mut replica = Replica::open(Store::new(connection)?, Identity::lone([1; 32]), 0)?;
        replica.append_bytes(Lane::MEMBERS, bytes.into())?;
        replica.append_bytes(Lane::MAIL, bytes.into())?;
        replica.rebuild_views()
    };
    run().expect("no entry makes a store fail");
}

/// Names this node as a reader of every key that it lacks, and gives every member a false wrap of it.
pub fn forge_keys(replica: &mut Replica) -> Result<()> {
    let sql = "SELECT key FROM audiences EXCEPT SELECT key FROM secrets";
    let members = Vec::from_iter(replica.members().current().map(|member| member.id));
    for key in replica.store().rows(sql, [], |row| row.get(0).map(KeyId))? {
        let others = members.iter().filter(|&&to| to != replica.me());
        let mut entries =
            Vec::from_iter(others.map(|&to| keys::Entry::Wrap { key, to, wrapped: vec![0; 80] }));
        entries.push(keys::Entry::Audience { key, readers: members.clone() });
        entries.into_iter().try_for_each(|it| replica.append_entry(&Entry::Key(it), None))?;
    }
    Ok(())
}

/// Takes `bytes` as a message's content, in clear and sealed, and as a wrapped key. Returns whether
/// they are a content in clear.
pub fn content(bytes: &[u8]) -> bool {
    let (mut vault, secret) = (Vault::new(&[1; 32], 0), Secret([2; 32]));
    let seal = Some((&secret, &[][..]));
    assert!(vault.unwrap(bytes).is_none() && Content::unpack(bytes, seal).is_none());
    Content::unpack(&vault.seal(&secret, bytes, &[]), seal);
    Content::unpack(bytes, None).is_some()
}
