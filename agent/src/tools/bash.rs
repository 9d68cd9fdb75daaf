//! `bash`.

use std::{collections::VecDeque, io, path::Path, rc::Rc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::{io::AsyncReadExt, net::unix::pipe, time::timeout};

use super::{Action, Arguments, LONGEST_RESULT, Workspace, gap, process::Group};

const USUAL_SECONDS: u64 = 600;
const HEAD: usize = LONGEST_RESULT / 3;
/// It leaves room for the gap and the status.
const TAIL: usize = LONGEST_RESULT - HEAD - 200;
/// A process that has left the group may hold the pipe for ever.
const LAST_WORDS: Duration = Duration::from_millis(200);

#[derive(Deserialize, JsonSchema)]
pub struct Bash {
    command: String,
    /// In seconds; 600 if not given.
    #[serde(default)]
    timeout: u64,
}

impl Arguments for Bash {
    const NAME: &str = "bash";
    const DESCRIPTION: &str = "Run a command in a fresh shell with no input or terminal. Its \
        background jobs end with it, unless `setsid` started them.";

    fn prepare(self, workspace: Rc<Workspace>) -> Result<Action, String> {
        Ok(Action::new(self.command.clone(), async move {
            match self.run(&workspace.folder).await {
                Ok((output, None)) if output.is_empty() => Ok("[no output]".to_owned().into()),
                Ok((output, None)) => Ok(output.into()),
                Ok((output, Some(fault))) => {
                    Err(format!("{output}\n[{fault}]").trim_start().into())
                }
                Err(cause) => Err(format!("cannot run bash: {cause}")),
            }
        }))
    }
}

impl Bash {
    /// What it printed, and what went wrong.
    async fn run(&self, folder: &Path) -> io::Result<(String, Option<String>)> {
        let seconds = if self.timeout == 0 { USUAL_SECONDS } else { self.timeout };
        let (mut group, mut pipe) = Group::spawn(&["bash", "-c", &self.command], folder)?;
        let mut output = Ends::default();
        let ended = timeout(Duration::from_secs(seconds), async {
            tokio::select! {
                status = group.wait() => status,
                () = output.read(&mut pipe) => group.wait().await,
            }
        });
        let fault = match ended.await {
            Ok(status) => Some(status?).filter(|it| !it.success()).map(|it| it.to_string()),
            Err(_) => {
                Some(format!("ended after {seconds} s; give a longer `timeout` if it needs one"))
            }
        };
        drop(group);
        let _ = timeout(LAST_WORDS, output.read(&mut pipe)).await;
        Ok((output.text(), fault))
    }
}

/// The start and the end of any amount of output.
#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    left_out: usize,
    tail: VecDeque<u8>,
}

impl Ends {
    async fn read(&mut self, pipe: &mut pipe::Receiver) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            let (head, rest) = buffer[..length].split_at(length.min(HEAD - self.head.len()));
            self.head.extend(head);
            self.tail.extend(rest);
            self.left_out += self.tail.drain(..self.tail.len().saturating_sub(TAIL)).len();
        }
    }

    fn text(self) -> String {
        let gap = if self.left_out > 0 { gap(self.left_out) } else { String::new() };
        let bytes = [self.head, gap.into(), self.tail.into()].concat();
        let text = String::from_utf8_lossy(&bytes);
        // Tabs would be stripped with the escapes.
        Vec::from_iter(text.trim_end().split('\t').map(strip_ansi_escapes::strip_str)).join("\t")
    }
}
