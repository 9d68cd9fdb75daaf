//! From a claim's document to its view, and who may give verdicts.

use std::collections::BTreeSet;

use rusqlite::params;
use tabmesh_protocol::reply::Subject;

use super::{ArbiterTerm, Bid, ClaimField, ClaimId, ClaimState, Claims, Ending, Resource, tasks};
use crate::{
    NodeId, Result, Store, ViewChange, documents::Value, mail::Party, replica::Projection,
};

/// An owner, who could take over at any time, or a node that is or has been the arbiter. Nothing
/// shows whether a verdict came before or after its author's term ended.
pub(super) fn may_judge(to: &Projection, node: NodeId) -> Result<bool> {
    Ok(to.roster.is_owner(node)
        || to.store.exists("SELECT 1 FROM arbiters WHERE node = ?", [node])?)
}

pub(super) fn term(to: &mut Projection, term: ArbiterTerm) -> Result<()> {
    if term.epoch > ArbiterTerm::LAST_EPOCH {
        return Ok(());
    }
    to.due.retry |=
        to.store.execute("INSERT OR IGNORE INTO arbiters VALUES (?)", [term.arbiter])? > 0;
    if term > (Claims { store: to.store, founder: to.roster.founder }).term()? {
        let cause = crate::Cause::Arbiter(term.arbiter);
        to.store.execute("INSERT OR REPLACE INTO term VALUES (1, ?)", [term])?;
        to.changed(Subject::Claims, "arbiter", cause);
    }
    Ok(())
}

pub(super) fn spend(to: &Projection, fence: u64) -> Result<()> {
    if ArbiterTerm::could_give(fence) {
        to.store.execute("INSERT OR IGNORE INTO spent VALUES (?)", [fence])?;
    }
    Ok(())
}

/// All that has been validly said of one claim.
struct Said {
    state: ClaimState,
    refusal: Option<Ending>,
    /// The fence, and the opener of its epoch.
    confirmed: Option<(u64, NodeId)>,
    released: BTreeSet<Resource>,
    ending: Option<Ending>,
    /// Something else has been said, to which its author may yet gain the right.
    is_doubted: bool,
}

pub(crate) fn project_claim(to: &mut Projection, id: ClaimId, values: &[Value]) -> Result<()> {
    let parse =
        |value: &Value| serde_json::from_str(&format!("{{{:?}:{}}}", value.field, value.json)).ok();
    let fields = Vec::from_iter(values.iter().filter_map(|value| Some((value, parse(value)?))));
    let bids = fields.iter().filter_map(|(value, field)| match field {
        ClaimField::Bid(bid) => Some((*value, bid)),
        _ => None,
    });
    let bid = bids.min_by_key(|(value, bid)| {
        let is_proven = bid.seed.is_some_and(|seed| ClaimId::new(seed, value.author) == id);
        (!is_proven, !to.roster.is_owner(value.author), value.clock, value.author)
    });
    let node = bid.map(|(value, _)| value.author);
    let mut said = weigh(to, node, &fields)?;
    // A claim must hold others off even while its agent is unknown here.
    let holder = bid.map(|(value, bid)| match to.roster.speaks_for(value.author, &bid.holder) {
        true => bid.holder.clone(),
        false => Party::Operator(value.author),
    });
    said.is_doubted |= holder.as_ref() != bid.map(|(_, bid)| &bid.holder);

    let Said { state, refusal, confirmed, released, ending, is_doubted } = said;
    let (clock, bid) = (bid.map(|(value, _)| value.clock), bid.map(|(_, bid)| bid));
    let (fence, opener) = confirmed.unzip();
    let (lease, bound) = bid.map(|bid| (bid.lease, bid.bound)).unzip();
    let row = params![
        id.0,
        holder,
        node,
        clock,
        lease,
        bound,
        state as u8,
        refusal,
        fence,
        opener,
        ending,
        is_doubted
    ];
    to.store.execute(
        "INSERT OR REPLACE INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        row,
    )?;
    to.changes.push(ViewChange::Claim(id));
    write_holds(to, id, bid, |resource| ending.is_none() && !released.contains(resource))
}

fn weigh(to: &Projection, bidder: Option<NodeId>, fields: &[(&Value, ClaimField)]) -> Result<Said> {
    let is_removed = bidder.is_some_and(|node| to.roster.trust.is_removed(node));
    let (refusal, confirmed, released, is_doubted) = Default::default();
    let ending = is_removed.then_some(Ending::Removed);
    let mut said =
        Said { state: ClaimState::Bid, refusal, confirmed, released, ending, is_doubted };
    let least = |known: Option<Ending>, new: &Ending| known.into_iter().chain([new.clone()]).min();
    for &(&Value { author, is_local, .. }, ref field) in fields {
        let is_holders = bidder.is_some_and(|node| to.roster.trust.is_same_person(node, author));
        let is_judges = is_local || may_judge(to, author)?;
        match field {
            ClaimField::Bid(_) => {}
            // Any member may be the fallback of those that it can reach.
            ClaimField::Provisional(Some(ending)) => {
                said.state = said.state.max(ClaimState::Refused);
                said.refusal = least(said.refusal, ending);
            }
            ClaimField::Provisional(None) => said.state = said.state.max(ClaimState::Provisional),
            ClaimField::Confirm { mesh, .. } if *mesh != to.roster.founder => {
                said.state = said.state.max(ClaimState::Provisional)
            }
            &ClaimField::Confirm { fence, opener, .. }
                if is_judges && ArbiterTerm::could_give(fence) =>
            {
                said.state = ClaimState::Confirmed;
                said.confirmed = said.confirmed.max(Some((fence, opener)));
            }
            ClaimField::Release(resources) if is_holders => said.released.extend(resources.clone()),
            ClaimField::End(ending) if is_holders || is_judges => {
                said.ending = least(said.ending, ending)
            }
            _ => said.is_doubted = true,
        }
    }
    Ok(said)
}

fn write_holds(
    to: &mut Projection,
    id: ClaimId,
    bid: Option<&Bid>,
    is_live: impl Fn(&Resource) -> bool,
) -> Result<()> {
    let sql = "DELETE FROM holds WHERE claim = ? RETURNING resource";
    let mut touched =
        BTreeSet::from_iter(to.store.rows(sql, [id.0], |row| row.get(0).map(Resource))?);
    for resource in bid.iter().flat_map(|bid| &bid.resources) {
        let row = (id.0, &resource.0, is_live(resource));
        to.store.execute("INSERT OR IGNORE INTO holds VALUES (?, ?, ?)", row)?;
        touched.insert(resource.clone());
    }
    touched
        .iter()
        .try_for_each(|resource| tasks::recheck_held(to, resource, crate::Cause::Claim(id)))
}

/// Those to read again when some node has gained a right.
pub(crate) fn doubted_claims(store: &Store) -> Result<Vec<ClaimId>> {
    store.rows("SELECT id FROM claims INDEXED BY doubted WHERE doubted", [], |row| {
        row.get(0).map(ClaimId)
    })
}

/// Those to read again when their node has been removed.
pub(crate) fn live_claims(store: &Store, node: NodeId) -> Result<Vec<ClaimId>> {
    let sql = "SELECT id FROM claims INDEXED BY leases WHERE node = ? AND ending IS NULL";
    store.rows(sql, [node], |row| row.get(0).map(ClaimId))
}
