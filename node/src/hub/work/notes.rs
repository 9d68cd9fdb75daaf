//! What nodes say to the arbiter, and it to them, over a link.
//!
//! Each note comes with its sender's frontier and is read only once that is reached. So
//! whoever acts on a note knows at least what its sender knew.

use std::{collections::VecDeque, time::Duration};

use serde::{Deserialize, Serialize};
use tabmesh_sync::{
    self as sync, Frontier, NodeId,
    work::{Write, WriteId},
};

use crate::hub::Hub;

/// Past this many from one peer, the oldest note is dropped.
const MOST_WAITING: usize = 64;

/// In postcard. Variants are only added at the end.
#[derive(Serialize, Deserialize)]
pub(in crate::hub) enum Note {
    /// Sent at this moment by the sender's clock, which the answer repeats.
    Renew(Duration),
    Renewed(Duration),
    /// From a node in doubt.
    RollCall,
    Present,
    /// Make this write if what it replaces is all that the key holds.
    Swap(Write),
    Stale(WriteId),
}

#[derive(Default)]
pub(super) struct Queue(VecDeque<(NodeId, Frontier, Note)>);

impl Queue {
    pub fn forget(&mut self, peer: NodeId) {
        self.0.retain(|(from, ..)| *from != peer);
    }
}

impl Hub {
    pub(super) fn send_note(&mut self, peer: NodeId, note: Note) -> sync::Result<()> {
        let frontier = self.replica.frontier()?;
        self.send_work_frame(peer, frontier, note);
        Ok(())
    }

    pub(in crate::hub) fn note_arrived(&mut self, peer: NodeId, frontier: Frontier, note: Note) {
        let queue = &mut self.work.notes.0;
        let mut own = queue.iter().enumerate().filter(|(_, (from, ..))| *from == peer);
        if let Some((oldest, _)) = own.next().filter(|_| own.count() + 1 >= MOST_WAITING) {
            queue.remove(oldest);
        }
        queue.push_back((peer, frontier, note));
        self.work.stir();
    }

    pub(super) fn read_notes(&mut self) -> sync::Result<()> {
        for (peer, frontier, note) in std::mem::take(&mut self.work.notes.0) {
            if !self.replica.has_reached(&frontier)? {
                self.work.notes.0.push_back((peer, frontier, note));
                self.work.is_behind = true;
                continue;
            }
            match note {
                Note::Renew(sent) => drop(self.work.leases.unanswered.insert(peer, sent)),
                Note::Renewed(sent) => self.renewed(peer, sent),
                Note::RollCall => self.send_note(peer, Note::Present)?,
                Note::Present => {
                    self.work.doubt.iter_mut().for_each(|doubt| doubt.heard.extend([peer]))
                }
                Note::Swap(write) => self.swap_for(peer, write)?,
                Note::Stale(id) => self.write_refused(id),
            }
        }
        Ok(())
    }
}
