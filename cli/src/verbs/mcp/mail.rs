//! Tools for messages and channels.

use std::path::PathBuf;

use rmcp::{handler::server::wrapper::Parameters, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use tabmesh_protocol::{
    Call, Result,
    reply::{Attachment, Sent},
    request,
};

use super::{Said, Tools, page, said};
use crate::{
    attaching,
    context::{self, fresh_key},
    input,
    render::{self, Reader},
};

/// Messages in one `read`.
const LISTED: usize = 10;

#[derive(Deserialize, JsonSchema)]
struct Content {
    text: String,
    /// Files of your workspace
    #[serde(default)]
    attach: Vec<PathBuf>,
    /// Attach your branch and uncommitted work
    #[serde(default)]
    code: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Send {
    /// NAME, role:ROLE, operator or #CHANNEL
    to: String,
    #[serde(flatten)]
    content: Content,
    /// Wake nobody
    #[serde(default)]
    fyi: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Ask {
    /// NAME, role:ROLE or operator; or #CHANNEL, to ask each @NAME in the text
    to: String,
    #[serde(flatten)]
    content: Content,
}

#[derive(Deserialize, JsonSchema)]
struct Reply {
    /// Of the message that you answer
    id: String,
    #[serde(flatten)]
    content: Content,
    /// Refuse it; the text says why
    #[serde(default)]
    decline: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Withdraw {
    id: String,
    /// Whom to ask instead
    #[serde(default)]
    to: String,
}

#[derive(Deserialize, JsonSchema)]
struct Show {
    id: String,
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    #[serde(default)]
    channel: String,
    /// Words to find
    #[serde(default)]
    search: String,
}

#[derive(Deserialize, JsonSchema)]
struct Fetch {
    /// Of a message or task
    id: String,
}

#[tool_router(router = mail_tools, vis = "pub(super)")]
impl Tools {
    /// List the agents that you can reach, with their state and roles.
    #[tool(annotations(read_only_hint = true))]
    fn agents(&self) -> Said {
        Ok(render::agents(&self.call(request::Agents {})?))
    }

    /// Send a message that needs no answer. In a channel it wakes only each @NAME in the text.
    #[tool]
    fn send(&self, Parameters(Send { to, content, fyi }): Parameters<Send>) -> Said {
        self.write(attaching::to(&to), content, |text, attachments, key| request::Send {
            to,
            text,
            fyi,
            attachments,
            key,
        })
    }

    /// Ask a question or request work. Returns at once; the answer comes later as a message.
    #[tool]
    fn ask(&self, Parameters(Ask { to, content }): Parameters<Ask>) -> Said {
        let sent = self.write(attaching::to(&to), content, |text, attachments, key| {
            request::Ask { to, text, attachments, key }
        })?;
        let next = match context::tab() {
            Some(_) => "The answer will wake you; do not poll.",
            None if self.1.setup.is_some() => "The answer will come as mail; do not poll.",
            None => "Outside a tabmesh tab nothing can wake you: the answer will be in `inbox`.",
        };
        Ok(format!("{sent}\n{next}"))
    }

    /// Answer or decline a message, or add to a post's thread.
    #[tool]
    fn reply(&self, Parameters(Reply { id, content, decline }): Parameters<Reply>) -> Said {
        self.write(attaching::about(&id), content, |text, attachments, key| request::Reply {
            id,
            text,
            decline,
            attachments,
            key,
        })
    }

    /// Withdraw a question that you asked, or pass it to another.
    #[tool]
    fn withdraw(&self, Parameters(Withdraw { id, to }): Parameters<Withdraw>) -> Said {
        match to.is_empty() {
            true => self.call(request::Resolve { id }).map(|_| "withdrawn".into()),
            false => self.once(request::Reassign { id, to }).map(|sent| render::sent(&sent)),
        }
    }

    /// List the questions that you owe, new answers, whom you wait for, and unread mail.
    #[tool]
    fn inbox(&self) -> Said {
        Ok(render::inbox(&self.call(request::Inbox {})?, Reader::Model))
    }

    /// Read a whole message, and see how far it has got.
    #[tool]
    fn show(&self, Parameters(Show { id, offset }): Parameters<Show>) -> Said {
        let message = self.call(request::Show { id })?;
        Ok(page(render::heading(&message), &tabmesh_terminal::text::safe(&message.body), offset))
    }

    /// Read a channel's unread or else latest posts, or search all messages. With no argument, list the channels.
    #[tool]
    fn read(&self, Parameters(Read { channel, search }): Parameters<Read>) -> Said {
        let (channel, last) = (Some(channel).filter(|name| !name.is_empty()), Some(LISTED));
        let messages = match channel {
            _ if !search.is_empty() => {
                self.call(request::Search { text: search, channel, last })?
            }
            None => return Ok(render::channels(&self.call(request::ChannelList {})?)),
            Some(channel) => {
                let log = |unread| -> Result<Vec<_>> {
                    self.context()?
                        .client()?
                        .stream(request::Log {
                            channel: channel.clone(),
                            last,
                            unread,
                            ..Default::default()
                        })?
                        .collect()
                };
                log(true)
                    .and_then(|unread| if unread.is_empty() { log(false) } else { Ok(unread) })
                    .map_err(said)?
            }
        };
        Ok(render::hits(&messages, Reader::Model))
    }

    /// Save what is attached to a message or task, and get the paths.
    #[tool]
    fn fetch(&self, Parameters(Fetch { id }): Parameters<Fetch>) -> Said {
        let workspace = input::absolute(".").map_err(said)?;
        let (attached, mut text) =
            (self.call(request::Attachments { id: id.clone() })?, String::new());
        if attached.iter().any(|attachment| attachment.code.is_none()) {
            let save = request::Save { id: id.clone(), ..Default::default() };
            text.extend(
                self.call(save)?
                    .iter()
                    .map(|path| format!("saved {}\n", render::inline(&path.to_string_lossy()))),
            );
        }
        if attached.iter().any(|attachment| attachment.code.is_some()) {
            let tree =
                self.call(request::CheckOut { id, caller_cwd: Some(workspace), folder: None })?;
            text += &format!("{} has {}", tree.path.display(), render::snapshot(&tree.snapshot));
        }
        Ok(text)
    }
}

impl Tools {
    /// These tools run without asking, so they reach no file outside the workspace.
    pub(super) fn import(
        &self,
        files: &[PathBuf],
        code: bool,
        destination: request::Import,
    ) -> Result<Vec<Attachment>, String> {
        input::absolute(".")
            .and_then(|workspace| {
                attaching::import(
                    &self.context()?,
                    files,
                    code,
                    request::Import { within: Some(workspace), ..destination },
                )
            })
            .map_err(said)
    }

    fn write<C: Call<Reply = Sent> + Clone>(
        &self,
        destination: request::Import,
        content: Content,
        call: impl FnOnce(String, Vec<Attachment>, Option<String>) -> C,
    ) -> Said {
        let attachments = self.import(&content.attach, content.code, destination)?;
        let listed = render::attachments(&attachments);
        let sent = self.call(call(content.text, attachments, Some(fresh_key())))?;
        Ok(format!("{}\n{listed}", render::sent(&sent)).trim_end().into())
    }
}
