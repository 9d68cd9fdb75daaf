//! Claims, tasks and the store, and the views built from them.

mod claims;
mod dispatch;
mod entry;
mod graph;
mod resource;
pub(crate) mod tasks;
mod values;
mod verdicts;

pub use claims::{Claim, ClaimState, Claims};
pub use dispatch::{Dispatch, Setback, SetbackCause};
pub use entry::{ArbiterTerm, Bid, ClaimField, ClaimId, Ending, Entry, Finish, Write, WriteId};
pub use resource::Resource;
pub use tasks::{About, Outcome, Task, Tasks};
pub use values::{Value, Values};
pub(crate) use verdicts::{doubted_claims, live_claims, project_claim};

use crate::{
    Result,
    replica::{Projection, Source},
};

pub(crate) fn project(to: &mut Projection, source: &Source, entry: Entry) -> Result<()> {
    let Source { author, clock, is_trusted, .. } = *source;
    let has_right = match &entry {
        Entry::Term { mesh, .. } | Entry::Spent { mesh, .. } if *mesh != to.roster.founder => {
            return Ok(());
        }
        Entry::Term { .. } | Entry::Spent { .. } => verdicts::may_judge(to, author)?,
        Entry::Finish { finish, .. } => to.roster.speaks_for(author, &finish.by),
        Entry::Reopen { .. } | Entry::Write(_) => true,
    };
    match entry {
        _ if !has_right && !is_trusted => to.park(source, None, true),
        Entry::Term { term, .. } => verdicts::term(to, term),
        Entry::Spent { fence, .. } => verdicts::spend(to, fence),
        Entry::Finish { task, round, finish } => {
            tasks::finish(to, task, round, (clock, author), Some(finish))
        }
        Entry::Reopen { task, round } => tasks::finish(to, task, round, (clock, author), None),
        Entry::Write(write) => values::write(to, clock, write),
    }
}
