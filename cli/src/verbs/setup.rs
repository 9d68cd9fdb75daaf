use std::path::{self, PathBuf};

use serde_json::json;
use tabmesh_harness::{Change, Plan, Workspace};
use tabmesh_node::Settings;
use tabmesh_protocol::{Error, Home, Name, request::Enrol};
use tabmesh_terminal::text::safe;

use crate::{context::Context, daemon, failure::Outcome, output, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The agent's name; one that exists keeps its identity and its mail
    name: String,
    /// claude, codex, gemini, opencode, grok, copilot, qwen, pi, native, or one from config.toml
    #[arg(long, required_unless_present = "undo")]
    harness: Option<String>,
    /// The workspace
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// Answer to `role:ROLE`; repeatable
    #[arg(long = "role", value_name = "ROLE", conflicts_with = "undo")]
    roles: Vec<String>,
    /// Give it this persona's instructions, notes, roles and model
    #[arg(long, conflicts_with = "undo")]
    persona: Option<String>,
    /// Print the changes as a diff, and make none
    #[arg(long)]
    dry_run: bool,
    /// Take the agent out of this workspace, and with the last one put the files back
    #[arg(long)]
    undo: bool,
}

pub fn run(cx: &Context, args: Args) -> Outcome {
    let Args { name, harness, cwd, roles, persona, dry_run, undo } = args;
    let home = Home::from_env()?;
    let harness = harness.map(|harness| Settings::harness(&home, &harness)).transpose()?;
    let cwd = (cwd.canonicalize().or_else(|_| path::absolute(&cwd)))
        .map_err(|e| Error::cannot("find the workspace", e, "name it with --cwd"))?;
    let parts = name.trim().trim_start_matches('@').split('@').map(|part| part.parse::<Name>());
    let parts = parts.map(|part| part.map(|part| part.to_string()));
    let mut name = parts.collect::<Result<Vec<_>, _>>()?.join("@");

    let plan = match &harness {
        Some(harness) if !undo => {
            let plan = |name: &str| Plan::setup(&home, daemon::exe()?, harness, &cwd, name);
            // A file that cannot be read is to stop it before any agent is registered.
            if plan(&name).map(|_| !dry_run)? {
                let (harness, cwd) = (harness.name.clone(), cwd.clone());
                name = cx.call(Enrol { name, harness, cwd, roles, persona })?.name;
            }
            plan(&name)?
        }
        _ => Plan::undo(&home, harness.as_ref().map(|harness| &*harness.name), &cwd, &name)?,
    };
    let changes = if dry_run { plan.changes } else { plan.apply()? };
    let files = changes.iter().map(|it| json!({ "path": it.path, "action": action(it) }));
    let report = json!({ "name": name, "dry_run": dry_run, "files": Vec::from_iter(files) });
    cx.print(&report, |_| match (&changes[..], dry_run) {
        ([], _) => "no file needs to change".into(),
        (_, true) => changes.iter().map(diff).collect(),
        _ => changes
            .iter()
            .map(|it| inline(&format!("{} {}", action(it), it.path.display())) + "\n")
            .collect(),
    })?;

    if let Some(harness) = harness.filter(|_| !undo && !dry_run) {
        let workspace = Workspace::around(&home, &harness.name, &cwd)?;
        if let Some(Err(fault)) = workspace.map(|workspace| workspace.check(&harness)) {
            output::note(&format!("{fault}; {}", fault.hint));
        }
        let by_hand = if harness.hooks.is_empty() { "" } else { ", or by hand here" };
        output::note(&format!(
            "start {name} with `tabmesh run {name}` or `tabmesh drive {name}`{by_hand}"
        ));
    }
    Ok(())
}

fn action(change: &Change) -> &'static str {
    match (&change.before, &change.after) {
        (None, _) => "created",
        (_, None) => "removed",
        _ => "changed",
    }
}

fn diff(Change { path, before, after }: &Change) -> String {
    let path = path.display().to_string();
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename(path.clone()).set_modified_filename(path);
    let [before, after] = [before, after].map(|text| text.as_deref().unwrap_or_default());
    safe(&options.create_patch(before, after).to_string())
}
