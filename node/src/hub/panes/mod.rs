//! The panes of each agent's tab. The hub keeps what is open where, and says who may do what.
//! What needs a panel's content is a [`Job`] for a driver, which may come back as a [`Change`].

mod board;
mod frame;
mod job;
mod panel;
mod review;
mod serve;
mod tree;

use std::sync::Arc;

use rand::RngExt;
use tabmesh_sync::{self as sync, AgentId, mail::Party};

pub use self::{
    board::{Board, no_pane},
    job::{Change, Edit, Job, Reader, Task},
    panel::{Command, Panel, Source},
    review::Note,
};
use super::{
    ClientId, Effect, Fault, Hub, Response, Result,
    caller::Caller,
    requests::{Outcome, done},
};

fn key(agent: AgentId) -> String {
    format!("panes/{:x}", agent.0)
}

impl Hub {
    pub(super) fn change_panes(&mut self, client: ClientId, change: Change) -> sync::Result<()> {
        let Change { agent, reader, edit } = change;
        let outcome = self.on_board(agent, |hub, board| match edit {
            Edit::Open(call) => Ok(job(agent, reader, Task::Layout(Some(board.open(&call)?)))),
            Edit::Highlight(pane, lines) => {
                let panel = board.panels.get_mut(&pane).ok_or_else(|| no_pane(pane))?;
                panel.pointed += u32::from(!lines.is_empty());
                panel.highlight = lines;
                Ok(job(agent, reader, Task::Layout(None)))
            }
            Edit::Comment { mut comment, anchor, on_disk } => {
                let author = reader.0.first().copied().unwrap_or(hub.replica.me());
                comment.author = hub.label(&Party::Operator(author));
                let nonce = hub.rng.random();
                Ok(board.add_note(Note { comment, author, anchor, on_disk, nonce })?.into())
            }
            Edit::Sent(comments) => {
                board.mark_sent(&reader, &comments);
                done()
            }
        });
        match outcome {
            Ok(Outcome::Done(response)) => self.respond(client, response),
            Ok(_) => unreachable!("no edit waits"),
            Err(Fault::Refused(error)) => self.respond(client, Response::Reply(Err(error))),
            Err(Fault::Store(error)) => return Err(error),
        }
        Ok(())
    }

    /// Keeps what `act` does to the board, unless it fails.
    fn on_board(
        &mut self,
        agent: AgentId,
        act: impl FnOnce(&mut Self, &mut Board) -> Result<Outcome>,
    ) -> Result<Outcome> {
        if let Some(outage) = &self.outage {
            return Err(outage.refusal().into());
        }
        let kept: Board = self.store().local(&key(agent))?.unwrap_or_default();
        let mut board = Board { folder: self.folder_of(agent)?, ..kept.clone() };
        let outcome = act(self, &mut board)?;
        if board != kept {
            self.keep_board(agent, board)?;
        }
        Ok(outcome)
    }

    fn keep_board(&mut self, agent: AgentId, board: Board) -> sync::Result<()> {
        self.store().set_local(&key(agent), &board)?;
        self.effects.push(Effect::Board(agent, Arc::new(board)));
        Ok(())
    }

    /// The caller's own machine comes first.
    fn reader(&self, caller: &Caller) -> Reader {
        let own = Party::Operator(caller.via.unwrap_or(self.replica.me()));
        let machines = [own.clone()].into_iter().chain(self.aliases(&own));
        let nodes = machines.filter_map(|party| match party {
            Party::Operator(node) if !caller.is_agent => Some(node),
            _ => None,
        });
        Reader(nodes.collect())
    }

    pub(super) fn recall_boards(&mut self) -> sync::Result<()> {
        for agent in self.replica.agents().current().filter(|it| it.host == self.replica.me()) {
            let board = self.replica.store().local(&key(agent.id))?;
            self.effects.extend(board.map(|board| Effect::Board(agent.id, board)));
        }
        Ok(())
    }

    /// Closes the panels of an agent that has moved or been forgotten, since no request could.
    pub(super) fn tend_board(&mut self, id: AgentId) -> sync::Result<()> {
        let agent = self.replica.agents().get(id);
        if agent.is_some_and(|agent| agent.is_forgotten() || agent.host != self.replica.me())
            && let Some(mut board) = self.store().local::<Board>(&key(id))?
            && !board.panels.is_empty()
        {
            board.close_all();
            self.keep_board(id, board)?;
        }
        Ok(())
    }
}

fn job(agent: AgentId, reader: Reader, task: Task) -> Outcome {
    Outcome::Done(Response::Panes(Box::new(Job { agent, reader, task })))
}
