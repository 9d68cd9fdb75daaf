//! Calls from inside a tab, straight to its keeper, so that they work while the node is down.

use std::{
    io::{self, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use serde::de::DeserializeOwned;
use tabmesh_protocol::{Code, Error, Home, Result, TabId, socket};

use crate::wire::{self, Declared, Declarer, Hello, HookEvent, Purpose, Welcome};

/// A harness waits for its hooks, and Codex gives some only three seconds.
const HOOK_PATIENCE: Duration = Duration::from_secs(2);
const DECLARE_PATIENCE: Duration = Duration::from_secs(10);

/// Says that a process in the tab consumes messages.
pub fn declare(home: &Home, tab: TabId, who: Declarer) -> Result<Declared> {
    call(home, tab, Purpose::Declare(who), Some(DECLARE_PATIENCE)).map(|(declared, _)| declared)
}

/// Reports what the calling harness is doing. Mail in the reply counts as received, so the
/// caller must pass it on.
pub fn hook(home: &Home, tab: TabId, mut event: HookEvent) -> Result<Option<String>> {
    if let HookEvent::Prompt { text } = &mut event {
        text.truncate(text.floor_char_boundary(wire::MAX_FRAME / 2));
    }
    let (mail, mut stream): (Option<String>, _) =
        call(home, tab, Purpose::Hook(event), Some(HOOK_PATIENCE))?;
    if mail.is_some() {
        stream.write_all(&wire::encode(&())).map_err(|error| failed(tab, error))?;
    }
    Ok(mail)
}

/// Returns when a person presses a key in the tab. The tab's program does not get that key.
pub fn any_key(home: &Home, tab: TabId) -> Result<()> {
    call(home, tab, Purpose::AnyKey, None).map(|((), _)| ())
}

fn call<T: DeserializeOwned>(
    home: &Home,
    tab: TabId,
    purpose: Purpose,
    patience: Option<Duration>,
) -> Result<(T, UnixStream)> {
    let exchange = || {
        let mut stream = socket::connect(&home.tab_socket(tab))?;
        stream.set_read_timeout(patience)?;
        stream.set_write_timeout(patience)?;
        stream.write_all(&wire::encode(&Hello { version: wire::VERSION, purpose }))?;
        if let Err(refusal) = wire::read::<Welcome>(&mut stream)? {
            return Ok(Err(refusal));
        }
        Ok(wire::read::<Result<T>>(&mut stream)?.map(|reply| (reply, stream)))
    };
    exchange().map_err(|error| failed(tab, error))?
}

fn failed(tab: TabId, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Error::new(
            Code::NotFound,
            format!("tab {tab} is not open"),
            "call this from a program that `tabmesh run` started, with its TABMESH_HOME",
        ),
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Error::new(
            Code::TimedOut,
            format!("the keeper of tab {tab} did not answer in time"),
            "no mail was lost; try again",
        ),
        _ => Error::cannot(
            format_args!("reach the keeper of tab {tab}"),
            error,
            "only the tab's own user can, from outside any sandbox",
        ),
    }
}
