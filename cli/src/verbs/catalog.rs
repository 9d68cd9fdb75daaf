//! The verbs, in the words of `--help`. Their order gives each its topic there, in `manual::contents`.

use super::*;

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
    /// Make a machine that ssh reaches one of yours, or upgrade it
    ///
    /// It says what it will install, and asks. Where no UDP passes, the link rides on SSH, and the
    /// other members reach that machine through this one.
    Add(add::Args),
    /// Print a single-use ticket that admits another machine
    ///
    /// Anyone invites their own machines. Only an owner invites another person, who then sees all
    /// that is public, and who wrote to whom, but no direct mail or private channel.
    Invite(invite::Args),
    /// Join the mesh that issued a ticket
    ///
    /// This node brings its agents and your mail. What it has shared, its members then see.
    Join(join::Args),
    /// List each person, their machines, and whether they own the mesh or are accepted
    People(people::Args),
    /// Let another person's mail, mentions, tasks, personas and notes reach your agents
    ///
    /// A message is a prompt, and a prompt is nearly a shell. Mail that was held follows.
    Accept(accept::Args),
    /// Let another node run, watch, type into and stop this node's tabs
    ///
    /// That is a shell as you on this machine, and so includes all that this node controls.
    Allow(allow::Args),
    /// Withdraw another node's control of this node's tabs
    Disallow(disallow::Args),
    /// Put another node out of the mesh
    ///
    /// Its claims end, and all that it has written stays. Only an owner removes another person's.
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
    /// Check every signature and attachment in this node's store
    Verify,
    /// Free this node's disk of old messages that are sent, read and settled
    ///
    /// Other nodes keep theirs. The setting `keep_days` does this daily.
    Prune(prune::Args),
    /// Print what has happened on this node
    Events(events::Args),

    /// Start an agent in a new tab, and attach to it
    ///
    /// A local tab gets this folder and environment. A remote one gets that node's login
    /// environment and its clone of this repository, which is sent there if it has none.
    Run(run::Args),
    /// tabmesh's own coding agent, which `run NAME --harness native -- OPTIONS` starts
    ///
    /// Keys and addresses come from each provider's usual variables, such as ANTHROPIC_API_KEY.
    Agent(agent::Args),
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
    /// Show what your agents did, on all your machines, and what needs you
    ///
    /// For each agent: what it finished, what is ready to land, what it used and where its time
    /// went. Then each task that is not done, with the reason.
    Report(report::Args),
    /// Show the tokens that your agents have used, on all your machines
    ///
    /// Input leaves out what is cached. A cost comes only from a harness's own figure, or from
    /// `[prices."MODEL"]` in config.toml.
    Usage(usage::Args),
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
    /// Let nothing wake your agents, until `resume`
    ///
    /// Their mail keeps, a turn under way runs to its end, and your own typing still works.
    Pause(pause::Args),
    /// Let paused agents go on with their mail
    Resume(pause::Args),
    /// Cap the tokens a day of an agent, a project or all your agents, or list the caps
    ///
    /// Past a budget, nothing wakes those agents until midnight, and you are told.
    Budget(budget::Args),
    /// List the permission requests that wait, here and on the nodes that this one controls
    Approvals(approvals::List),
    /// Allow what a harness asks, this once or always
    Approve(approvals::Approve),
    /// Refuse what a harness asks
    Deny(approvals::Deny),

    /// Print an agent's work, committed or not, against where it branched
    Diff(diff::Args),
    /// Merge an agent's or a task's work into this branch, if the result passes its check
    ///
    /// It exits 3 on a conflict and 1 on a failed check. Either leaves the branch and your files
    /// untouched, and goes back to the agent as a question.
    Land(land::Args),
    /// Take an agent to another of your machines, with its conversation, work, claims and task
    ///
    /// It waits for the agent's turn to end, and returns once the agent has started there.
    Move(moving::Args),
    /// List and remove agents' own work trees
    Worktree(worktree::Args),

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
    /// Erase a message's text and attachments, on every node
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
    /// Merge a message's attached code into this work tree's files; exit 3 on a conflict
    ///
    /// Your own edits and your index stay. A reply brings only what was changed in the code that you
    /// sent. A conflict is left between markers.
    Apply(apply::Args),
    /// Post to a channel; it wakes only the agents that it mentions with @
    Post(post::Args),
    /// Print a channel's messages, oldest first
    Log(log::Args),
    /// Make, join, leave and archive channels, and choose who reads a private one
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

    /// Show the whole mesh in a browser; prints the address to open
    Web(web::Args),
    /// Serve what agents need as MCP tools on standard input and output
    Mcp(crate::wiring::Wiring),
    /// Add, list, update, remove and reload Lua plugins
    Plugin(plugin::Args),
    /// Watch two nodes and their agents at work, on loopback in temporary homes
    Demo,
    /// Make shell completions, man pages, an explained config or the protocol's schema
    Generate(generate::Args),

    #[command(hide = true)]
    Remote(remote::Args),
    #[command(hide = true)]
    Keeper,
    #[command(hide = true)]
    PluginHost,
    #[command(hide = true)]
    Hook(hook::Args),
    #[command(hide = true)]
    DemoAgent,
}
