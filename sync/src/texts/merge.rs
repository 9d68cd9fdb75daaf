//! Three-way merges over a text's revisions, as git makes them.

use std::collections::BTreeMap;

use tabmesh_protocol::{RevisionId, limits};

use super::{Texts, lines};
use crate::Result;

/// Where two revisions have several nearest ancestors, those are merged to make the base.
/// Past this depth the latest will do.
const DEEPEST: usize = 4;

pub(super) fn merge(texts: Texts, heads: &[RevisionId], depth: usize) -> Result<String> {
    let Some(&first) = heads.first() else { return Ok(String::new()) };
    let mut merged = texts.plain(first)?;
    for (index, &head) in heads.iter().enumerate().skip(1) {
        let mut bases = bases(texts, &heads[..index], head)?;
        if depth == DEEPEST {
            bases.drain(..bases.len().saturating_sub(1));
        }
        let (base, theirs) = (merge(texts, &bases, depth + 1)?, texts.plain(head)?);
        // A text with line ends of both kinds is stored as it is.
        let [base, ours, theirs] = [base, merged, theirs].map(|text| text.replace("\r\n", "\n"));
        merged = lines::merge(&base, &ours, &theirs);
        // Only a member who means harm can come to this, and the history keeps the rest.
        if merged.len() > 8 * limits::FILE {
            break;
        }
    }
    Ok(merged)
}

/// The nearest revisions from which both sides descend, oldest first. The walk goes back in
/// Lamport order, and ends when all that is left lies behind one of them.
fn bases(texts: Texts, ours: &[RevisionId], theirs: RevisionId) -> Result<Vec<RevisionId>> {
    const OURS: u8 = 1;
    const THEIRS: u8 = 2;
    const BEHIND: u8 = 4;
    let mut queue = BTreeMap::<(u64, RevisionId), (u8, Vec<RevisionId>)>::new();
    let reach = |queue: &mut BTreeMap<_, (u8, _)>, id, marks, before: u64| -> Result<()> {
        if let Some(saved) = texts.get(id)?.filter(|saved| saved.clock < before) {
            queue.entry((saved.clock, id)).or_insert((0, saved.revision.parents)).0 |= marks;
        }
        Ok(())
    };
    ours.iter().try_for_each(|&id| reach(&mut queue, id, OURS, u64::MAX))?;
    reach(&mut queue, theirs, THEIRS, u64::MAX)?;
    let mut bases = Vec::new();
    while queue.values().any(|(marks, _)| marks & BEHIND == 0)
        && let Some(((clock, id), (mut marks, parents))) = queue.pop_last()
    {
        if marks == OURS | THEIRS {
            bases.insert(0, id);
            marks |= BEHIND;
        }
        parents.into_iter().try_for_each(|parent| reach(&mut queue, parent, marks, clock))?;
    }
    Ok(bases)
}
