//! Tools for messages and channels.

use std::path::PathBuf;

use rmcp::{handler::server::wrapper::Parameters, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use tabmesh_protocol::{
    Call, Code, Result,
    reply::{Attachment, Message, Sent},
    request,
};

use super::{Said, Tools, latest, page, said};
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
struct Tell {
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

#[tool_router(router = mail_tools, vis = "pub(super)")]
impl Tools {
    /// List the agents that you can reach, with their state and roles.
    #[tool(annotations(read_only_hint = true))]
    async fn agents(&self) -> Said {
        Ok(render::agents(&self.call(request::Agents {}).await?))
    }

    /// Send a message that needs no answer. In a channel it wakes only each @NAME in the text.
    #[tool]
    async fn send(&self, Parameters(Tell { to, content, fyi }): Parameters<Tell>) -> Said {
        self.write(attaching::to(&to), content, |text, attachments, key| request::Send {
            to: to.clone(),
            text,
            fyi,
            attachments,
            key,
        })
        .await
    }

    /// Ask a question or request work. Returns at once; the answer comes later as a message.
    #[tool]
    async fn ask(&self, Parameters(Ask { to, content }): Parameters<Ask>) -> Said {
        let sent = self
            .write(attaching::to(&to), content, |text, attachments, key| request::Ask {
                to: to.clone(),
                text,
                attachments,
                key,
            })
            .await?;
        let next = match context::tab() {
            Some(_) => "The answer will wake you; do not poll.",
            None if self.wiring.setup.is_some() => "The answer will come as mail; do not poll.",
            None => "Outside a tabmesh tab nothing can wake you: the answer will be in `inbox`.",
        };
        Ok(format!("{sent}\n{next}"))
    }

    /// Answer or decline a message, or add to a post's thread.
    #[tool]
    async fn reply(&self, Parameters(Reply { id, content, decline }): Parameters<Reply>) -> Said {
        self.write(attaching::about(&id), content, |text, attachments, key| request::Reply {
            id: id.clone(),
            text,
            decline,
            attachments,
            key,
        })
        .await
    }

    /// Withdraw a question that you asked, or pass it to another.
    #[tool]
    async fn withdraw(&self, Parameters(Withdraw { id, to }): Parameters<Withdraw>) -> Said {
        match to.is_empty() {
            true => self.call(request::Resolve { id }).await.map(|_| "withdrawn".into()),
            false => self.call(request::Reassign { id, to }).await.map(|sent| render::sent(&sent)),
        }
    }

    /// List the questions that you owe, new answers, whom you wait for, and unread mail.
    #[tool]
    async fn inbox(&self) -> Said {
        Ok(render::inbox(&self.call(request::Inbox {}).await?, Reader::Model))
    }

    /// Read a whole message, and see how far it has got.
    #[tool]
    async fn show(&self, Parameters(Show { id, offset }): Parameters<Show>) -> Said {
        let message = self.call(request::Show { id, peek: false }).await?;
        Ok(page(render::heading(&message), &tabmesh_terminal::text::safe(&message.body), offset))
    }

    /// Read a channel's unread or else latest posts, or search all messages. With no argument, list the channels.
    #[tool]
    async fn read(&self, Parameters(Read { channel, search }): Parameters<Read>) -> Said {
        let (channel, last) = (Some(channel).filter(|name| !name.is_empty()), Some(LISTED + 1));
        let messages = match channel {
            _ if !search.is_empty() => {
                let call = request::Search { text: search, channel, last, before: None };
                return Ok(latest(&self.call(call).await?, LISTED, |it| {
                    render::hits(it, Reader::Model)
                }));
            }
            None => return Ok(render::channels(&self.call(request::ChannelList {}).await?)),
            Some(channel) => match self.posts(&channel, true).await? {
                unread if unread.is_empty() => self.posts(&channel, false).await?,
                unread => unread,
            },
        };
        Ok(render::hits(&messages, Reader::Model))
    }
}

impl Tools {
    /// These tools run without asking, so they reach no file outside the workspace.
    pub(super) async fn import(
        &self,
        files: &[PathBuf],
        code: bool,
        destination: request::Import,
    ) -> Result<Vec<Attachment>, String> {
        if files.is_empty() && !code {
            return Ok(Vec::new());
        }
        self.report(if code { "attaching the code" } else { "attaching the files" });
        let within = Some(input::absolute(".").map_err(said)?);
        let import = attaching::request(files, code, request::Import { within, ..destination });
        self.call(import.map_err(said)?).await
    }

    async fn posts(&self, channel: &str, unread: bool) -> Result<Vec<Message>, String> {
        let (channel, last, mut posts) = (channel.into(), Some(LISTED), Vec::new());
        let log = request::Log { channel, last, unread, ..Default::default() };
        self.each(log, |post| posts.push(post)).await.map_err(said)?;
        Ok(posts)
    }

    async fn write<C: Call<Reply = Sent> + Clone>(
        &self,
        destination: request::Import,
        content: Content,
        call: impl Fn(String, Vec<Attachment>, Option<String>) -> C,
    ) -> Said {
        let attachments = self.import(&content.attach, content.code, destination).await?;
        let call = |key| call(content.text.clone(), attachments.clone(), Some(key));
        let key = self.key.as_ref().map_or_else(fresh_key, |key| key.text.clone());
        let (sent, was_sent) = match self.repeat(call(key)).await {
            // An attached file has changed since the call that this repeats, so it is a new message.
            Err(error) if error.code == Code::Conflict => {
                (self.call(call(fresh_key())).await?, false)
            }
            sent => (sent.map_err(said)?, self.key.as_ref().is_some_and(|key| key.was_sent)),
        };
        let rest = match was_sent {
            true => {
                "Your earlier call had sent this already. Repeat it only to send a second.".into()
            }
            false => render::attachments(&attachments),
        };
        Ok(format!("{}\n{rest}", render::sent(&sent)).trim_end().into())
    }
}
