//! The rows, and the sizes at which they run.

mod attachment;
mod catch_up;
mod code;
mod disk;
mod earlier;
mod echo;
mod fallback;
mod history;
mod hook;
mod idle;
mod latency;
mod native;
mod nodes;
mod output;
mod plugins;
mod posts;
mod process;
mod recovery;
mod sealing;
mod tabs;
mod turn;

use std::path::PathBuf;

use clap::{ValueEnum, builder::RangedU64ValueParser};

use crate::{
    baselines::{
        Program, TRUE,
        agorahub::AGORA,
        hcom::{HCOM, MOSQUITTO},
        ssh::{GIT, SSH, SSHD},
        tmux::TMUX,
    },
    report::Finding,
};

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Row {
    /// From `send` to the request of Claude Code, and of Codex, on another host
    Turn,
    /// The native agent's start, memory and mail, against Claude Code's and Codex's
    Native,
    /// What the stock plugin costs a message, and its host's memory
    Plugins,
    /// From `send`, and from an MCP call, to the bytes in a terminal on another host
    Latency,
    /// The same against hcom's relay
    Relay,
    /// `send`, as a whole process
    Send,
    /// Hook calls, as whole processes
    Hook,
    /// Durable posts a second, visible on a second host
    Posts,
    /// Send, inbox, start-up and memory with a long history
    History,
    /// A host that comes back to many posts, and to direct mail
    CatchUp,
    /// Bytes on disk for each post
    Disk,
    /// What `prune` leaves of a long history
    Prune,
    /// The share of a message's processor time that sealing takes
    Sealing,
    /// Output through a tab, with no viewer and with one on another host
    Output,
    /// From a key to its echo, in a tab on another host
    Echo,
    /// The memory and processor time of an idle node
    Idle,
    /// The memory of tabs
    Tabs,
    /// The bytes that each node of a large mesh receives
    Nodes,
    /// How soon a silent peer shows as unreachable, and mail flows after an outage
    Recovery,
    /// How soon a link leaves a failed direct path for a relay
    Fallback,
    /// Peak memory for the largest attachment
    Attachment,
    /// A repository and small changes to it, against git over SSH
    Code,
    /// Bulk posts and catching up, against the build that `--earlier` names
    Earlier,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sizes")]
pub struct Sizes {
    /// Samples of each short time
    #[arg(long, default_value_t = 400, value_parser = at_least(1))]
    samples: usize,
    /// Messages stored, for history and prune
    #[arg(long, default_value_t = 1_000_000, value_parser = at_least(1_000))]
    messages: usize,
    /// Posts for catch-up and disk; each sample of posts makes a share of them
    #[arg(long, default_value_t = 100_000, value_parser = at_least(1_000))]
    posts: usize,
    /// Megabytes in each sample of output
    #[arg(long, default_value_t = 32, value_parser = at_least(1))]
    megabytes: usize,
    /// Seconds for which an idle node is watched
    #[arg(long, default_value_t = 30, value_parser = at_least(1))]
    seconds: usize,
    /// Tabs on one node
    #[arg(long, default_value_t = 100, value_parser = at_least(1))]
    tabs: usize,
    /// Nodes in the large mesh
    #[arg(long, default_value_t = 32, value_parser = at_least(2).range(..=120))]
    nodes: usize,
    /// Files in the repository, for code; it takes about 10 kB for each
    #[arg(long, default_value_t = 20_000, value_parser = at_least(100))]
    files: usize,
    /// Seconds that each outage lasts, for recovery
    #[arg(long, value_delimiter = ',', default_value = "1,2,3,4,5,6,8,15,40")]
    outages: Vec<f64>,
    /// Another tabmesh binary, for earlier
    #[arg(long, value_name = "FILE", required_if_eq("rows", "earlier"), help_heading = "Options")]
    earlier: Option<PathBuf>,
}

fn at_least(least: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..)
}

impl Row {
    pub fn usual() -> Vec<Self> {
        let on_request =
            [Self::Recovery, Self::Fallback, Self::Attachment, Self::Code, Self::Earlier];
        Vec::from_iter(Self::value_variants().iter().copied().filter(|it| !on_request.contains(it)))
    }

    pub fn needs(self) -> &'static [Program] {
        match self {
            Self::Turn | Self::Latency | Self::Tabs => &[TMUX],
            Self::Relay => &[HCOM, MOSQUITTO],
            Self::Send => &[HCOM, AGORA],
            Self::Hook => &[TRUE, AGORA],
            Self::Posts | Self::Idle => &[AGORA],
            Self::Output | Self::Echo => &[TMUX, SSH, SSHD],
            Self::Recovery => &[SSH, SSHD],
            Self::Code => &[GIT, SSH, SSHD],
            _ => &[],
        }
    }

    pub fn measure(self, sizes: &Sizes) -> Vec<Finding> {
        match self {
            Self::Turn => turn::measure(sizes.samples),
            Self::Native => native::measure(sizes.samples),
            Self::Plugins => plugins::measure(sizes.samples),
            Self::Latency => latency::against_tmux_and_the_floor(sizes.samples),
            Self::Relay => latency::against_hcom(sizes.samples),
            Self::Send => process::measure(sizes.samples),
            Self::Hook => hook::measure(sizes.samples),
            Self::Posts => posts::measure(sizes.posts),
            Self::History => history::measure(sizes.messages, sizes.samples),
            Self::CatchUp => catch_up::measure(sizes.posts),
            Self::Disk => disk::measure(sizes.posts),
            Self::Prune => disk::pruned(sizes.messages),
            Self::Sealing => sealing::measure(),
            Self::Earlier => {
                earlier::measure(sizes.posts, sizes.earlier.as_ref().expect("it is required"))
            }
            Self::Output => output::measure(sizes.megabytes),
            Self::Echo => echo::measure(sizes.samples),
            Self::Idle => idle::measure(sizes.seconds),
            Self::Tabs => tabs::measure(sizes.tabs),
            Self::Nodes => nodes::measure(sizes.nodes),
            Self::Recovery => recovery::measure(&sizes.outages),
            Self::Fallback => fallback::measure(),
            Self::Attachment => attachment::measure(),
            Self::Code => code::measure(sizes.files),
        }
    }
}
