//! How a verb finds the one server of devices in a home, and has it read their file again.

use std::{
    fs::{File, TryLockError},
    io::{self, Read},
    os::unix::net::UnixListener,
    path::PathBuf,
    time::Duration,
};

use tabmesh_protocol::{Code, Error, Home, Result, socket};
use tokio::{
    io::AsyncWriteExt,
    time::{sleep, timeout},
};

const PATIENCE: Duration = Duration::from_secs(30);
/// In case a verb was killed before it could ask, or the file was changed by hand.
const RELOAD_EVERY: Duration = Duration::from_secs(10);

/// Held for as long as a server runs.
pub struct Control {
    _lock: File,
    listener: UnixListener,
}

impl Control {
    pub fn lock(home: &Home) -> Result<File> {
        home.create()?;
        let lock = File::create(home.run().join("web.lock")).map_err(|it| unusable(home, it))?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::Error(cause)) => Err(unusable(home, cause)),
            Err(TryLockError::WouldBlock) => Err(Error::new(
                Code::Conflict,
                "another `tabmesh web --origin` serves this node's devices",
                "stop it first; `tabmesh service uninstall --web` does if it is a service",
            )),
        }
    }

    /// From here on the home counts as served, so all that can fail must come before.
    pub fn listen(home: &Home, lock: File) -> Result<Self> {
        let listener = socket::listen(&path(home)).map_err(|it| unusable(home, it))?;
        Ok(Self { _lock: lock, listener })
    }

    /// A connection asks for `reload`, and gets one byte once that is done. It can say nothing.
    pub async fn serve(self, reload: impl Fn()) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let listener = tokio::net::UnixListener::from_std(self.listener)?;
        reload();
        loop {
            let accepted = timeout(RELOAD_EVERY, listener.accept()).await;
            reload();
            match accepted {
                // If this fails, the verb did not wait.
                Ok(Ok((mut verb, _))) => _ = verb.write_all(b"\n").await,
                // It is out of file descriptors, for now.
                Ok(Err(_)) => sleep(RELOAD_EVERY).await,
                Err(_) => {}
            }
        }
    }
}

pub fn is_served(home: &Home) -> bool {
    socket::connect(&path(home)).is_ok()
}

/// Returns once the server, if there is one, has cut off every device that is not in the file.
pub fn reload(home: &Home) -> io::Result<()> {
    use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotFound};
    let answered = socket::connect(&path(home)).and_then(|mut server| {
        // macOS refuses this once the server has answered and hung up.
        let _ = server.set_read_timeout(Some(PATIENCE));
        server.read(&mut [0]).map(drop)
    });
    match answered {
        Err(cause) if matches!(cause.kind(), NotFound | ConnectionRefused | ConnectionReset) => {
            Ok(())
        }
        answered => answered,
    }
}

fn path(home: &Home) -> PathBuf {
    home.run().join("web.sock")
}

fn unusable(home: &Home, cause: io::Error) -> Error {
    let hint = "check its permissions, and the room on its disk";
    Error::cannot(format_args!("use {}", home.run().display()), cause, hint)
}
