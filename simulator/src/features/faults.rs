//! What goes wrong with networks, machines, disks, clocks and tabs.

use std::time::Duration;

use tabmesh_protocol::TabId;

use super::Feature;
use crate::world::{Disturbance, Host, World};

type Fault = fn(&mut World, Host);

const FAULTS: [(&str, Fault); 17] = [
    ("partition", partition),
    ("one-way partition", one_way),
    ("chain", chain),
    ("delay", delay),
    ("dropped connection", drop_connection),
    ("new address", World::roam),
    ("crash", crash),
    ("reboot", reboot),
    ("power cut", |world, host| world.machines[host].arm_power_cut()),
    ("failed commit", fail_commits),
    ("full disk", fill_disk),
    ("sleep", sleep),
    ("stopped node", freeze),
    ("clock jump", jump_clock),
    ("backup or restore", lose_store),
    ("disturbed tab", disturb_tab),
    ("tab disturbed as it is typed into", trap_tabs),
];

/// A run has a few kinds of fault and many of each, which finds more than a little of all.
pub struct Faults(Vec<(&'static str, Fault)>);

impl Faults {
    pub fn choose(world: &mut World) -> Self {
        let odds = world.dice.within(1..5);
        Self(FAULTS.into_iter().filter(|_| world.dice.one_in(odds)).collect())
    }
}

impl Feature for Faults {
    fn weight(&self) -> usize {
        10
    }

    fn act(&mut self, world: &mut World) {
        if let Some((&(name, fault), host)) = world.dice.pick(&self.0).zip(world.any_host()) {
            world.count(name);
            fault(world, host);
        }
    }
}

/// Mostly within a run's span, and at times past every time-out.
fn length(world: &mut World) -> Duration {
    match world.dice.within(0..20) {
        0 => world.dice.millis(60_000..300_000),
        1..10 => world.dice.millis(6_000..40_000),
        _ => world.dice.any_scale(6_000),
    }
}

fn cut_where(world: &mut World, length: Duration, is_cut: impl Fn(Host, Host) -> bool) {
    for (from, to) in
        world.hosts().flat_map(|a| world.hosts().map(move |b| (a, b))).collect::<Vec<_>>()
    {
        if from != to && is_cut(from, to) {
            world.cut(from, to, length);
        }
    }
}

fn partition(world: &mut World, host: Host) {
    let side: Vec<_> = world.hosts().filter(|&it| it == host || world.dice.one_in(3)).collect();
    let length = length(world);
    world.note(host, format_args!("PARTITION: {side:?} from the rest, for {length:.1?}"));
    cut_where(world, length, |a, b| side.contains(&a) != side.contains(&b));
}

fn one_way(world: &mut World, host: Host) {
    let (deaf, length) = (world.dice.one_in(2), length(world));
    let what = if deaf { "DEAF" } else { "MUTE" };
    world.note(host, format_args!("is {what} for {length:.1?}"));
    cut_where(world, length, |from, to| host == if deaf { to } else { from });
}

/// Each machine reaches only its neighbours in a line that starts at `host`.
fn chain(world: &mut World, host: Host) {
    let (count, length) = (world.machines.len(), length(world));
    let place = |other: Host| (other + count - host) % count;
    world.note(host, format_args!("starts a CHAIN, for {length:.1?}"));
    cut_where(world, length, |a, b| place(a).abs_diff(place(b)) > 1);
}

fn delay(world: &mut World, host: Host) {
    let length = world.dice.millis(1_000..20_000);
    let peers: Vec<_> = world.hosts().filter(|_| world.dice.one_in(2)).collect();
    world.note(host, format_args!("is SLOW to reach {peers:?} for {length:.1?}"));
    peers.into_iter().for_each(|peer| world.slow_down(host, peer, length));
}

fn drop_connection(world: &mut World, host: Host) {
    if let Some(peer) = world.any_host() {
        world.note(host, format_args!("DROPS its connection to n{peer}"));
        world.drop_link(host, peer);
    }
}

fn crash(world: &mut World, host: Host) {
    let downtime = world.dice.any_scale(15_000);
    match world.dice.within(0..16) {
        0..4 => world.crash(host, downtime),
        effects => world.light_fuse(host, effects - 4, downtime),
    }
}

fn reboot(world: &mut World, host: Host) {
    let downtime = world.dice.any_scale(15_000);
    world.crash(host, downtime);
    world.kill_keepers(host);
}

fn fail_commits(world: &mut World, host: Host) {
    let count = world.dice.within(1..3);
    world.fail_commits(host, count);
}

fn fill_disk(world: &mut World, host: Host) {
    let length = world.dice.millis(1_000..20_000);
    world.fill_disk(host, length);
}

fn sleep(world: &mut World, host: Host) {
    let length = length(world);
    world.sleep(host, length);
}

fn freeze(world: &mut World, host: Host) {
    let length = length(world);
    world.freeze(host, length);
}

fn jump_clock(world: &mut World, host: Host) {
    let size = world.dice.choose(&[1_000, 60_000, 86_400_000]);
    let skew = world.dice.choose(&[size, -size]);
    world.set_skew(host, skew);
}

fn lose_store(world: &mut World, host: Host) {
    let losses = world.machines.iter().filter(|machine| machine.lost_store_at.is_some());
    if losses.count() < 2 && world.dice.one_in(2) {
        let new_machine = world.dice.one_in(3);
        world.replace_store(host, new_machine);
    } else {
        world.hosts().for_each(|host| world.back_up(host));
    }
}

fn disturb_tab(world: &mut World, _: Host) {
    if let Some(tab) = world.any_tab() {
        disturb(world, tab, false)
    }
}

fn trap_tabs(world: &mut World, _: Host) {
    for tab in Vec::from_iter(world.keepers.keys().copied()) {
        disturb(world, tab, true)
    }
}

fn disturb(world: &mut World, tab: TabId, mid_flight: bool) {
    use Disturbance::{Dialog, Draft, Exit, Kill, Shell, Stall, Suspend};
    let what = world.dice.choose(&[Draft, Dialog, Suspend, Stall, Shell, Exit, Kill]);
    let length = world.dice.millis(100..8_000);
    world.disturb(tab, what, length, mid_flight);
}
