//! What people do with a host's node, and what can happen to it.

use std::fs;

use tabmesh_protocol::{
    MessageId,
    reply::{Agent, AgentState, Delivery, Message, Peer, Sent, Status},
};

use crate::{Host, PATIENCE, until, until_true, within};

/// Waits until each of these hosts sees all the others online.
#[track_caller]
pub fn await_links(hosts: &[&Host]) {
    for host in hosts {
        let others = hosts.iter().filter(|other| other.name != host.name);
        for other in others {
            host.await_online(other);
        }
    }
}

impl Host {
    #[track_caller]
    pub fn status(&self) -> Status {
        self.json(&["status"])
    }

    /// Adds a line to the node's settings, and restarts it.
    pub fn configure(&self, line: &str) {
        let path = self.home().config();
        let settings = self.enter(|| fs::read_to_string(&path)).unwrap_or_default();
        self.enter(|| fs::write(&path, format!("{line}\n{settings}"))).expect("a home");
        self.ok(&["restart"]);
    }

    /// Joins as another machine of the inviter's person.
    #[track_caller]
    pub fn join(&self, inviter: &Host) {
        self.ok(&["join", "--mine", inviter.ok(&["invite", "--mine"]).trim()]);
    }

    #[track_caller]
    pub fn peer(&self, other: &Host) -> Option<Peer> {
        self.status().peers.into_iter().find(|peer| peer.name == other.name)
    }

    #[track_caller]
    pub fn await_online(&self, other: &Host) -> Peer {
        let what = format!("{} to see {} online", self.name, other.name);
        until(&what, || self.peer(other).filter(|peer| peer.online))
    }

    #[track_caller]
    pub fn await_offline(&self, other: &Host) -> Peer {
        let what = format!("{} to see {} offline", self.name, other.name);
        until(&what, || self.peer(other).filter(|peer| !peer.online))
    }

    /// Waits until this node has begun to probe its direct path to this peer.
    #[track_caller]
    pub fn await_watched_path(&self, other: &Host) {
        let line = format!("with a relay in reserve peer={}", &self.await_online(other).id[..8]);
        until_true(&format!("{} to watch its path to {}", self.name, other.name), || {
            self.log().contains(&line)
        });
    }

    #[track_caller]
    pub fn agents(&self) -> Vec<Agent> {
        self.json(&["agents"])
    }

    #[track_caller]
    pub fn await_agent(&self, name: &str, state: AgentState) -> Agent {
        let is_it = |agent: &Agent| agent.name == name && agent.state == state;
        match within(PATIENCE, || self.agents().into_iter().find(is_it)) {
            Some(agent) => agent,
            None => panic!(
                "{name} is not {state}:\n{}{}",
                self.run(&["agents"]),
                self.run(&["screen", name])
            ),
        }
    }

    /// Sends as the operator.
    #[track_caller]
    pub fn send(&self, to: &str, text: &str) -> Sent {
        self.json(&["send", to, text])
    }

    #[track_caller]
    pub fn show(&self, id: MessageId) -> Message {
        self.json(&["show", &id.to_string()])
    }

    /// Absent while this node does not hold the message.
    pub fn delivery(&self, id: MessageId) -> Option<Delivery> {
        self.try_json::<Message>(&["show", &id.to_string()]).ok().map(|message| message.delivery)
    }

    /// Waits until this node knows that the message has got at least so far.
    #[track_caller]
    pub fn await_delivery(&self, id: MessageId, stage: Delivery) -> Delivery {
        until(&format!("{} to see {id} {stage}", self.name), || {
            self.delivery(id).filter(|&reached| reached >= stage)
        })
    }

    /// Sends a signal, named as for `kill`, to a process of this host.
    #[track_caller]
    pub fn signal(&self, pid: u32, signal: &str) {
        self.sh(&format!("kill -{signal} {pid}"));
    }

    /// `kill -9`. The node stays down until a verb needs it.
    #[track_caller]
    pub fn kill_node(&self) {
        self.signal(self.status().pid, "KILL");
        let lock = || fs::File::open(self.home().lock()).is_ok_and(|lock| lock.try_lock().is_ok());
        until_true("the node to die", || self.enter(lock));
    }

    /// Kills the node, and these agents with their keepers, all at once. Then it starts the node.
    #[track_caller]
    pub fn reboot(&self, agents: &[&str]) {
        let running = self.agents().into_iter().filter(|it| agents.contains(&&*it.name));
        let tabs = running
            .filter_map(|it| it.pid)
            .map(|pid| format!("$(ps -o ppid= -p {pid}) $(ps -o pid= -s {pid})"));
        self.sh(&format!("kill -KILL {} {}", self.status().pid, Vec::from_iter(tabs).join(" ")));
        self.ok(&["up"]);
    }

    /// Stops the node, as sleep does, for as long as `meanwhile` takes.
    #[track_caller]
    pub fn while_asleep<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        struct Alarm<'a>(&'a Host, u32);
        impl Drop for Alarm<'_> {
            fn drop(&mut self) {
                self.0.signal(self.1, "CONT");
            }
        }
        let alarm = Alarm(self, self.status().pid);
        self.signal(alarm.1, "STOP");
        meanwhile()
    }
}
