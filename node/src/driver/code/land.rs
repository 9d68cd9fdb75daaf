//! `land`: merging work into a branch, one piece at a time, if the result passes its check.

use std::{collections::HashSet, path::PathBuf, time::Duration};

use tabmesh_protocol::{
    Code, Error, MessageId, Result, is_commit,
    reply::{Changes, Done, Landed, Snapshot},
    request::{TakeWork, WorkLanded},
};
use tokio::time::timeout;

use super::Repositories;
use crate::{
    blocking::to_the_end,
    driver::{environment, exchange, project_file::ProjectFile, shell},
    git::{
        Argument, Tree, clone,
        diff::{self, Change},
        history, merge, outside,
        pack::Receiver,
        snapshot,
        worktree::Temporary,
    },
    hub::code_job::{Author, Commands, Host, Landing, Packing, Return, Source, Step},
};

/// Times that the work is merged and checked, if somebody commits on the branch meanwhile.
const ATTEMPTS: usize = 3;
/// How long the work's host gets to take note. If it cannot, it does at the next landing.
const NOTICE: Duration = Duration::from_secs(5);

/// What comes of one merge.
enum Trial {
    /// The branch has all of it.
    Nothing,
    Passed {
        commit: String,
        changes: Changes,
    },
    Conflicts(Vec<String>),
    Failed(String),
}

impl Repositories {
    pub(super) async fn land(&self, job: Landing) -> Result<Landed> {
        let folder = self.target(&job).await?;
        let tree = Tree::around(&folder, job.call.caller_env.as_ref()).await?;
        let commands = self.commands(&job, &tree, &folder).await?;
        let mut landed = Landed {
            name: job.name.clone(),
            folder: tree.top.clone(),
            branch: must_be_on_a_branch(&tree).await?,
            commit: tree.head.clone(),
            landed: false,
            changes: Changes::default(),
            check: commands.check.clone(),
            withheld: Vec::new(),
        };
        if job.call.dry_run {
            return Ok(landed);
        }
        let _turn = self.landings.lock(tree.common.clone()).await;
        let work = self.fetch(&job, &tree).await?;
        landed.withheld.clone_from(&work.withheld);
        if let Source::Host(_) = job.source {
            self.must_be_its_own(&job, &tree.reopen().await?, &work).await?;
        }
        for _ in 0..ATTEMPTS {
            let tree = tree.reopen().await?;
            must_be_on(&tree, &landed.branch).await?;
            landed.commit.clone_from(&tree.head);
            match self.try_merge(&job, &tree, &work.work, &commands).await? {
                Trial::Nothing => {}
                Trial::Passed { commit, changes } => {
                    if !to_the_end(advance(tree.clone(), commit.clone())).await? {
                        continue;
                    }
                    (landed.commit, landed.changes, landed.landed) = (commit, changes, true);
                }
                Trial::Conflicts(paths) => {
                    let fault =
                        format!("conflicts with {} in {}", landed.branch, diff::list(paths.iter()));
                    return Err(self.send_back(&job, &tree, &work, Code::Conflict, &fault).await);
                }
                Trial::Failed(why) => {
                    let fault = format!("was merged with {}, and then {why}", landed.branch);
                    return Err(self.send_back(&job, &tree, &work, Code::Failed, &fault).await);
                }
            }
            self.announce(&job, &tree, &work, &landed.commit).await?;
            return Ok(landed);
        }
        let message = format!("{} keeps moving while the work is checked", landed.branch);
        Err(Error::new(Code::Conflict, message, "nothing has landed; try again"))
    }

    async fn target(&self, job: &Landing) -> Result<PathBuf> {
        let found = match (&job.folder, &job.project) {
            (Some(folder), _) => Some(folder.clone()),
            (None, Some((root, known))) => clone::find(&self.home, root, known).await,
            (None, None) => None,
        };
        found.filter(|folder| job.folder.is_some() || !clone::is_bare_of_files(folder)).ok_or_else(
            || {
                let hint = format!(
                    "run `tabmesh land {}` in the clone, and on the branch, that it is to land on",
                    job.call.name.trim()
                );
                Error::new(
                    Code::NotFound,
                    "this node knows no clone of yours of that repository",
                    hint,
                )
            },
        )
    }

    /// Only those that may be run. A check that is declared is never skipped.
    async fn commands(
        &self,
        job: &Landing,
        tree: &Tree,
        folder: &std::path::Path,
    ) -> Result<Commands> {
        let (file, declared) = ProjectFile::commands(&self.hub, tree, folder).await?.unzip();
        let (mut commands, check) = (declared.unwrap_or_default(), job.call.check.clone());
        if let Some(file) = file.filter(|_| !commands.is_trusted) {
            let (what, needed) = match check {
                Some(_) => ("setup", &commands.setup),
                None => ("check", &commands.check),
            };
            if needed.is_some() {
                let message = format!(
                    "{} has a {what}, and is not trusted as it is now",
                    file.path.display()
                );
                return Err(Error::new(Code::Denied, message, "read it and run `tabmesh trust`"));
            }
            commands = Commands::default();
        }
        if let Some(agent) = job.agent.as_ref().filter(|agent| !commands.landers.contains(agent)) {
            let hint = format!(
                "ask the operator, or have `landers = [\"{agent}\"]` in a trusted tabmesh.toml"
            );
            return Err(Error::new(Code::Denied, "an agent cannot land work", hint));
        }
        Ok(Commands { check: check.or(commands.check), ..commands })
    }

    /// Puts the work's objects in the tree's repository.
    async fn fetch(&self, job: &Landing, tree: &Tree) -> Result<Snapshot> {
        let (what, receiver) = (format!("the work of {}", job.name), Receiver::of(tree));
        let work = match &job.source {
            Source::Commit(commit) => snapshot::of_commit(tree, commit).await?,
            Source::Parcel(parcel) => {
                merge::must_be_related(tree, &what, &parcel.snapshot.root_commit).await?;
                self.transfers.unpack(parcel, &receiver).await?;
                parcel.snapshot.clone()
            }
            Source::Host(Host::Here(place)) => {
                let scratch = self.transfers.scratch()?;
                let (its, work) = self.take_work(place, &scratch).await?;
                if its.top == tree.top && work.work != work.head {
                    let message = format!(
                        "{} works in this very work tree, so its changes are here already",
                        job.name
                    );
                    return Err(Error::new(
                        Code::Invalid,
                        message,
                        "commit them with git; `run --worktree` gives an agent a tree of its own",
                    ));
                }
                merge::must_be_related(tree, &what, &work.root_commit).await?;
                if its.common != tree.common {
                    exchange::copy(&its, &scratch, std::slice::from_ref(&work.work), &receiver)
                        .await?;
                }
                Self::note_given(&its, &work).map(|()| work)?
            }
            Source::Host(Host::Peer(node, agent)) => {
                let mut stream =
                    exchange::open(&self.peers, *node, TakeWork { agent: agent.0.to_string() })
                        .await?;
                let work: Snapshot = exchange::receive(&mut stream).await?;
                let ids = [&work.root_commit, &work.head, &work.work].into_iter().chain(&work.base);
                if !ids.into_iter().all(|id| is_commit(id)) {
                    return Err(exchange::cut("it named no commit"));
                }
                merge::must_be_related(tree, &what, &work.root_commit).await?;
                exchange::take(&mut stream, &receiver).await.map(|()| work)?
            }
        };
        // A branch must never come to lack an object.
        let whole: [Argument; _] = [
            &"rev-list",
            &"--quiet",
            &"--objects",
            &"--missing=allow-promisor",
            &work.work,
            &"--not",
            &"HEAD",
            &"--",
        ];
        tree.git.run(&whole).await?;
        Ok(work)
    }

    /// The commits that an agent started from land with its work, and `diff` does not show them. They may
    /// be of another branch, or have been dropped since.
    async fn must_be_its_own(&self, job: &Landing, tree: &Tree, work: &Snapshot) -> Result<()> {
        let (git, tip) = (&tree.git, &*tree.head);
        let Some(start) = &work.base else { return Ok(()) };
        let bases = history::bases(git, tip, std::slice::from_ref(start)).await;
        if bases.is_empty()
            || bases == [&**start]
            || !history::is_ancestor(git, start, &work.work).await
        {
            return Ok(());
        }
        let merged =
            merge::merge(tree, &self.transfers.scratch()?, &bases, tip, (start, "")).await?;
        let changes = diff::names(git, tip, &merged.files).await?;
        if changes.is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} started from {start:.12}, which has changes that this branch has not, in {}",
            job.name,
            diff::list(changes.iter().map(|it| &it.path))
        );
        let hint = format!(
            "nothing was changed; to land those too, `git merge {start:.12}` first; to take only its own, \
             `tabmesh diff {} | git apply --3way`",
            job.call.name.trim()
        );
        Err(Error::new(Code::Invalid, message, hint))
    }

    async fn try_merge(
        &self,
        job: &Landing,
        tree: &Tree,
        work: &str,
        commands: &Commands,
    ) -> Result<Trial> {
        let (git, tip, scratch) = (&tree.git, &*tree.head, self.transfers.scratch()?);
        let bases = history::bases(git, tip, &[work.into()]).await;
        if bases.is_empty() {
            return Err(merge::unrelated(&format!("the work of {}", job.name), tree));
        }
        if bases == [work] {
            return Ok(Trial::Nothing);
        }
        let mut merged = merge::merge(tree, &scratch, &bases, tip, (work, &job.name)).await?;
        if merged.conflicts.is_empty() {
            merged.conflicts = merge::unresolved(tree, tip, &merged.files).await?;
        }
        if !merged.conflicts.is_empty() {
            return Ok(Trial::Conflicts(merged.conflicts));
        }
        let changes = diff::names(git, tip, &merged.files).await?;
        if changes.is_empty() {
            return Ok(Trial::Nothing);
        }
        outside::must_be_at_hand(tree, tip, &merged.files).await?;
        must_have_room_for(tree, &changes).await?;

        // Every commit on the branch's own line of parents is then one that has been checked.
        let commit = match git.run(&[&"rev-parse", &format!("{work}^@")]).await? == tip {
            true => work.into(),
            false => {
                snapshot::commit(
                    &git.clone().by_somebody().await,
                    &merged.files,
                    &[tip, work],
                    &job.title,
                )
                .await?
            }
        };
        if let Some(why) = self.check(job, tree, &commit, commands).await? {
            return Ok(Trial::Failed(why));
        }
        Ok(Trial::Passed {
            changes: diff::total(tip, &diff::counts(git, tip, &commit).await?),
            commit,
        })
    }

    /// Says what has failed, if anything.
    async fn check(
        &self,
        job: &Landing,
        tree: &Tree,
        commit: &str,
        commands: &Commands,
    ) -> Result<Option<String>> {
        let Some(check) = &commands.check else { return Ok(None) };
        let env = match &job.call.caller_env {
            Some(env) => env.clone(),
            None => environment::login().await?.variables,
        };
        let (scratch, mut why) = (Temporary::make(&self.home, tree, commit).await?, None);
        for (what, line) in
            commands.setup.iter().map(|line| ("setup", line)).chain([("check", check)])
        {
            if why.is_none() {
                why = shell::run(line, &scratch.tree.top, &env)
                    .await?
                    .map(|it| format!("the {what} {it}"));
            }
        }
        scratch.remove().await;
        Ok(why)
    }

    /// Asks the work's author to mend it, with the branch attached, and gives the lander's error.
    async fn send_back(
        &self,
        job: &Landing,
        tree: &Tree,
        work: &Snapshot,
        code: Code,
        fault: &str,
    ) -> Error {
        let branch = tree.branch.as_deref().unwrap_or_default();
        let next = match &job.author {
            Some(author) => match self.ask(job, author, tree, work, fault).await {
                Ok(id) => format!(
                    "{} has been asked to mend it ({id}); land it again once it has answered",
                    author.name
                ),
                Err(error) => format!("{} could not be asked to mend it: {error}", author.name),
            },
            None => format!("`tabmesh apply {}` merges it into your files", job.call.name.trim()),
        };
        Error::new(
            code,
            format!("the work of {} {fault}", job.name),
            format!("{branch} is untouched; {next}"),
        )
    }

    async fn ask(
        &self,
        job: &Landing,
        author: &Author,
        tree: &Tree,
        work: &Snapshot,
        fault: &str,
    ) -> Result<MessageId> {
        let branch = tree.branch.as_deref().unwrap_or_default();
        let readers = match author.host {
            Host::Peer(node, _) => vec![node],
            Host::Here(_) => Vec::new(),
        };
        let target = Snapshot { is_target: true, ..snapshot::of_commit(tree, &tree.head).await? };
        let code = self
            .transfers
            .pack(tree, target, &Packing { readers, only_with_clones: true, ..Packing::default() })
            .await?;
        let files = tree.git.run(&[&"rev-parse", &format!("{}^{{tree}}", work.work)]).await?;
        let subject = if job.name == author.name {
            "Your work".into()
        } else {
            format!("Your work on {}", job.name)
        };
        let text = format!(
            "{subject} has not landed. To mend it, apply this message: that merges {branch} into your work tree, \
             and marks any conflicts. Then edit the files, and reply with your code.\n\nIt {fault}"
        );
        let cause = format!("{files} {} {:?}", tree.head, job.call.check);
        let (lander, subject, author) = (job.lander.clone(), job.subject, author.agent);
        self.hub.step(Step::Return(Return { lander, subject, author, cause, text, code })).await
    }

    async fn announce(&self, job: &Landing, tree: &Tree, work: &Snapshot, tip: &str) -> Result<()> {
        self.hub
            .step::<Done>(Step::Landed { subject: job.subject, commit: work.work.clone() })
            .await?;
        // The branch may have had the same changes by other commits.
        if work.work != work.head && !history::is_ancestor(&tree.git, &work.work, tip).await {
            return Ok(());
        }
        let told = async {
            match job.author.as_ref().map(|author| &author.host) {
                Some(Host::Here(place)) => self.note_landed(place, &work.work, Some(tree)).await,
                Some(Host::Peer(node, agent)) => {
                    let call = WorkLanded { agent: agent.0.to_string(), commit: work.work.clone() };
                    exchange::receive(&mut exchange::open(&self.peers, *node, call).await?).await
                }
                None => Ok(Done {}),
            }
        };
        if let Ok(Err(error)) = timeout(NOTICE, told).await {
            tracing::info!(%error, "the host of work that has landed has not been told");
        }
        Ok(())
    }
}

async fn must_be_on_a_branch(tree: &Tree) -> Result<String> {
    tree.must_be_at_rest(false).await?;
    tree.branch.clone().ok_or_else(|| {
        let message = format!("{} is on no branch: its HEAD is detached", tree.top.display());
        Error::new(
            Code::Invalid,
            message,
            "nothing was changed; `git switch` to the branch to land on",
        )
    })
}

async fn must_be_on(tree: &Tree, branch: &str) -> Result<()> {
    if must_be_on_a_branch(tree).await? == branch {
        return Ok(());
    }
    let message = format!("{} has left the branch {branch} meanwhile", tree.top.display());
    Err(Error::new(Code::Invalid, message, "nothing has landed; try again"))
}

/// Uncommitted changes to other files stay as they are.
async fn must_have_room_for(tree: &Tree, changes: &[Change]) -> Result<()> {
    let status: [Argument; _] = [
        &"status",
        &"--porcelain",
        &"-z",
        &"--no-renames",
        &"--untracked-files=no",
        &"--ignore-submodules",
    ];
    let dirty = tree.git.clone().with("GIT_OPTIONAL_LOCKS", "0").run(&status).await?;
    let dirty =
        HashSet::<_>::from_iter(dirty.split_terminator('\0').filter_map(|entry| entry.get(3..)));
    let both = Vec::from_iter(
        changes.iter().map(|change| &*change.path).filter(|path| dirty.contains(path)),
    );
    if both.is_empty() {
        return diff::must_not_replace_untracked(&tree.top, changes);
    }
    let message = format!(
        "you have uncommitted changes in files that the work changes too: {}",
        diff::list(both.iter())
    );
    Err(Error::new(Code::Invalid, message, "nothing was changed; commit or stash yours first"))
}

/// Says whether the branch was still where `tree` has it.
async fn advance(tree: Tree, commit: String) -> Result<bool> {
    let now = tree.reopen().await?;
    if (&now.head, &now.branch) != (&tree.head, &tree.branch) {
        return Ok(false);
    }
    let forward: [Argument; _] = [
        &"merge",
        &"--quiet",
        &"--ff-only",
        &"--no-squash",
        &"--no-autostash",
        &"--no-overwrite-ignore",
        &commit,
    ];
    tree.git.with("GIT_REFLOG_ACTION", "tabmesh land").run(&forward).await.map(|_| true)
}
