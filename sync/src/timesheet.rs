//! Where the time of a person's agents has gone. Marks travel sealed, in the reports of `usage`.

use minicbor::{Decode, Encode};
use rusqlite::Row;
use tabmesh_protocol::reply::Doing;

use crate::{AgentId, NodeId, Replica, Result, Store, mail::Party, roster::Term, store::fits};

/// Each is stored as its place here.
const CODES: [Doing; 10] = [
    Doing::Unknown,
    Doing::Stopped,
    Doing::Idle,
    Doing::Working,
    Doing::AwaitsYou,
    Doing::AwaitsAnswer,
    Doing::UsageLimit,
    Doing::Budget,
    Doing::Paused,
    Doing::Failing,
];

/// What an agent does from a wall time on, until its next mark.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub struct Mark {
    #[n(0)]
    pub at: u64,
    #[n(1)]
    pub agent: AgentId,
    /// A host that has lost the agent may not know it yet.
    #[n(2)]
    pub term: Term,
    #[n(3)]
    code: u8,
    /// Whose answer it awaits.
    #[n(4)]
    pub on: Option<Party>,
}

impl Mark {
    pub fn new(at: u64, agent: AgentId, term: Term, doing: Doing, on: Option<Party>) -> Self {
        let code = (0..).zip(CODES).find(|(_, it)| *it == doing).map_or(0, |(code, _)| code);
        Self { at, agent, term, code, on }
    }

    pub fn at_time(&self, at: u64) -> Self {
        Self { at, ..self.clone() }
    }

    pub fn doing(&self) -> Doing {
        CODES.get(usize::from(self.code)).copied().unwrap_or(Doing::Unknown)
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            at: row.get("at")?,
            agent: AgentId(row.get::<_, i64>("agent")?.cast_unsigned()),
            term: Term(row.get("term")?),
            code: row.get("code")?,
            on: row.get("awaited")?,
        })
    }
}

pub(crate) fn project(store: &Store, author: NodeId, marks: Vec<Mark>) -> Result<()> {
    for Mark { at, agent, term, code, on } in marks {
        if fits([at, term.0]) {
            let row = (agent.0.cast_signed(), at, author, term.0, code, on);
            store.execute("INSERT INTO timesheet VALUES (?, ?, ?, ?, ?, ?)", row)?;
        }
    }
    Ok(())
}

/// The marks of this person's machines.
#[derive(Clone, Copy)]
pub struct Timesheet<'a>(&'a Replica);

impl Replica {
    pub fn timesheet(&self) -> Timesheet<'_> {
        Timesheet(self)
    }
}

impl Timesheet<'_> {
    /// An agent's marks from `since` on, after the last one before that. Oldest first.
    pub fn since(self, agent: AgentId, since: u64) -> Result<Vec<Mark>> {
        let sql = "SELECT * FROM timesheet INDEXED BY timeline WHERE agent = ?
                   ORDER BY at DESC, rowid DESC";
        let mut marks = Vec::<Mark>::new();
        self.0.store().scan(sql, [agent.0.cast_signed()], |row| {
            if self.0.roster().is_own(row.get("author")?) {
                marks.push(Mark::read(row)?);
            }
            Ok(marks.last().is_none_or(|mark| mark.at >= since))
        })?;
        marks.reverse();
        Ok(marks)
    }
}
