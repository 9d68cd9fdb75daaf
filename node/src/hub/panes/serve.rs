//! The requests about panes: where each is served, who may make it, and what it does.

use tabmesh_protocol::{
    Code, Request, limits,
    request::{self, Panes},
};
use tabmesh_sync::{AgentId, mail::Party};

use super::{Board, Source, Task, board, frame, job};
use crate::{
    hub::{
        Hub, Result,
        caller::Caller,
        given, refuse,
        requests::{Outcome, done},
    },
    panel::Lines,
};

impl Hub {
    pub(in crate::hub) fn serve_panes(
        &mut self,
        caller: &Caller,
        request: &Panes,
    ) -> Result<Outcome> {
        self.must_be_allowed(caller, request)?;
        let mut request = request.clone();
        let agent = match (request.agent(), caller.agent()) {
            (Some(name), _) => self.find_agent(name)?,
            (None, Some(own)) => self.find_agent(&self.label(&Party::Agent(own)))?,
            (None, None) => {
                return refuse(Code::Usage, "this is no agent's tab", "name one with `--tab`");
            }
        };
        *request.agent() = Some(agent.label.clone());
        let (agent, host) = (agent.id, agent.host);
        if host != self.replica.me() && !matches!(request, Panes::ReviewSubmit(_)) {
            if let Panes::Open(request::Open { caller_cwd, .. })
            | Panes::FrameSave(request::FrameSave { caller_cwd, .. })
            | Panes::FrameLoad(request::FrameLoad { caller_cwd, .. }) = &mut request
            {
                *caller_cwd = None;
            }
            return self.forward(caller, host, Request::Panes(request), None);
        }
        self.on_board(agent, |hub, board| hub.act(caller, agent, board, request))
    }

    fn must_be_allowed(&self, caller: &Caller, request: &Panes) -> Result<()> {
        let may_run = |within: &Option<_>| {
            // The command would run outside the harness's sandbox, and nobody would be asked.
            if caller.is_agent || within.is_some() {
                let hint = "run it yourself, and give its output to `update`";
                return refuse(Code::Denied, "only a person can have a panel run a command", hint);
            }
            Ok(())
        };
        match request {
            Panes::Open(call) if call.command.is_some() => may_run(&call.within),
            Panes::FrameLoad(call) => {
                if frame::requests(call)?.iter().all(|(_, open)| open.command.is_none()) {
                    return Ok(());
                }
                may_run(&call.within)?;
                // A frame from another node was trusted there, where the file is.
                if caller.via.is_none() && !self.is_trusted(&call.path, &call.contents)? {
                    let path = call.path.display();
                    let hint = format!("read it, and then run `tabmesh trust {path}`");
                    return refuse(Code::Denied, format!("{path} holds commands"), hint);
                }
                Ok(())
            }
            Panes::Rows(_) | Panes::Find(_) => caller.must_be_a_person("read through a panel"),
            Panes::ReviewSubmit(_) if caller.via.is_some() => {
                refuse(Code::Denied, "a review is sent by its author's node", "submit it there")
            }
            Panes::CommentAdd(_)
            | Panes::CommentEdit(_)
            | Panes::ReviewSubmit(_)
            | Panes::ReviewDraft(_)
            | Panes::ReviewSent(_) => caller.must_be_a_person("write a review"),
            _ => Ok(()),
        }
    }

    fn act(
        &mut self,
        caller: &Caller,
        agent: AgentId,
        board: &mut Board,
        request: Panes,
    ) -> Result<Outcome> {
        let reader = self.reader(caller);
        let task = match request {
            Panes::Open(call) => {
                let mut tried = board.clone();
                let pane = tried.open(&call)?;
                Task::Try(tried.into(), pane, call.into())
            }
            Panes::Close(call) => {
                board.close(board.panel(&call.pane)?);
                Task::Layout(None)
            }
            Panes::Focus(call) => {
                board.focus = board.pane(&call.pane)?;
                Task::Layout(None)
            }
            Panes::Resize(call) => {
                let pane = board.pane(&call.pane)?;
                board.tree.resize(pane, board::percent(call.ratio)?);
                Task::Layout(None)
            }
            Panes::Layout(_) => Task::Layout(None),
            Panes::FollowLayout(call) => {
                board.size = call.size.unwrap_or(board.size);
                Task::Follow(call.size)
            }
            Panes::Rows(call) => Task::Rows(board.panel(&call.pane)?, call),
            Panes::Find(call) => Task::Find(board.panel(&call.pane)?, call),
            Panes::Highlight(call) => {
                let lines = call.lines.as_deref().map(Lines::list).transpose()?;
                Task::Highlight(board.panel(&call.pane)?, lines.unwrap_or_default())
            }
            Panes::Update(call) => {
                let pane = board.panel(&call.pane)?;
                if board.panels[&pane].source != Source::Fed {
                    let hint = "`tabmesh open -` opens one that takes updates";
                    return refuse(Code::Invalid, format!("pane {pane} has its own source"), hint);
                }
                if call.text.len() > limits::BODY {
                    let hint = "write it to a file, and open that";
                    return refuse(Code::TooLarge, "an update holds at most 1 MiB", hint);
                }
                Task::Update(pane, call)
            }
            Panes::FrameSave(call) => {
                return Ok(board.frame(call.caller_cwd.as_ref().unwrap_or(&board.folder)).into());
            }
            Panes::FrameLoad(call) => {
                board.load(&call)?;
                Task::Layout(None)
            }
            Panes::CommentAdd(call) => {
                let text = given::prose("comment", &call.text)?;
                Task::Quote(board.panel(&call.pane)?, call.lines.parse()?, text)
            }
            Panes::CommentEdit(call) => {
                return board.edit_note(&reader, call.id, &call.text).and(done());
            }
            Panes::CommentAnswer(call) => {
                return self.answer_comment(caller, board, &call).and(done());
            }
            Panes::Comments(_) => Task::Comments,
            Panes::ReviewSubmit(call) => Task::Submit(call),
            Panes::ReviewDraft(call) => Task::Draft(given::prose("summary", &call.text)?),
            Panes::ReviewSent(call) => Task::Sent(call.comments),
        };
        Ok(job(agent, reader, task))
    }
}
