//! The verbs, in the order that `--help` lists them.

mod agents;
mod allow;
mod approvals;
mod arbiter;
mod ask;
mod attach;
mod backup;
mod channel;
mod checkout;
mod claim;
mod claims;
mod close;
mod deliver;
mod demo;
mod disallow;
mod doctor;
mod down;
mod drive;
mod events;
mod export;
mod file;
mod focus;
mod forget;
mod frame;
mod guard;
mod highlight;
mod hook;
mod inbox;
mod interrupt;
mod invite;
mod join;
mod layout;
mod leave;
mod log;
mod mcp;
mod open;
mod panel;
mod persona;
mod post;
mod ready;
mod reassign;
mod release;
mod remove;
mod reply;
mod resize;
mod resolve;
mod restart;
mod restore;
mod retract;
mod review;
mod run;
mod save;
mod screen;
mod search;
mod send;
mod service;
mod setup;
mod show;
mod status;
mod stop;
mod store;
mod task;
mod team;
mod trust;
mod up;
mod update;
mod verify;
mod wait;

use crate::{
    context::Context,
    failure::{Failure, Outcome},
};

// Deferred, so that a call pays to build the arguments of one verb and not of all.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Start this machine's node
    ///
    /// Returns once the node answers. Settings are remembered, and changing one restarts a
    /// running node. Verbs that need the node start it themselves.
    Up(up::Args),
    /// End the node; its agents keep running
    Down(down::Args),
    /// Replace the node, as after an upgrade; its agents keep running
    Restart,
    /// Show the node and its peers; exit 1 if it is not running
    Status,
    /// Check the node, its store, peers, clocks, harnesses and mail; exit 1 on a fault
    Doctor,
    /// Start the node at each login
    Service(service::Args),
    /// Print a single-use ticket that admits another machine
    ///
    /// Members share all history, direct messages too, and may message every agent.
    Invite(invite::Args),
    /// Join the mesh that issued a ticket
    ///
    /// Members share all history, direct messages too, and may message every agent.
    Join(join::Args),
    /// Let another node run, watch, type into and stop this node's tabs
    ///
    /// That is a shell as you on this machine, and so includes all that this node controls.
    Allow(allow::Args),
    /// Withdraw another node's control of this node's tabs
    Disallow(disallow::Args),
    /// Put another node out of the mesh
    Remove(remove::Args),
    /// Take this node out of the mesh, under a new key
    Leave(leave::Args),
    /// Copy this node's store to a new file, even while it runs
    Backup(backup::Args),
    /// Put a backup in place of this node's store, and fetch the rest from peers
    ///
    /// Agents keep running, and the store that is replaced is kept. Tickets and `allow` grants
    /// are void afterwards, since they may have been used or withdrawn.
    Restore(restore::Args),
    /// Check every signature in this node's store
    Verify,
    /// Print what has happened on this node
    Events(events::Args),

    /// Start an agent in a new tab, and attach to it
    ///
    /// A local tab gets this folder and environment. A remote one gets that node's login
    /// environment, and its checkout of this repository if it knows one.
    Run(run::Args),
    /// Register an agent, and wire this workspace's hooks, MCP server and instructions for it
    ///
    /// It can then be run in a tab, driven, or started by hand. The rest of each file stays as it is.
    Setup(setup::Args),
    /// Give an agent a headless turn whenever it has mail or a ready task
    ///
    /// Each turn resumes the last one's conversation. The harness gets no permission that you
    /// have not given it.
    Drive(drive::Args),
    /// Start or stop the agents that a project's tabmesh.toml declares
    Team(team::Args),
    /// Approve the exact contents of a file that holds commands
    Trust(trust::Args),
    /// List the mesh's agents, and why any mail waits
    Agents,
    /// Declare that a program in this tab consumes messages
    ///
    /// Nothing is typed into a tab until a program in it has declared. The declaration ends when
    /// that program exits. A harness started with `run --harness` declares by itself.
    Ready(ready::Args),
    /// Release mail that a draft or the loop guard holds
    Deliver(deliver::Args),
    /// Take over this terminal with an agent's tab, on any node
    Attach(attach::Args),
    /// Print the text of an agent's tab
    Screen(screen::Args),
    /// Wait until an agent is idle, blocked or gone
    Wait(wait::Args),
    /// Cancel an agent's turn, live or driven
    Interrupt(interrupt::Args),
    /// End an agent's tab; it keeps its name and its mail
    Stop(stop::Args),
    /// Give up a stopped agent's name
    Forget(forget::Args),
    /// List the permission requests that wait, here and on the nodes that this one controls
    Approvals(approvals::List),
    /// Allow what a harness asks, this once
    Approve(approvals::Approve),
    /// Refuse what a harness asks
    Deny(approvals::Deny),

    /// Show a file, a diff, standard input or a command's output in a new pane of a tab
    ///
    /// The panel reloads when its source changes. The terminal is pane 0, and ids are never reused.
    Open(open::Args),
    /// Close a panel
    Close(layout::Pane),
    /// Give a pane the keyboard
    Focus(layout::Pane),
    /// Give a pane more or less room
    Resize(resize::Args),
    /// List a tab's panes, with their rectangles and the rows that do not fit
    Layout(layout::Args),
    /// Point at lines of a panel
    Highlight(highlight::Args),
    /// Replace the content of a panel that has no source of its own
    Update(update::Args),
    /// Print what a panel shows
    Panel(panel::Args),
    /// Save and load layouts
    Frame(frame::Args),
    /// Comment on lines of a file or diff, for a tab's agent to answer
    Review(review::Args),

    /// Send a message
    Send(send::Args),
    /// Ask a question, which is owed until it is answered, declined or resolved
    Ask(ask::Args),
    /// Answer or decline a message
    Reply(reply::Args),
    /// Settle a question without an answer
    Resolve(resolve::Args),
    /// Withdraw a question from whoever owes it, and ask another
    Reassign(reassign::Args),
    /// Hide a message; it is not erased
    Retract(retract::Args),
    /// Print a whole message and how far it has got
    Show(show::Args),
    /// List what you owe, unread answers, whom you wait for, and other unread mail
    ///
    /// Reading a question does not settle it. Reading an answer consumes it.
    Inbox,
    /// Write a message's attached files into a folder
    Save(save::Args),
    /// Make a git work tree of a message's attached code, and print its path
    Checkout(checkout::Args),
    /// Post to a channel; it wakes only the agents that it mentions with @
    Post(post::Args),
    /// Print a channel's messages, oldest first
    Log(log::Args),
    /// Make, join, leave and archive channels
    Channel(channel::Args),
    /// Find messages by their words
    Search(search::Args),
    /// Write a whole channel as Markdown or JSON Lines
    Export(export::Args),

    /// Take paths or names for yourself, all or none; exit 3 names the holder
    ///
    /// A folder covers all that is under it. A claim lasts until it is released or its agent stops.
    Claim(claim::Args),
    /// Give up claims
    Release(release::Args),
    /// List every claim, or those that overlap some paths or names
    Claims(claims::Args),
    /// Show or change the node that confirms claims
    Arbiter(arbiter::Args),
    /// Check git commits against others' claims
    Guard(guard::Args),
    /// Share out work as a graph of tasks
    Task(task::Args),
    /// Keep instructions and notes for agents to take on
    Persona(persona::Args),
    /// Share JSON values by key
    Store(store::Args),
    /// Share text files, with history and merges
    File(file::Args),

    /// Serve what agents need as MCP tools on standard input and output
    Mcp(crate::seat::Wiring),
    /// Watch two nodes and their agents at work, on loopback in temporary homes
    Demo,

    #[command(hide = true)]
    Keeper,
    #[command(hide = true)]
    Hook(hook::Args),
    #[command(hide = true)]
    DemoAgent,
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Up(args) => up::run(cx, args),
            Self::Down(args) => down::run(cx, args),
            Self::Restart => restart::run(cx),
            Self::Status => status::run(cx),
            Self::Invite(args) => invite::run(cx, args),
            Self::Join(args) => join::run(cx, args),
            Self::Allow(args) => allow::run(cx, args),
            Self::Disallow(args) => disallow::run(cx, args),
            Self::Remove(args) => remove::run(cx, args),
            Self::Leave(args) => leave::run(cx, args),
            Self::Backup(args) => backup::run(cx, args),
            Self::Restore(args) => restore::run(cx, args),
            Self::Events(args) => events::run(cx, args),
            Self::Run(args) => run::run(cx, args),
            Self::Setup(args) => setup::run(cx, args),
            Self::Drive(args) => drive::run(cx, args),
            Self::Agents => agents::run(cx),
            Self::Ready(args) => ready::run(cx, args),
            Self::Deliver(args) => deliver::run(cx, args),
            Self::Attach(args) => attach::run(cx, args),
            Self::Screen(args) => screen::run(cx, args),
            Self::Stop(args) => stop::run(cx, args),
            Self::Forget(args) => forget::run(cx, args),
            Self::Interrupt(args) => interrupt::run(cx, args),
            Self::Approvals(args) => approvals::list(cx, args),
            Self::Approve(args) => approvals::approve(cx, args),
            Self::Deny(args) => approvals::deny(cx, args),
            Self::Open(args) => open::run(cx, args),
            Self::Close(args) => close::run(cx, args),
            Self::Focus(args) => focus::run(cx, args),
            Self::Resize(args) => resize::run(cx, args),
            Self::Layout(args) => layout::run(cx, args),
            Self::Highlight(args) => highlight::run(cx, args),
            Self::Update(args) => update::run(cx, args),
            Self::Panel(args) => panel::run(cx, args),
            Self::Frame(args) => frame::run(cx, args),
            Self::Review(args) => review::run(cx, args),
            Self::Send(args) => send::run(cx, args),
            Self::Ask(args) => ask::run(cx, args),
            Self::Reply(args) => reply::run(cx, args),
            Self::Resolve(args) => resolve::run(cx, args),
            Self::Show(args) => show::run(cx, args),
            Self::Inbox => inbox::run(cx),
            Self::Post(args) => post::run(cx, args),
            Self::Log(args) => log::run(cx, args),
            Self::Arbiter(args) => arbiter::run(cx, args),
            Self::Channel(args) => channel::run(cx, args),
            Self::Checkout(args) => checkout::run(cx, args),
            Self::Claim(args) => claim::run(cx, args),
            Self::Claims(args) => claims::run(cx, args),
            Self::Export(args) => export::run(cx, args),
            Self::File(args) => file::run(cx, args),
            Self::Guard(args) => guard::run(cx, args),
            Self::Persona(args) => persona::run(cx, args),
            Self::Reassign(args) => reassign::run(cx, args),
            Self::Release(args) => release::run(cx, args),
            Self::Retract(args) => retract::run(cx, args),
            Self::Save(args) => save::run(cx, args),
            Self::Search(args) => search::run(cx, args),
            Self::Store(args) => store::run(cx, args),
            Self::Task(args) => task::run(cx, args),
            Self::Verify => verify::run(cx),
            Self::Wait(args) => wait::run(cx, args),
            Self::Mcp(wiring) => mcp::run(cx, wiring),
            Self::Demo => demo::run(cx),
            Self::Doctor => doctor::run(cx),
            Self::Service(args) => service::run(cx, args),
            Self::Team(args) => team::run(cx, args),
            Self::Trust(args) => trust::run(cx, args),
            Self::Keeper => Err(Failure::Silent(tabmesh_terminal::keep())),
            Self::Hook(args) => hook::run(args),
            Self::DemoAgent => demo::agent::run(cx),
        }
    }
}
