//! When an agent leaves this node, its panels close and its comments follow it.

use serde_json::json;
use tabmesh_sync::{self as sync, AgentId, Local, NodeId, roster::Agent};

use super::{BOARD, has_left, save};
use crate::hub::{context::Context, peers::Peers, wire::Frame};

/// The hash of the comments that each earlier host of an agent last gave, so that a repeat brings
/// back none that has been removed since.
const ADOPTED: Local<[u8; 32]> = Local::new("comments");

/// Closes the panels of an agent that has moved or been forgotten, since no request could. Its
/// comments are offered to its new host, until that has stored them.
pub fn refresh(cx: &mut Context, peers: &Peers, agent: &Agent) -> sync::Result<()> {
    if !has_left(cx, agent.id) {
        return Ok(());
    }
    let Some(mut board) = BOARD.of_agent(agent.id).get(cx.store())? else { return Ok(()) };
    if !board.notes.is_empty()
        && !agent.is_forgotten()
        && peers.is_linked(agent.host)
        && cx.replica.roster().is_own(agent.host)
    {
        cx.send(agent.host, &Frame::Comments(agent.id, json!(board.notes).to_string()));
    }
    if !board.has_left || !board.panels.is_empty() {
        board.close_all();
        board.has_left = true;
        save(cx, agent.id, board)?;
    }
    Ok(())
}

/// Comments that come before this node knows the agent for its own are offered again.
pub fn handle_comments(
    cx: &mut Context,
    peer: NodeId,
    agent: AgentId,
    json: &str,
) -> sync::Result<()> {
    // They go out in their authors' names, and an agent moves only among one person's machines.
    if has_left(cx, agent) || !cx.replica.roster().is_own(peer) {
        return Ok(());
    }
    let Ok(notes) = serde_json::from_str(json) else { return Ok(()) };
    let (last, hash) = (ADOPTED.of_agent(agent).of(peer), blake3::hash(json.as_bytes()).into());
    if last.get(cx.store())? != Some(hash) {
        let mut board = BOARD.of_agent(agent).get_or_default(cx.store())?;
        board.adopt_notes(notes);
        save(cx, agent, board)?;
        last.set(cx.store(), &hash)?;
    }
    cx.send(peer, &Frame::CommentsStored(agent, hash));
    Ok(())
}

pub fn handle_comments_stored(
    cx: &mut Context,
    peer: NodeId,
    agent: AgentId,
    hash: [u8; 32],
) -> sync::Result<()> {
    if cx.replica.agents().get(agent).is_some_and(|agent| agent.host == peer)
        && let Some(mut board) = BOARD.of_agent(agent).get(cx.store())?
        && blake3::hash(json!(board.notes).to_string().as_bytes()) == hash
    {
        board.notes.clear();
        save(cx, agent, board)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use tabmesh_protocol::reply::Comment;

    use super::*;
    use crate::hub::{board::Reader, panes::change_board, tabs, testing::*};

    fn note(author: NodeId, id: u32, nonce: u64, text: &str) -> serde_json::Value {
        let comment = Comment { id, text: text.into(), ..Comment::default() };
        let anchor = json!({ "lines": [], "around": [null, null] });
        json!({ "comment": comment, "author": author, "anchor": anchor, "on_disk": false, "nonce": nonce })
    }

    #[test]
    fn comments_are_adopted_once_and_only_from_the_same_person() {
        let mut cx = context();
        let (own, stranger) = (cx.me(), add_member(&mut cx, "stranger"));
        let mut tabs = tabs::Tabs::load(&cx).unwrap();
        let agent = start_agent(&mut cx, &mut tabs, &run("coder")).1.id;
        let give = |cx: &mut Context, peer, note| {
            handle_comments(cx, peer, agent, &json!([note]).to_string()).unwrap();
            let notes = BOARD.of_agent(agent).get_or_default(cx.store()).unwrap().notes;
            Vec::from_iter(notes.iter().map(|it| format!("{} {}", it.comment.id, it.comment.text)))
        };
        assert!(give(&mut cx, stranger, note(own, 1, 7, "forged")).is_empty());
        assert_eq!(give(&mut cx, own, note(own, 1, 7, "one")), ["1 one"]);
        assert_eq!(give(&mut cx, own, note(own, 1, 7, "stale")), ["1 one"]);
        assert_eq!(give(&mut cx, own, note(own, 1, 8, "two")), ["1 one", "2 two"]);

        change_board(&mut cx, agent, |_, board| board.edit_note(&Reader(vec![own]), 2, ""))
            .unwrap();
        assert_eq!(give(&mut cx, own, note(own, 1, 8, "two")), ["1 one"]);
    }
}
