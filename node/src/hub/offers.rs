//! Saying what an item lets the caller do. Each part offers its own items' actions, by the checks
//! that it makes when it is asked to do them.

use tabmesh_protocol::reply::{Action, Actions, Offer};
use tabmesh_sync as sync;

use super::error::{self, Result};

#[derive(Default)]
pub struct Offers(pub Actions);

impl Offers {
    pub fn add(&mut self, action: Action, allowed: Result<()>) -> sync::Result<&mut Offer> {
        let offer = Offer { refusal: error::split(allowed)?.err(), ..Offer::default() };
        Ok(self.0.entry(action).insert_entry(offer).into_mut())
    }

    /// For an action that is right only for this version of the item.
    pub fn add_for(
        &mut self,
        version: &str,
        action: Action,
        allowed: Result<()>,
    ) -> sync::Result<()> {
        self.add(action, allowed).map(|offer| offer.if_match = Some(version.into()))
    }
}
