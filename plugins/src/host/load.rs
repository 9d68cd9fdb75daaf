//! Loading, in order: the stock plugin, added plugins, trusted projects, and the home's `init.lua`.

use std::{rc::Rc, time::Duration};

use tabmesh_protocol::{
    Error, Result,
    reply::{self, PluginState, TrustedLua},
    request::HostTrusted,
};
use tokio::time::timeout;

use super::{Host, watchdog::Stuck};
use crate::{
    ENTRY, OWN, STOCK, api,
    lua::{Coroutine, Mode, Plugin, message},
    packages::{Lock, Package},
    project::{self, Project},
    sources::Origin,
};

/// How long one plugin may wait as it loads. It gets less once all together have taken [`ALL_LOADS`],
/// since the node replaces a host that is late.
const ONE_LOAD: Duration = Duration::from_secs(10);
const ALL_LOADS: Duration = Duration::from_secs(20);
const LEAST_LOAD: Duration = Duration::from_secs(1);

/// A plugin that is to be listed, and its Lua or else why it has none.
struct Candidate {
    name: String,
    source: String,
    commit: Option<String>,
    origin: Result<Origin, (PluginState, String)>,
}

pub async fn all(host: &Rc<Host>, packages: Result<Vec<Package>>, stuck: &Stuck) -> Result<()> {
    host.events.begin(host).await?;
    let home = host.options.home.path();
    let mut candidates = Vec::new();
    match packages {
        Ok(mut packages) => {
            packages.sort_by_key(|package| package.name != STOCK);
            candidates.extend(packages.into_iter().map(|package| added(host, package)));
        }
        // A slip in that file should not take the stock plugin's rules away.
        Err(error) => {
            let (source, origin) =
                (home.join(Lock::FILE).display().to_string(), Err(failed(&error)));
            let lock = Candidate { name: Lock::FILE.into(), source, commit: None, origin };
            candidates.extend([added(host, Package::stock()), lock]);
        }
    }
    candidates.extend(host.call(HostTrusted {}).await?.into_iter().map(trusted));
    if home.join(ENTRY).symlink_metadata().is_ok() {
        let (source, origin) =
            (home.join(ENTRY).display().to_string(), Ok(Origin::Home(home.into())));
        candidates.push(Candidate { name: OWN.into(), source, commit: None, origin });
    }

    for Candidate { name, source, commit, origin } in candidates {
        let loaded = match (origin, stuck.get(&name)) {
            (Err(refusal), _) => Err(refusal),
            (Ok(_), Some(why)) => Err((PluginState::Failed, why.clone())),
            (Ok(origin), None) => {
                load(host, &name, origin).await.map_err(|why| (PluginState::Failed, why))
            }
        };
        let (state, error) =
            loaded.map_or_else(|(state, why)| (state, Some(why)), |()| (PluginState::Loaded, None));
        if let Some(error) = &error {
            host.registry.remove_plugin(&name);
            host.warn(&name, &format!("it has not loaded: {error}"));
        }
        host.listed.borrow_mut().push(reply::Plugin { name, state, source, commit, error });
    }
    Ok(())
}

fn added(host: &Host, package: Package) -> Candidate {
    let folder = package.folder(&host.options.home);
    let origin = if package.name == STOCK {
        Ok(Origin::Stock)
    } else if package.commit.is_some() && !folder.is_dir() {
        let why = "its pinned commit is not on this machine; `tabmesh plugin reload` fetches it";
        Err((PluginState::Failed, why.into()))
    } else {
        Ok(Origin::Added(folder))
    };
    Candidate { name: package.name, source: package.source, commit: package.commit, origin }
}

fn trusted(TrustedLua { folder, files }: TrustedLua) -> Candidate {
    let source = folder.join(ENTRY).display().to_string();
    let quoted = shell_words::quote(&source);
    let untrusted = |why: String| (PluginState::Untrusted, why);
    let origin = match Project::read(&folder) {
        Err(error) => {
            Err(untrusted(format!("{error}; to forget it, run `tabmesh trust --revoke {quoted}`")))
        }
        Ok(project) => {
            let hashes = project.hashes();
            match files
                .keys()
                .chain(hashes.keys())
                .find(|path| files.get(*path) != hashes.get(*path))
            {
                Some(path) => Err(untrusted(format!(
                    "{path} is not as it was when it was trusted; read it, and run `tabmesh trust {quoted}`"
                ))),
                None => Ok(Origin::Project(project)),
            }
        }
    };
    Candidate { name: project::name(&folder), source, commit: None, origin }
}

async fn load(host: &Rc<Host>, name: &str, origin: Origin) -> Result<(), String> {
    let plugin = Plugin::new(host, name, origin).map_err(|error| message(&error))?;
    api::install(&plugin).map_err(|error| message(&error))?;
    let mut coroutine = Coroutine::new(&plugin, &plugin.entry()?, Mode::Act);
    let patience = ALL_LOADS.saturating_sub(host.began.elapsed()).clamp(LEAST_LOAD, ONE_LOAD);
    let failure = match timeout(patience, coroutine.run(())).await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(fault)) => fault.text,
        Err(_) => {
            let (line, seconds) = (coroutine.line(), patience.as_secs());
            format!("{line}: it was still waiting after {seconds} s; do slow work in tabmesh.spawn")
        }
    };
    plugin.log(&failure);
    Err(failure)
}

fn failed(error: &Error) -> (PluginState, String) {
    (PluginState::Failed, format!("{error}; {}", error.hint))
}
