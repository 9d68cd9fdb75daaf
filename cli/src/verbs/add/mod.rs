//! `add` runs here and not in the node, since `ssh` may have to ask the person for a password.

mod machine;
mod plan;

use std::{
    env, fs,
    io::{self, Write},
    net::{IpAddr, SocketAddr},
    thread,
    time::{Duration, Instant},
};

use data_encoding::HEXLOWER;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};
use tabmesh_node::{Settings, ssh::Ssh};
use tabmesh_protocol::{
    Code, Error, Home, Name, Result,
    reply::{self, Added, Peer},
    request::{Add, Login, Status},
};

use self::{
    machine::Machine,
    plan::{Node, Survey, VERSION},
};
use super::remote::Start;
use crate::{context::Context, daemon, failure::Outcome, output, render::inline};

/// For the link, once the machine is a member.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Args {
    /// As you would give it to ssh; your SSH config applies, jump hosts included
    #[arg(value_name = "[USER@]HOST")]
    destination: String,
    /// That node's name in the mesh [default: HOST, or its own host name if that is an address]
    #[arg(long)]
    name: Option<String>,
    /// Do not ask before installing
    #[arg(long, short)]
    yes: bool,
}

pub fn run(cx: &Context, Args { destination, name, yes }: Args) -> Outcome {
    let there = destination.trim();
    Ssh::check(there)?;
    let name = name.map(|name| name.parse::<Name>()).transpose()?.map(|name| name.to_string());
    let (home, _) = (Home::from_env()?, cx.client()?);
    cx.must_be_a_person("add a machine")?;

    let (path, agent_socket) = (env::var("PATH").ok(), env::var("SSH_AUTH_SOCK").ok());
    let login = Login { destination: there.into(), path, agent_socket };
    let machine = Machine(Ssh { home: &home, login: &login });
    machine.log_out_on_signal();
    let survey = machine.survey()?;
    let adding = Adding { cx, machine: &machine, name: name.as_deref() };
    // Only a running node says who it is, so any other is checked once it has been started.
    survey.node.as_ref().map(|node| adding.ask(node, true)).transpose()?;
    let exe = daemon::exe()?;
    let binary = fs::read(exe).map_err(|e| {
        Error::cannot(format_args!("read {}", exe.display()), e, "install it again")
    })?;
    let needs_copy = survey.needs_copy(there, &HEXLOWER.encode(&Sha256::digest(&binary)))?;
    confirm(there, &survey, needs_copy.then_some(binary.len()), yes)?;

    if needs_copy && let Err(why) = machine.install(&binary)? {
        survey.do_without(there, &why)?;
    }
    // Such a node has been kept off the network, and only the tunnel could reach the other.
    let bind = Settings::bind(&home)?.filter(|bind| bind.ip().is_loopback());
    let bind = bind.map(|bind| SocketAddr::new(bind.ip(), 0).to_string());
    let start = Start { name: name.clone().or_else(|| name_in(there)), bind };
    let started = machine.verb("remote start", &output::to_json(&start))?;
    if survey.ends_logins {
        machine.install_service()?;
    }
    let peer = await_link(cx, &adding.join(started)?)?;
    cx.print(&peer, |Peer { name, path, .. }| {
        let path = path.as_deref().unwrap_or("linked");
        inline(&format!("{name} is one of your machines ({path})"))
            + &format!("\nstart an agent there: tabmesh run NAME --on {} --worktree", inline(name))
    })
}

fn confirm(there: &str, survey: &Survey, copied: Option<usize>, yes: bool) -> Result<()> {
    let copy = copied.map(|bytes| {
        let old = survey.version.as_ref().map(|old| format!(", in place of {old}"));
        let (size, old) = (bytes / 1_000_000, old.unwrap_or_default());
        format!("copy tabmesh {VERSION} ({size} MB) to {}{old}", survey.place)
    });
    let start = match survey.version {
        Some(_) => "restart its node, which ends no agent",
        None => "start its node, which outlives the login",
    };
    let service =
        "install a user service and let it linger, since logging out ends your processes there";
    let own = "have it as one of your machines: they share agents and mail, and each can run any \
               command on the others";
    let steps = [copy.as_deref(), Some(start), survey.ends_logins.then_some(service), Some(own)];
    let steps = steps.into_iter().flatten().map(|step| format!("  - {}\n", inline(step)));
    let question = if yes { "" } else { "Go on? [y/N] " };
    let _ = write!(io::stderr(), "On {there}, this will:\n{}{question}", String::from_iter(steps));

    let mut answer = String::new();
    let is_answered = !yes && io::stdin().read_line(&mut answer).is_ok_and(|length| length > 0);
    if !yes && !is_answered {
        let _ = writeln!(io::stderr());
    }
    if yes || matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        return Ok(());
    }
    let message = format!("nothing was done on {there}");
    Err(Error::new(Code::Denied, message, "answer y to go on, or give `--yes`"))
}

struct Adding<'a> {
    cx: &'a Context,
    machine: &'a Machine<'a>,
    name: Option<&'a str>,
}

impl Adding<'_> {
    fn ask(&self, there: &Node, dry_run: bool) -> Result<Added> {
        let (node, name) = (there.id.clone(), self.name.unwrap_or(&there.node).into());
        let (login, has_joined) = (self.machine.0.login.clone(), !there.peers.is_empty());
        self.cx.call(Add { node, name, has_joined, login, dry_run })
    }

    /// Returns that node, once it is a member.
    fn join(&self, mut there: Node) -> Result<Node> {
        if self.ask(&there, true)?.was_removed {
            self.machine.verb::<IgnoredAny>("leave --force", "")?;
            there = self.machine.verb("status", "")?;
        }
        if let Some(name) = self.name.filter(|name| *name != there.node) {
            self.machine.verb::<IgnoredAny>(&format!("up --name {name}"), "")?;
            there.node = name.into();
        }
        if let Some(ticket) = self.ask(&there, false)?.ticket {
            self.machine.verb::<IgnoredAny>("join --mine", &ticket)?;
        }
        Ok(there)
    }
}

fn await_link(cx: &Context, there: &Node) -> Result<Peer> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let reply::Status { peers, warnings, .. } = cx.call(Status {})?;
        if let Some(peer) = peers
            .into_iter()
            .find(|peer| peer.id == there.id && peer.name == there.node && peer.online)
        {
            warnings.iter().for_each(|warning| output::note(warning));
            return Ok(peer);
        }
        thread::sleep(POLL);
    }
    let message = "that machine is a member, but has not linked";
    Err(Error::new(Code::TimedOut, message, "it keeps trying; `tabmesh doctor` says more"))
}

/// The name by which the person knows the machine, unless they gave an address.
fn name_in(destination: &str) -> Option<String> {
    let host = destination.rsplit('@').next().filter(|host| host.parse::<IpAddr>().is_err())?;
    Some(host.split('.').next()?.parse::<Name>().ok()?.to_string())
}
