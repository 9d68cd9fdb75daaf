//! An agent's persona, and what it is told whenever its harness starts with an empty context.

use tabmesh_protocol::{
    Name, limits,
    reply::{Model, Persona, Subject},
    request::Resources,
};
use tabmesh_sync::{
    self as sync, AgentId,
    mail::{List, Party},
    shared::Document,
};
use tabmesh_terminal::text::safe;

use crate::hub::{Hub, Result, shared::personas::persona_key};

/// Past about 10,000 characters, harnesses move a hook's text to a file. Only a persona's
/// instructions are worth that.
const BUDGET: usize = 9_000;
const OPENING: usize = 120;
const CLAIMS: usize = 30;
const NOTES: usize = 30;

impl Hub {
    pub(super) fn named_persona(&self, name: Option<&str>) -> Result<Option<Persona>> {
        name.map(|name| Ok(self.persona(&self.find_persona(name)?)?)).transpose()
    }

    /// The persona that an agent was last given, on any node.
    pub(super) fn remembered_persona(&self, agent: AgentId) -> sync::Result<Option<Persona>> {
        for name in self.replica.documents(Subject::Persona)? {
            if self.wears(agent, &name)? && self.find_persona(name.as_str()).is_ok() {
                return self.persona(&name).map(Some);
            }
        }
        Ok(None)
    }

    fn wears(&self, agent: AgentId, persona: &Name) -> sync::Result<bool> {
        let fields = self.replica.fields(&Document::Persona(persona.clone()))?;
        Ok(fields.get(&persona_key(agent)) == Some(true))
    }

    /// The persona's document says so too, so that it follows the agent to another node.
    pub(super) fn give_persona(
        &mut self,
        agent: AgentId,
        persona: Option<&str>,
    ) -> sync::Result<()> {
        let Some(persona) = persona else { return self.store().remove_local(&persona_key(agent)) };
        for name in self.replica.documents(Subject::Persona)? {
            let chosen = name.as_str() == persona;
            if chosen != self.wears(agent, &name)? {
                self.replica.set(&Document::Persona(name), &persona_key(agent), &chosen)?;
            }
        }
        self.store().set_local(&persona_key(agent), &persona)
    }

    pub(super) fn briefing(&self, agent: AgentId) -> Result<String> {
        let (me, node) = (Party::Agent(agent), self.replica.members().name(self.replica.me()));
        let mut text = format!(
            "(tabmesh) You are {}, an agent on {node}. Share out work with the claim and task \
             tools.\n",
            self.label(&me)
        );
        text += &self.debt(&me)?;
        let mut claims = self.list_claims(&me, &Resources::default())?;
        claims.retain(|claim| claim.you);
        let held = claims
            .iter()
            .take(CLAIMS)
            .map(|it| format!("{} ({})", opening(&it.resource), it.status));
        text += &section("You hold these claims", held, claims.len());

        if let Some(Persona { name, instructions, .. }) = self.remembered_persona(agent)? {
            text += &format!("\nYour persona is {name}. Its instructions:\n\n{instructions}\n");
            let mut room = BUDGET.saturating_sub(text.len());
            let mut notes = Vec::new();
            for note in self.notes(&name.parse()?, NOTES)?.iter().rev() {
                let whole = note.body.trim().replace('\n', "\n  ");
                let note = if whole.len() < room { whole } else { opening(&note.body) };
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

    fn debt(&self, me: &Party) -> sync::Result<String> {
        let (mail, mut text) = (self.replica.mail(), String::new());
        for (list, title) in
            [(List::Owed, "You owe answers to"), (List::Awaited, "You await answers to")]
        {
            let mut lines = Vec::new();
            for question in mail.first(list, me, limits::INBOX / 2)? {
                let sync::mail::Message { id, from, to, .. } = &question.message;
                let other = if from == me {
                    format!("to {}", self.label(to))
                } else {
                    format!("from {}", self.label(from))
                };
                lines.push(format!("{id} {other}: {:?}", opening(&mail.body(*id)?)));
            }
            text += &section(title, lines.into_iter(), mail.count(list, me)? as usize);
        }
        Ok(text)
    }
}

pub(super) fn model(persona: &Persona) -> Option<Model> {
    Some(Model { name: persona.model.clone()?, harness: persona.harness.clone() })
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
