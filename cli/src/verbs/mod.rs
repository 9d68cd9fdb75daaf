//! A module for each verb, and the way from a parsed call to it.

mod accept;
mod add;
mod agent;
mod agents;
mod allow;
mod apply;
mod approvals;
mod arbiter;
mod ask;
mod attach;
mod backup;
mod budget;
mod catalog;
mod channel;
mod checkout;
mod claim;
mod claims;
mod close;
mod deliver;
mod demo;
mod diff;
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
mod generate;
mod guard;
mod highlight;
mod hook;
mod inbox;
mod interrupt;
mod invite;
mod join;
mod land;
mod layout;
mod leave;
mod log;
mod mcp;
mod moving;
mod open;
mod panel;
mod pause;
mod people;
mod persona;
pub mod plain;
mod plugin;
mod post;
mod prune;
mod ready;
mod reassign;
mod release;
mod remote;
mod remove;
mod reply;
mod report;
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
mod usage;
mod verify;
mod wait;
mod web;
mod worktree;

pub use self::catalog::Verb;
use crate::{
    context::Context,
    failure::{Failure, Outcome},
};

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Up(args) => up::run(cx, args),
            Self::Down(args) => down::run(cx, args),
            Self::Restart => restart::run(cx),
            Self::Status => status::run(cx),
            Self::Add(args) => add::run(cx, args),
            Self::Remote(args) => remote::run(cx, args),
            Self::Invite(args) => invite::run(cx, args),
            Self::Join(args) => join::run(cx, args),
            Self::People(args) => people::run(cx, args),
            Self::Accept(args) => accept::run(cx, args),
            Self::Allow(args) => allow::run(cx, args),
            Self::Disallow(args) => disallow::run(cx, args),
            Self::Remove(args) => remove::run(cx, args),
            Self::Leave(args) => leave::run(cx, args),
            Self::Backup(args) => backup::run(cx, args),
            Self::Restore(args) => restore::run(cx, args),
            Self::Prune(args) => prune::run(cx, args),
            Self::Events(args) => events::run(cx, args),
            Self::Run(args) => run::run(cx, args),
            Self::Agent(args) => agent::run(cx, args),
            Self::Plugin(args) => plugin::run(cx, args),
            Self::PluginHost => plugin::host(),
            Self::Setup(args) => setup::run(cx, args),
            Self::Drive(args) => drive::run(cx, args),
            Self::Agents => agents::run(cx),
            Self::Report(args) => report::run(cx, args),
            Self::Usage(args) => usage::run(cx, args),
            Self::Ready(args) => ready::run(cx, args),
            Self::Deliver(args) => deliver::run(cx, args),
            Self::Attach(args) => attach::run(cx, args),
            Self::Screen(args) => screen::run(cx, args),
            Self::Stop(args) => stop::run(cx, args),
            Self::Forget(args) => forget::run(cx, args),
            Self::Interrupt(args) => interrupt::run(cx, args),
            Self::Pause(args) => pause::pause(cx, args),
            Self::Resume(args) => pause::resume(cx, args),
            Self::Budget(args) => budget::run(cx, args),
            Self::Approvals(args) => approvals::list(cx, args),
            Self::Approve(args) => approvals::approve(cx, args),
            Self::Deny(args) => approvals::deny(cx, args),
            Self::Diff(args) => diff::run(cx, args),
            Self::Land(args) => land::run(cx, args),
            Self::Move(args) => moving::run(cx, args),
            Self::Worktree(args) => worktree::run(cx, args),
            Self::Apply(args) => apply::run(cx, args),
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
            Self::Web(args) => web::run(cx, args),
            Self::Mcp(wiring) => mcp::run(cx, wiring),
            Self::Demo => demo::run(cx),
            Self::Generate(args) => generate::run(cx, args),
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
