//! A person's terminal that takes output as fast as it comes, and notes when a mark appears.

use std::{
    process::Command,
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver},
    },
    thread,
    time::SystemTime,
};

use tabmesh_chaos_tests::{Host, PATIENCE, Pty};

pub struct Viewer {
    pty: Pty,
    awaited: Arc<Mutex<Option<String>>>,
    sightings: Receiver<SystemTime>,
}

/// Bytes in the longest mark.
const OVERLAP: usize = 64;

impl Viewer {
    /// Runs a command that attaches, and waits until it has shown `greeting`.
    pub fn attach(host: &Host, command: &Command, greeting: &str) -> Self {
        let (pty, awaited) = (host.pty(command), Arc::new(Mutex::new(Some(greeting.to_owned()))));
        let (mut screen, mark) = (pty.screen(), awaited.clone());
        let (seen, sightings) = mpsc::channel();
        thread::spawn(move || {
            // Each read lands behind the end of the one before, where a mark may have begun.
            let mut window = vec![0; 64 << 10];
            while let Ok(length @ 1..) = screen.read(&mut window[OVERLAP..]) {
                let (now, shown) = (SystemTime::now(), &window[..OVERLAP + length]);
                let is_shown =
                    |mark: &mut String| memchr::memmem::find(shown, mark.as_bytes()).is_some();
                if mark.lock().expect("the mark").take_if(is_shown).is_some() {
                    window[..OVERLAP].fill(0);
                    let _ = seen.send(now);
                } else {
                    window.copy_within(length..length + OVERLAP, 0);
                }
            }
        });
        let viewer = Self { pty, awaited, sightings };
        viewer.sighting();
        viewer
    }

    /// When `mark` appears, after `cause` has brought that about.
    pub fn watch(&mut self, mark: &str, cause: impl FnOnce(&mut Pty)) -> SystemTime {
        assert!(mark.len() <= OVERLAP);
        *self.awaited.lock().expect("the mark") = Some(mark.into());
        cause(&mut self.pty);
        self.sighting()
    }

    fn sighting(&self) -> SystemTime {
        self.sightings.recv_timeout(PATIENCE).expect("the viewer to show its mark")
    }
}
