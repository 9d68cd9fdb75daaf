use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use tabmesh_plugins::{
    ENTRY,
    project::{self, FOLDER, Project},
};
use tabmesh_protocol::{
    Code, Error, Home, Result,
    reply::{Done, Plugin},
    request::{Trust, TrustLua},
};
use tabmesh_terminal::text::safe;

use super::{plugin, team};
use crate::{context::Context, failure::Outcome, input, output, render};

#[derive(clap::Args)]
pub struct Args {
    /// A team's file, a frame, or a project's .tabmesh/init.lua [default: the nearest tabmesh.toml
    /// and .tabmesh/init.lua]
    file: Option<PathBuf>,
    /// Withdraw the approval
    #[arg(long)]
    revoke: bool,
}

pub fn run(cx: &Context, Args { file, revoke }: Args) -> Outcome {
    let is_given = file.is_some();
    let lua = file.as_deref().map_or_else(|| Ok(nearest_lua()), lua_folder)?;
    let path = match team::find(file) {
        _ if is_given && lua.is_some() => None,
        Err(error) if error.code == Code::NotFound && lua.is_some() => None,
        found => Some(found?),
    };
    // Read first, so that a project whose Lua is refused has nothing trusted.
    let project = lua.as_deref().filter(|_| !revoke).map(Project::read).transpose()?;

    let mut said = path.map(|path| trust_file(cx, path, revoke)).transpose()?.unwrap_or_default();
    let mut plugins = Vec::new();
    if let Some(folder) = &lua {
        let files = project.as_ref().map_or_else(BTreeMap::new, Project::hashes);
        plugins = cx.call(TrustLua { folder: folder.clone(), files })?;
        said += &match project {
            None => revoked(&folder.join(ENTRY)),
            Some(Project { files, .. }) => {
                String::from_iter(files.iter().map(|(path, bytes)| {
                    trusted(&folder.join(path), &String::from_utf8_lossy(bytes))
                }))
            }
        };
    }
    cx.print(&Done {}, |_| said)?;
    plugin::must_have_loaded(&plugins, |name| {
        lua.as_deref().is_some_and(|it| project::name(it) == name)
    })
}

/// The node hears of a project's Lua only once that is trusted.
pub fn note_unknown_lua(plugins: &[Plugin]) {
    if let Some(folder) =
        nearest_lua().filter(|it| plugins.iter().all(|plugin| plugin.name != project::name(it)))
    {
        let entry = folder.join(ENTRY);
        output::note(&format!(
            "{} is untrusted; read it, and run `tabmesh trust`",
            entry.display()
        ));
    }
}

fn trust_file(cx: &Context, path: PathBuf, revoke: bool) -> Result<String> {
    let contents = input::file(&path)?;
    let files = if revoke { Vec::new() } else { team::persona_files(cx, &path, &contents)? };
    let personas = files.iter().map(|(_, text)| text.clone()).collect();
    cx.call(Trust { path: path.clone(), contents: contents.clone(), personas, revoke })?;
    Ok(match revoke {
        true => revoked(&path),
        false => [(path, contents)]
            .iter()
            .chain(&files)
            .map(|(path, text)| trusted(path, text))
            .collect(),
    })
}

fn trusted(path: &Path, text: &str) -> String {
    // Lua ends a line, and so a comment, at a carriage return too.
    let text = render::indent(&safe(&text.replace("\r\n", "\n").replace('\r', "\n")));
    format!(
        "{text}trusted {}, for as long as it says exactly this\n",
        render::inline(&path.to_string_lossy())
    )
}

fn revoked(path: &Path) -> String {
    format!("{} is no longer trusted\n", render::inline(&path.to_string_lossy()))
}

/// The `.tabmesh` folder that a path means, if it is that folder or Lua in it. One that has been
/// deleted can still have its trust withdrawn.
fn lua_folder(path: &Path) -> Result<Option<PathBuf>> {
    let path = input::absolute(path)?;
    let path = if path.join(FOLDER).is_dir() { path.join(FOLDER) } else { path };
    if !path.ends_with(FOLDER) && path.extension().is_none_or(|it| it != "lua") {
        return Ok(None);
    }
    let folder = path.ancestors().find(|it| it.ends_with(FOLDER)).filter(|it| !is_home(it)).ok_or_else(|| {
        let hint = "a project's Lua starts in .tabmesh/init.lua; the home's and added plugins need no trust";
        Error::new(Code::Invalid, format!("{} is not a project's Lua", path.display()), hint)
    })?;
    let root = folder.parent().unwrap_or(folder);
    Ok(Some(root.canonicalize().unwrap_or_else(|_| root.into()).join(FOLDER)))
}

/// It looks no higher than the top of this project, or of this user's own folders.
fn nearest_lua() -> Option<PathBuf> {
    let here = Path::new(".").canonicalize().ok()?;
    let owner = here.metadata().ok()?.uid();
    for root in here.ancestors().take_while(|it| it.metadata().is_ok_and(|it| it.uid() == owner)) {
        let folder = root.join(FOLDER);
        if folder.join(ENTRY).exists() && !is_home(&folder) {
            return Some(folder);
        }
        if root.join(".git").exists() || root.join("tabmesh.toml").exists() {
            break;
        }
    }
    None
}

fn is_home(folder: &Path) -> bool {
    let home = Home::from_env().ok().and_then(|home| home.path().canonicalize().ok());
    home.is_some_and(|home| folder.canonicalize().is_ok_and(|folder| folder == home))
}
