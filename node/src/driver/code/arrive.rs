//! The new host's side of a move. `hub/moves` has the rules.

use std::{
    fs,
    os::unix::fs::DirBuilderExt,
    path::{Component, Path, PathBuf},
};

use tabmesh_harness::Harness;
use tabmesh_protocol::{
    Code, Error, Remedy, Result, hint,
    reply::{Done, Launched},
    request::Depart,
};
use tokio::io::{AsyncReadExt, BufReader};

use super::{
    Repositories,
    cargo::{Cargo, Plan, Work},
};
use crate::{
    blocking::to_the_end,
    driver::{
        environment::{self, Variables},
        exchange,
        jsonl::Socket,
    },
    git::{Mark, Tree, diff, history, outside, snapshot, worktree},
    hub::code_job::{Arrival, Arriving, MoveStep, Program, Step},
    settings::Config,
    storage::unusable,
};

impl Repositories {
    pub(super) async fn arrive(&self, job: Arriving) -> Result<Launched> {
        let call = Depart { agent: job.agent.0.to_string(), fresh: job.fresh };
        let stream = &mut exchange::open(&self.peers, job.from, call).await?;
        let unmoved = |error: Error| match error.code {
            Code::Unreachable => Error {
                hint: "it has not moved, and runs on where it was; try again".into(),
                ..error
            },
            _ => error,
        };
        let (arrival, mut notes) = self.take_in(stream, &job).await.map_err(unmoved)?;
        let step = |step| Step::Move(job.agent, step);
        self.hub.step::<Done>(step(MoveStep::Expect(Box::new(arrival), job.env.clone()))).await?;
        let answer = async {
            exchange::send(stream, Done {}).await?;
            exchange::receive::<Done>(stream).await
        };
        // Without an answer, only the agent's document can say what the old host has decided.
        answer.await.or_else(|error| {
            if error.code == Code::Unreachable { Ok(Done {}) } else { Err(error) }
        })?;
        let launched = self.hub.step::<Launched>(step(MoveStep::AwaitStart)).await?;
        notes.extend(
            self.hub.step::<Done>(step(MoveStep::AwaitClaims)).await.err().map(|late| late.message),
        );
        Ok(Launched { notes: [launched.notes.clone(), notes].concat(), ..launched })
    }

    /// Puts all of the agent on disk. Also returns what its person should know.
    async fn take_in(
        &self,
        stream: &mut BufReader<impl Socket>,
        job: &Arriving,
    ) -> Result<(Arrival, Vec<String>)> {
        let Plan { attempt, program, origin, folder } = exchange::receive(stream).await?;
        let env = match &job.env {
            Some(env) => env.clone(),
            None => environment::login().await?.variables,
        };
        let harness = Harness::of(
            &Config::load(&self.home)?.harness,
            program.harness.as_deref(),
            &program.command,
        )?;
        must_be_installed(&program, harness.as_ref(), &env)?;
        exchange::send(stream, Done {}).await?;

        // The bulk of it comes while the agent still runs.
        let mut site = None;
        if let Some(origin) = &origin {
            let (clone, receiver) = self.take_clone(stream, job.from, origin, &job.clones).await?;
            let source = Tree::around(&clone, Some(&env)).await?;
            let tree = match worktree::find(&self.home, &source, &job.name).await? {
                Some(tree) => tree,
                None => {
                    let tree =
                        worktree::make_detached(&self.home, &source, &job.name, &origin.head)
                            .await?;
                    tree.mark(Mark::Copy, &origin.head).map(|()| tree)?
                }
            };
            tree.must_be_at_rest(true).await?;
            exchange::send(stream, Done {}).await?;
            site = Some((clone, receiver, tree));
        }

        let Cargo { mut belongings, work, files, mut notes } = exchange::receive(stream).await?;
        let (cwd, folder) = match site.zip(work) {
            Some(((clone, receiver, tree), work)) => {
                exchange::take(stream, &receiver).await?;
                outside::must_be_at_hand(&tree, &work.base, &work.snapshot.work).await?;
                let (own, name, scratch) =
                    (tree.top.join(&folder), job.name.clone(), self.transfers.scratch()?);
                notes.extend(
                    to_the_end(async move { put_in_place(&tree, &scratch, &name, &work).await })
                        .await?,
                );
                (clone.join(&folder), own)
            }
            None => {
                notes.push(format!(
                    "{} is in no git repository, so its files have not come along",
                    folder.display()
                ));
                let home = PathBuf::from(env.get("HOME").map_or("/", String::as_str));
                let folder = if folder.is_dir() { folder } else { home };
                notes.push(format!("{} works in {}", job.name, folder.display()));
                (folder.clone(), folder)
            }
        };
        if let Some((conversation, harness)) =
            belongings.conversation.as_mut().zip(harness.as_ref())
        {
            conversation.transcript =
                Some(take_conversation(stream, harness, &env, &conversation.id, &files).await?);
        }
        let [cwd, folder] = [cwd, folder].map(|path| PathBuf::from_iter(path.components()));
        Ok((
            Arrival { attempt, program, belongings, cwd, worktree: origin.is_some(), folder },
            notes,
        ))
    }
}

fn must_be_installed(program: &Program, harness: Option<&Harness>, env: &Variables) -> Result<()> {
    let named = program.command.first().filter(|word| !word.starts_with('-'));
    let Some(name) = named.or(harness.and_then(Harness::needed_program)) else { return Ok(()) };
    // One in the project comes with it.
    let is_in_project = name.contains('/') && Path::new(name).is_relative();
    let path = env.get("PATH").cloned().unwrap_or_default();
    if is_in_project || std::env::split_paths(&path).any(|folder| folder.join(name).is_file()) {
        return Ok(());
    }
    Err(Error::new(
        Code::NotFound,
        format!("{name} is not installed on that node"),
        "the agent has not been moved; install it there first",
    ))
}

/// Makes the tree, its index and its branch what they were on the old host. Whatever else they held is
/// kept on a branch of its own.
async fn put_in_place(
    tree: &Tree,
    scratch: &std::sync::Arc<tempfile::TempDir>,
    agent: &str,
    work: &Work,
) -> Result<Vec<String>> {
    let (git, new, mut notes) = (&tree.git, &work.snapshot, Vec::new());
    let old = snapshot::take(tree, scratch, None).await?;
    diff::must_not_replace_untracked(&tree.top, &diff::names(git, &old.files, &new.work).await?)?;
    let mut branch = new.branch.clone().unwrap_or_else(|| worktree::branch_of(agent));
    let tip_of = |branch: &str| format!("refs/heads/{branch}");
    let is_users = !branch.starts_with("tabmesh/") && tree.branch.as_ref() != Some(&branch);
    if is_users && git.succeeds(&[&"show-ref", &"--verify", &tip_of(&branch)]).await {
        branch = worktree::branch_of(agent);
    }

    let mut replaced = history::held(git, &[tip_of(&branch)]).await?;
    replaced.retain(|tip| *tip != tree.head);
    replaced.extend(
        (!tree.marks(Mark::Copy).contains(&old.snapshot.work)).then(|| old.snapshot.work.clone()),
    );
    let elsewhere =
        [vec![new.work.clone()], history::held(git, &tree.marks(Mark::Base)).await?].concat();
    for commit in replaced {
        if history::bases(git, &commit, &elsewhere).await != [&*commit] {
            let kept = format!("tabmesh/{agent}-kept-{commit:.8}");
            git.run(&[&"branch", &"--force", &kept, &commit]).await?;
            notes.push(format!(
                "other work that {agent} had on this node is kept on the branch {kept}"
            ));
        }
    }

    old.git.run(&[&"read-tree", &"-m", &"-u", &old.snapshot.work, &new.work]).await?;
    git.run(&[&"update-ref", &"--no-deref", &"HEAD", &new.head]).await?;
    // It fails if the user has that branch checked out.
    if !git.succeeds(&[&"branch", &"--force", &"--", &branch, &new.head]).await {
        branch = format!("tabmesh/{agent}-{:.8}", new.head);
        git.run(&[&"branch", &"--force", &branch, &new.head]).await?;
    }
    git.run(&[&"symbolic-ref", &"HEAD", &tip_of(&branch)]).await?;
    git.run(&[&"reset", &"--quiet"]).await?;
    git.run(&[&"reset", &"--quiet", &work.staged, &"--", &"."]).await?;
    work.merging.iter().try_for_each(|other| tree.begin_merge(other))?;
    work.start.iter().try_for_each(|start| tree.mark(Mark::Start, start))?;
    tree.mark(Mark::Base, &work.base)?;
    tree.mark(Mark::Copy, &new.work)?;
    notes.extend(
        new.branch
            .as_ref()
            .filter(|&it| *it != branch)
            .map(|it| format!("{it} is taken here, so its branch is {branch}")),
    );
    Ok(notes)
}

/// Returns where the transcript is.
async fn take_conversation(
    stream: &mut BufReader<impl Socket>,
    harness: &Harness,
    env: &Variables,
    id: &str,
    files: &[(PathBuf, u64)],
) -> Result<PathBuf> {
    let is_plain =
        |(path, _): &(PathBuf, u64)| path.components().all(|it| matches!(it, Component::Normal(_)));
    let Some((folder, (transcript, _))) =
        harness.conversations_folder(env).zip(files.first()).filter(|_| files.iter().all(is_plain))
    else {
        let message =
            format!("that node does not know where {} keeps its conversations", harness.name);
        return Err(Error::new(
            Code::Invalid,
            message,
            hint!("describe the harness alike on both, or give {}", Remedy::retry("fresh")),
        ));
    };
    let failed = |error| unusable(&folder, error);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(failed)?;
    let mut drafts = Vec::new();
    for (path, length) in files {
        let (file, draft) = tempfile::NamedTempFile::new_in(&folder).map_err(failed)?.into_parts();
        let mut file = tokio::fs::File::from_std(file);
        if tokio::io::copy(&mut stream.take(*length), &mut file).await.map_err(exchange::cut)?
            != *length
        {
            return Err(exchange::cut("the conversation was cut short"));
        }
        file.sync_all().await.map_err(failed)?;
        drafts.push((draft, folder.join(path)));
    }
    Harness::install_conversation(&folder, id, drafts).map_err(failed)?;
    Ok(folder.join(transcript))
}
