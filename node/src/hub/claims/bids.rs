//! From a bid to the verdict that its request gets.

use tabmesh_protocol::{Code, reply::ClaimStatus};
use tabmesh_sync::{
    self as sync,
    mail::Party,
    work::{Bid, ClaimField, ClaimId, ClaimState, Ending, Resource},
};

use super::{Claims, judge};
use crate::hub::{
    context::Context,
    error::{Result, refuse},
    io::ClientId,
    peers::Peers,
};

#[derive(Debug)]
pub struct PendingBid {
    id: ClaimId,
    pub client: ClientId,
    pub holder: Party,
    /// A provisional claim will not do.
    pub must_be_confirmed: bool,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Won,
    Lost(Ending),
    /// It had to be confirmed and was not, for this reason.
    Unconfirmed(String),
}

/// If it loses and no request waits for it, its holder is told.
pub fn place_bid(
    cx: &mut Context,
    holder: &Party,
    resources: Vec<Resource>,
) -> sync::Result<ClaimId> {
    let (seed, bound) = (cx.fresh_seed(), judge::runs_here(cx, holder));
    let lease = cx.config.lease.as_millis().try_into().unwrap_or(u32::MAX);
    let id = ClaimId::new(seed, cx.me());
    let bid = Bid { seed: Some(seed), holder: holder.clone(), resources, lease, bound };
    cx.replica.add_to_claim(id, ClaimField::Bid(bid)).map(|()| id)
}

impl Claims {
    pub fn bid(
        &mut self,
        cx: &mut Context,
        client: ClientId,
        holder: &Party,
        resources: Vec<Resource>,
        must_be_confirmed: bool,
    ) -> Result<PendingBid> {
        cx.names().must_be_a_member()?;
        let id = place_bid(cx, holder, resources)?;
        self.bids.insert(client, id);
        Ok(PendingBid { id, client, holder: holder.clone(), must_be_confirmed })
    }

    /// There is always a verdict once it `is_late`.
    pub fn poll_bid(
        &self,
        cx: &mut Context,
        peers: &Peers,
        bid: &PendingBid,
        is_late: bool,
    ) -> Result<Option<Verdict>> {
        let Some(claim) = cx.replica.claims().get(bid.id)? else {
            return refuse(Code::Failed, "the claim was not recorded", "try again");
        };
        let refusal = claim.refusal.clone().filter(|_| claim.state == ClaimState::Refused);
        let obstacle = self.obstacle(cx, peers)?;
        let is_final = is_late || obstacle.is_some() || claim.state == ClaimState::Provisional;
        let verdict = match claim.ending.clone().or(refusal) {
            Some(ending) => Verdict::Lost(ending),
            None if self.status(cx, peers, &claim)? == ClaimStatus::Confirmed
                || claim.is_held() && is_final && !bid.must_be_confirmed =>
            {
                return Ok(Some(Verdict::Won));
            }
            None if !is_late => return Ok(None),
            None if bid.must_be_confirmed => Verdict::Unconfirmed(
                obstacle.unwrap_or("the arbiter did not confirm in time".into()),
            ),
            None => {
                judge::decide_provisionally(cx, &claim)?;
                return self.poll_bid(cx, peers, bid, is_late);
            }
        };
        // A release wins over every other ending, and is no loss. So whatever is said of this bid
        // later, its holder gets no notice of losing what it never had.
        cx.replica.add_to_claim(bid.id, ClaimField::End(Ending::Released))?;
        Ok(Some(verdict))
    }
}
