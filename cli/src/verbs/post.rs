use std::mem;

use serde_json::json;
use tabmesh_protocol::{Error, MessageId, Result, limits, reply::Posted, request::Post};

use crate::{
    context::{Context, Key},
    failure::Outcome,
    input::{self, Lines},
    output,
};

#[derive(clap::Args)]
pub struct Args {
    /// The channel; everyone is in `commons`
    channel: String,
    /// The message, or - for standard input
    #[arg(allow_hyphen_values = true, required_unless_present = "lines")]
    text: Option<String>,
    /// Post each line of standard input as it comes, but for blank ones
    #[arg(long, conflicts_with_all = ["text", "key"])]
    lines: bool,
    #[command(flatten)]
    key: Key,
}

pub fn run(cx: &Context, Args { channel, text, lines: _, key }: Args) -> Outcome {
    if let Some(text) = text {
        let ids = post(cx, channel, vec![input::text(text)?], key)?;
        let id = ids.first().map(ToString::to_string).unwrap_or_default();
        return cx.print(&json!({ "id": id }), |_| format!("{id} posted"));
    }
    let mut batch = Batch { cx, channel, texts: Vec::new(), bytes: 0, posted: 0 };
    batch.post_all(Lines::new()).map_err(|error| match batch.posted {
        0 => error,
        posted => {
            Error { hint: format!("the first {posted} were posted; {}", error.hint), ..error }
        }
    })?;
    cx.print(&json!({ "count": batch.posted }), |_| format!("{} posted", batch.posted))
}

fn post(cx: &Context, channel: String, texts: Vec<String>, key: Key) -> Result<Vec<MessageId>> {
    let Posted { ids, warning } = cx.call_once(Post { channel, texts }, key)?;
    warning.inspect(|warning| output::note(warning));
    Ok(ids)
}

/// Lines that are already here share a request, and so a commit. None waits for the next.
struct Batch<'a> {
    cx: &'a Context,
    channel: String,
    texts: Vec<String>,
    bytes: usize,
    posted: usize,
}

impl Batch<'_> {
    fn post_all(&mut self, mut lines: Lines) -> Result<()> {
        loop {
            let line = match lines.read() {
                Ok(Some(line)) => line,
                end => return self.flush().and(end.map(drop)),
            };
            // A request has room for one full body, however it is divided.
            if self.bytes + line.len() > limits::BODY {
                self.flush()?;
            }
            self.bytes += line.len();
            self.texts.push(line);
            if self.texts.len() == limits::POSTS || !lines.is_ready() {
                self.flush()?;
            }
        }
    }

    /// Connects each time, so that a slow pipe outlasts a restart of the node.
    fn flush(&mut self) -> Result<()> {
        if !self.texts.is_empty() {
            self.posted +=
                post(self.cx, self.channel.clone(), mem::take(&mut self.texts), Key::default())?
                    .len();
            self.bytes = 0;
        }
        Ok(())
    }
}
