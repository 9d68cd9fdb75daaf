//! Reading a failed turn's transcript for the end of a usage limit.

use std::time::{Duration, Instant};

use tabmesh_protocol::Home;
use tokio::time::sleep;

use crate::{
    hub::{FailedTurn, Reset},
    settings::Settings,
};

const POLL: Duration = Duration::from_millis(100);
/// For a line that is written late. It is well short of the pause before the first retry.
const PATIENCE: Duration = Duration::from_secs(2);

pub async fn read(
    home: &Home,
    FailedTurn { harness, transcript, .. }: &FailedTurn,
) -> Option<Reset> {
    let (limit, began) = (Settings::harness(home, harness).ok()?.limit?, Instant::now());
    loop {
        match limit.resets_at(transcript).filter(|&at| at > tabmesh_protocol::now()) {
            Some(at) => {
                let goes_on_within = Duration::from_secs(limit.goes_on_within_s);
                return Some(Reset { at, goes_on_within });
            }
            None if limit.is_written_late && began.elapsed() < PATIENCE => sleep(POLL).await,
            None => return None,
        }
    }
}
