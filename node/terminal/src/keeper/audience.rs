//! The viewers of a tab. The tab has the size of the one that was last active.

use std::time::{Duration, Instant};

use tabmesh_protocol::{Size, ToViewer};

use super::link::Link;
use crate::{
    keys::Keys,
    screen::{self, Output, Screen},
};

/// A viewer that is this many bytes behind skips the rest and gets a fresh screen.
const MAX_BACKLOG: usize = 1 << 20;
const LONGEST_PIECE: usize = 64 << 10;
const FRAME_INTERVAL: Duration = Duration::from_millis(40);

pub struct Viewer {
    pub size: Size,
    pub keys: Keys,
    pub active_at: Instant,
    owed: Owed,
    next_frame: Instant,
}

/// What a viewer needs before it is up to date.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owed {
    Nothing,
    /// The output is laid out for another size, so this viewer is sent redrawn frames.
    Frame,
    Snapshot,
    SnapshotWithHistory,
}

impl Viewer {
    pub fn new(size: Size) -> Self {
        let now = Instant::now();
        let owed = Owed::SnapshotWithHistory;
        Self { size, keys: Keys::default(), active_at: now, owed, next_frame: now }
    }

    pub fn resync(&mut self) {
        self.owed = self.owed.max(Owed::Snapshot);
    }

    pub fn show(&mut self, link: &mut Link, output: &Output, screen: &Screen) {
        if output.diverged || link.backlog() > MAX_BACKLOG {
            self.resync();
        }
        if self.owed >= Owed::Snapshot {
            return;
        }
        if self.fits(screen) {
            send(link, &output.shown);
        } else {
            send(link, &output.aside);
            self.owed = Owed::Frame;
        }
    }

    /// Sends what is owed once the viewer has taken all else. Says when to try again, if it
    /// is only too soon.
    pub fn catch_up(&mut self, link: &mut Link, screen: &mut Screen) -> Option<Instant> {
        if self.owed == Owed::Nothing || link.backlog() > 0 {
            return None;
        }
        if self.owed == Owed::Frame && Instant::now() < self.next_frame {
            return Some(self.next_frame);
        }
        self.settle(link, screen);
        None
    }

    /// Sends what is owed now.
    pub fn settle(&mut self, link: &mut Link, screen: &mut Screen) {
        if self.owed >= Owed::Snapshot {
            send(link, &screen.snapshot(self.owed == Owed::SnapshotWithHistory));
        }
        if self.owed != Owed::Nothing && !self.fits(screen) {
            send(link, &screen.frame(self.size));
            self.next_frame = Instant::now() + FRAME_INTERVAL;
        }
        self.owed = Owed::Nothing;
    }

    fn fits(&self, screen: &Screen) -> bool {
        screen::fit(self.size) == screen.size()
    }
}

fn send(link: &mut Link, output: &str) {
    for piece in output.as_bytes().chunks(LONGEST_PIECE) {
        link.send(&ToViewer::Output(piece.to_vec()));
    }
}
