//! The views as a whole: making them whole after new entries, and deriving them afresh.

use std::mem;

use super::{Due, Projection, Replica, ViewChange};
use crate::{
    Journal, Lane, Local, NodeId, Result, Store,
    documents::{self, Document, generations::FIRST},
    journal, keys, mail,
    roster::{Agents, Consents, Members, Projects, Trust, acts},
    store::pack,
    texts, work,
};

/// Raise it when the views' tables change, when more entries can be read, or when words are
/// indexed in another way.
const VERSION: u32 = 4;
const BUILT: Local<u32> = Local::new("views");

/// The views, or those of their columns, that are equal on all nodes that hold the same records.
const SHARED: [(&str, &str); 24] = [
    ("acts", "*"),
    ("contacts", "*"),
    ("accepted", "*"),
    ("births", "*"),
    ("placements", "*"),
    ("replaced", "*"),
    ("audiences", "*"),
    ("wraps", "*"),
    ("unreadable", "*"),
    ("fetched", "*"),
    ("seen", "*"),
    ("fields", "*"),
    ("claims", "*"),
    ("holds", "*"),
    ("term", "*"),
    ("arbiters", "*"),
    ("tasks", "id, clock, role, outcome, waits, held"),
    ("edges", "*"),
    ("finishes", "*"),
    ("keys", "*"),
    ("writes", "*"),
    ("known_writes", "*"),
    ("revisions", "*"),
    ("pieces", "*"),
];

pub(super) fn are_current(store: &Store) -> Result<bool> {
    Ok(BUILT.get(store)? == Some(VERSION))
}

/// Drops every table that is derived, whichever version made it, and makes this version's.
fn make_empty(store: &Store) -> Result<()> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rootpage";
    let kept = include_str!("../store.sql");
    // A virtual table has no root page, and takes the tables behind it along.
    for name in store.rows(sql, [], |row| row.get::<_, String>(0))? {
        if !kept.contains(&format!("CREATE TABLE {name} (")) {
            store.connection().execute_batch(&format!("DROP TABLE IF EXISTS {name}"))?;
        }
    }
    store.connection().execute_batch(include_str!("../views.sql"))?;
    BUILT.set(store, &VERSION)
}

impl Replica {
    pub(crate) fn projection(&mut self) -> Projection<'_> {
        let state = &mut self.state;
        let (roster, vault) = (&state.roster, &state.vault);
        Projection {
            store: &self.store,
            roster,
            vault,
            changes: &mut state.changes,
            due: &mut state.due,
        }
    }

    /// Makes the views and the roster whole, and writes what this node owes because of them.
    pub(crate) fn settle(&mut self) -> Result<()> {
        if self.catch_up()? {
            self.rebuild_views()?;
        }
        if mem::take(&mut self.state.must_see_to_removed) && self.members().contains(self.me()) {
            self.record_acceptance()?;
            self.adopt()?;
        }
        self.share_keys()
    }

    /// Returns whether some right has been withdrawn, so that the views may hold what they should not.
    fn catch_up(&mut self) -> Result<bool> {
        let mut is_withdrawn = false;
        loop {
            self.projection().unpark()?;
            if mem::take(&mut self.state.due.trust) {
                is_withdrawn |= self.read_trust()?;
            } else if let Some(((document, home), changed)) = self.state.due.documents.pop_first() {
                documents::merge(&mut self.projection(), &document, home, changed)?;
            } else if mem::take(&mut self.state.due.roster) {
                is_withdrawn |= self.read_roster()?;
            } else if mem::take(&mut self.state.due.retry) {
                let mut views = self.projection();
                views.wake_blocked()?;
                mail::review_gates(&mut views)?;
            } else {
                return Ok(is_withdrawn);
            }
        }
    }

    /// Reads the roster from views that are whole, and writes nothing.
    pub(super) fn load_roster(&mut self) -> Result<()> {
        let state = &mut self.state;
        state.roster.trust =
            Trust::weigh(&state.identity, state.roster.me, &acts::all(&self.store)?);
        self.read_roster()?;
        self.state.due = Default::default();
        self.state.due.last_lacking = self.mail().last_lacking()?;
        Ok(())
    }

    fn read_trust(&mut self) -> Result<bool> {
        let (store, state) = (&self.store, &mut self.state);
        let trust = Trust::weigh(&state.identity, state.roster.me, &acts::all(store)?);
        let earlier = mem::replace(&mut state.roster.trust, trust);
        let (roster, due) = (&state.roster, &mut state.due);
        due.retry |= roster.trust != earlier;
        due.roster = true;
        if roster.trust.regroups(&earlier) {
            due.documents.retain(|(document, _), _| !document.is_personal());
            for (document, generation, author) in documents::forget_personal(store)? {
                due.merge(roster, document, generation, author);
            }
            texts::regroup(store, roster)?;
        }
        let known = roster.trust.known().map(|(node, _)| node);
        for node in known.filter(|&node| roster.trust.is_removed(node) && !earlier.is_removed(node))
        {
            for id in work::live_claims(store, node)? {
                due.merge(roster, Document::Claim(id), FIRST, node);
            }
        }
        Ok(roster.trust.withdraws(&earlier))
    }

    fn read_roster(&mut self) -> Result<bool> {
        let has_left = self.has_set_aside()?;
        let (store, state) = (&self.store, &mut self.state);
        let (roster, due) = (&mut state.roster, &mut state.due);
        let members = Members::read(store, &roster.trust)?;
        let projects = Projects::read(store, roster.me, &roster.trust)?;
        let agents = Agents::read(store, roster.me, has_left, &members, &roster.trust, &projects)?;
        let consents = Consents::read(store, &roster.trust)?;
        let is_withdrawn = agents.withdraws(&roster.agents, &roster.trust);
        due.retry |= !agents.has_same_rights(&roster.agents) || consents != roster.consents;
        let readers =
            |all: &Members| Vec::from_iter(all.current().map(|it| (it.id, it.person, it.key)));
        if readers(&members) != readers(&roster.members) {
            due.keys.extend(keys::all(store)?);
        }
        if (&members, &agents, &consents) != (&roster.members, &roster.agents, &roster.consents) {
            state.changes.push(ViewChange::Roster);
            state.must_see_to_removed = true;
        }
        (roster.members, roster.agents, roster.consents) = (members, agents, consents);
        roster.projects = projects;
        Ok(is_withdrawn)
    }

    /// Derives the views again from the journals.
    pub fn rebuild_views(&mut self) -> Result<()> {
        self.seal_all()?;
        let arrivals = mail::Arrivals::keep(&self.store)?;
        make_empty(&self.store)?;
        // What has been said before is no news now.
        let news = mem::take(&mut self.state.changes);
        self.state.due = Due { arrivals: Some(arrivals), trust: true, ..Default::default() };
        let (roster, mut rest): (Vec<_>, _) =
            self.state.journals.all().partition(|it| it.lane.is_roster());
        // The local lane came first. Were it last, a member's message under one of its ids would
        // take what that member says of it, and hand that on.
        rest.sort_by_key(|journal| !journal.lane.is_local());
        for journals in [roster, rest] {
            journals.into_iter().try_for_each(|journal| self.project_journal(journal))?;
            self.state.due.trust = true;
            self.catch_up()?;
        }
        self.state.due.arrivals.take().map_or(Ok(()), |arrivals| arrivals.finish(&self.store))?;
        self.state.changes = news;
        self.state.changes.push(ViewChange::Roster);
        Ok(())
    }

    fn project_journal(&mut self, journal: Journal) -> Result<()> {
        let is_set_aside = journal.lane == Lane::LOCAL && self.has_set_aside()?;
        for branch in self.state.journals.branches(journal).to_vec() {
            let mut after = 0;
            while let Some((row, record)) = journal::next(&self.store, &branch, after)? {
                after = record.tip().seq;
                match is_set_aside {
                    true => self.project_direct_mail(row, &record)?,
                    false => self.projection().record(row, &record)?,
                }
                self.state.changes.clear();
            }
        }
        Ok(())
    }

    /// How many entries of each node's this version cannot read.
    pub fn unreadable(&self) -> Result<Vec<(NodeId, u64)>> {
        self.store.rows("SELECT author, entries FROM unreadable", [], |row| row.try_into())
    }

    /// A hash of the views, equal on all nodes that hold the same records.
    pub fn fingerprint(&self) -> Result<[u8; 32]> {
        let parts = (self.mail().fingerprint()?, self.fingerprint_without_mail()?);
        Ok(blake3::hash(&pack(&parts)).into())
    }

    /// Equal also on nodes that have pruned, or that keep mail from another mesh.
    pub fn fingerprint_without_mail(&self) -> Result<[u8; 32]> {
        let mut rows = Vec::new();
        for (table, columns) in SHARED {
            self.store.scan(&format!("SELECT {columns} FROM {table}"), [], |row| {
                let values = Vec::from_iter((0..).map_while(|column| row.get_ref(column).ok()));
                rows.push(*blake3::hash(format!("{table}{values:?}").as_bytes()).as_bytes());
                Ok(true)
            })?;
        }
        rows.sort_unstable();
        Ok(blake3::hash(&pack(&rows)).into())
    }
}
