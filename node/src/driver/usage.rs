//! Reading on in harnesses' transcripts, for the tokens that they have used.

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use tabmesh_harness::{
    Harness,
    usage::{Format, Missed, Reading},
};
use tabmesh_protocol::{Home, now};
use tokio::task::spawn_blocking;

use super::handle::HubHandle;
use crate::{
    hub::{
        Input,
        metering::{Counted, Round, Source},
    },
    settings::Settings,
};

/// How long a turn's last line is waited for.
const LAST_LINE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

pub struct Reader {
    home: Home,
    hub: HubHandle,
}

impl Reader {
    pub fn new(home: Home, hub: HubHandle) -> Self {
        Self { home, hub }
    }

    /// For the first step, which still knows the tabs that have ended while the node was down.
    pub fn start(&self) -> Vec<Input> {
        tabmesh_harness::usage::sweep(&self.home);
        missed(&self.home)
    }

    pub fn read(&self, round: Round) {
        let (home, hub) = (self.home.clone(), self.hub.clone());
        tokio::spawn(async move {
            let work = move || {
                // A hook may have found the node down just as it came up.
                let mut inputs = missed(&home);
                inputs.push(Input::Counted(count(&home, round)));
                inputs
            };
            for input in spawn_blocking(work).await.unwrap_or_default() {
                hub.tell(input).await;
            }
        });
    }
}

fn missed(home: &Home) -> Vec<Input> {
    Missed::take_all(home).into_iter().map(Input::Missed).collect()
}

fn count(home: &Home, mut round: Round) -> Counted {
    let (mut formats, deadline) = (BTreeMap::new(), Instant::now() + LAST_LINE);
    let current = round.sources.iter().rposition(|source| !source.file.is_subagents);
    let mut readings = vec![Reading::default(); round.sources.len()];
    for (index, (source, reading)) in round.sources.iter_mut().zip(&mut readings).enumerate() {
        let Source { file, since, until, progress } = source;
        let format =
            formats.entry(file.harness.clone()).or_insert_with(|| format(home, &file.harness));
        let Some(format) = format else { continue };
        let ending = round.ending.filter(|_| current == Some(index));
        loop {
            format.read(file, *since..until.unwrap_or(u64::MAX), now(), progress, reading);
            let is_whole = ending.is_none_or(|began| format.has_ended(progress, began));
            if is_whole || reading.has_more || Instant::now() > deadline {
                break;
            }
            thread::sleep(POLL);
        }
    }
    Counted { round, readings }
}

/// A slip in the config is no reason to stop counting.
fn format(home: &Home, harness: &str) -> Option<Format> {
    Settings::harness(home, harness).or_else(|_| Harness::builtin(harness)).ok()?.usage
}
