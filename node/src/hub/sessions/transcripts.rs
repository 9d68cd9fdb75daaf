//! Turns whose end no hook or report shows, and that are read from their transcripts: those of
//! Codex's subagents, and one that fails or is interrupted in a harness that was started by hand.

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    TabId,
    request::{Hook, Moment},
};
use tabmesh_sync as sync;

use super::{Sessions, WATCHED};
use crate::hub::{
    context::Context,
    io::{Effect, WatchedTurn},
    tab_record::Kind,
    tabs::{Tab, Tabs},
};

const MOST_WATCHED: usize = 64;

/// The turns under way in one tab, one for each transcript.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Watched(Vec<WatchedTurn>);

impl Watched {
    pub fn has_subagent(&self) -> bool {
        self.0.iter().any(|turn| turn.is_subagents)
    }

    pub fn effect(&self, tab: TabId) -> Effect {
        Effect::WatchTurns(tab, self.0.clone())
    }
}

impl Sessions {
    pub(super) fn watch_turn(
        &mut self,
        cx: &mut Context,
        tab: &Tab,
        call: &Hook,
    ) -> sync::Result<()> {
        let is_manual = matches!(tab.record.kind(), Some(Kind::Manual { .. }));
        let is_subagents = call.moment == Moment::Subagent;
        let begins = is_subagents || is_manual && call.moment.is_prompt();
        let watch = call.transcript.clone().zip(call.watch_after).filter(|_| begins);
        let Some((transcript, after)) = watch else { return Ok(()) };
        self.change_watched(cx, tab, |Watched(turns)| {
            turns.retain(|it| it.transcript != transcript && (it.is_subagents || is_subagents));
            if turns.len() < MOST_WATCHED {
                let harness = call.harness.clone();
                turns.push(WatchedTurn { harness, transcript, after, is_subagents });
            }
        })
    }

    pub fn handle_turn_ended(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        id: TabId,
        turn: &WatchedTurn,
        error: Option<String>,
    ) -> sync::Result<()> {
        let (Some(tab), mut ended, now) = (tabs.get(id), None, cx.now.wall) else { return Ok(()) };
        self.change_watched(cx, tab, |it| ended = it.0.extract_if(.., |it| it == turn).next())?;
        if ended.is_none_or(|turn| turn.is_subagents) {
            return Ok(());
        }
        self.change(cx, tabs, id, |session| {
            session.activity = None;
            error.iter().for_each(|error| session.fail(error, now));
        })
    }

    fn change_watched(
        &mut self,
        cx: &mut Context,
        tab: &Tab,
        change: impl FnOnce(&mut Watched),
    ) -> sync::Result<()> {
        let watched = &mut self.harness(tab.id).watched;
        let before = watched.clone();
        change(watched);
        if *watched == before {
            return Ok(());
        }
        cx.mark_dirty(tab.record.agent);
        cx.effect(watched.effect(tab.id));
        WATCHED.of(tab.id).set(cx.store(), watched)
    }
}
