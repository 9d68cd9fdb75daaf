//! The old host's side of a move. `hub/moves` has the rules.

use std::path::PathBuf;

use tabmesh_harness::Harness;
use tabmesh_protocol::{
    Code, Error, Remedy, Result, hint,
    reply::{Conversation, Done, Origin},
};
use tabmesh_sync::AgentId;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::{
    Repositories,
    cargo::{Cargo, Plan, Work},
    work::start_of,
};
use crate::{
    blocking::to_the_end,
    driver::{environment, exchange, handle::HubHandle, jsonl::Socket, project_file::ProjectFile},
    git::{self, Mark, Tree, clone, diff, history, snapshot},
    hub::code_job::{Belongings, Departing, MoveStep, Step},
    settings::Config,
    storage::unusable,
};

/// Tells the hub when the connection has ended, however it does.
struct Attempt(HubHandle, AgentId, u32);

impl Drop for Attempt {
    fn drop(&mut self) {
        let (hub, step) = (self.0.clone(), Step::Move(self.1, MoveStep::End(self.2)));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { hub.step::<Done>(step).await });
        }
    }
}

impl Repositories {
    pub(super) async fn depart(
        &self,
        stream: &mut BufReader<impl Socket>,
        job: Departing,
    ) -> Result<()> {
        let Departing { place, attempt, mut program, conversation, fresh, fetched } = job;
        let _attempt = Attempt(self.hub.clone(), place.agent, attempt);
        let harness = Harness::of(
            &Config::load(&self.home)?.harness,
            program.harness.as_deref(),
            &program.command,
        )?;
        let carrier = |conversation: &Option<Conversation>| {
            carrier(&place.name, harness.as_ref(), conversation.as_ref().filter(|_| !fresh))
        };
        carrier(&conversation)?;

        let (mut tree, mut origin, mut folder) = (None, None, place.folder.clone());
        if let Ok((_, below)) = git::split(&place.folder) {
            let opened = self.open(&place, &None).await?;
            program.setup =
                program
                    .setup
                    .or(ProjectFile::trusted_setup(&self.hub, &opened, &place.folder).await);
            // A clone that is made there must not take the agent's own commits for the project's.
            let head =
                history::branch_point(&opened, &opened.head, place.started.as_deref()).await?;
            origin = Some(Origin { head, branch: None, ..clone::origin(&opened).await? });
            (folder, tree) = (below, Some(opened));
        }
        exchange::send(stream, Plan { attempt, program, origin, folder }).await?;
        exchange::receive::<Done>(stream).await?;
        let scratch = self.transfers.scratch()?;
        if let Some(tree) = &tree {
            exchange::give(stream, tree, &scratch, std::slice::from_ref(&tree.head)).await?;
            exchange::receive::<Done>(stream).await?;
        }

        let mut belongings: Belongings = tokio::select! {
            stopped = self.hub.step(Step::Move(place.agent, MoveStep::Stop(attempt))) => stopped?,
            _ = stream.fill_buf() => return Err(exchange::cut("the move was called off")),
        };
        let mut notes = Vec::from_iter(fetched.iter().map(|path| {
            format!("code that it had fetched stays on its old host, in {}", path.display())
        }));
        let (root, files) = match carrier(&belongings.conversation)? {
            Some(harness) => conversation_files(harness, &mut belongings.conversation).await?,
            None => Default::default(),
        };
        belongings.conversation.take_if(|_| files.is_empty());
        let mut work = None;
        if let Some(tree) = &mut tree {
            *tree = tree.reopen().await?.writing_to(&scratch)?;
            tree.must_be_at_rest(true).await?;
            let staged = snapshot::staged(tree, &scratch).await?;
            let snapshot = snapshot::take_whole(tree, &scratch, None).await?.snapshot;
            let base =
                history::branch_point(tree, &snapshot.work, place.started.as_deref()).await?;
            if !snapshot.withheld.is_empty() {
                let names = diff::list(snapshot.withheld.iter());
                notes.push(format!(
                    "these are repositories or look like credentials, and stay in {}: {names}",
                    tree.top.display()
                ));
            }
            let (merging, start) = (tree.merging(), start_of(tree, &place));
            work = Some(Work { snapshot, staged, merging, base, start });
        }

        let tips = work.as_ref().map(|work| [work.snapshot.work.clone(), work.staged.clone()]);
        exchange::send(stream, Cargo { belongings, work, files: files.clone(), notes }).await?;
        let sent: Option<(Tree, [String; 2])> = tree.zip(tips);
        if let Some((tree, tips)) = &sent {
            exchange::give(stream, tree, &scratch, tips).await?;
        }
        for (path, length) in files.iter().map(|(path, length)| (root.join(path), *length)) {
            let file =
                tokio::fs::File::open(&path).await.map_err(|error| unusable(&path, error))?;
            if tokio::io::copy(&mut file.take(length), stream).await.map_err(exchange::cut)?
                != length
            {
                return Err(exchange::cut("its conversation has changed on the way"));
            }
        }
        exchange::receive::<Done>(stream).await?;

        let (hub, agent) = (self.hub.clone(), place.agent);
        let copy = sent.filter(|(tree, _)| self.is_own(tree));
        to_the_end(async move {
            hub.step::<Done>(Step::Move(agent, MoveStep::HandOver(attempt))).await?;
            // Without it the tree is only kept for longer than it need be.
            let _ = copy.map(|(tree, [work, _])| tree.mark(Mark::Copy, &work));
            Ok(())
        })
        .await?;
        exchange::send(stream, Done {}).await
    }
}

/// The harness that can take the conversation along, if there is one to take.
fn carrier<'a>(
    name: &str,
    harness: Option<&'a Harness>,
    conversation: Option<&Conversation>,
) -> Result<Option<&'a Harness>> {
    let Some(conversation) = conversation.filter(|it| !it.id.is_empty()) else { return Ok(None) };
    let why = match harness.filter(|harness| harness.name == conversation.harness) {
        Some(harness) if harness.can_move_conversations() => return Ok(Some(harness)),
        Some(_) => format!("tabmesh cannot carry those of {}", conversation.harness),
        None => format!(
            "{} was started by another program, and cannot be told to resume it",
            conversation.harness
        ),
    };
    let message = format!("{name} would lose its conversation: {why}");
    Err(Error::new(
        Code::Invalid,
        message,
        hint!("it has not been moved; {} moves it with all the rest", Remedy::retry("fresh")),
    ))
}

/// The harness's folder, and each file in it with its length. It completes the conversation's id.
async fn conversation_files(
    harness: &Harness,
    conversation: &mut Option<Conversation>,
) -> Result<(PathBuf, Vec<(PathBuf, u64)>)> {
    let Some(last) = conversation.take() else { return Ok(Default::default()) };
    let folder = match harness.conversations_around(&last) {
        Some(folder) => Some(folder),
        None => harness.conversations_folder(&environment::login().await?.variables),
    };
    let Some((folder, (found, paths))) =
        folder.and_then(|it| Some((it.clone(), harness.conversation_files(&it, last)?)))
    else {
        return Ok(Default::default());
    };
    *conversation = Some(found);
    let sized = paths.into_iter().map(|path| match folder.join(&path).metadata() {
        Ok(file) => Ok((path, file.len())),
        Err(error) => Err(unusable(&folder.join(path), error)),
    });
    Ok((folder.clone(), sized.collect::<Result<_>>()?))
}
