//! A child process and all that it starts, which end when nobody waits for them any more.

use std::{any::Any, io, process::Output, sync::Arc, time::Duration};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::{
    process::{Child, Command},
    sync::oneshot,
    time::{sleep, timeout},
};

/// Between the request to end, on which git removes its lock files, and the kill.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

/// Something, such as a folder, that must last until the processes have gone.
pub type Kept = Arc<dyn Any + Send + Sync>;

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).kill_on_drop(true).spawn()
}

/// As [`Child::wait_with_output`].
pub async fn output(child: Child, kept: Option<Kept>) -> io::Result<Output> {
    let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let (mut sender, output) = oneshot::channel();
    tokio::spawn(async move {
        let mut ended = std::pin::pin!(child.wait_with_output());
        tokio::select! {
            output = &mut ended => {
                drop(kept);
                drop(sender.send(output));
            }
            () = sender.closed() => if let Some(group) = group {
                end(group, ended).await;
            }
        }
    });
    output.await.map_err(io::Error::other)?
}

/// The signals fail only if the group has gone.
async fn end(group: Pid, leader_ended: impl Future) {
    let _ = kill_process_group(group, Signal::TERM);
    let all_ended = async {
        leader_ended.await;
        while test_kill_process_group(group).is_ok() {
            sleep(POLL).await;
        }
    };
    if timeout(GRACE, all_ended).await.is_err() {
        let _ = kill_process_group(group, Signal::KILL);
    }
}
