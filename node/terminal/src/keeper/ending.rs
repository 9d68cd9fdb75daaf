//! How a tab ends.

use std::{
    fs, io,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use tabmesh_protocol::ToViewer;

use super::{
    Keeper, OUTPUT_PER_TURN,
    link::Link,
    serve::{Connection, Role},
    tab::Tab,
};
use crate::{
    platform,
    wire::{self, Exit},
};

/// Between the hang-up that asks a tab's processes to end and the kill.
const GRACE: Duration = Duration::from_secs(2);
/// How long the last output may take to reach a viewer.
const FAREWELL: Duration = Duration::from_secs(1);

impl Keeper {
    pub(super) fn stop(&mut self) {
        if self.kill_at.is_none() {
            self.kill_at = Some(Instant::now() + GRACE);
            self.tab.pty.signal(Signal::HUP);
            // A stopped process acts on nothing until it is continued.
            self.tab.pty.signal(Signal::CONT);
        }
    }

    /// Sees a stop through. Returns the program's status once the whole session has gone, or
    /// has had a second grace in which to die.
    pub(super) fn wind_down(&mut self, now: Instant, kill_at: Instant) -> Option<i32> {
        if now >= kill_at {
            self.tab.pty.signal(Signal::KILL);
        }
        if now >= kill_at + GRACE {
            return Some(self.status.unwrap_or(128 + Signal::KILL.as_raw()));
        }
        // No event says that a session is empty.
        self.wake_by(Some(now + Duration::from_millis(20)));
        self.status.filter(|_| self.tab.pty.members().next().is_none())
    }

    /// The file is written before the socket goes, so a node that finds neither knows that
    /// the keeper was killed.
    pub(super) fn finish(mut self, status: i32) -> io::Result<()> {
        // Bounded, as a process that outlives the program may go on writing.
        self.read_output(16 * OUTPUT_PER_TURN);
        let Tab { pty, mut screen, gate, .. } = self.tab;
        let ledger = gate.close(pty.unread());
        let status = if self.terminated { Exit::TERMINATED } else { status };
        let exit = Exit { version: wire::VERSION, status, ledger, screen: screen.text(false) };
        let written = exit.write(&self.home, self.id);
        // It is already gone if the home was deleted.
        let _ = fs::remove_file(self.home.tab_socket(self.id));
        drop((self.listener, pty));

        let mut links = Vec::new();
        for Connection { role, mut link, .. } in self.connections {
            if let Role::Viewer(mut viewer) = role {
                viewer.settle(&mut link, &mut screen);
                link.send(&ToViewer::Exited(status));
            }
            links.push(link);
        }
        let deadline = Instant::now() + FAREWELL;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            links.iter_mut().for_each(Link::flush);
            links.retain(|link| link.backlog() > 0);
            if links.is_empty() {
                break;
            }
            platform::wait(
                &Vec::from_iter(links.iter().map(|link| link.interest(false))),
                Some(left),
            )?;
        }
        written
    }
}
