use std::path::PathBuf;

use serde_json::json;
use tabmesh_protocol::{
    reply::{Message, Persona, Posted},
    request::{
        Note, Notes, PersonaExport, PersonaGet, PersonaImport, PersonaList, PersonaRemove,
        PersonaSet,
    },
};
use tabmesh_terminal::text::safe;

use crate::{
    context::{Context, Key},
    failure::Outcome,
    input, output,
    paging::Page,
    render::{self, Reader},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the personas
    List,
    /// Print a persona and its instructions
    Show { name: String },
    /// Make a persona, or change what is given; empty text clears a field
    Set {
        name: String,
        /// When to use it
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// What its agents are told, or - for standard input
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        instructions: Option<String>,
        /// A role for its agents; repeatable
        #[arg(long = "role", value_name = "ROLE")]
        roles: Option<Vec<String>>,
        /// The name of the harness that it runs in by default
        #[arg(long)]
        harness: Option<String>,
        /// The model that it asks that harness for
        #[arg(long)]
        model: Option<String>,
    },
    /// Make or update a persona from Markdown with front matter, such as a Claude Code subagent
    Import {
        /// The file, or - for standard input
        file: PathBuf,
        /// In place of the name in the file
        #[arg(long)]
        name: Option<String>,
    },
    /// Print a persona as Markdown with front matter
    Export { name: String },
    /// Remove a persona; its notes return if it is made again
    Remove { name: String },
    /// Add to a persona's notes, which each of its agents is given when it starts
    Note {
        name: String,
        /// The note, or - for standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        key: Key,
    },
    /// List or search a persona's notes; `tabmesh retract` erases one
    Notes {
        name: String,
        /// Only those that hold all these words
        words: Vec<String>,
        #[command(flatten)]
        page: Page,
    },
}

fn summary(persona: &Persona) -> String {
    render::conflicts(persona.conflicts).inspect(|flag| output::note(flag));
    render::personas(std::slice::from_ref(persona)) + &render::other_values(persona)
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    match action {
        Action::List => cx.print(&cx.call(PersonaList {})?, |all| render::personas(all)),
        Action::Show { name } => cx.print(&cx.call(PersonaGet { name })?, |persona| {
            format!("{}\n{}", summary(persona), safe(&persona.instructions))
        }),
        Action::Set { name, description, instructions, roles, harness, model } => {
            let instructions = instructions.map(input::text).transpose()?;
            let set = PersonaSet {
                name,
                description,
                instructions,
                roles,
                harness,
                model,
                ..PersonaSet::default()
            };
            cx.print(&cx.call(set)?, summary)
        }
        Action::Import { file, name } => {
            let default_name = file
                .file_stem()
                .filter(|&stem| stem != "-")
                .map(|stem| stem.to_string_lossy().into());
            let imported = cx.call(PersonaImport {
                markdown: input::file(&file)?,
                name,
                default_name,
                in_project: false,
            })?;
            if !imported.ignored.is_empty() {
                output::note(&format!(
                    "a persona holds no tools, commands or flags; left out: {}",
                    imported.ignored.join(", ")
                ));
            }
            cx.print(&imported, |imported| summary(&imported.persona))
        }
        Action::Export { name } => {
            let markdown = cx.call(PersonaExport { name })?;
            if cx.json {
                output::line(output::to_json(&json!({ "markdown": markdown })))
            } else {
                output::document(&markdown)
            }
        }
        Action::Remove { name } => {
            cx.print(&cx.call(PersonaRemove { name })?, |_| "removed".into())
        }
        Action::Note { name, text, key } => {
            let Posted { ids, warning } =
                cx.call_once(Note { persona: Some(name), text: input::text(text)? }, key)?;
            warning.inspect(|warning| output::note(warning));
            cx.print(&json!({ "id": ids.first() }), |_| {
                ids.iter().map(|id| format!("{id} noted")).collect()
            })
        }
        Action::Notes { name, words, page } => {
            let (persona, search) = (Some(name), (!words.is_empty()).then(|| words.join(" ")));
            let list = |last, before| {
                cx.call(Notes { persona: persona.clone(), search: search.clone(), last, before })
            };
            let notes = page.fetch(|note: &Message| note.id.to_string(), list)?;
            cx.print(&notes, |notes| render::hits(notes, Reader::Shell))
        }
    }
}
