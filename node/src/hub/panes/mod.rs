//! The panes of each agent's tab. This part keeps what is open where, and says who may do what.
//! What needs a panel's content is a [`Job`] for a driver, which may come back as a [`Change`].

mod handover;

use std::sync::Arc;

use rand::RngExt;
use tabmesh_protocol::{
    Code, Request, limits,
    reply::Done,
    request::{self, CommentAnswer, Panes},
};
use tabmesh_sync::{self as sync, AgentId, Local, mail::Party, roster::Agent};

pub use self::handover::{handle_comments, handle_comments_stored, refresh};
use super::{
    board::{self, Board, Change, Edit, Job, Note, Reader, Source, Target, Task, no_pane},
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    idempotency::{Answer, Key},
    io::{Effect, Response},
    mail::Mail,
    outcome::{Outcome, done},
    plugins::Plugins,
    presence::View,
    project, tabs, validate,
};
use crate::panel::Lines;

const BOARD: Local<Board> = Local::new("panes");

pub fn serve(
    cx: &mut Context,
    agents: View,
    plugins: &Plugins,
    caller: &Caller,
    request: &Panes,
) -> Result<Outcome> {
    must_be_allowed(cx, caller, request)?;
    let mut request = request.clone();
    let name = request.agent().clone().or(caller.agent().map(|_| cx.names().label(&caller.party)));
    let Some(name) = name else {
        return refuse(Code::Usage, "this is no agent's tab", "name one with `--tab`");
    };
    let &Agent { id, host, ref label, .. } = cx.names().find_agent(&name)?;
    *request.agent() = Some(label.clone());
    if let Panes::Open(request::Open { view: Some(view), title, .. }) = &mut request
        && host == cx.me()
    {
        match plugins.await_host(cx)? {
            // It would wait for itself.
            Some(_) if caller.host.is_some() => {}
            Some(retry) => return Ok(retry),
            None => {
                let offered = plugins.find_panel(view)?;
                *title = title.take().or(Some(offered.title.clone()).filter(|it| !it.is_empty()));
            }
        }
    }
    if host == cx.me() || matches!(request, Panes::ReviewSubmit(_)) {
        return change_board(cx, id, |cx, board| act(cx, agents, caller, id, board, request));
    }
    if let Panes::Open(request::Open { caller_cwd, .. })
    | Panes::FrameSave(request::FrameSave { caller_cwd, .. })
    | Panes::FrameLoad(request::FrameLoad { caller_cwd, .. }) = &mut request
    {
        *caller_cwd = None;
    }
    agents.parts.peers.forward(cx, caller, host, Request::Panes(request), None)
}

/// Goes on with a request whose [`Job`] is done.
pub fn handle_change(cx: &mut Context, change: Change) -> Result<Response> {
    let Change { agent, reader, key, edit } = change;
    // Another try of the same request may have got here first.
    if let Some(key) = &key
        && let Some(Answer::Reply(reply)) = key.recall(cx.store())?
    {
        return Ok(Response::ok(reply));
    }
    let next = |task| job(agent, reader.clone(), key.clone(), task);
    let response = change_board(cx, agent, |cx, board| match edit {
        Edit::Open(call, _)
            if let Some(pane) = call.view.as_ref().and_then(|view| board.showing(view)) =>
        {
            Ok(next(Task::Opened(pane)))
        }
        Edit::Open(call, opened) => {
            let mut tried = board.clone();
            let pane = tried.open(&call)?;
            // Another pane was opened meanwhile, so this reply is out of date.
            if pane != opened.pane {
                return Ok(next(Task::Try(tried.into(), pane, call)));
            }
            *board = tried;
            Ok(Response::ok(opened))
        }
        Edit::Highlight(pane, lines) => {
            let panel = board.panels.get_mut(&pane).ok_or_else(|| no_pane(pane))?;
            panel.pointed += u32::from(!lines.is_empty());
            panel.highlight = lines;
            Ok(next(Task::Layout))
        }
        Edit::Comment { mut comment, anchor, on_disk } => {
            let author = reader.0.first().copied().unwrap_or(cx.me());
            comment.author = cx.names().label(&Party::Operator(author));
            let note = Note { comment, author, anchor, on_disk, nonce: cx.rng.random(), moves: 0 };
            Ok(Response::ok(board.add_note(note)?))
        }
        Edit::Sent(comments) => {
            board.mark_sent(&reader, &comments);
            Ok(Response::ok(Done {}))
        }
        Edit::Replied(reply) => Ok(Response::ok(reply)),
    })?;
    if let Some((key, answer)) = key.zip(response.answer()) {
        key.keep(cx.store(), answer)?;
    }
    Ok(response)
}

/// Gives the driver the panes that the node's last run left open.
pub fn resume(cx: &mut Context) -> sync::Result<()> {
    let own = cx.replica.agents().current().filter(|agent| agent.host == cx.me());
    for agent in Vec::from_iter(own.map(|agent| agent.id)) {
        if let Some(board) = BOARD.of_agent(agent).get(cx.store())? {
            cx.effect(Effect::Board(agent, Arc::new(board)));
        }
    }
    Ok(())
}

fn has_left(cx: &Context, agent: AgentId) -> bool {
    cx.replica.agents().get(agent).is_none_or(|it| it.is_forgotten() || it.host != cx.me())
}

fn must_be_allowed(cx: &Context, caller: &Caller, request: &Panes) -> Result<()> {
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
            if board::frame_requests(call)?.iter().all(|(_, open)| open.command.is_none()) {
                return Ok(());
            }
            may_run(&call.within)?;
            // A frame from another node was trusted there, where the file is.
            if caller.via.is_none() && !project::is_trusted(cx, &call.path, &call.contents)? {
                let path = call.path.display();
                let hint = format!("read it, and then run `tabmesh trust {path}`");
                return refuse(Code::Denied, format!("{path} holds commands"), hint);
            }
            Ok(())
        }
        Panes::ReviewSubmit(_) if caller.via.is_some() => {
            refuse(Code::Denied, "a review is sent by its author's node", "submit it there")
        }
        _ => Ok(()),
    }
}

fn act(
    cx: &mut Context,
    agents: View,
    caller: &Caller,
    agent: AgentId,
    board: &mut Board,
    request: Panes,
) -> Result<Outcome> {
    let reader = reader(cx, caller);
    let task = match request {
        Panes::Open(call)
            if let Some(pane) = call.view.as_ref().and_then(|view| board.showing(view)) =>
        {
            Task::Opened(pane)
        }
        Panes::Open(call) => {
            let mut tried = board.clone();
            let pane = tried.open(&call)?;
            Task::Try(tried.into(), pane, call.into())
        }
        Panes::Close(call) => {
            board.close(board.panel(&call.pane)?);
            Task::Layout
        }
        Panes::Focus(call) => {
            board.focus = board.pane(&call.pane)?;
            Task::Layout
        }
        Panes::Resize(call) => {
            board.resize(board.pane(&call.pane)?, call.ratio)?;
            Task::Layout
        }
        Panes::Layout(_) => Task::Layout,
        Panes::FollowLayout(call) => {
            board.size = call.size.unwrap_or(board.size);
            Task::Follow(call.size)
        }
        Panes::Rows(call) => {
            let pane = board.panel(&call.pane)?;
            match board.panels[&pane].view() {
                Some(view) => Task::Render(pane, view.into(), call),
                None => Task::Rows(pane, call),
            }
        }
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
            Task::Layout
        }
        Panes::CommentAdd(call) => {
            let text = validate::prose("comment", &call.text)?;
            let target = match call.selection {
                Some(selection) => Target::Rows(selection),
                None => Target::Lines(call.lines.parse()?),
            };
            Task::Quote(board.panel(&call.pane)?, target, text)
        }
        Panes::CommentEdit(call) => {
            return board.edit_note(&reader, call.id, &call.text).and(done());
        }
        Panes::CommentAnswer(call) => {
            return answer_comment(cx, agents, caller, board, &call).and(done());
        }
        Panes::Comments(_) => Task::Comments,
        Panes::ReviewSubmit(call) => Task::Submit(call),
        Panes::ReviewDraft(call) => Task::Draft(validate::prose("summary", &call.text)?),
        Panes::ReviewSent(call) => Task::Sent(call.comments),
    };
    Ok(Outcome::Done(job(agent, reader, caller.key.clone(), task)))
}

fn answer_comment(
    cx: &mut Context,
    agents: View,
    caller: &Caller,
    board: &mut Board,
    CommentAnswer { id, text, .. }: &CommentAnswer,
) -> Result<()> {
    let text = validate::prose("answer", text)?;
    validate::body(&text)?;
    let Note { comment, author, .. } =
        board.answer_note(*id, cx.names().label(&caller.party), text.clone())?;
    // A node can speak for no other's person, and one that has left cannot be told.
    let can_tell = caller.via.is_none() && cx.replica.members().contains(author);
    if can_tell && !cx.names().is_same(&caller.party, &Party::Operator(author)) {
        let notice = request::Send {
            to: format!("operator@{}", cx.names().node(author)),
            text: format!("On comment {id}, {}:{}: {text}", comment.place.path, comment.place.line),
            fyi: true,
            ..Default::default()
        };
        Mail::new(cx, agents).send(caller, &notice)?;
    }
    Ok(())
}

/// Keeps what `act` does to the board, unless it fails.
fn change_board<T>(
    cx: &mut Context,
    agent: AgentId,
    act: impl FnOnce(&mut Context, &mut Board) -> Result<T>,
) -> Result<T> {
    if let Some(outage) = &cx.outage {
        return Err(outage.clone().into());
    }
    let kept = BOARD.of_agent(agent).get_or_default(cx.store())?;
    let mut board = kept.clone();
    board.folder = tabs::folder_of(cx, agent)?;
    board.has_left = has_left(cx, agent);
    let outcome = act(cx, &mut board)?;
    if board != kept {
        // A job may end after its agent has gone, and what it has made must follow.
        if board.has_left {
            cx.mark_dirty(agent);
        }
        save(cx, agent, board)?;
    }
    Ok(outcome)
}

fn save(cx: &mut Context, agent: AgentId, board: Board) -> sync::Result<()> {
    BOARD.of_agent(agent).set(cx.store(), &board)?;
    cx.effect(Effect::Board(agent, Arc::new(board)));
    Ok(())
}

/// The caller's own machine comes first.
fn reader(cx: &Context, caller: &Caller) -> Reader {
    let own = caller.via.unwrap_or(cx.me());
    Reader([own].into_iter().chain(cx.names().machines(own)).filter(|_| !caller.is_agent).collect())
}

fn job(agent: AgentId, reader: Reader, key: Option<Key>, task: Task) -> Response {
    Response::Panes(Box::new(Job { agent, reader, key, task }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn only_a_person_has_a_panel_run_a_command() {
        let cx = context();
        let open =
            Panes::Open(request::Open { command: Some("make".into()), ..Default::default() });
        must_be_allowed(&cx, &operator(&cx), &open).unwrap();
        let agent = Caller { is_agent: true, ..operator(&cx) };
        assert_eq!(refusal(must_be_allowed(&cx, &agent, &open)), Code::Denied);
        must_be_allowed(&cx, &agent, &Panes::Open(Default::default())).unwrap();
    }
}
