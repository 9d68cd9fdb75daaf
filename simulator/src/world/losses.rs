//! Which records may be missing by rights: those that only a lost store held, and those that never
//! reached a machine which has stayed in the mesh.

use tabmesh_sync::{Journal, Lane, NodeId, Replica, Tip};

use super::{Host, World};

/// The records behind one accepted request.
#[derive(Debug, Clone, Copy)]
pub struct Written(usize);

#[derive(Default)]
pub struct Losses(Vec<Records>);

struct Records {
    tips: Vec<(Journal, Tip)>,
    /// For each of them and each store that has been replaced since, the machines that held it then.
    holders: Vec<Vec<NodeId>>,
    /// Its node left in the very step that wrote them, so they went to no member.
    is_left_behind: bool,
}

fn holds(replica: &Replica, &(journal, tip): &(Journal, Tip)) -> bool {
    replica.holds(journal, tip).expect("a store in memory can be read")
}

impl World {
    /// Notes what a node has written in one lane, up to now.
    pub fn written(&mut self, host: Host, lane: Lane) -> Written {
        let own = Journal { lane, author: self.replica(host).me() };
        self.known(host, |journal| journal == own)
    }

    /// Notes what a node holds of some journals, for a request that rests on others' records.
    pub fn known(&mut self, host: Host, chosen: impl Fn(Journal) -> bool) -> Written {
        let (replica, journals) = (self.replica(host), self.replica(host).journals());
        let tips = journals.all().filter(|&journal| replica.shares(journal) && chosen(journal));
        let tips = tips.flat_map(|it| journals.tips(it).into_iter().map(move |tip| (it, tip)));
        let tips = Vec::from_iter(tips);
        let is_left_behind = self.people.has_left_at(host, self.now);
        self.losses.0.push(Records { tips, holders: Vec::new(), is_left_behind });
        Written(self.losses.0.len() - 1)
    }

    pub fn has_received(&self, host: Host, written: Written) -> bool {
        self.losses.0[written.0].tips.iter().all(|tip| holds(self.replica(host), tip))
    }

    /// For a world that has settled. A record that one member holds is never excused, whatever has
    /// become of its author.
    pub fn may_be_lost(&self, written: Written) -> bool {
        let Records { tips, holders, is_left_behind } = &self.losses.0[written.0];
        if *is_left_behind {
            return true;
        }
        let (members, roster) = (self.members(), self.replica(self.anchor).members());
        let is_unheld = |tip| !members.iter().any(|&host| holds(self.replica(host), tip));
        let have_all_gone = |nodes: &Vec<NodeId>| !nodes.iter().any(|&it| roster.contains(it));
        tips.iter().filter(|tip| is_unheld(tip)).any(|(journal, _)| {
            !roster.contains(journal.author) || holders.iter().any(have_all_gone)
        })
    }

    /// A store has been replaced.
    pub(super) fn note_holders(&mut self) {
        let replicas = Vec::from_iter(self.machines.iter().map(|it| it.hub().replica()));
        for Records { tips, holders, .. } in &mut self.losses.0 {
            let holding = |tip| replicas.iter().filter(move |it| holds(it, tip));
            holders.extend(tips.iter().map(|tip| holding(tip).map(|it| it.me()).collect()));
        }
    }
}
