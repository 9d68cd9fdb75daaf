//! The ways by which a turn starts without a key being pressed.
//!
//! Claude Code has a messaging socket. A session may refuse what does not come from its own child,
//! so its MCP server is the one to write there. The native agent reads from the keeper itself.

use std::{
    collections::BTreeMap,
    env,
    io::{self, Write},
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::json;
use tabmesh_protocol::{Home, Result, TabId, socket};

use crate::{client, platform, starter, wire};

/// The harness drops what comes faster than one message in this time, after a burst of 30.
const INTERVAL: Duration = Duration::from_millis(2_100);
const BURST: u32 = 28;
const PATIENCE: Duration = Duration::from_secs(2);

/// The variables by which a harness tells its children of its socket.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variables {
    path: String,
    token: String,
    /// Others, with the values that they have when a person is at the harness.
    #[serde(default)]
    interactive: BTreeMap<String, String>,
}

pub struct Door {
    path: PathBuf,
    token: String,
    /// When a whole burst may be posted again.
    rested_at: Instant,
}

/// From now on, gives `take` each batch of mail that the tab's keeper lets through, until it fails.
pub fn open(
    home: &Home,
    tab: TabId,
    mut take: impl FnMut(String) -> io::Result<()> + Send + 'static,
) -> Result<()> {
    let mut keeper = client::door(home, tab)?;
    thread::spawn(move || -> io::Result<()> {
        loop {
            take(wire::read(&mut keeper)?)?;
        }
    });
    Ok(())
}

impl Door {
    /// The door of the harness that started this process, if it has one.
    pub fn find(Variables { path, token, interactive }: &Variables) -> Option<Self> {
        let is_set = |(name, value): (&String, &String)| env::var(name).as_ref() == Ok(value);
        let (path, token) = (env::var_os(path)?.into(), env::var(token).ok()?);
        interactive.iter().all(is_set).then(|| Self { path, token, rested_at: Instant::now() })
    }

    /// The harness gives no answer here: its prompt hook is the receipt.
    pub fn post(&mut self, text: &str) -> io::Result<()> {
        thread::sleep(self.pause(Instant::now()));
        let mut stream = socket::connect(&self.path)?;
        // The variables may have come down from another session, which started this one.
        if Some(platform::peer(&stream)?.pid) != starter() {
            return Err(io::Error::other("the socket is another session's"));
        }
        stream.set_write_timeout(Some(PATIENCE))?;
        let auth = json!({ "type": "auth", "token": self.token });
        let message = json!({ "type": "user", "message": { "role": "user", "content": text } });
        stream.write_all(format!("{auth}\n{message}\n").as_bytes())
    }

    /// From now on, posts the mail that the tab's keeper lets through.
    pub fn serve(mut self, home: &Home, tab: TabId) -> Result<()> {
        open(home, tab, move |text| self.post(&text))
    }

    /// Counts one message, and says how long it must wait.
    fn pause(&mut self, now: Instant) -> Duration {
        self.rested_at = self.rested_at.max(now) + INTERVAL;
        self.rested_at.saturating_duration_since(now + INTERVAL * BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate_that_the_harness_takes() {
        let mut now = Instant::now();
        let mut door = Door { path: PathBuf::new(), token: String::new(), rested_at: now };
        for _ in 0..2 {
            assert!((0..BURST).all(|_| door.pause(now).is_zero()));
            for _ in 0..5 {
                assert_eq!(door.pause(now), INTERVAL);
                now += INTERVAL;
            }
            now += INTERVAL * BURST;
        }
    }
}
