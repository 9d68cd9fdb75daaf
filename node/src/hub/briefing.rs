//! What an agent is told whenever its harness starts with an empty context.

use tabmesh_protocol::{limits, reply::Persona, request::Resources};
use tabmesh_sync::{
    self as sync, AgentId,
    mail::{List, Party, Stored},
};
use tabmesh_terminal::text::safe;

use super::{
    claims::Claims, consent, context::Context, error::Result, peers::Peers, personas, tabs,
};

/// Past about 10,000 characters, harnesses move a hook's text to a file. Only a persona's
/// instructions are worth that.
const BUDGET: usize = 9_000;
const OPENING: usize = 120;
const CLAIMS: usize = 30;
const NOTES: usize = 30;

pub fn compose(cx: &Context, peers: &Peers, claims: &Claims, agent: AgentId) -> Result<String> {
    let (me, node) = (Party::Agent(agent), cx.names().here());
    let mut text = format!(
        "(tabmesh) You are {}, an agent on {node}. Share out work with the claim and task \
             tools.\n",
        cx.names().label(&me)
    );
    if tabs::has_its_own_tree(cx, agent)? {
        text += "You have a git work tree of your own, and all that is in it is your work. The commit tool records it.\n";
    }
    text += &debt(cx, &me)?;
    let mut claims = claims.list(cx, peers, &me, &Resources::default())?;
    claims.retain(|claim| claim.you);
    let held =
        claims.iter().take(CLAIMS).map(|it| format!("{} ({})", opening(&it.resource), it.status));
    text += &section("You hold these claims", held, claims.len());

    if let Some(key) = personas::key_of_agent(cx, agent)? {
        let (Persona { name, instructions, .. }, mark) =
            (personas::read(cx, &key)?, consent::mark(cx, key.person));
        text += &format!("\nYour persona is {name}. Its instructions:\n\n{mark}{instructions}\n");
        let mut room = BUDGET.saturating_sub(text.len());
        let mut notes = Vec::new();
        for note in personas::notes(cx, &key.stored, &me, None, NOTES)?.iter().rev() {
            let body = marked(cx, note)?;
            let whole = body.trim().replace('\n', "\n  ");
            let note = if whole.len() < room { whole } else { opening(&body) };
            // The latest is always there, at least in part.
            if note.len() >= room && !notes.is_empty() {
                break;
            }
            room = room.saturating_sub(note.len() + 3);
            notes.insert(0, note);
        }
        text += &section("Its latest notes (the note tool has them all)", notes.into_iter(), 0);
    }
    Ok(safe(text.trim_end()))
}

fn debt(cx: &Context, me: &Party) -> sync::Result<String> {
    let (mail, mut text) = (cx.replica.mail(), String::new());
    for (list, title) in
        [(List::Owed, "You owe answers to"), (List::Awaited, "You await answers to")]
    {
        let mut lines = Vec::new();
        for question in mail.first(list, me, limits::INBOX / 2)? {
            let sync::mail::Message { id, from, to, .. } = &question.message;
            let other = if from == me {
                format!("to {}", cx.names().label(to))
            } else {
                format!("from {}", cx.names().sender(&question.message))
            };
            lines.push(format!("{id} {other}: {:?}", opening(&marked(cx, &question)?)));
        }
        text += &section(title, lines.into_iter(), mail.count(list, me)? as usize);
    }
    Ok(text)
}

/// A message's text, with any mark on its first line.
fn marked(cx: &Context, stored: &Stored) -> sync::Result<String> {
    let text = cx.replica.mail().content_of(stored)?.text;
    Ok(consent::mark(cx, stored.author).replace('\n', " ") + text.trim())
}

/// A list under a title, or nothing if it is empty.
fn section(title: &str, lines: impl ExactSizeIterator<Item = String>, total: usize) -> String {
    let more = total.checked_sub(lines.len()).filter(|&more| more > 0);
    let lines = lines.chain(more.map(|more| format!("and {more} more")));
    let list: String = lines.map(|line| format!("- {line}\n")).collect();
    if list.is_empty() { list } else { format!("\n{title}:\n{list}") }
}

fn opening(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    let kept = &line[..line.floor_char_boundary(OPENING)];
    format!("{kept}{}", if kept.len() < text.trim().len() { "…" } else { "" })
}
