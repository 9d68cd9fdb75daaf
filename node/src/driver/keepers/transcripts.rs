//! Watching harnesses' transcripts for the end of a turn.

use std::time::{Duration, Instant};

use tabmesh_protocol::{Home, TabId};
use tabmesh_terminal::transcript::Turn;
use tokio::{task::JoinSet, time::sleep};

use crate::{
    driver::handle::HubHandle,
    hub::{Input, WatchedTurn},
    settings::Settings,
};

const POLL: Duration = Duration::from_millis(250);
/// A new conversation's file may be written only after its first hook.
const FIRST_LINE: Duration = Duration::from_secs(5);

/// The watches last as long as what this returns.
pub fn watch(home: &Home, hub: &HubHandle, tab: TabId, turns: Vec<WatchedTurn>) -> JoinSet<()> {
    let watches = turns.into_iter().map(|turn| {
        let (home, hub) = (home.clone(), hub.clone());
        async move {
            let WatchedTurn { harness, transcript, after, .. } = &turn;
            let format = Settings::harness(&home, harness).ok().and_then(|it| it.transcript);
            let (began, mut length) = (Instant::now(), None);
            let error = loop {
                sleep(POLL).await;
                let now = transcript.metadata().map(|file| file.len()).ok();
                if now.is_some() && std::mem::replace(&mut length, now) == now {
                    continue;
                }
                match format.as_ref().map(|format| format.last_turn(transcript, *after)) {
                    Some(Ok(Turn::Running)) => {}
                    Some(Ok(Turn::Ended { error })) => break error,
                    Some(Err(_)) if began.elapsed() < FIRST_LINE => {}
                    // Its end could never be seen.
                    _ => break None,
                }
            };
            hub.tell(Input::TurnEnded { tab, turn, error }).await;
        }
    });
    watches.collect()
}
