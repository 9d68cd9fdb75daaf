//! Plugins, as the node sees them: a host process that it keeps running, what that host offers,
//! and the requests that wait for its answers. No step waits for the host, and nothing here is on
//! a message's way.

mod calls;
mod dialogs;
mod host;
mod offering;
mod plan;
mod rules;
mod streams;
#[cfg(test)]
mod tests;
mod text;
mod trust;
mod warnings;
mod work;

use std::time::Duration;

use tabmesh_protocol::{
    Code, Error,
    reply::{Extensions, Invocation, Offering, Plugin, PluginState, Tool, Work},
    request::{self, HostAnswer},
};
use tabmesh_sync::{self as sync, roster::Agent};

pub use self::rules::{Consultation, Opinion, Progress};
use self::{
    calls::{Answer, Calls},
    dialogs::Dialogs,
    host::{Due, Host, LOADING, State},
    warnings::Warnings,
};
use super::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    io::{ClientId, Cursor, Effect, HostId, HostNews, Response},
    outcome::{Outcome, done},
    peers::Peers,
};

/// The least time between two redraws that the host asks for.
const FRAME: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub enum Wait {
    List,
    Reload,
    /// For tools that are not the `known` ones. They were, at the offer with the number `seen`.
    Tools {
        known: Option<Vec<Tool>>,
        seen: Option<u64>,
    },
    Answer(work::Asked),
    Dialog,
}

#[derive(Default)]
pub struct Plugins {
    host: Host,
    /// The latest. It stays while a host is replaced, so that screens do not flicker.
    offering: Offering,
    /// Not from the node's start or a reload until the next offer.
    is_offering_known: bool,
    offers: u64,
    calls: Calls,
    dialogs: Dialogs,
    warnings: Warnings,
    has_trusted_lua: bool,
    revision: u64,
    revised_at: Duration,
    /// The host has asked for a redraw too soon after the last.
    is_stale: bool,
}

impl Plugins {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        Ok(Self { has_trusted_lua: !trust::all(cx)?.is_empty(), ..Self::default() })
    }

    /// Asks for a new host, which says all that it offers.
    pub fn connect(&mut self, cx: &mut Context) {
        self.host.start(cx, self.has_trusted_lua);
    }

    pub fn serve(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        request: &request::Plugins,
    ) -> Result<Outcome<Wait>> {
        use request::Plugins::*;
        match request {
            PluginList(_) => Ok(Outcome::Wait(Wait::List, LOADING)),
            PluginReload(_) => Ok(self.reload(cx)),
            TrustLua(call) => {
                trust::set(cx, call)?;
                self.has_trusted_lua = !trust::all(cx)?.is_empty();
                Ok(self.reload(cx))
            }
            FollowExtensions(_) => Ok(Outcome::Stream(Cursor::Extensions(None))),
            Render(call) => self.render(cx, peers, caller, call),
            RunCommand(call) => self.run_command(cx, peers, caller, call),
            PluginTools(request::PluginTools { known }) => {
                let patience = if known.is_some() { Duration::MAX } else { LOADING };
                Ok(Outcome::Wait(Wait::Tools { known: known.clone(), seen: None }, patience))
            }
            CallTool(call) => self.call_tool(cx, caller, call),
            DialogAnswer(call) => {
                self.dialogs.answer(cx, call)?;
                self.revise(cx);
                done()
            }
            _ => self.serve_host(cx, caller, request),
        }
    }

    fn serve_host(
        &mut self,
        cx: &mut Context,
        caller: &Caller,
        request: &request::Plugins,
    ) -> Result<Outcome<Wait>> {
        use request::Plugins::*;
        let Some(id) = caller.host.filter(|&id| self.host.is(id)) else {
            let message = "only the node's plugin host may make that request";
            return refuse(Code::Denied, message, "use the `tabmesh` table, from a plugin's Lua");
        };
        match request {
            HostServe(_) => return Ok(Outcome::Stream(Cursor::Invocations(id))),
            HostOffer(call) => {
                self.host.handle_offer(cx);
                self.set_offering(cx, offering::check(call.offer.clone()));
            }
            HostAnswer(call) => self.handle_answer(cx, call),
            HostRedraw(_) => self.is_stale = true,
            HostWarn(call) => {
                let (plugin, here) = (text::label(&call.plugin), cx.names().here());
                let text = format!("The plugin {plugin} on {here}: {}", text::prose(&call.text));
                self.warnings.send(cx, Some(plugin), text)?;
            }
            DialogOpen(call) => {
                self.dialogs.open(cx, caller.client, call)?;
                self.revise(cx);
                return Ok(Outcome::Wait(Wait::Dialog, Duration::MAX));
            }
            StreamAppend(call) => return Ok(streams::append(cx, call)?.into()),
            StreamRead(call) => return Ok(streams::read(cx, call)?.into()),
            HostEnvironment(_) => return Ok(Outcome::Done(Response::Environment)),
            HostTrusted(_) => return Ok(trust::all(cx)?.into()),
            // These are for any client, and `serve` has taken them.
            PluginList(_) | PluginReload(_) | TrustLua(_) | FollowExtensions(_) | Render(_)
            | RunCommand(_) | PluginTools(_) | CallTool(_) | DialogAnswer(_) => {}
        }
        done()
    }

    pub fn poll_wait(
        &mut self,
        cx: &Context,
        client: ClientId,
        wait: &mut Wait,
        is_late: bool,
    ) -> Result<Outcome<Wait>> {
        let is_coming = self.host.is_coming(cx) && !is_late;
        Ok(match wait {
            Wait::List | Wait::Tools { .. } if is_coming => Outcome::Pending,
            Wait::List => self.list()?.into(),
            Wait::Reload => match self.host.state() {
                State::Starting | State::Loading => Outcome::Pending,
                State::Down(cause) => return Err(host::ended(cause).into()),
                State::NoLua | State::Ready => self.list()?.into(),
            },
            Wait::Tools { known, seen } => {
                let (tools, is_new) =
                    (&self.offering.tools, seen.replace(self.offers) != Some(self.offers));
                let differs = is_new && known.as_ref() != Some(tools);
                if differs { tools.into() } else { Outcome::Pending }
            }
            Wait::Answer(asked) => match self.calls.take_answer(client, is_late) {
                Some(answer) => asked.conclude(answer)?,
                None => Outcome::Pending,
            },
            Wait::Dialog => Outcome::Pending,
        })
    }

    /// For a request that needs to know what is offered: what becomes of it while that is unknown.
    pub fn await_host<W>(&self, cx: &Context) -> Result<Option<Outcome<W>>> {
        match self.host.obstacle() {
            Some(error) if self.host.is_coming(cx) => Ok(Some(Outcome::Retry(error, LOADING))),
            Some(error) => Err(error.into()),
            None => Ok(None),
        }
    }

    /// `None` once that host has been replaced.
    pub fn next_invocations(&mut self, id: HostId) -> Option<Vec<Invocation>> {
        self.host.is(id).then(|| self.calls.take_queue())
    }

    /// Unless they are still those of the revision that has been `seen`.
    pub fn next_extensions(&self, seen: &mut Option<u64>) -> Option<Extensions> {
        (seen.replace(self.revision) != Some(self.revision)).then(|| {
            let Offering { commands, keys, views, theme, .. } = &self.offering;
            Extensions {
                revision: self.revision,
                commands: commands.clone(),
                keys: keys.clone(),
                views: views.clone(),
                theme: theme.clone(),
                dialogs: self.dialogs.list(),
            }
        })
    }

    pub fn handle_news(
        &mut self,
        cx: &mut Context,
        id: HostId,
        news: HostNews,
    ) -> sync::Result<()> {
        match news {
            _ if !self.host.is(id) => {}
            HostNews::NoLua => {
                self.host.handle_no_lua();
                self.set_offering(cx, Offering::default());
            }
            HostNews::Started => self.host.handle_started(cx),
            HostNews::Ended(cause) => self.handle_end(cx, cause)?,
        }
        Ok(())
    }

    pub fn handle_request_ended(&mut self, cx: &mut Context, client: ClientId) {
        self.calls.end(client);
        if self.dialogs.withdraw(client) {
            self.revise(cx);
        }
    }

    pub fn poll(&mut self, cx: &mut Context) -> sync::Result<()> {
        match self.host.poll(cx) {
            Some(Due::Ping) => self.calls.ping(),
            Some(Due::Restart) => self.connect(cx),
            Some(Due::Stuck(cause)) => {
                cx.effect(Effect::EndHost);
                self.handle_end(cx, cause)?;
            }
            None => {}
        }
        if self.redraw_at().is_some_and(|at| at <= cx.now.steady) {
            self.revise(cx);
        }
        Ok(())
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.host.next_wake().into_iter().chain(self.redraw_at()).min()
    }

    fn redraw_at(&self) -> Option<Duration> {
        self.is_stale.then(|| self.revised_at + FRAME)
    }

    /// Has every view rendered again.
    fn revise(&mut self, cx: &mut Context) {
        // So that a viewer which has outlasted the node's last run sees a difference too.
        self.revision = cx.now.wall.max(self.revision + 1);
        (self.revised_at, self.is_stale) = (cx.now.steady, false);
        cx.effect(Effect::Redraw(self.revision));
    }

    fn set_offering(&mut self, cx: &mut Context, offering: Offering) {
        (self.offering, self.is_offering_known, self.offers) = (offering, true, self.offers + 1);
        self.revise(cx);
    }

    fn reload(&mut self, cx: &mut Context) -> Outcome<Wait> {
        self.calls.fail_all(&Error::new(Code::Failed, "plugins were reloaded", "try again"));
        (self.is_offering_known, self.warnings) = (false, Warnings::default());
        self.host.forget_failures();
        self.connect(cx);
        Outcome::Wait(Wait::Reload, Duration::MAX)
    }

    /// With no host to ask, the plugins that the last one had, none of which is running.
    fn list(&self) -> Result<Vec<Plugin>> {
        let mut plugins = self.offering.plugins.clone();
        let Some(obstacle) = self.host.obstacle() else { return Ok(plugins) };
        if plugins.is_empty() {
            return Err(obstacle.into());
        }
        for plugin in plugins.iter_mut().filter(|plugin| plugin.state == PluginState::Loaded) {
            (plugin.state, plugin.error) = match self.host.state() {
                State::Down(_) => (PluginState::Failed, Some(obstacle.to_string())),
                _ => (PluginState::Loading, None),
            };
        }
        Ok(plugins)
    }

    fn invoke(
        &mut self,
        cx: &Context,
        caller: &Caller,
        agent: Option<&Agent>,
        work: Work,
    ) -> Result<()> {
        self.host.handle_work(cx);
        Ok(self.calls.begin(caller.client, agent, work)?)
    }

    fn handle_answer(&mut self, cx: &Context, HostAnswer { id, value, error }: &HostAnswer) {
        match error {
            _ if *id == calls::PING => self.host.handle_pong(cx, !self.calls.is_empty()),
            Some(error) => self.calls.settle(*id, Answer::Raised(text::prose(error))),
            None => self.calls.settle(*id, Answer::Value(value.clone())),
        }
    }

    fn handle_end(&mut self, cx: &mut Context, cause: String) -> sync::Result<()> {
        let error = host::ended(&cause);
        self.calls.fail_all(&error);
        let text = format!("On {}, {error}; {}.", cx.names().here(), error.hint);
        if self.host.handle_end(cx, cause) { self.warnings.send(cx, None, text) } else { Ok(()) }
    }
}
