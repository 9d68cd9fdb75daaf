//! The words in which stories are told.

use std::{fmt::Debug, time::Duration};

use serde::Serialize;
use tabmesh_node::hub::{Effect, Input};
use tabmesh_protocol::{self as protocol, Code, Error, Request, TabId, reply, request};
use tabmesh_sync::{Journal, Lane, NodeId, mail::Party};

pub use crate::simulation::Simulation;
use crate::{
    Detail,
    features::notices_to,
    world::{Call, Host, World},
};

pub const SECOND: Duration = Duration::from_secs(1);
/// Enough for records to cross a few links.
pub const MOMENT: Duration = Duration::from_millis(100);

/// Plays a story on one person's machines. Each has joined through the one before, so the first
/// is the arbiter and the second is next in seniority.
pub fn story(machines: usize, script: impl Fn(&mut Simulation)) {
    let staged = |s: &mut Simulation| {
        s.machine();
        for inviter in 0..machines - 1 {
            let (host, invite) =
                (s.machine(), request::Invite { mine: true, expires: None, accept: false });
            let ticket = s.ok(inviter, invite).ticket;
            s.ok(host, request::Join { ticket, mine: true, accept: false });
        }
        // Past all that a node does only when it has just started.
        s.run_for(10 * SECOND);
        script(s)
    };
    Simulation::play(0, Detail::Story, staged).unwrap();
}

/// A machine's operator, the agent in a tab, or an operator with `--as`.
pub trait Caller: Copy {
    fn call(self, world: &World, request: Request) -> Call;
}

impl Caller for Host {
    fn call(self, world: &World, request: Request) -> Call {
        world.as_operator(self, request)
    }
}

impl Caller for TabId {
    fn call(self, world: &World, request: Request) -> Call {
        world.as_agent(self, request)
    }
}

impl Caller for (Host, &'static str) {
    fn call(self, world: &World, request: Request) -> Call {
        Call { acting_as: Some(self.1), ..world.as_operator(self.0, request) }
    }
}

/// For a time that rests on a timer, and on a few links.
#[track_caller]
pub fn assert_near(found: Duration, expected: Duration) {
    assert!(found.abs_diff(expected) < MOMENT / 2, "{found:?} is not {expected:?}");
}

/// There is one text for each of `words`, and it holds them.
#[track_caller]
pub fn assert_says(texts: impl IntoIterator<Item = String>, words: &[&str]) {
    let texts = Vec::from_iter(texts);
    let each_does = texts.iter().zip(words).all(|(text, words)| text.contains(words));
    assert!(texts.len() == words.len() && each_does, "{texts:#?} against {words:#?}");
}

impl Simulation {
    /// A new machine, in a mesh of its own.
    pub fn machine(&mut self) -> Host {
        let host = self.world.add_machine();
        self.world.machines[host].effects = Some(Vec::new());
        host
    }

    /// An agent that is ready for mail, and that every node in reach has heard of.
    pub fn agent(&mut self, host: Host, name: &str) -> TabId {
        let tab = self.add_agent(host, name, "cat");
        self.run_for(2 * SECOND);
        tab
    }

    pub fn attempt<C: protocol::Call>(
        &mut self,
        caller: impl Caller,
        request: C,
    ) -> Result<C::Reply, Error> {
        self.finish::<C>(caller.call(&self.world, request.into()))
    }

    #[track_caller]
    pub fn ok<C: protocol::Call>(&mut self, caller: impl Caller, request: C) -> C::Reply {
        self.attempt(caller, request).unwrap()
    }

    /// A request that succeeds, and is then heard of by every node in reach.
    #[track_caller]
    pub fn spread<C: protocol::Call>(&mut self, caller: impl Caller, request: C) -> C::Reply {
        let reply = self.ok(caller, request);
        self.run_for(MOMENT);
        reply
    }

    /// The refusal has this code, and these words in "message; hint". Returns how long it took.
    #[track_caller]
    pub fn refused<C: protocol::Call<Reply: Debug>>(
        &mut self,
        caller: impl Caller,
        request: C,
        code: Code,
        words: &str,
    ) -> Duration {
        let (reply, took) = self.timed(|s| s.attempt(caller, request));
        let error = reply.unwrap_err();
        let text = format!("{}; {}", error.message, error.hint);
        assert!(error.code == code && text.contains(words), "{error:?}, not {code:?}: {words}");
        took
    }

    /// Makes a request, and leaves its reply for whoever looks.
    pub fn begin(&mut self, caller: impl Caller, request: impl Into<Request>) {
        self.world.call(caller.call(&self.world, request.into()));
    }

    pub fn timed<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> (T, Duration) {
        let start = self.world.now;
        (action(self), self.world.now - start)
    }

    /// How long it is until something is so. No node is asked, so each must wake by itself.
    #[track_caller]
    pub fn time_until(&mut self, is_so: impl Fn(&World) -> bool) -> Duration {
        let found = |world: &World, _| is_so(world).then_some(());
        let (found, took) = self.timed(|s| s.run_until(600 * SECOND, found));
        assert!(found.is_some(), "it never came about");
        took
    }

    pub fn restart(&mut self, host: Host) {
        self.world.crash(host, Duration::ZERO);
        self.run_for(Duration::ZERO);
    }

    /// Restarts a node, and waits for its links.
    pub fn restart_and_link(&mut self, host: Host) {
        self.restart(host);
        self.run_for(3 * SECOND);
    }

    pub fn isolate(&mut self, host: Host) {
        self.world.hosts().filter(|&it| it != host).for_each(|peer| self.world.sever(host, peer));
        self.run_for(MOMENT / 50);
    }

    /// Ends every cut, and lets all that was withheld through.
    pub fn heal(&mut self) {
        self.world.pass_withheld();
        self.world.reconnect();
        self.run_for(3 * MOMENT);
    }

    /// Gives a node an input that no modelled driver would.
    pub fn input(&mut self, host: Host, input: Input) {
        self.world.tell(host, input);
        self.run_for(MOMENT);
    }

    /// A frame as a peer would send it. A tuple has the same bytes as an enum's variant.
    pub fn forge(&mut self, host: Host, from: Host, frame: impl Serialize) {
        let bytes = postcard::to_stdvec(&frame).unwrap().into();
        self.world.tell(host, Input::Frame(self.id(from), bytes));
    }

    pub fn id(&self, host: Host) -> NodeId {
        self.world.replica(host).me()
    }

    /// How many records a node has written in one lane.
    pub fn records(&self, host: Host, lane: Lane) -> u64 {
        self.world.replica(host).journals().length(Journal { lane, author: self.id(host) })
    }

    /// What a hub has asked of its drivers, and when.
    pub fn effects(&self, host: Host) -> impl DoubleEndedIterator<Item = &(Duration, Effect)> {
        self.world.machines[host].effects.iter().flatten()
    }

    pub fn forget_effects(&mut self, host: Host) {
        self.world.machines[host].effects = Some(Vec::new());
    }

    pub fn status(&mut self, host: Host) -> reply::Status {
        self.ok(host, request::Status {})
    }

    #[track_caller]
    pub fn listed(&mut self, host: Host, name: &str) -> reply::Agent {
        self.ok(host, request::Agents {}).into_iter().find(|it| it.name == name).unwrap()
    }

    pub fn notices_to_operator(&self, host: Host) -> Vec<String> {
        notices_to(&self.world, host, &Party::Operator(self.id(host)))
    }

    pub fn notices_to_agent(&self, tab: TabId) -> Vec<String> {
        let keeper = &self.world.keepers[&tab];
        notices_to(&self.world, keeper.host, &Party::Agent(keeper.agent))
    }
}
