//! A member that goes without ever having been upgraded has published nothing in format 2. So the
//! other elders publish its posts, values, files and finished tasks for it, from their local lanes.

use std::collections::BTreeSet;

use super::Replica;
use crate::{
    Journal, Lane, Local, NodeId, Result, codec,
    contents::{self, Slot},
    entry::Entry,
    journal,
};

/// The members that have been seen to. It is absent unless this store was migrated.
const ADOPTED: Local<BTreeSet<NodeId>> = Local::new("adopted");

impl Replica {
    pub(crate) fn begin_adopting(&mut self) -> Result<()> {
        ADOPTED.set(&self.store, &BTreeSet::new())?;
        if self.members().contains(self.me()) { self.adopt() } else { Ok(()) }
    }

    pub(super) fn adopt(&mut self) -> Result<()> {
        let Some(adopted) = ADOPTED.get(&self.store)? else { return Ok(()) };
        let is_silent =
            |node| self.roster().is_elder(node) && self.journals().of(node).next().is_none();
        let removed = self.members().ever().filter(|it| it.removed).map(|it| it.id);
        let gone =
            BTreeSet::from_iter(removed.filter(|&it| is_silent(it) && !adopted.contains(&it)));
        if gone.is_empty() {
            return Ok(());
        }
        ADOPTED.set(&self.store, &(&adopted | &gone))?;
        self.seal(Lane::LOCAL)?;
        for branch in
            self.journals().branches(Journal { lane: Lane::LOCAL, author: self.me() }).to_vec()
        {
            let mut after = 0;
            while let Some((row, record)) = journal::next(&self.store, &branch, after)? {
                after = record.tip().seq;
                let items = record.body().items.iter().enumerate();
                for (index, item) in
                    items.filter(|(_, it)| it.author.is_some_and(|it| gone.contains(&it)))
                {
                    let entry = codec::decode(&item.entry).filter(Entry::may_be_adopted);
                    let content = contents::get(&self.store, Slot::new(row, index))?;
                    // A post without its content has been retracted or pruned.
                    if let Some(entry) =
                        entry.filter(|it| content.is_some() || !matches!(it, Entry::Message(_)))
                    {
                        self.append_item(entry.lane(), item.clone(), content)?;
                    }
                }
            }
        }
        self.settle()
    }
}
