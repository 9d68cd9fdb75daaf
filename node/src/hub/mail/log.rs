//! `log`, and what each reader has seen of a channel.

use std::collections::{BTreeSet, VecDeque};

use tabmesh_protocol::{Code, MessageId, Remedy, hint, limits, reply::Kind, request};
use tabmesh_sync::{
    self as sync, NodeId,
    mail::{Access, ChannelId, Entry, Party, Stored},
};

use super::{Mail, Wait, read::PAGE_BYTES};
use crate::hub::{
    caller::Caller,
    channels,
    error::{Result, refuse},
    io::{self, Cursor, PAGE, Posts, Reply},
    outcome::Outcome,
};

const DEFAULT_LOG: usize = 50;
/// A writer's mark is moved past its own posts once there are this many.
const OWN_POSTS: usize = 32;
/// Posts whose keys a follower waits for.
const MOST_AWAITED: usize = 64;

impl Mail<'_> {
    pub(super) fn log(&mut self, caller: &Caller, call: &request::Log) -> Result<Outcome<Wait>> {
        let (name, mail) = (channels::find(self.cx, &call.channel)?, self.cx.replica.mail());
        let (channel, last) =
            (Party::Channel(name.clone()), call.last.unwrap_or(DEFAULT_LOG).min(limits::LOG + 1));
        let thread = call.thread.as_ref().map(|id| self.thread_root(id, &channel)).transpose()?;
        let before = self.find_bound(&call.before)?;
        let backlog = match thread {
            _ if call.export => mail.last_posts(&channel, None, usize::MAX >> 1)?,
            Some(root) => {
                let replies = mail.referring_to(root)?.into_iter().map(|stored| stored.message);
                [root]
                    .into_iter()
                    .chain(replies.filter(|it| it.kind == Kind::Post).map(|it| it.id))
                    .collect()
            }
            None if call.unread => self
                .unread(&caller.party, &name, last)?
                .iter()
                .map(|post| post.message.id)
                .collect(),
            None if let Some(first) = &call.from => {
                mail.posts_from(&channel, &self.cx.names().find_message(first)?, last)?
            }
            None => mail.last_posts(&channel, before.as_ref(), last)?,
        };
        if backlog.len() > limits::LOG && !call.export {
            let message = format!("a log starts with at most {} messages", limits::LOG);
            return refuse(
                Code::TooLarge,
                message,
                "ask for fewer; `tabmesh export` writes them all",
            );
        }
        let follow = call.follow.then(|| mail.last_arrival()).transpose()?;
        if !call.export
            && !call.peek
            && !caller.is_plugin
            && self.cx.outage.is_none()
            && self.cx.names().must_be_a_member().is_ok()
        {
            self.mark_seen(&caller.party, &name, &backlog.iter().copied().collect())?;
        }
        let (backlog, unreadable) = (backlog.into(), VecDeque::new());
        let offered_to = self.cx.offered_to.as_ref().map(|caller| caller.party.clone());
        let posts = Posts { channel, thread, backlog, follow, unreadable, offered_to };
        Ok(Outcome::Stream(Cursor::Posts(posts.into())))
    }

    fn thread_root(&self, id: &str, channel: &Party) -> Result<MessageId> {
        let message = self.cx.names().find_message(id)?.message;
        let post = match message.re.filter(|_| message.is_repeat()) {
            Some(post) => self.cx.names().find_message(&post.to_string())?.message,
            None => message,
        };
        if post.to != *channel {
            return refuse(
                Code::Invalid,
                format!("{} is not in #{}", post.id, self.cx.names().label(channel)),
                hint!("{} says where it is", Remedy::show(post.id)),
            );
        }
        Ok(post.re.unwrap_or(post.id))
    }

    fn authors(&self) -> Vec<NodeId> {
        self.cx.replica.members().ever().map(|member| member.id).collect()
    }

    /// The oldest posts by others that a reader has not seen.
    pub(super) fn unread(
        &self,
        reader: &Party,
        channel: &ChannelId,
        most: usize,
    ) -> sync::Result<Vec<Stored>> {
        let (readers, channel, mut unread) =
            (self.cx.names().aliases(reader), Party::Channel(channel.clone()), Vec::new());
        for author in self.authors() {
            let enough = unread.len() + most;
            self.cx.replica.mail().scan_unseen(&readers, &channel, author, |post| {
                let is_news = |it: &Stored| is_shown(it) && !readers.contains(&it.message.from);
                unread.extend(Some(post).filter(is_news));
                unread.len() < enough
            })?;
        }
        unread.sort_by_key(Stored::order);
        unread.truncate(most);
        Ok(unread)
    }

    /// Moves the reader's mark for one node past its own posts and those `shown`, if that is at
    /// least `least` posts. It stops at the first that is neither, so none is skipped.
    fn advance_mark(
        &mut self,
        reader: &Party,
        channel: &ChannelId,
        author: NodeId,
        shown: &BTreeSet<MessageId>,
        least: usize,
    ) -> sync::Result<()> {
        let (readers, channel) = (self.cx.names().aliases(reader), Party::Channel(channel.clone()));
        let (mut clock, mut count) = (0, 0);
        self.cx.replica.mail().scan_unseen(&readers, &channel, author, |post| {
            let is_seen = shown.contains(&post.message.id)
                || !is_shown(&post)
                || readers.contains(&post.message.from);
            if is_seen {
                (clock, count) = (post.clock, count + 1);
            }
            is_seen
        })?;
        if count < least {
            return Ok(());
        }
        self.cx.replica.append(Entry::Seen { reader: reader.clone(), channel, author, clock })
    }

    fn mark_seen(
        &mut self,
        reader: &Party,
        channel: &ChannelId,
        shown: &BTreeSet<MessageId>,
    ) -> sync::Result<()> {
        self.authors()
            .into_iter()
            .try_for_each(|author| self.advance_mark(reader, channel, author, shown, 1))
    }

    /// So that counting what is unread need not walk through all that the reader wrote.
    pub(super) fn pass_own_posts(
        &mut self,
        writer: &Party,
        channel: &ChannelId,
    ) -> sync::Result<()> {
        self.advance_mark(writer, channel, self.cx.me(), &BTreeSet::new(), OWN_POSTS)
    }

    pub(super) fn mark_all_seen(
        &mut self,
        reader: &Party,
        channel: &ChannelId,
    ) -> sync::Result<()> {
        for author in self.authors() {
            let (reader, channel) = (reader.clone(), Party::Channel(channel.clone()));
            if let Some(clock) = self.cx.replica.mail().last_post_by(&channel, author)? {
                self.cx.replica.append(Entry::Seen { reader, channel, author, clock })?;
            }
        }
        Ok(())
    }

    pub fn posts_after(
        &self,
        Posts { channel, thread, backlog, follow, unreadable, .. }: &mut Posts,
    ) -> sync::Result<Vec<Reply>> {
        let (mail, thread) = (self.cx.replica.mail(), *thread);
        while let Some(seen) = follow.as_mut().filter(|_| backlog.is_empty()) {
            let arrived = mail.arrived_after(*seen, PAGE)?;
            let Some(last) = arrived.last() else { break };
            *seen = last.arrival;
            backlog.extend(
                arrived
                    .iter()
                    .filter(|post| {
                        post.message.to == *channel
                            && (thread.is_none() || post.message.re == thread)
                    })
                    .map(|post| post.message.id),
            );
        }
        std::mem::take(unreadable).into_iter().rev().for_each(|id| backlog.push_front(id));
        let (mut page, mut bytes) = (Vec::new(), 0);
        while page.len() < PAGE
            && bytes < PAGE_BYTES
            && let Some(id) = backlog.pop_front()
        {
            match mail.get(id)? {
                Some(stored) if is_shown(&stored) => {
                    let post = self.present(&stored)?;
                    bytes += post.body.len();
                    page.push(io::reply(post));
                }
                Some(_) if follow.is_some() => unreadable.push_back(id),
                _ => {}
            }
        }
        unreadable.drain(..unreadable.len().saturating_sub(MOST_AWAITED));
        Ok(page)
    }
}

/// Not one that was sealed for other readers, or pruned before it came here.
fn is_shown(post: &Stored) -> bool {
    matches!(post.access, Access::Open | Access::Retracted)
}
