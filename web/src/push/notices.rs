//! What the node says needs a person, in the words of a notification.

use data_encoding::HEXLOWER;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use tabmesh_protocol::reply::{Approval, Kind, Needs};

/// In characters. With these, a notice is well within the 4 KiB of a push.
const LONGEST_TITLE: usize = 100;
const LONGEST_BODY: usize = 200;

/// How the tags of some notices start. The others' hold an id, which is never used again.
pub const STALLED: &str = "stalled:";
pub const UNLISTED: &str = "unlisted:";
/// How a mark starts. Its node comes next.
pub const OPEN: &str = "open:";

/// As `assets/worker.js` reads it.
#[derive(Serialize)]
pub struct Notice {
    /// The same for as long as the need lasts.
    pub tag: String,
    /// For an approval: the same if it is asked again under another id.
    #[serde(skip)]
    pub mark: Option<String>,
    title: String,
    body: String,
    /// What a tap opens: the page's address after `#/`.
    view: String,
}

impl Notice {
    fn new(tag: String, title: &str, body: &str, view: String) -> Self {
        Self {
            tag,
            mark: None,
            title: line(title, LONGEST_TITLE),
            body: line(body, LONGEST_BODY),
            view,
        }
    }

    pub fn greeting() -> Self {
        let body = "Approvals, questions and stalled agents will show here.";
        Self::new("greeting".into(), "Notifications are on", body, String::new())
    }
}

/// Names a request by who asks for what, since its id does not outlast its node.
pub fn fingerprint(Approval { node, agent, tool, subject, input, .. }: &Approval) -> String {
    HEXLOWER.encode(&Sha256::digest(json!([node, agent, tool, subject, input]).to_string())[..16])
}

/// Most urgent first.
pub fn of(Needs { approvals, stalled, requests, mail, count, .. }: &Needs) -> Vec<Notice> {
    let approvals = approvals.iter().map(|approval| {
        let (Approval { id, agent, node, tool, subject, .. }, print) =
            (approval, fingerprint(approval));
        let title = format!("{agent} asks to use {}", Approval::escaped(tool));
        let (tag, view) = (format!("approval:{id}"), format!("approvals/{print}"));
        let notice = Notice::new(tag, &title, &Approval::escaped(subject), view);
        Notice { mark: Some(format!("{OPEN}{node}:{print}")), ..notice }
    });
    let stalled = stalled.iter().map(|agent| {
        let title = format!("{} is waiting for you on {}", agent.name, agent.node);
        let view = format!("agents/{}", utf8_percent_encode(&agent.name, NON_ALPHANUMERIC));
        let why = agent.stalled.as_deref().unwrap_or_default();
        Notice::new(format!("{STALLED}{}", agent.name), &title, why, view)
    });
    let requests = requests.iter().map(|request| {
        let title = format!("{} has written to your agents", request.person);
        let body = "Their mail is held until you accept them.";
        Notice::new(format!("consent:{}", request.first.id), &title, body, "people".into())
    });
    let mail = mail.iter().map(|message| {
        let whose = message.person.as_ref().map(|it| format!(" (another person: {it})"));
        let verb = if message.kind == Kind::Ask { "asks" } else { "says" };
        let title = format!("{}{} {verb}", message.from, whose.unwrap_or_default());
        let id = message.id;
        Notice::new(format!("message:{id}"), &title, &message.body, format!("messages/{id}"))
    });
    let mut notices = Vec::from_iter(approvals.chain(stalled).chain(requests).chain(mail));
    // The node lists only the oldest mail, and counts the rest.
    let unlisted = count.saturating_sub(notices.len() as u64);
    notices.extend((unlisted > 0).then(|| {
        let title = format!("{unlisted} more in your inbox");
        let body = "They are behind older questions and notices.";
        Notice::new(format!("{UNLISTED}{unlisted}"), &title, body, "inbox".into())
    }));
    notices
}

/// The start of a text on one line, without what would reorder or hide its words.
fn line(text: &str, longest: usize) -> String {
    let overrides = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let spaced = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars()));
    let mut shown = spaced.skip(1).filter(|&c| !(c.is_control() || overrides(c)));
    let start: String = shown.by_ref().take(longest).collect();
    if shown.next().is_some() { start + "…" } else { start }
}
