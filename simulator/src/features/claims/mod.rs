//! Claims: confirmed ones never overlap, fences only rise, every loser is told, and a dead
//! holder's claim ends.

mod fences;
mod rivals;

use std::{collections::BTreeMap, time::Duration};

use tabmesh_protocol::{
    EventKind, Request, TabId,
    reply::{self, ClaimStatus, Subject},
    request::{self, Checkout, Resources, Work},
};
use tabmesh_sync::{
    Lane, NodeId,
    mail::Party,
    work::{Claim, ClaimId, Ending, Resource},
};

use self::{fences::Fences, rivals::Rivals};
use super::{Feature, notices_to};
use crate::world::{Call, Host, Observation, World, Written};

const PATHS: [&str; 4] = ["src", "src/a.rs", "src/b.rs", "docs"];

/// A claim that its holder was told it has.
struct Grant {
    tab: Option<TabId>,
    host: Host,
    node: NodeId,
    holder: Party,
    resource: String,
    bid: Written,
}

#[derive(Default)]
pub struct Claims {
    granted: BTreeMap<ClaimId, Grant>,
    /// Each machine's own claims that have a fence, whatever it now says of them.
    fenced: BTreeMap<Host, Vec<(Resource, Claim)>>,
    probed_at: Duration,
    fences: Fences,
    rivals: Rivals,
}

fn held(world: &World, host: Host) -> Vec<(Resource, Claim)> {
    let mut claims = world.replica(host).claims().all().expect("a store in memory can be read");
    claims.retain(|(_, claim)| claim.is_held());
    claims
}

fn conflict((a, first): &(Resource, Claim), (b, second): &(Resource, Claim)) -> bool {
    first.holder != second.holder && (a.contains(b) || b.contains(a))
}

/// Whether a claim's own node would now tell its holder that it is confirmed.
fn is_called_confirmed(
    world: &mut World,
    host: Host,
    (resource, claim): &(Resource, Claim),
) -> bool {
    let listed =
        world.try_query::<request::Claims>(world.as_operator(host, request::Claims::default()));
    let node = world.replica(host).members().name(claim.node);
    let is_it = |it: &reply::Claim| {
        (&it.resource, &it.node, it.fence) == (&resource.to_string(), &node, claim.fence)
    };
    listed.and_then(Result::ok).is_some_and(|listed| listed.iter().any(is_it))
}

impl Claims {
    fn claim(world: &mut World, host: Host, tab: Option<TabId>) {
        let place = |path: &str| Checkout { root_commit: "c0ffee".into(), folder: path.into() };
        let count = world.dice.choose(&[1, 1, 2]);
        let places = (0..count).map(|_| place(world.dice.choose(&PATHS))).collect();
        let resources = Resources { places, ..Default::default() };
        let (confirmed, hold) = (world.dice.one_in(4), world.dice.any_scale(60_000));
        let claim = request::Claim { resources: resources.clone(), confirmed };
        world.call(Call { tab, ..world.as_operator(host, claim) });
        if !world.dice.one_in(3) {
            let release =
                request::Release { resources, all: tab.is_some() && world.dice.one_in(3) };
            world.call_after(hold, Call { tab, ..world.as_operator(host, release) });
        }
    }

    fn move_term(world: &mut World, host: Host) {
        let Some(old) = world.arbiter(host).filter(|&old| old != host) else { return };
        // An arbiter may do much of what a hostile member tries.
        if world.hostile == Some(world.replica(host).me()) {
            return;
        }
        if world.dice.one_in(2) {
            let node = Some(format!("n{host}"));
            return world.call(world.as_operator(old, request::Arbiter { node, force: false }));
        }
        if world.machines[old].wakes_at <= world.now && !world.dice.one_in(4) {
            let length = world.dice.millis(30_000..120_000);
            world.sleep(old, length);
        }
        world.call(world.as_operator(host, request::Arbiter { node: None, force: true }));
    }

    fn claims_changed(&mut self, world: &mut World, host: Host) {
        self.rivals.watch(world, host);
        self.rivals.watch_endings(world, host);
        self.check_lapses(world, host);
        let (me, mut claims) = (world.replica(host).me(), held(world, host));
        // The step that takes over may give a fence, before its reply tells of the takeover.
        let is_rival = |it| world.share_a_mesh(host, it) && world.epoch(it) != world.epoch(host);
        let has_rivals = self.rivals.are_possible || world.hosts().any(is_rival);
        for (fence, id) in claims.iter().filter_map(|(_, it)| Some((it.fence?, it.id))) {
            self.fences.held(world, host, fence, id, has_rivals);
        }
        claims.retain(|(_, claim)| claim.fence.is_some() && claim.node == me);
        self.fenced.insert(host, claims);
    }

    fn store_lost(&mut self, world: &World, host: Host, new_machine: bool) {
        if self.rivals.store_lost(world, host, new_machine) {
            self.fences.forgotten();
        }
    }

    /// Once a claim has lapsed anybody may have it, whether or not anybody asks.
    fn check_lapses(&self, world: &mut World, host: Host) {
        for (&holder, claims) in self.fenced.iter().filter(|(holder, _)| **holder != host) {
            for own in claims {
                let seen = world.replica(host).claims().get(own.1.id).expect("it can be read");
                let is_due = seen.is_some_and(|claim| claim.ending == Some(Ending::Lapsed))
                    && world.arbiter(host) == Some(host)
                    && !self.rivals.excuse(world, holder, &own.1)
                    && !world.is_departing(holder)
                    && world.share_a_mesh(host, holder);
                check!(
                    !is_due || !is_called_confirmed(world, holder, own),
                    "confirmed claims never overlap",
                    "n{host} has let {} lapse, and n{holder} calls it confirmed",
                    own.0
                );
            }
        }
    }

    /// Asks any two nodes whose own claims conflict what they make of them.
    fn probe(&mut self, world: &mut World, stepped: Host) {
        if self.probed_at == world.now || world.is_departing(stepped) {
            return;
        }
        for (&other, theirs) in
            self.fenced.iter().filter(|(host, _)| !world.is_departing(**host)).collect::<Vec<_>>()
        {
            let ours = self.fenced.get(&stepped).into_iter().flatten();
            let pairs = ours.flat_map(|ours| theirs.iter().map(move |theirs| (ours, theirs)));
            for (ours, theirs) in pairs.filter(|(ours, theirs)| conflict(ours, theirs)) {
                self.probed_at = world.now;
                world.count("confirmed claim met one that had lapsed");
                check!(
                    self.rivals.excuse(world, stepped, &ours.1)
                        || self.rivals.excuse(world, other, &theirs.1)
                        || !world.share_a_mesh(stepped, other)
                        || !is_called_confirmed(world, stepped, ours)
                        || !is_called_confirmed(world, other, theirs),
                    "confirmed claims never overlap",
                    "n{stepped} has {} with fence {:x?}, and n{other} has {} with {:x?}",
                    ours.0,
                    ours.1.fence,
                    theirs.0,
                    theirs.1.fence
                );
            }
        }
    }

    fn won(&mut self, world: &mut World, call: &Call, told: &reply::Claim) {
        world.count(if told.fence.is_some() { "claim confirmed" } else { "claim provisional" });
        let holder = world.party(call);
        let is_it = |(on, claim): &(Resource, Claim)| {
            on.to_string() == told.resource
                && claim.holder == holder
                && claim.node == world.replica(call.host).me()
        };
        let best = held(world, call.host)
            .into_iter()
            .filter(is_it)
            .reduce(|a, b| if b.1.beats(&a.1) { b } else { a });
        if let Some((_, claim)) = best {
            if let Some(fence) = told.fence.filter(|_| !world.is_departing(call.host)) {
                self.fences.told(world.replica(call.host).identity().founder, fence, claim.id);
            }
            let (tab, host, resource) = (call.tab, call.host, told.resource.clone());
            let (bid, node) = (world.written(host, Lane::WORK), claim.node);
            self.granted.insert(claim.id, Grant { tab, host, node, holder, resource, bid });
        }
    }

    fn verify_grant(world: &mut World, id: ClaimId, grant: &Grant) {
        let Grant { tab, host, node, holder, resource, bid } = grant;
        // Its node has left the mesh since, and set all claims aside.
        if *node != world.replica(*host).me() {
            return;
        }
        let Some(claim) = world.replica(*host).claims().get(id).expect("it can be read") else {
            return check!(world.may_be_lost(*bid), "every loser is told", "{resource} is gone");
        };
        // An agent that runs again before a lost claim has come back from peers inherits it.
        let has_died = tab.is_some_and(|tab| !world.keepers[&tab].is_open())
            && world.machines[*host].lost_store_at.is_none();
        match claim.ending {
            None => {
                check!(!has_died, "a dead holder's claim ends", "{holder:?} still has {resource}")
            }
            Some(Ending::Released) => {}
            Some(ending) => {
                world.count(if ending == Ending::Lapsed { "claim lapsed" } else { "claim lost" });
                let says_so = |it: &String| it.contains("lost your claim") && it.contains(resource);
                let told = notices_to(world, *host, holder).iter().any(says_so);
                check!(
                    told,
                    "every loser is told",
                    "{holder:?} on n{host} lost {resource}: {ending:?}"
                );
            }
        }
    }
}

impl Feature for Claims {
    fn weight(&self) -> usize {
        8
    }

    fn act(&mut self, world: &mut World) {
        let Some((host, tab)) = world.any_caller() else { return };
        if world.dice.one_in(7) {
            Self::move_term(world, host)
        } else {
            Self::claim(world, host, tab)
        }
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        match observation {
            Observation::Event {
                host,
                what: EventKind::Changed { subject: Subject::Claims, .. },
            } => self.claims_changed(world, *host),
            &Observation::StoreLost { host, new_machine } => {
                self.store_lost(world, host, new_machine)
            }
            Observation::Stepped { host } => {
                self.rivals.watch(world, *host);
                self.probe(world, *host)
            }
            Observation::Answered { call, reply: Ok(reply) }
                if matches!(call.request, Request::Work(Work::Claim(_))) =>
            {
                let told: Vec<_> = serde_json::from_value(reply.clone()).expect("it lists claims");
                told.iter().for_each(|told| self.won(world, call, told));
            }
            Observation::Answered { call, reply: Ok(_) } | Observation::Swallowed { call } => {
                match &call.request {
                    Request::Work(Work::Arbiter(arbiter)) if !arbiter.force => {
                        world.count("hand-over")
                    }
                    Request::Work(Work::Arbiter(_)) => {
                        world.count("takeover");
                        self.rivals.are_possible = true
                    }
                    Request::Mesh(request::Mesh::Remove(_)) => self.rivals.are_possible = true,
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn verify(&mut self, world: &mut World) {
        self.granted.iter().for_each(|(&id, grant)| Self::verify_grant(world, id, grant));
        for host in world.hosts() {
            let claims = held(world, host);
            for ours in &claims {
                let rival = claims.iter().find(|theirs| conflict(ours, theirs));
                check!(rival.is_none(), "one winner", "n{host} has both {ours:?} and {rival:?}");
                let node = ours.1.node;
                let is_alive = world.replica(host).members().contains(node);
                check!(is_alive, "a dead holder's claim ends", "n{host} still has {ours:?}");
            }
            let listed = world.look(host, request::Claims::default());
            if let Some(doubtful) =
                listed.iter().find(|claim| claim.status != ClaimStatus::Confirmed)
            {
                let arbiter = world.look(host, request::Arbiter::default());
                fail!("everything settles", "n{host} still lists {doubtful:?}, under {arbiter:?}");
            }
        }
    }
}
