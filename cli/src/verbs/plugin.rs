use std::{io, process, thread};

use tabmesh_plugins::{
    ANNOTATIONS, Options,
    packages::{Addition, Package, Packages},
};
use tabmesh_protocol::{
    Code, Home,
    reply::{Plugin, PluginState},
    request::{PluginList, PluginReload, PluginTools, RunCommand},
};
use tabmesh_terminal::text::safe;

use super::{mcp, trust};
use crate::{
    context::Context,
    daemon,
    failure::{Failure, Outcome},
    output, render,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a plugin, which runs with your rights, and pin its commit in plugins.lock
    Add {
        /// A git URL, a folder, or `stock`. A folder that is no git repository is loaded in place
        #[arg(value_name = "GIT_URL|DIR")]
        source: String,
        /// [default: the last part of the source]
        #[arg(long)]
        name: Option<String>,
        /// The branch, tag or commit to pin, and for `update` to follow [default: the default branch]
        #[arg(long)]
        rev: Option<String>,
        /// Load a git repository in place too, as while you write it
        #[arg(long, conflicts_with = "rev")]
        link: bool,
    },
    /// List the plugins, and what is wrong with any
    List,
    /// Pin the latest commit of one plugin, or of all
    Update { name: Option<String> },
    /// Remove a plugin, and keep its data
    Remove { name: String },
    /// Load the plugins and the home's init.lua again, and fetch any pinned commit that is missing
    Reload,
    /// Run a plugin's command, as on the `:` line
    Run {
        /// The agent that the command is for
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// The command, and its argument
        #[arg(required = true)]
        line: Vec<String>,
    },
    /// Print the Lua API as annotations for lua-language-server
    Types,
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    match action {
        Action::Add { source, name, rev, link } => {
            let packages = open(cx, "add a plugin")?;
            let added = packages.add(Addition { source, name, rev, link })?;
            note_changes(&added);
            let said = format!("added {}{}", added.name, at(&added));
            reload(cx, &packages, Some(said), |name| name == added.name)
        }
        Action::List => {
            let plugins = cx.call(PluginList {})?;
            cx.print(&plugins, |plugins| table(plugins))?;
            trust::note_unknown_lua(&plugins);
            Ok(())
        }
        Action::Update { name } => update(cx, name),
        Action::Remove { name } => {
            let packages = open(cx, "remove a plugin")?;
            let removed = packages.get(&name)?;
            packages.remove(&removed)?;
            reload(cx, &packages, Some(format!("removed {}", removed.name)), |_| false)
        }
        Action::Reload => {
            let packages = open(cx, "reload plugins")?;
            // The host reports a lock file that cannot be read.
            for package in packages.list().unwrap_or_default() {
                if let Err(error) = packages.restore(&package) {
                    output::note(&error.message);
                }
            }
            reload(cx, &packages, None, |_| true)
        }
        Action::Run { agent, line } => {
            let said = cx.call(RunCommand { line: line.join(" "), agent })?;
            match said.is_some() || cx.json {
                true => cx.print(&said, |said| safe(said.as_deref().unwrap_or_default())),
                false => Ok(()),
            }
        }
        Action::Types => output::write(ANNOTATIONS),
    }
}

/// The node starts this, and keeps its standard input open for as long as it is wanted.
pub fn host() -> Outcome {
    // On a thread of its own, since Lua may be stuck.
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0)
    });
    let tools = mcp::tool_names().into_iter().chain(tabmesh_agent::tool_names()).collect();
    let options = Options { home: Home::from_env()?, exe: daemon::exe()?.into(), tools };
    match tabmesh_plugins::serve(options) {
        Err(error) if error.code != Code::NodeDown => Err(error.into()),
        _ => Ok(()),
    }
}

/// Fails with the error of each plugin that `matters` and has not loaded, and notes those of the others.
pub fn must_have_loaded(plugins: &[Plugin], matters: impl Fn(&str) -> bool) -> Outcome {
    let mut errors = Vec::new();
    for Plugin { name, state, error, .. } in
        plugins.iter().filter(|it| it.state != PluginState::Loaded)
    {
        let text =
            format!("{name} has not loaded: {}", error.as_deref().unwrap_or("it is still loading"));
        match *state == PluginState::Failed && matters(name) {
            true => errors.push(text),
            false => output::note(&text),
        }
    }
    let hint =
        "the other plugins run; correct this one and run `tabmesh plugin reload`, or remove it";
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Failure::new(Code::Failed, errors.join("\n"), hint))
    }
}

fn open(cx: &Context, action: &str) -> Outcome<Packages> {
    // Only a running node can tell who asks.
    cx.client()?;
    cx.must_be_a_person(action)?;
    Ok(Packages::open(&Home::from_env()?)?)
}

/// One plugin that cannot be fetched keeps no other from being updated.
fn update(cx: &Context, name: Option<String>) -> Outcome {
    let packages = open(cx, "update a plugin")?;
    let chosen = name.map_or_else(|| packages.list(), |name| Ok(vec![packages.get(&name)?]))?;
    let (mut said, mut failure) = (Vec::new(), None);
    for old in &chosen {
        match packages.update(old.clone()) {
            Ok(new) if new == *old => said.push(format!("{} is up to date{}", new.name, at(&new))),
            Ok(new) => said.push(format!("{} is now{}, and was{}", new.name, at(&new), at(old))),
            Err(error) => {
                failure.replace(error).iter().for_each(|earlier| output::note(&earlier.message))
            }
        }
        note_changes(old);
    }
    if let Some(error) = failure.take_if(|_| said.is_empty()) {
        return Err(error.into());
    }
    reload(cx, &packages, Some(said.join("\n")), |name| chosen.iter().any(|it| it.name == name))?;
    failure.map_or(Ok(()), |error| Err(error.into()))
}

/// Prints what has been done, or else the list.
fn reload(
    cx: &Context,
    packages: &Packages,
    done: Option<String>,
    matters: impl Fn(&str) -> bool,
) -> Outcome {
    let plugins = cx.call(PluginReload {}).or_else(|error| {
        if error.code != Code::Failed {
            return Err(error);
        }
        // A plugin may have stuck the host. The next host says which, and this waits for it.
        let plugins = cx.call(PluginTools::default()).and_then(|_| cx.call(PluginList {}));
        plugins.ok().filter(|it| it.iter().any(|it| it.state == PluginState::Failed)).ok_or(error)
    })?;
    packages.sweep();
    if let Some(done) = done.as_ref().filter(|_| !cx.json) {
        output::line(done)?;
    }
    must_have_loaded(&plugins, matters)?;
    if done.is_none() || cx.json {
        cx.print(&plugins, |plugins| table(plugins))?;
    }
    Ok(())
}

fn at(package: &Package) -> String {
    package.commit.as_ref().map(|commit| format!(" at {commit:.12}")).unwrap_or_default()
}

fn note_changes(package: &Package) {
    if package.leaves_out_changes() {
        let fix = "commit them and run `tabmesh plugin update`, or add it with `--link`";
        output::note(&format!(
            "{} has uncommitted changes, which are not loaded; {fix}",
            package.source
        ));
    }
}

fn table(plugins: &[Plugin]) -> String {
    if plugins.is_empty() {
        return "no plugins; `tabmesh plugin add stock` brings back the built-in one".into();
    }
    let rows = plugins.iter().map(|Plugin { name, state, source, commit, .. }| {
        let commit = format!("{:.12}", commit.as_deref().unwrap_or_default());
        [name.clone(), state.to_string(), source.clone(), commit]
    });
    let table = render::table(rows);
    let lines = table.lines().zip(plugins).map(|(row, plugin)| {
        format!("{row}\n{}", render::indent(&safe(plugin.error.as_deref().unwrap_or_default())))
    });
    lines.collect()
}
