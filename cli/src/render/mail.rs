//! Messages, channels and attachments.

use indicatif::HumanBytes;
use tabmesh_protocol::{
    MessageId,
    reply::{Attachment, Channel, Inbox, Kind, Message, Sent, Snapshot},
};
use tabmesh_terminal::text::safe;

use super::{Reader, age, indent, inline, people::whose, table};

/// How much of a body a list shows.
const OPENING_CHARS: usize = 600;
const OPENING_LINES: usize = 12;

pub fn sent(sent: &Sent) -> String {
    format!("{} to {}: {}{}", sent.id, inline(&sent.to), sent.delivery, held(&sent.held))
        + &warning(&sent.warning)
}

pub fn warning(warning: &Option<String>) -> String {
    warning.as_ref().map(|text| format!("\nwarning: {}", inline(text))).unwrap_or_default()
}

fn sender(message: &Message) -> String {
    inline(&message.from) + &whose(&message.person)
}

fn held(why: &Option<String>) -> String {
    why.as_ref().map(|why| format!("\nheld: {}", inline(why))).unwrap_or_default()
}

fn about(id: Option<MessageId>, words: &str) -> String {
    id.map(|id| format!("{words} {id}")).unwrap_or_default()
}

/// Everything about a message but its body.
pub fn heading(message: &Message) -> String {
    let (Message { id, kind, to, delivery, .. }, from) = (message, sender(message));
    let debt = match (kind, message.owed, message.answer) {
        (Kind::Ask, true, _) => ", not yet answered".into(),
        (Kind::Ask, false, None) => ", resolved".into(),
        (_, _, answer) => about(answer, ", answered by"),
    };
    let (re, age) = (about(message.re, " re"), age(message.sent_at));
    inline(&format!("{id} {kind}{re} from {from} to {to}, {age}: {delivery}{debt}"))
        + &held(&message.held)
        + format!("\n{}", attachments(&message.attachments)).trim_end()
}

/// One message of a channel, whole.
pub fn post(message: &Message) -> String {
    let id = message.id;
    let deed = match message.post_kind {
        Some(Kind::Ask) => " asks",
        Some(Kind::Decline) => " declines",
        Some(_) => " answers",
        None => "",
    };
    let (thread, age) = (about(message.re, ", re"), age(message.sent_at));
    format!(
        "{id} {}{deed}{thread}, {age}\n{}{}",
        sender(message),
        indent(&safe(&message.body)),
        attachments(&message.attachments)
    )
}

pub fn inbox(inbox: &Inbox, reader: Reader) -> String {
    let Inbox { to_answer, to_consume, waiting_on, unread, totals, channels } = inbox;
    let incoming = |message: &Message| {
        let Message { id, kind, .. } = message;
        let (re, age) = (about(message.re, " re"), age(message.sent_at));
        let quote = message
            .quote
            .as_ref()
            .map(|quote| indent(&format!("> {}", inline(quote))))
            .unwrap_or_default();
        format!(
            "{id} {kind}{re} from {}, {age}\n{quote}{}",
            sender(message),
            opening(message, reader)
        )
    };
    let outgoing = |message: &Message| {
        let Message { id, to, delivery, .. } = message;
        let (age, held) = (age(message.sent_at), held(&message.held));
        format!("{id} to {}, {age}: {delivery}{held}\n{}", inline(to), opening(message, reader))
    };
    let section = |title: &str,
                   list: &[Message],
                   total: u64,
                   entry: &dyn Fn(&Message) -> String| {
        let count = match list.len() as u64 {
            0 => return None,
            shown if shown < total => format!("oldest {shown} of {total}"),
            shown => shown.to_string(),
        };
        Some(format!("{title} ({count}):\n{}", indent(&String::from_iter(list.iter().map(entry)))))
    };
    let owed = format!("To answer with {}", reader.verb("reply"));
    let sections = [
        section(&owed, to_answer, totals.to_answer, &incoming),
        section("Answers", to_consume, totals.to_consume, &incoming),
        section("Waiting on", waiting_on, totals.waiting_on, &outgoing),
        section("Unread", unread, totals.unread, &incoming),
        (!channels.is_empty()).then(|| {
            let counts = channels
                .iter()
                .map(|channel| [format!("#{}", channel.name), unread_count(channel)]);
            let how = match reader {
                Reader::Shell => "log CHANNEL --unread",
                Reader::Model => "read",
            };
            format!("Channels, with {}:\n{}", reader.verb(how), indent(&table(counts)))
        }),
    ];
    let text = Vec::from_iter(sections.into_iter().flatten()).join("\n");
    if text.is_empty() { "nothing to answer, read or wait for".into() } else { text }
}

fn opening(message: &Message, reader: Reader) -> String {
    let body = message.body.trim_end();
    let by_chars = body.char_indices().nth(OPENING_CHARS).map_or(body.len(), |(at, _)| at);
    let by_lines = body[..by_chars].match_indices('\n').nth(OPENING_LINES - 1);
    let cut = by_lines.map_or(by_chars, |(at, _)| at);
    let mut text = indent(&safe(&body[..cut]));
    if cut < body.len() {
        let show = reader.verb(&format!("show {}", message.id));
        text += &format!("({} more bytes: {show})\n", body.len() - cut);
    }
    text + &attachments(&message.attachments)
}

/// Messages from anywhere, each with its opening.
pub fn hits(messages: &[Message], reader: Reader) -> String {
    let hit = |message: &Message| {
        let (Message { id, to, .. }, from) = (message, sender(message));
        let place = if message.kind == Kind::Post { "in" } else { "to" };
        let heading = format!(
            "{id} {from} {place} {to}{}, {}",
            about(message.re, ", re"),
            age(message.sent_at)
        );
        format!("{}\n{}", inline(&heading), opening(message, reader))
    };
    if messages.is_empty() { "no messages".into() } else { messages.iter().map(hit).collect() }
}

/// A line for each file, and the changes that came as code.
pub fn attachments(attachments: &[Attachment]) -> String {
    let files = attachments.iter().filter(|attachment| attachment.code.is_none());
    let files =
        files.map(|file| format!("attached {} ({})\n", inline(&file.name), HumanBytes(file.size)));
    let code = attachments.iter().rev().find_map(|attachment| attachment.code.as_ref());
    files.chain(code.map(|code| format!("attached {}", snapshot(code)))).collect()
}

pub fn snapshot(Snapshot { branch, head, changes, changed, withheld, .. }: &Snapshot) -> String {
    let mut lines = Vec::from_iter(changes.iter().map(|change| inline(change)));
    lines.extend(
        (*changed > changes.len()).then(|| format!("and {} more", changed - changes.len())),
    );
    let place =
        inline(&format!("{} at {head:.12}", branch.as_deref().unwrap_or("a detached HEAD")));
    let mut text =
        format!("{place}, uncommitted changes: {changed}\n{}", indent(&lines.join("\n")));
    text.extend(super::branches::reasons(withheld).map(|reasons| format!("not sent, {reasons}\n")));
    text
}

fn unread_count(channel: &Channel) -> String {
    match channel.unread {
        0 => String::new(),
        Channel::MOST_UNREAD.. => format!("{}+ unread", Channel::MOST_UNREAD),
        count => format!("{count} unread"),
    }
}

pub fn channels(channels: &[Channel]) -> String {
    table(channels.iter().map(|channel| {
        let members = match channel {
            Channel { archived: true, .. } => "archived".into(),
            Channel { joined: true, members, .. } if members.is_empty() => "everyone".into(),
            Channel { members, .. } => members.join(", "),
        };
        let readers = channel.readers.as_ref().map(|it| format!("private to {}", it.join(", ")));
        let topics = [std::slice::from_ref(&channel.topic), &channel.other_topics].concat();
        let name = format!("#{}", channel.name);
        [
            name,
            readers.unwrap_or_default(),
            members,
            unread_count(channel),
            topics.join(" (or, set meanwhile) "),
        ]
    }))
}
