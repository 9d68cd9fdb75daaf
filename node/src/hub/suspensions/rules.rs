//! A person's budgets and pauses, as fields of their document.
//!
//! Only their machines can write that, and every member holds it. So each number is sealed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tabmesh_protocol::Name;
use tabmesh_sync::{self as sync, AgentId, Document, NodeId, mail::Party, roster::Agent};

use crate::hub::context::Context;

const BUDGET: &str = "budget/";
const PAUSE: &str = "pause/";
const ALL: &str = "pause/all";

/// Whose budget a field holds. What `budget` sets is kept apart from what a `tabmesh.toml`
/// declares, and goes before it.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    All,
    Project(&'a str),
    Agent(AgentId),
    DeclaredProject(&'a str),
    /// By project and name, since it may not have been started yet.
    DeclaredAgent(Option<&'a str>, &'a Name),
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => write!(f, "{BUDGET}all"),
            Self::Project(root) => write!(f, "{BUDGET}project/{root}"),
            Self::Agent(agent) => write!(f, "{BUDGET}agent/{:x}", agent.0),
            Self::DeclaredProject(root) => write!(f, "{BUDGET}declared-project/{root}"),
            Self::DeclaredAgent(root, name) => {
                write!(f, "{BUDGET}declared-agent/{}/{name}", root.unwrap_or_default())
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Sealed {
    by: NodeId,
    text: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cap {
    /// `None` until its key has come.
    pub tokens: Option<u64>,
    /// Differs each time that it is set, and says nothing of the number.
    pub version: String,
}

/// Tells one pause from another, so that an agent is excused only from the `--all` that was known.
type PauseId = u64;

/// Of values that were set apart, the stricter wins: the lower budget, and the pause.
#[derive(Default, PartialEq)]
pub struct Rules {
    caps: BTreeMap<String, Cap>,
    /// Under `pause/`, the pauses in force. Under `pause/except/`, those of all that an agent is
    /// excused from.
    pauses: BTreeMap<String, BTreeSet<PauseId>>,
}

impl Rules {
    pub fn read(cx: &Context) -> sync::Result<Self> {
        let (fields, mut rules) = (cx.replica.fields(&Document::Person)?, Self::default());
        for (field, _) in fields.under(BUDGET) {
            let mut caps = Vec::new();
            for Sealed { by, text } in fields.all(field) {
                let opened = cx.replica.open_text(&Party::Operator(by), &text)?;
                caps.push(Cap { tokens: opened.and_then(|it| it.parse().ok()), version: text });
            }
            rules.caps.extend(caps.into_iter().min().map(|cap| (field.into(), cap)));
        }
        for (field, _) in fields.under(PAUSE) {
            let ids = BTreeSet::from_iter(fields.all::<Vec<PauseId>>(field).concat());
            rules.pauses.extend((!ids.is_empty()).then(|| (field.into(), ids)));
        }
        Ok(rules)
    }

    pub fn cap(&self, key: Key) -> Option<&Cap> {
        self.caps.get(&key.to_string())
    }

    pub fn has_same_caps(&self, other: &Self) -> bool {
        self.caps == other.caps
    }

    pub fn has_caps(&self) -> bool {
        !self.caps.is_empty()
    }

    pub fn lacks_a_key(&self) -> bool {
        self.caps.values().any(|cap| cap.tokens.is_none())
    }

    /// The root commits of those that have a budget.
    pub fn projects(&self) -> BTreeSet<&str> {
        self.caps.keys().filter_map(|field| Some(field.split_once("project/")?.1)).collect()
    }

    /// Those of a project for which a file has declared a budget.
    pub fn declared_agents(&self, root: &str) -> Vec<Name> {
        let start = format!("{BUDGET}declared-agent/{root}/");
        self.caps.keys().filter_map(|field| field.strip_prefix(&start)?.parse().ok()).collect()
    }

    /// `None` removes it.
    pub fn set_cap(&self, cx: &mut Context, key: Key, tokens: Option<u64>) -> sync::Result<()> {
        match tokens {
            _ if self.cap(key).map(|cap| cap.tokens) == tokens.map(Some) => Ok(()),
            Some(tokens) => seal(cx, &key.to_string(), tokens),
            None => cx.replica.set(&Document::Person, &key.to_string(), &()),
        }
    }

    pub fn are_all_paused(&self) -> bool {
        self.pauses.contains_key(ALL)
    }

    pub fn is_paused(&self, agent: &Agent) -> bool {
        let (own, except) = pause_fields(agent.id);
        let is_excused =
            |all: &BTreeSet<_>| self.pauses.get(&except).is_some_and(|it| all.is_subset(it));
        self.pauses.contains_key(&own) || self.pauses.get(ALL).is_some_and(|all| !is_excused(all))
    }

    /// `None` is all.
    pub fn pause(cx: &mut Context, agent: Option<AgentId>) -> sync::Result<()> {
        let field = agent.map_or(ALL.into(), |agent| pause_fields(agent).0);
        let id: PauseId = cx.fresh_seed().0;
        cx.replica.set(&Document::Person, &field, &[id])
    }

    pub fn resume(&self, cx: &mut Context, agent: Option<AgentId>) -> sync::Result<()> {
        let own = agent.map(pause_fields);
        let ended = self.pauses.keys().filter(|it| own.as_ref().is_none_or(|(own, _)| own == *it));
        let excuse = own.as_ref().zip(self.pauses.get(ALL));
        let excuse = excuse.map(|((_, except), all)| (&**except, json!(all)));
        let ended = ended.map(|field| (&**field, json!([])));
        cx.replica.set_all(&Document::Person, ended.chain(excuse))
    }

    /// Writes them all into the document of a node that has left its mesh.
    pub fn carry_over(&self, cx: &mut Context) -> sync::Result<()> {
        for (field, cap) in &self.caps {
            cap.tokens.map_or(Ok(()), |tokens| seal(cx, field, tokens))?;
        }
        let pauses = self.pauses.iter().map(|(field, ids)| (&**field, json!(ids)));
        cx.replica.set_all(&Document::Person, pauses)
    }
}

fn pause_fields(agent: AgentId) -> (String, String) {
    (format!("{PAUSE}agent/{:x}", agent.0), format!("{PAUSE}except/{:x}", agent.0))
}

/// At a fixed width, or the length would give away the number of digits.
fn seal(cx: &mut Context, field: &str, tokens: u64) -> sync::Result<()> {
    let by = cx.me();
    let text = cx.replica.seal_text(&Party::Operator(by), &format!("{tokens:020}"))?;
    cx.replica.set(&Document::Person, field, &Sealed { by, text })
}
