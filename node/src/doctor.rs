//! `doctor`: what is wrong with this node, and the fix for each fault. It starts nothing.

use std::process::Command;

use serde::Serialize;
use tabmesh_net::Error as NetError;
use tabmesh_protocol::{
    Client, Code, Error, Hint, Home, Result,
    reply::{AgentState, ConsentRequest, Plugin, PluginState, Status},
    request,
};
use tabmesh_sync::Store;

use crate::{
    backup, blob_files, git, lua_files,
    settings::{Config, Settings},
    storage,
};

/// A ticket's expiry and a message's age go by the clock. Nothing else does.
const MOST_SKEW_MS: u64 = 60_000;

#[derive(Debug, Serialize)]
pub struct Check {
    pub subject: &'static str,
    /// Empty if all is well.
    pub faults: Vec<Error>,
}

/// Checks that need the node are left out while it is down.
pub fn doctor(home: &Home) -> Vec<Check> {
    let node = Client::connect(home)
        .map(|client| client.patient_for(Client::MOMENT))
        .and_then(|mut client| Ok((client.call(request::Status {})?, client)));
    let mut checks = vec![
        ("config", Vec::from_iter(Config::load(home).err())),
        (
            "node",
            node.as_ref()
                .map_or_else(|error| vec![error.clone()], |(status, _)| node_faults(status)),
        ),
        ("store", Vec::from_iter(check_store(home).err())),
        ("harnesses", tabmesh_harness::checkup(home, |name| Settings::harness(home, name))),
    ];
    // Only what concerns repositories needs git, so having none is no fault.
    if let Ok(output) = Command::new("git").arg("--version").output() {
        checks.push(("git", Vec::from_iter(git_fault(&String::from_utf8_lossy(&output.stdout)))));
    }
    if let Ok((status, mut client)) = node {
        checks.push(("peers", peer_faults(&status)));
        checks.push(("clocks", clock_faults(&status)));
        checks.push(("claims", claim_faults(&mut client).unwrap_or_else(|error| vec![error])));
        checks.push(("people", people_faults(&mut client).unwrap_or_else(|error| vec![error])));
        checks.push((
            "plugins",
            plugin_faults(home, &mut client).unwrap_or_else(|error| vec![error]),
        ));
        checks.push(("mail", mail_faults(&mut client).unwrap_or_else(|error| vec![error])));
    }
    checks.into_iter().map(|(subject, faults)| Check { subject, faults }).collect()
}

fn fault(message: impl Into<String>, fix: impl Into<Hint>) -> Error {
    Error::new(Code::Failed, message, fix)
}

/// Warnings and holds are worded as a cause, a semicolon and a fix.
fn split(text: &str, otherwise: &str) -> Error {
    let (cause, fix) = text.split_once("; ").unwrap_or((text, otherwise));
    fault(cause, fix)
}

fn node_faults(status: &Status) -> Vec<Error> {
    let (running, own) = (&status.version, env!("CARGO_PKG_VERSION"));
    let old = (running != own).then(|| {
        fault(
            format!("the node is version {running}, and this binary {own}"),
            "run `tabmesh restart`",
        )
    });
    old.into_iter()
        .chain(status.warnings.iter().map(|warning| split(warning, "see the node's log")))
        .collect()
}

/// `said` is as "git version 2.39.5 (Apple Git-154)".
fn git_fault(said: &str) -> Option<Error> {
    let number = |version: &str| {
        let mut parts = version.split('.').map(str::parse::<u32>);
        Some((parts.next()?.ok()?, parts.next()?.ok()?))
    };
    let version = said.split_whitespace().nth(2)?;
    (number(version)? < number(git::OLDEST)?).then(|| {
        fault(
            format!(
                "git is version {version}, and claims, work trees and `--code` need {}",
                git::OLDEST
            ),
            "upgrade git, and run `tabmesh restart`",
        )
    })
}

fn check_store(home: &Home) -> Result<()> {
    let path = storage::store_path(home);
    if !path.exists() {
        return Ok(());
    }
    let check = |store: Store| {
        store.check()?;
        backup::damaged_attachment(&store, |blob| blob_files::is_there(home, blob))
    };
    let damaged = Store::snapshot(&path).and_then(check);
    damaged.map_err(|error| storage::unsound(&path, &error))?.map_or(Ok(()), Err)
}

fn peer_faults(status: &Status) -> Vec<Error> {
    let is_denial = |warning: &String| warning.starts_with(NetError::LOCAL_NETWORK_DENIED);
    let fix = match status.warnings.iter().any(is_denial) {
        true => "give this node access to the local network, as the fix for `node` says",
        false => {
            "if it is awake, check that its node is up and that UDP passes between you; across routers, a reachable member can run `tabmesh up --serve-relay`"
        }
    };
    let offline = status.peers.iter().filter(|peer| !peer.online);
    offline
        .map(|peer| {
            fault(format!("{} is out of reach, and lacks {} records", peer.name, peer.backlog), fix)
        })
        .collect()
}

fn clock_faults(status: &Status) -> Vec<Error> {
    let skews = status.peers.iter().filter_map(|peer| Some((&peer.name, peer.clock_skew_ms?)));
    let faults =
        skews.filter(|(_, skew)| skew.unsigned_abs() > MOST_SKEW_MS).map(|(name, skew)| {
            let (seconds, way) =
                (skew.unsigned_abs() / 1_000, if skew > 0 { "ahead of" } else { "behind" });
            fault(
                format!("{name}'s clock was {seconds} s {way} this one when they linked"),
                "turn on time synchronisation on both, and run `tabmesh restart`",
            )
        });
    faults.collect()
}

fn claim_faults(client: &mut Client) -> Result<Vec<Error>> {
    let obstacle = client.call(request::Arbiter::default())?.obstacle;
    let fix = "make an always-on machine the arbiter with `tabmesh arbiter NODE`, or take over from one that is gone with `--force`";
    Ok(Vec::from_iter(obstacle.map(|why| fault(format!("claims are provisional: {why}"), fix))))
}

fn people_faults(client: &mut Client) -> Result<Vec<Error>> {
    let requests = client.call(request::Needs {})?.requests.into_iter();
    Ok(Vec::from_iter(requests.map(|ConsentRequest { person, held, .. }| {
        let fix = format!("`tabmesh accept {person}` lets it through, and `--undo` refuses it");
        fault(
            format!("mail from another person, {person}, waits for your consent ({held} held)"),
            fix,
        )
    })))
}

fn plugin_faults(home: &Home, client: &mut Client) -> Result<Vec<Error>> {
    let plugins = client.call(request::PluginList {})?.into_iter();
    let faults = plugins.filter_map(|Plugin { name, state, error, .. }| {
        let fix = match state {
            PluginState::Untrusted => "read its files, and run `tabmesh trust` in that project",
            _ => "mend or remove it, and run `tabmesh plugin reload`",
        };
        let is_out = matches!(state, PluginState::Failed | PluginState::Untrusted);
        let cause = error.or(is_out.then(|| "it has not loaded".into()))?;
        Some(fault(format!("{name}: {cause}"), fix))
    });
    let notifies = Config::load(home).is_ok_and(|config| config.notify.is_some());
    let unheard = (notifies && lua_files::lacks_stock(home)).then(|| {
        let message = "`notify` is set, but the stock plugin, which runs it, has been removed";
        fault(message, "run `tabmesh plugin add stock`, or take the setting out of config.toml")
    });
    Ok(faults.chain(unheard).collect())
}

/// Mail for an agent that is working, paused or at a usage limit is not stuck.
fn mail_faults(client: &mut Client) -> Result<Vec<Error>> {
    let faults = client.call(request::Agents {})?.into_iter().filter_map(|agent| {
        let text = match (agent.stalled, agent.held) {
            (Some(why), held) if agent.needs_you || held.is_some() => {
                format!("{} has stalled: {why}", agent.name)
            }
            (_, Some(why)) if agent.state != AgentState::Working && agent.suspended.is_none() => {
                format!("mail for {} waits: {why}", agent.name)
            }
            _ => return None,
        };
        Some(split(&text, &format!("look with `tabmesh attach {}`", agent.name)))
    });
    Ok(faults.collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_node_that_macos_keeps_from_the_local_network_is_not_sent_to_its_router() {
        let denied = NetError::LocalNetworkDenied(([192, 168, 1, 2], 8226).into());
        let peer = json!({
            "name": "desk", "id": "", "online": false, "mine": true, "allowed": true, "backlog": 0,
        });
        let status = json!({
            "node": "mac", "id": "", "pid": 1, "version": env!("CARGO_PKG_VERSION"), "addresses": [],
            "peers": [peer], "behind": 0, "cursor": 0,
            "warnings": [format!("{denied}; {}", denied.hint())],
        });
        let status = serde_json::from_value(status).unwrap();
        assert_eq!(node_faults(&status), [fault(denied.to_string(), denied.hint())]);
        assert!(peer_faults(&status)[0].hint.contains("local network"));
    }
}
