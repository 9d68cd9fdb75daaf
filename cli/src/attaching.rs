//! What the verbs that send or fetch attachments share.

use std::path::PathBuf;

use tabmesh_protocol::{
    Call, Result,
    reply::{Attachment, Progress},
    request::{Fetch, Import, SendAhead, Status},
};

use crate::{
    context::{self, Context},
    input, output, progress, render,
};

#[derive(Debug, Default, clap::Args)]
pub struct Attaching {
    /// Send this file along, up to 1 GiB; repeatable
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Send this branch and its uncommitted work along, without ignored files or untracked credentials
    #[arg(long)]
    code: bool,
}

impl Attaching {
    pub fn import(&self, cx: &Context, destination: Import) -> Result<Vec<Attachment>> {
        if self.attach.is_empty() && !self.code {
            return Ok(Vec::new());
        }
        let _spinner = progress::spinner("attaching");
        cx.call(request(&self.attach, self.code, destination)?)
    }
}

pub fn to(address: &str) -> Import {
    Import { to: Some(address.into()), ..Import::default() }
}

pub fn about(id: &str) -> Import {
    Import { id: Some(id.into()), ..Import::default() }
}

pub fn request(files: &[PathBuf], code: bool, destination: Import) -> Result<Import> {
    let files = files.iter().map(input::absolute).collect::<Result<_>>()?;
    let (code, caller_env) =
        (code.then(|| input::absolute(".")).transpose()?, Some(context::environment()));
    Ok(Import { files, code, caller_env, ..destination })
}

/// Lists what was taken, and waits until the peers that are online have it.
pub fn send_ahead(cx: &Context, id: impl ToString, attachments: &[Attachment]) {
    if attachments.is_empty() {
        return;
    }
    output::note(render::attachments(attachments).trim_end());
    await_sent(cx, id);
}

pub fn await_sent(cx: &Context, id: impl ToString) {
    let sent = follow(cx, SendAhead { id: id.to_string() }, "sending");
    if sent.is_err() || sent.is_ok_and(|last| last.bytes < last.total) || is_any_away(cx) {
        output::note(
            "not every member has the attachments yet; the rest fetch them from any node that does",
        );
    }
}

fn is_any_away(cx: &Context) -> bool {
    cx.call(Status {}).is_ok_and(|status| status.peers.iter().any(|peer| !peer.online))
}

pub fn fetch(cx: &Context, id: &str) -> Result<()> {
    follow(cx, Fetch { id: id.into() }, "fetching").map(drop)
}

fn follow(
    cx: &Context,
    call: impl Call<Reply = Progress>,
    doing: &'static str,
) -> Result<Progress> {
    let bar =
        progress::bar(0, "{bytes}/{total_bytes}; Ctrl-C leaves it to the node").with_message(doing);
    cx.client()?.stream(call)?.try_fold(Progress::default(), |_, progress| {
        progress.inspect(|progress| {
            bar.set_length(progress.total);
            bar.set_position(progress.bytes);
        })
    })
}
