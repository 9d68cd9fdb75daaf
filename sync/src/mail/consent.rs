//! Another person's mail is gated until its agent's person has accepted them. While it is, it is in
//! none of that agent's lists, so nothing can hand it over by mistake, and it holds up no other.

use tabmesh_protocol::{MessageId, reply::Kind};

use super::{Access, Mail, Party, Stage, Stored, project::tally, query::select};
use crate::{AgentId, NodeId, Result, ViewChange, replica::Projection};

/// That pass about one question: that its debtor has stalled, exited or let it lie.
const NOTICES: usize = 4;

/// Gates one message or lets it through, as things now stand.
pub(super) fn review(views: &mut Projection, id: MessageId, to: &Party) -> Result<()> {
    let (mail, &Party::Agent(agent)) = (Mail(views.store), to) else { return Ok(()) };
    let Some(stored) = mail.get(id)? else { return Ok(()) };
    // Mail that was kept on leaving is judged like any other once this node is back in that mesh.
    let is_of_this_mesh = !stored.is_local
        || views.roster.trust.is_known(stored.author)
            && views.roster.agents.get(agent).is_some_and(|it| it.is_proven);
    let is_gated = stored.stage < Stage::Unconfirmed
        && is_of_this_mesh
        && stored.access != Access::Retracted
        && views.roster.agents.get(agent).is_some()
        && !views.roster.reaches(stored.author, agent)
        && !is_awaited(mail, &stored)?;
    if is_gated != stored.is_gated {
        views.store.execute("UPDATE messages SET gated = ? WHERE id = ?", (is_gated, id.bits()))?;
        tally(views.store, &Stored { is_gated: false, ..stored }, if is_gated { -1 } else { 1 })?;
        views.changes.push(ViewChange::Gate(agent));
    }
    Ok(())
}

/// The same for all mail that waits, after a change in who is accepted or whose each agent is.
pub(crate) fn review_gates(views: &mut Projection) -> Result<()> {
    let sql = "SELECT id, recipient FROM messages INDEXED BY gated WHERE gated = 1
               UNION ALL SELECT id, recipient FROM messages INDEXED BY waking
                   WHERE kind < 5 AND stage < 4 AND settled = 0 AND gated = 0
               UNION ALL SELECT id, recipient FROM messages INDEXED BY fyis
                   WHERE kind = 5 AND stage < 4 AND gated = 0";
    let waiting = views.store.rows(sql, [], |row| <(u64, Party)>::try_from(row))?;
    waiting.iter().try_for_each(|(id, to)| review(views, MessageId::from_bits(*id), to))
}

/// A question lets its first answer through, and a few notices, but opens no lasting way in.
fn is_awaited(mail: Mail, stored: &Stored) -> Result<bool> {
    let Some(re) = stored.message.re.filter(|_| stored.is_answer) else { return Ok(false) };
    let is_notice = stored.message.kind == Kind::Notice;
    let sql = "SELECT count(*) FROM (SELECT 1 FROM messages INDEXED BY replies
               WHERE re = ? AND answers AND (kind = 4) = ? AND arrival < ? LIMIT ?)";
    let most = if is_notice { NOTICES } else { 1 };
    let earlier =
        mail.0.row(sql, (re.bits(), is_notice, stored.arrival, most), |row| row.get(0))?;
    let is_question = mail.get(re)?.is_some_and(|it| it.message.kind == Kind::Ask);
    Ok(is_question && earlier.unwrap_or(0usize) < most)
}

impl Mail<'_> {
    /// How many messages each node has written that are gated for an agent.
    pub fn gated(self, agent: AgentId) -> Result<Vec<(NodeId, u64)>> {
        let sql = "SELECT author, count(*) FROM messages INDEXED BY gated
                   WHERE gated = 1 AND recipient = ? GROUP BY author";
        self.0.rows(sql, [Party::Agent(agent)], |row| row.try_into())
    }

    /// The earliest of those.
    pub fn first_gated(self, agent: AgentId, author: NodeId) -> Result<Option<Stored>> {
        let sql = select!("INDEXED BY gated WHERE gated = 1 AND recipient = ? AND author = ?");
        self.0.row(sql, (Party::Agent(agent), author), Stored::read)
    }
}
