use std::env;

use tabmesh_protocol::{
    Result,
    reply::Task,
    request::{
        TaskAdd, TaskDelete, TaskEdit, TaskFinish, TaskLink, TaskList, TaskNext, TaskRelease,
        TaskReopen, TaskShow,
    },
};

use crate::{
    attaching::{self, Attaching},
    context::{self, Context, Key},
    failure::Outcome,
    input,
    paging::Page,
    render,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a task
    Add {
        title: String,
        /// A task that must be done first; repeatable
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        after: Vec<String>,
        /// Give it only to an agent with this role, and wake one when it is ready
        #[arg(long)]
        role: Option<String>,
        /// What its taker needs to know, or - for standard input
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        details: Option<String>,
        #[command(flatten)]
        key: Key,
    },
    /// Change a task; whoever holds it is told
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Edit {
        id: String,
        #[arg(long, group = "change", allow_hyphen_values = true)]
        title: Option<String>,
        /// Or - for standard input
        #[arg(long, group = "change", value_name = "TEXT", allow_hyphen_values = true)]
        details: Option<String>,
        /// An empty one lets anyone take it
        #[arg(long, group = "change")]
        role: Option<String>,
    },
    /// Delete a task; what came after it waits for it no more
    #[command(alias = "remove", alias = "rm")]
    Delete { id: String },
    /// Claim the ready task for your roles that has the longest chain behind it; exit 1 if there is none
    Next {
        /// Go on without the arbiter, at the risk that another does the same task
        #[arg(long)]
        provisional: bool,
        #[command(flatten)]
        key: Key,
    },
    /// Claim one task that is ready
    Take {
        id: String,
        /// Go on without the arbiter, at the risk that another does the same task
        #[arg(long)]
        provisional: bool,
    },
    /// Record that you have finished a task that you hold
    Done(Ending),
    /// Record that a task that you hold cannot be done; what comes after it waits
    Fail(Ending),
    /// Give a task back
    Release { id: String },
    /// Make a finished or failed task open again, or offer again one that nobody took
    Reopen { id: String },
    /// Make a task come after another; a cycle is refused
    Link {
        id: String,
        /// The task that must be done first
        #[arg(long, value_name = "ID")]
        after: String,
        /// Remove that edge instead
        #[arg(long)]
        remove: bool,
    },
    /// Print a task, and who finished it or why nobody has
    Show { id: String },
    /// List tasks, oldest first
    List(Listing),
    /// List tasks under those that they come after
    Tree(Listing),
}

#[derive(clap::Args)]
struct Ending {
    id: String,
    /// What was done or went wrong, or - for standard input
    #[arg(allow_hyphen_values = true)]
    note: Option<String>,
    /// The commit that holds the work [default: this folder's HEAD, with what is uncommitted]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    #[command(flatten)]
    attaching: Attaching,
}

#[derive(clap::Args)]
struct Listing {
    /// Those of every project
    #[arg(long)]
    all: bool,
    /// Leave out those that are done
    #[arg(long)]
    unfinished: bool,
    #[command(flatten)]
    page: Page,
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    let list = |Listing { all, unfinished, page }| {
        page.fetch(
            |task: &Task| task.id.to_string(),
            |last, before| cx.call(TaskList { all, unfinished, last, before }),
        )
    };
    let task = match action {
        Action::List(listing) => return cx.print(&list(listing)?, |all| render::tasks(all)),
        Action::Tree(listing) => return cx.print(&list(listing)?, |all| render::tree(all)),
        Action::Add { title, after, role, details, key } => {
            let details = input::text(details.unwrap_or_default())?;
            cx.call_once(TaskAdd { title, after, role, details }, key)
        }
        Action::Delete { id } => {
            return cx.print(&cx.call(TaskDelete { id })?, |_| "deleted".into());
        }
        Action::Edit { id, title, details, role } => {
            cx.call(TaskEdit { id, title, details: details.map(input::text).transpose()?, role })
        }
        Action::Next { provisional, key } => cx.call_once(TaskNext { id: None, provisional }, key),
        Action::Take { id, provisional } => cx.call(TaskNext { id: Some(id), provisional }),
        Action::Done(ending) => finish(cx, ending, false),
        Action::Fail(ending) => finish(cx, ending, true),
        Action::Release { id } => cx.call(TaskRelease { id }),
        Action::Reopen { id } => cx.call(TaskReopen { id }),
        Action::Link { id, after, remove } => cx.call(TaskLink { id, after, remove }),
        Action::Show { id } => return cx.print(&cx.call(TaskShow { id })?, render::task_and_why),
    };
    cx.print(&task?, render::task)
}

fn finish(
    cx: &Context,
    Ending { id, note, commit, attaching }: Ending,
    failed: bool,
) -> Result<Task> {
    let (note, attachments) =
        (input::text(note.unwrap_or_default())?, attaching.import(cx, attaching::about(&id))?);
    let caller_cwd = env::current_dir().ok();
    let task = cx.call(TaskFinish {
        id,
        failed,
        note,
        commit,
        caller_cwd,
        caller_env: Some(context::environment()),
        attachments: attachments.clone(),
        ..TaskFinish::default()
    })?;
    attaching::send_ahead(cx, task.id, &attachments);
    task.work.inspect(|work| attaching::await_sent(cx, work));
    Ok(task)
}
