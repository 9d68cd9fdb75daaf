//! A tab's keeper: the shipped gate, between a modelled socket and a modelled program.

use std::{fmt, time::Duration};

use tabmesh_node::hub::{Input, Launch, Started};
use tabmesh_protocol::{Code, Error, TabId};
use tabmesh_sync::{AgentId, Local};
use tabmesh_terminal::wire::{self, Exit, Order, Report};

use super::{
    Disturbance, Host, Observation, World,
    program::{Kind, Program, Seen},
};

pub struct Keeper {
    pub host: Host,
    pub agent: AgentId,
    pub name: String,
    pub pid: u32,
    pub started: Duration,
    /// It ended without leaving its ledger.
    pub killed: bool,
    /// When its agent last exited, whether or not the tab went on.
    pub exited: Option<Duration>,
    /// No gate runs in it: a story makes its reports.
    is_scripted: bool,
    /// It goes off soon after the gate next types.
    pub(super) trap: Option<(Disturbance, Duration)>,
    /// `None` once the tab has ended.
    program: Option<Program>,
    exit: Option<Exit>,
    node: Option<Connection>,
    /// Of its socket. It is constant, so what is sent stays in order.
    lag: Duration,
    tick: Option<Duration>,
}

struct Connection {
    run: u64,
    last: Option<Report>,
}

pub enum Event {
    Connect { run: u64 },
    Disconnect,
    Order(Order),
    Disturb(Disturbance, Duration),
    Tick,
}

impl Keeper {
    pub fn is_open(&self) -> bool {
        self.program.is_some()
    }
}

impl fmt::Display for Keeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.name, self.pid)
    }
}

impl World {
    pub(super) fn launch(&mut self, host: Host, launch: &Launch) {
        let tab = launch.tab;
        let kind = launch.command.first().and_then(|command| Kind::named(command));
        let lag = Duration::from_micros(self.dice.choose(&[100, 100, 3_000, 250_000]));
        let Some(kind) = kind else {
            let result = Err(Error::new(Code::NotFound, "no such command", "name another"));
            self.tell_after(lag, host, Input::Launched { tab, result });
            return self.tell_after(lag, host, Input::TabEnded { tab, exit: None });
        };
        let pid = self.keepers.len() as u32 + 1;
        let keeper = Keeper {
            host,
            agent: self
                .agent_of(host, tab)
                .unwrap_or_else(|| fail!("agents outlive the node", "{tab} is not on disk")),
            name: launch.agent.clone(),
            pid,
            started: self.now,
            killed: false,
            exited: None,
            is_scripted: launch.command == ["scripted"],
            trap: None,
            program: Some(Program::start(kind, self.now + self.dice.any_scale(1_000))),
            exit: None,
            node: None,
            lag,
            tick: None,
        };
        self.note(host, format_args!("opens {keeper}, {kind:?}, as tab {tab}"));
        self.note_launch(host, keeper.agent);
        self.keepers.insert(tab, keeper);
        let result = Ok(Started { pid, notes: Vec::new() });
        self.tell_after(lag, host, Input::Launched { tab, result });
        self.watch(host, tab);
    }

    /// A keeper knows its agent only by name, and the checks need more than that.
    pub(super) fn agent_of(&self, host: Host, tab: TabId) -> Option<AgentId> {
        let tabs =
            Local::<serde_json::Value>::new("tabs").get(self.replica(host).store()).ok().flatten();
        tabs?[tab.to_string()]["agent"].as_u64().map(AgentId)
    }

    pub(super) fn watch(&mut self, host: Host, tab: TabId) {
        match self.machines[host].run {
            Some(run) if self.keepers.contains_key(&tab) => {
                self.reach_keeper(tab, Event::Connect { run })
            }
            _ => self.tell(host, Input::TabEnded { tab, exit: None }),
        }
    }

    pub(super) fn order(&mut self, tab: TabId, order: Order) {
        self.reach_keeper(tab, Event::Order(order));
    }

    pub(super) fn discard(&mut self, tab: TabId) {
        if let Some(keeper) = self.keepers.get_mut(&tab) {
            check!(!keeper.is_open(), "agents outlive the node", "{keeper} was discarded alive");
            keeper.exit = None;
        }
    }

    fn reach_keeper(&mut self, tab: TabId, event: Event) {
        if let Some(keeper) = self.keepers.get(&tab) {
            self.at(self.now + keeper.lag, keeper.host, super::Event::Keeper(tab, event));
        }
    }

    fn tabs_on(&self, host: Host) -> Vec<TabId> {
        let open = self.keepers.iter().filter(|(_, it)| it.host == host && it.is_open());
        open.map(|(&tab, _)| tab).collect()
    }

    pub(super) fn leave_keepers(&mut self, host: Host) {
        self.tabs_on(host).into_iter().for_each(|tab| self.reach_keeper(tab, Event::Disconnect));
    }

    pub fn kill_keepers(&mut self, host: Host) {
        self.tabs_on(host).into_iter().for_each(|tab| self.end_tab(tab, true));
    }

    /// The tab's program exits, or its keeper is killed.
    pub fn end_tab(&mut self, tab: TabId, killed: bool) {
        let Some(keeper) = self.keepers.get_mut(&tab) else { return };
        let Some(program) = keeper.program.take() else { return };
        (keeper.killed, keeper.exited) = (killed, Some(self.now));
        keeper.exit = (!killed).then(|| Exit {
            version: wire::VERSION,
            status: 0,
            ledger: program.close(),
            screen: String::new(),
        });
        let (host, who) = (keeper.host, keeper.to_string());
        self.note(host, format_args!("{who} {}", if killed { "is KILLED" } else { "exits" }));
        self.tell_of_end(tab);
    }

    fn tell_of_end(&mut self, tab: TabId) {
        let exit = self.keepers[&tab].exit.clone();
        self.tell_node(tab, Input::TabEnded { tab, exit });
        self.keepers.entry(tab).and_modify(|keeper| keeper.node = None);
    }

    fn tell_node(&mut self, tab: TabId, input: Input) {
        if let Keeper { node: Some(Connection { run, .. }), host, lag, .. } = self.keepers[&tab] {
            self.at(self.now + lag, host, super::Event::Tell { run, input: Box::new(input) });
        }
    }

    /// Disturbs a tab for `length`, either now or just after the gate next types there.
    pub fn disturb(&mut self, tab: TabId, what: Disturbance, length: Duration, mid_flight: bool) {
        if mid_flight {
            self.keepers.entry(tab).and_modify(|keeper| keeper.trap = Some((what, length)));
        } else {
            self.keeper_event(tab, Event::Disturb(what, length));
        }
    }

    pub(super) fn keeper_event(&mut self, tab: TabId, event: Event) {
        let Some(keeper) = self.keepers.get_mut(&tab) else { return };
        let (host, who) = (keeper.host, keeper.to_string());
        let (now, wall) = (self.now, self.machines[host].wall(self.now));
        match (event, &mut keeper.program) {
            (Event::Connect { run }, program) => {
                keeper.node = Some(Connection { run, last: None });
                let Some(program) = program else { return self.tell_of_end(tab) };
                program.gate.withdraw();
            }
            (_, None) => return,
            _ if keeper.is_scripted => return,
            (Event::Disconnect, Some(program)) => {
                keeper.node = None;
                program.gate.withdraw();
            }
            (Event::Order(order), Some(program)) => match order {
                Order::Offer { number, messages } => {
                    let ids = Vec::from_iter(messages.iter().map(|message| message.id));
                    program.gate.offer(number, messages);
                    self.detail(host, format_args!("{who} has offer {number}: {ids:?}"));
                }
                Order::Forget(ids) => program.gate.forget(&ids),
                Order::Deliver => program.gate.deliver(&program.facts(now, wall)),
                Order::Waking(waking) => program.gate.set_waking(waking),
                Order::Stop => return self.end_tab(tab, false),
                Order::Interrupt(_) => panic!("no workload interrupts an agent"),
            },
            (Event::Disturb(Disturbance::Exit, _), _) => return self.end_tab(tab, false),
            (Event::Disturb(Disturbance::Kill, _), _) => return self.end_tab(tab, true),
            (Event::Disturb(what, length), Some(program)) => {
                if program.disturb(what, now + length, now, wall) {
                    keeper.exited = keeper.exited.max((what == Disturbance::Shell).then_some(now));
                    self.fault_for(length);
                    self.note(host, format_args!("{who}: {what:?} for {length:.1?}"));
                }
            }
            (Event::Tick, _) if keeper.tick.take_if(|due| *due <= now).is_none() => return,
            (Event::Tick, _) => {}
        }
        self.run_keeper(tab, &who, wall);
    }

    /// One turn of the keeper's loop.
    fn run_keeper(&mut self, tab: TabId, who: &str, wall: u64) {
        let Some(keeper) = self.keepers.get_mut(&tab) else { return };
        let (Some(program), false) = (&mut keeper.program, keeper.is_scripted) else { return };
        let (host, now) = (keeper.host, self.now);
        let seen = program.run(now, wall, &mut self.dice, &self.turn);
        let facts = program.facts(now, wall);
        let report = keeper.node.as_mut().and_then(|node| {
            let report = program.gate.report(&keeper.name, keeper.pid, &facts);
            let last = node.last.replace(report.clone());
            (last.as_ref() != Some(&report)).then(|| (last.is_none(), report))
        });
        let deadline = program.deadline(&facts);
        let trap = keeper.trap.take_if(|_| seen.iter().any(|seen| matches!(seen, Seen::Typing)));
        if let Some(due) = deadline.filter(|&due| keeper.tick.is_none_or(|tick| due < tick)) {
            keeper.tick = Some(due);
            self.at(due, host, super::Event::Keeper(tab, Event::Tick));
        }
        if let Some((what, length)) = trap {
            self.count("disturbance in mid-flight");
            let at = now + self.dice.any_scale(400);
            self.at(at, host, super::Event::Keeper(tab, Event::Disturb(what, length)));
        }
        for seen in seen {
            match seen {
                Seen::Typing => {}
                Seen::Posted => self.count("post taken"),
                Seen::Refused => self.count("late post refused"),
                Seen::Given(messages) => {
                    self.note(host, format_args!("{who} is given {messages:?}"));
                    self.observe(Observation::Given { tab, messages });
                }
                Seen::Confirmed(ids) => self.observe(Observation::Confirmed { ids }),
            }
        }
        if let Some((first, report)) = report {
            self.detail(host, format_args!("{who} reports {report:?}"));
            self.tell_node(tab, Input::Report { tab, first, report });
        }
    }
}
