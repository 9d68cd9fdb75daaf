//! The last screen of each agent that has stopped. Any may show a message, so a retraction erases
//! them all, and those of the tabs that are open are never kept.

use std::collections::BTreeSet;

use tabmesh_protocol::TabId;
use tabmesh_sync::{self as sync, AgentId, Erasable, Local};

use super::Tabs;
use crate::hub::context::Context;

const LAST: Local<Erasable> = Local::new("last-screen");
/// The tabs that were open at a retraction.
const UNKEPT: Local<BTreeSet<TabId>> = Local::new("unkept-screens");
const ERASED: &str = "(its last screen is not kept, since it may have shown a retracted message)";

pub fn last(cx: &Context, agent: AgentId) -> sync::Result<Option<String>> {
    LAST.of_agent(agent).get(cx.store())?.map_or(Ok(None), |text| text.get(cx.store()))
}

/// `screen` is absent if the tab had none, or its keeper was killed.
pub fn keep(cx: &Context, tab: TabId, agent: AgentId, screen: Option<&str>) -> sync::Result<()> {
    let mut unkept = UNKEPT.get_or_default(cx.store())?;
    let is_unkept = unkept.remove(&tab);
    if is_unkept {
        UNKEPT.set(cx.store(), &unkept)?;
    }
    screen.map_or(Ok(()), |screen| replace(cx, agent, if is_unkept { ERASED } else { screen }))
}

fn replace(cx: &Context, agent: AgentId, text: &str) -> sync::Result<()> {
    let (stored, store) = (LAST.of_agent(agent), cx.store());
    stored.get(store)?.map_or(Ok(()), |old| old.erase(store))?;
    stored.set(store, &Erasable::put(store, text)?)
}

impl Tabs {
    pub fn handle_retraction(&self, cx: &Context) -> sync::Result<()> {
        for agent in cx.replica.agents().ever() {
            if last(cx, agent.id)?.is_some_and(|text| text != ERASED) {
                replace(cx, agent.id, ERASED)?;
            }
        }
        UNKEPT.set(cx.store(), &self.all().map(|tab| tab.id).collect())
    }
}
