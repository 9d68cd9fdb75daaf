//! Three-way merges over a text's revisions, as git makes them.
//!
//! A merge is planned from the store, and is then carried out without it, on any thread.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque, btree_map::Entry},
    sync::{Arc, LazyLock},
};

use serde::Serialize;
use tabmesh_protocol::{RevisionId, limits};

use super::{BOM, HASH, Saved, Text, Texts, lines};
use crate::{Result, id::Hash, store::pack};

/// Where two revisions have several nearest ancestors, those are merged to make the base.
/// Past this depth the latest will do.
const DEEPEST: usize = 4;
/// Revisions with no more bytes than this in all are merged at once.
const SMALL: usize = 16 << 10;
/// How many merges are remembered, and the bytes of their revisions.
const CACHED: usize = 256;
const CACHED_BYTES: usize = 64 << 20;
const MISSING: &str = "[a part of this text has not arrived]\n";

type Work = Box<dyn FnOnce() -> Text + Send>;

/// A text that is worked out once, by the first of its clones that is asked for it.
#[derive(Debug, Clone)]
pub struct Merge(Arc<LazyLock<Text, Work>>);

impl Merge {
    /// It may take seconds, unless it [is done](Self::if_done).
    pub fn text(&self) -> &Text {
        &self.0
    }

    pub fn if_done(&self) -> Option<&Text> {
        LazyLock::get(&self.0)
    }
}

/// The merges that were last asked for, latest first, each with its size. The key is a hash of all
/// that decides the result, so none goes stale.
#[derive(Default)]
pub(crate) struct Cache(RefCell<VecDeque<(Hash, Merge, usize)>>);

impl Cache {
    fn get(&self, key: Hash) -> Option<Merge> {
        let mut merges = self.0.borrow_mut();
        let at = merges.iter().position(|(known, ..)| *known == key)?;
        merges.make_contiguous()[..=at].rotate_right(1);
        Some(merges[0].1.clone())
    }

    fn insert(&self, key: Hash, merge: Merge, size: usize) {
        let (mut merges, mut total) = (self.0.borrow_mut(), size);
        merges.truncate(CACHED - 1);
        merges.retain(|(.., size)| {
            total += size;
            total <= CACHED_BYTES
        });
        merges.push_front((key, merge, size));
    }
}

pub(super) fn merge(texts: Texts, heads: &[RevisionId]) -> Result<Merge> {
    let mut planner = Planner { texts, seen: BTreeMap::new() };
    let plan = planner.plan(heads, 0)?;
    let key = Hash::of(&pack(&(&plan, &planner.seen)));
    if let Some(merge) = texts.merges.get(key) {
        return Ok(merge);
    }
    let last = heads.last().and_then(|last| planner.seen.get(last)?.as_ref());
    let (bom, crlf) = last.map_or((false, false), |it| (it.content.bom, it.content.crlf));
    let sources = planner.read(&plan)?;
    let (size, is_whole) = (sources.size, sources.is_whole);
    let merge = Merge(Arc::new(LazyLock::new(Box::new(move || {
        let mut text = plan.run(&sources);
        let conflicts = lines::conflicts(&text);
        if crlf {
            text = text.replace('\n', "\r\n");
        }
        if bom {
            text.insert_str(0, BOM);
        }
        Text { text, conflicts }
    }))));
    if heads.len() < 2 || size <= SMALL {
        merge.text();
    }
    if heads.len() > 1 && is_whole {
        texts.merges.insert(key, merge.clone(), size);
    }
    Ok(merge)
}

/// Revisions to merge in turn, each with the plan for the base that it shares with those before it.
#[derive(Serialize)]
struct Plan(Vec<(RevisionId, Plan)>);

impl Plan {
    fn run(&self, sources: &Sources) -> String {
        let Some(((first, _), rest)) = self.0.split_first() else { return String::new() };
        let mut merged = sources.text(*first);
        for (head, base) in rest {
            // A text with line ends of both kinds is stored as it is.
            let [base, ours, theirs] = [base.run(sources), merged, sources.text(*head)]
                .map(|text| text.replace("\r\n", "\n"));
            merged = lines::merge(&base, &ours, &theirs);
            // Only a member who means harm can come to this, and the history keeps the rest.
            if merged.len() > 8 * limits::FILE {
                break;
            }
        }
        merged
    }
}

/// The revisions that a plan names, as pieces that they share.
struct Sources {
    revisions: BTreeMap<RevisionId, Vec<Arc<str>>>,
    size: usize,
    /// Every piece has arrived.
    is_whole: bool,
}

impl Sources {
    fn text(&self, id: RevisionId) -> String {
        self.revisions.get(&id).map(|pieces| pieces.concat()).unwrap_or_default()
    }
}

struct Planner<'a> {
    texts: Texts<'a>,
    /// Each revision that has been looked up.
    seen: BTreeMap<RevisionId, Option<Saved>>,
}

impl Planner<'_> {
    fn get(&mut self, id: RevisionId) -> Result<Option<&Saved>> {
        Ok(match self.seen.entry(id) {
            Entry::Occupied(known) => known.into_mut().as_ref(),
            Entry::Vacant(new) => new.insert(self.texts.get(id)?).as_ref(),
        })
    }

    fn plan(&mut self, heads: &[RevisionId], depth: usize) -> Result<Plan> {
        let mut steps = Vec::new();
        for (index, &head) in heads.iter().enumerate() {
            self.get(head)?;
            let mut bases = if index > 0 { self.bases(&heads[..index], head)? } else { Vec::new() };
            if depth == DEEPEST {
                bases.drain(..bases.len().saturating_sub(1));
            }
            steps.push((head, self.plan(&bases, depth + 1)?));
        }
        Ok(Plan(steps))
    }

    /// The nearest revisions from which both sides descend, oldest first. The walk goes back in
    /// Lamport order, and ends when all that is left lies behind one of them.
    fn bases(&mut self, ours: &[RevisionId], theirs: RevisionId) -> Result<Vec<RevisionId>> {
        const OURS: u8 = 1;
        const THEIRS: u8 = 2;
        const BEHIND: u8 = 4;
        let mut queue = BTreeMap::<(u64, RevisionId), (u8, Vec<RevisionId>)>::new();
        let mut reach = |queue: &mut BTreeMap<_, (u8, _)>, id, marks, before: u64| -> Result<()> {
            if let Some(saved) = self.get(id)?.filter(|saved| saved.clock < before) {
                let unmarked = || (0, saved.revision.parents.clone());
                queue.entry((saved.clock, id)).or_insert_with(unmarked).0 |= marks;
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

    fn read(&self, plan: &Plan) -> Result<Sources> {
        let mut sources = Sources { revisions: BTreeMap::new(), size: 0, is_whole: true };
        let (mut steps, mut known) = (Vec::from_iter(&plan.0), BTreeMap::new());
        while let Some((id, base)) = steps.pop() {
            steps.extend(&base.0);
            let (Some(Some(saved)), Entry::Vacant(new)) =
                (self.seen.get(id), sources.revisions.entry(*id))
            else {
                continue;
            };
            let (pieces, mut size) = (new.insert(Vec::new()), 0);
            for hash in saved.content.pieces.chunks(HASH) {
                let piece = match known.entry((saved.author, hash)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(self.texts.piece(saved.author, hash)?),
                };
                sources.is_whole &= piece.is_some();
                let piece = piece.clone().unwrap_or_else(|| MISSING.into());
                size += piece.len();
                pieces.push(piece);
                if size > limits::FILE {
                    break;
                }
            }
            sources.size += size;
        }
        Ok(sources)
    }
}
