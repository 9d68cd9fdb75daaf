//! Keeps the recovery file up to date, and readies a store that replaces the node's own.

use tabmesh_protocol::{Event, EventKind, reply::Subject};
use tabmesh_sync::{self as sync, Identity, Migrated, Store};

use super::{
    claims,
    context::Context,
    era,
    io::Effect,
    membership::{self, Membership},
    peers::{self, Peers},
    recovery_file::RecoveryFile,
    tabs::{self, Tabs},
    usage,
};

/// For an empty store, or a backup.
pub fn restore_store(file: Option<RecoveryFile>, store: &Store, wall: u64) -> sync::Result<()> {
    era::start(store, file.as_ref().map(|file| file.era), wall)?;
    // These run on this machine, whichever node the backup is of.
    tabs::restore_records(store, file.as_ref().map(|file| file.tabs.clone()).unwrap_or_default())?;
    usage::forget_progress(store)?;

    let stored = Identity::STORED.get(store)?;
    let own =
        file.filter(|file| stored.as_ref().is_none_or(|it| it.secret == file.identity.secret));
    let denied = own.as_ref().map_or(&[][..], |own| &own.denied);
    membership::void_access(store, denied, own.as_ref().is_none_or(|own| own.needs_allow))?;
    if let Some(own) = own {
        Identity::STORED.set(store, &identity(&own, stored))?;
        peers::restore_contacts(store, &own.peers)?;
        membership::restore_logins(store, own.logins)?;
        tabs::restore_terms(store, &own.terms)?;
        own.arbiter.map_or(Ok(()), |term| claims::restore_term(store, &term))?;
    }

    // No node logs an event every microsecond, so these cursors pass all that it has given, and a
    // client that brings an old one is told that it has missed some.
    let change = Some(tabmesh_protocol::Change::Restored);
    let what = EventKind::Changed { subject: Subject::Claims, name: String::new(), change };
    store.events().restart(&Event { cursor: (wall * 1_000).min(1 << 52), at: wall, what })?;
    store.commit()
}

/// A file of format 1 names no elder. The store has one if it was migrated, and if it was lost
/// instead, a peer's word on the mesh has to do.
fn identity(file: &RecoveryFile, stored: Option<Identity>) -> Identity {
    let Identity { founder, elder, .. } = file.identity;
    let peer = file.peers.iter().map(|(id, _)| *id).min_by_key(|&id| id != founder);
    let migrated = stored.filter(|it| it.founder == founder).and_then(|it| it.elder);
    let elder = if file.format.is_some() { elder } else { migrated.or(peer) };
    Identity { elder, ..file.identity.clone() }
}

/// For a store that has just been migrated.
pub fn finish_upgrade(store: &Store, migrated: &Migrated) -> sync::Result<()> {
    if migrated.lacks_claims {
        claims::plan_recovery(store)?;
    }
    store.commit()
}

#[derive(Default)]
pub struct RecoveryFileWriter {
    saved: Option<RecoveryFile>,
}

impl RecoveryFileWriter {
    pub fn save(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        membership: &mut Membership,
        tabs: &mut Tabs,
    ) {
        let (era, arbiter) = (era::of(cx.replica.clock()), claims::latest_term(cx).ok());
        let has_changed = tabs.take_changed() | membership.take_changed();
        let is_current = |saved: &RecoveryFile| saved.era == era && saved.arbiter == arbiter;
        if !has_changed && self.saved.as_ref().is_some_and(is_current) {
            return;
        }
        let peers = peers.contacts(cx);
        let file = RecoveryFile {
            format: Some(2),
            identity: cx.replica.identity().clone(),
            logins: membership.logins(|node| peers.iter().any(|(id, _)| *id == node), &[]),
            peers,
            denied: membership.denied(),
            needs_allow: membership.needs_allow(),
            tabs: tabs.records(),
            terms: tabs.terms(cx),
            arbiter,
            era,
        };
        if self.saved.as_ref() != Some(&file) {
            cx.effect_first(Effect::SaveRecoveryFile(Box::new(file.clone())));
            self.saved = Some(file);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::hub::config::Config;

    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn the_file_is_written_when_it_changes_and_makes_an_empty_store_the_same_node() {
        let mut cx = context();
        let (mut membership, mut tabs) = (Membership::load(&cx).unwrap(), Tabs::load(&cx).unwrap());
        let mut writer = RecoveryFileWriter::default();
        (0..2).for_each(|_| writer.save(&mut cx, &Peers::default(), &mut membership, &mut tabs));
        let effects = cx.take_effects();
        let [Effect::SaveRecoveryFile(file)] = &effects[..] else { panic!("{effects:?}") };

        let store = Store::new(rusqlite::Connection::open_in_memory().unwrap()).unwrap();
        restore_store(Some(*file.clone()), &store, cx.now.wall).unwrap();
        let config = Config { seed: [9; 32], ..Config::default() };
        assert_eq!(Context::open(store, config, cx.now).unwrap().me(), cx.me());
    }
}
