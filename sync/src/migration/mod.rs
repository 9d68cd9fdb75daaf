//! From a store of format 1 to one of format 2. Nothing else reads format 1.
//!
//! Its records cannot be kept, since their signatures cover the texts. So each node signs again what
//! it wrote itself, and that replicates as anything does. All that others wrote goes to the local
//! lane, where it stands until their own copies arrive. Direct mail goes there too, and is sent again
//! only if it has yet to be delivered or answered.

mod documents;
mod format1;
mod mail;
mod roster;
mod work;

use std::{collections::BTreeMap, path::Path};

use serde_json::Value;
use tabmesh_protocol::{MessageId, TabId};

use self::format1::Old;
use crate::{
    Erasable, Error, Identity, Local, NodeId, Replica, Result, Store, entry::Entry, mail::Party,
};

/// Entries in one transaction.
const BATCH: u64 = 4_096;

pub struct Migrated {
    /// This node is the arbiter, and lacked some of what its predecessor had confirmed.
    pub lacks_claims: bool,
    /// Format 1 only hid these, so files that were saved from them may remain.
    pub retracted: Vec<MessageId>,
}

/// Fills an empty store from the one at `from`, which it leaves as it is. `progress` is told how many
/// messages are done, and of how many.
pub fn migrate(
    from: &Path,
    new: Store,
    start: u64,
    progress: impl FnMut(u64, u64),
) -> Result<(Store, Migrated)> {
    let old = Old::open(from)?;
    let identity =
        Identity::STORED.get(&old.0)?.ok_or_else(|| Error::damaged("it holds no node"))?;
    let retracted =
        old.0.rows("SELECT id FROM retracted", [], |row| row.get(0).map(MessageId::from_bits))?;
    copy_local(&old, &new)?;
    copy_screens(&old, &new, !retracted.is_empty())?;
    let identity = Identity { elder: Some(Identity::lone(identity.secret).founder), ..identity };
    Identity::STORED.set(&new, &identity)?;
    Replica::CLOCK_FLOOR
        .set(&new, &old.clock()?.max(Replica::CLOCK_FLOOR.get_or_default(&new)?))?;

    let mut migration =
        Migration { old: &old, new: Replica::open(new, identity, start)?, written: 0 };
    migration.roster()?;
    // Those who have gone already are adopted by `keep`, a batch at a time.
    migration.new.begin_adopting()?;
    migration.documents()?;
    migration.texts()?;
    let lacks_claims = migration.work()?;
    migration.mail(progress)?;
    let mut new = migration.new;
    crate::mail::index(new.store())?;
    new.commit()?;
    Ok((new.into_store()?, Migrated { lacks_claims, retracted }))
}

struct Migration<'a> {
    old: &'a Old,
    new: Replica,
    written: u64,
}

impl Migration<'_> {
    /// Publishes an entry as this node's.
    fn share(&mut self, clock: u64, entry: &Entry, content: Option<Vec<u8>>) -> Result<()> {
        self.new.append_as(self.new.me(), clock, entry.lane(), entry, content)?;
        self.pace()
    }

    /// Keeps one for this node alone, unless its author has gone and so will never publish it.
    fn keep(
        &mut self,
        author: NodeId,
        clock: u64,
        entry: &Entry,
        content: Option<Vec<u8>>,
    ) -> Result<()> {
        let (members, me) = (self.new.members(), self.new.me());
        let has_gone = members.contains(me) && members.get(author).is_some_and(|it| it.removed);
        let is_retracted = matches!(entry, Entry::Message(_)) && content.is_none();
        let adopted =
            (has_gone && entry.may_be_adopted() && !is_retracted).then(|| content.clone());
        self.new.append_as(author, clock, entry.lane().local(), entry, content)?;
        if let Some(content) = adopted {
            self.new.append_as(author, clock, entry.lane(), entry, content)?;
        }
        self.pace()
    }

    /// The one or the other, by whose it is.
    fn write(&mut self, author: NodeId, clock: u64, entry: &Entry) -> Result<()> {
        match author == self.new.me() {
            true => self.share(clock, entry, None),
            false => self.keep(author, clock, entry, None),
        }
    }

    /// Memory must not grow with the history.
    fn pace(&mut self) -> Result<()> {
        self.written += 1;
        if self.written.is_multiple_of(BATCH) {
            self.new.take_changes();
            self.new.write()?;
        }
        Ok(())
    }

    /// Format 1 let a node act as any agent. What this one did as another person's is now its own.
    fn credit(&self, author: NodeId, by: Party) -> Party {
        let is_refused = author == self.new.me() && !self.new.roster().speaks_for(author, &by);
        if is_refused { Party::Operator(author) } else { by }
    }

    /// Whether a node is of this mesh, and not of one that this node has left.
    fn is_of_this_mesh(&self, node: NodeId) -> bool {
        self.new.members().get(node).is_some()
    }
}

fn copy_local(Old(old): &Old, new: &Store) -> Result<()> {
    old.scan("SELECT key, value FROM local", [], |row| {
        let (key, value): (String, String) = row.try_into()?;
        match key.split_once('/').unwrap_or((&key, "")) {
            // These count records of the old journals, or are in documents now.
            ("limits" | "seen" | "lease" | "persona", _) => {}
            ("claims", rest) if rest.starts_with("refused/") => {}
            ("screen", _) => {}
            _ => new.execute("INSERT INTO local VALUES (?, ?)", (&key, value)).map(drop)?,
        }
        Ok(true)
    })?;
    old.scan("SELECT cursor, at, json FROM events", [], |row| {
        new.execute("INSERT INTO events VALUES (?, ?, ?)", <(u64, u64, String)>::try_from(row)?)
            .map(|_| true)
    })
}

/// The last screens of stopped agents. Any may show a retracted message, as may any tab that is open,
/// so after a retraction none of those is kept.
fn copy_screens(Old(old): &Old, new: &Store, has_retracted: bool) -> Result<()> {
    if has_retracted {
        let tabs = Local::<BTreeMap<TabId, Value>>::new("tabs").get_or_default(old)?;
        return Local::new("unkept-screens").set(new, &Vec::from_iter(tabs.into_keys()));
    }
    old.scan("SELECT substr(key, 8), value FROM local WHERE key GLOB 'screen/*'", [], |row| {
        let (agent, json): (String, String) = row.try_into()?;
        let text: String = serde_json::from_str(&json).map_err(Error::damaged)?;
        Local::new("last-screen").of(agent).set(new, &Erasable::put(new, &text)?).map(|()| true)
    })
}
