use std::path::PathBuf;

use tabmesh_protocol::{
    reply::Revision,
    request::{FileGet, FileHistory, FileList, FilePut},
};

use crate::{context::Context, failure::Outcome, input, output, paging::Page, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a shared file
    Get {
        name: String,
        /// As one version of its history had it
        #[arg(long, value_name = "VERSION")]
        at: Option<String>,
    },
    /// Share a text file, merging against the version that you last got
    Put {
        name: String,
        /// The file to read, or - for standard input
        path: PathBuf,
    },
    /// List the shared files
    List,
    /// List a file's versions, oldest first
    History {
        name: String,
        #[command(flatten)]
        page: Page,
    },
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    match action {
        Action::Get { name, at } => {
            let file = cx.call(FileGet { name, version: at, ..FileGet::default() })?;
            render::conflicts(file.conflicts).inspect(|flag| output::note(flag));
            if cx.json {
                output::line(output::to_json(&file))
            } else {
                output::document(&file.text)
            }
        }
        Action::Put { name, path } => {
            let text = input::file(&path)?;
            let file = cx.call(FilePut { name, text: text.clone(), base: None })?;
            render::conflicts(file.conflicts).inspect(|flag| output::note(flag));
            let merged = if file.text == text { "" } else { ", merged with other edits" };
            cx.print(&file, |file| format!("saved {}{merged}", render::inline(&file.name)))
        }
        Action::List => cx.print(&cx.call(FileList {})?, |names| {
            render::table(names.iter().map(|name| [name.clone()]))
        }),
        Action::History { name, page } => {
            let list = |last, before| cx.call(FileHistory { name: name.clone(), last, before });
            let history = page.fetch(|it: &Revision| it.version.to_string(), list)?;
            let row = |it: &Revision| [it.version.to_string(), it.by.clone(), render::age(it.at)];
            cx.print(&history, |history| render::table(history.iter().map(row)))
        }
    }
}
