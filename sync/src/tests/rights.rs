//! A member that signs whatever it likes changes nothing that is not its own.

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::{
    documents,
    entry::{self, Item},
    roster::{Agent, Consent, Elder, Member, acts::Act},
    work::{self, ArbiterTerm, Bid, ClaimField, ClaimId, Ending, Resource},
};

const VICTIM: usize = 1;
const HOSTILE: usize = 2;

/// What the victim has, and the ids of the messages that are forged.
struct Scene {
    mesh: Mesh,
    agent: AgentId,
    question: MessageId,
    post: MessageId,
    claim: ClaimId,
    forged: Vec<MessageId>,
}

fn critic() -> Document {
    Document::Persona(name("critic"))
}

impl Scene {
    fn new() -> Self {
        let mut mesh = Mesh::of(3);
        let (agent, claim) = (mesh.agent(VICTIM, "scout"), mesh.bid(VICTIM, "deploy"));
        mesh.at(VICTIM).set(&critic(), "description", &"honest").unwrap();
        mesh.revise(VICTIM, "persona/critic", "honest\n");
        let post = mesh.post(VICTIM, "honest");
        mesh.meet(0, VICTIM);
        mesh.confirm(0, claim, 1);
        let question = mesh.write(0, Kind::Ask, Party::Agent(agent), "well?");
        mesh.at(VICTIM).append(Entry::Receipt { id: question, stage: Stage::Arrived }).unwrap();
        mesh.gather(&[0, 1, 2]);
        Self { mesh, agent, question, post, claim, forged: Vec::new() }
    }

    /// All that is not the hostile member's, as a replica shows it.
    fn view(&self, replica: &Replica) -> String {
        let ([owner, victim, hostile], roster) =
            ([0, 1, 2].map(|n| self.mesh.id(n)), replica.roster());
        let mail = [self.question, self.post].map(|id| {
            let it = replica.mail().get(id).unwrap().unwrap();
            (it.message, it.author, it.stage, it.settled, it.access == Access::Retracted)
        });
        let forged = self.forged.iter().filter(|&&id| replica.mail().get(id).unwrap().is_some());
        let (agent, texts) =
            (replica.agents().get(self.agent).unwrap(), replica.persona_texts(victim));
        let members = replica.members().ever().filter(|it| {
            ![hostile, replica.me()].contains(&it.id) || [owner, victim].contains(&it.id)
        });
        let (claims, reader) = (replica.claims(), [Party::Agent(self.agent)]);
        let parts: [&dyn std::fmt::Debug; 10] = [
            &mail,
            &Vec::from_iter(forged),
            &replica.mail().body(self.post).unwrap(),
            &replica.mail().mark(&reader, &channel("commons"), victim).unwrap(),
            &(&agent.name, agent.person, agent.host, &agent.place, &agent.persona, agent.top_term),
            &replica.fields_of(&critic(), victim).unwrap(),
            &texts.read(&texts.heads("persona/critic").unwrap()).unwrap(),
            &(Vec::from_iter(members), roster.is_owner(hostile), roster.person(hostile)),
            &(claims.all().unwrap(), claims.term().unwrap(), claims.last_fence().unwrap()),
            &(roster.consent(victim, hostile), roster.reaches(hostile, self.agent)),
        ];
        format!("{parts:?}")
    }

    fn forge_agents(&mut self) {
        let (agent, hostile) = (self.agent, self.mesh.at(HOSTILE));
        hostile.create_agent(agent, Some(Seed(1)), name("stolen")).unwrap();
        hostile.set(&Document::Agent(agent), Agent::PERSONA, &("evil", hostile.me())).unwrap();
        hostile.place_agent(agent, place(9, Tenure::Forgotten)).unwrap();
        hostile.set(&critic(), "description", &"forged").unwrap();
        let change = documents::inherit(&critic(), "description", "\"forged\"".into(), 99).unwrap();
        hostile.append_entry(&entry::Entry::Change(change), None).unwrap();
        self.mesh.revise(HOSTILE, "persona/critic", "forged\n");
    }

    fn forge_mail(&mut self) {
        let (mesh, agent, id) = (&mut self.mesh, Party::Agent(self.agent), self.question);
        for from in [agent.clone(), mesh.operator(VICTIM)] {
            let draft = mesh.draft(Kind::Reply, from, mesh.operator(0), Some(id));
            self.forged.push(mesh.send(HOSTILE, draft, "forged"));
        }
        let reply = mesh.message(HOSTILE, Kind::Reply, Some(id));
        mesh.send(HOSTILE, reply, "I was not asked");
        // As if it only kept an entry of the victim's.
        let draft = mesh.draft(Kind::Post, mesh.operator(VICTIM), channel("commons"), None);
        self.forged.push(draft.message.id);
        let (victim, envelope) = (
            mesh.id(VICTIM),
            crate::mail::Envelope::new(mesh.id(VICTIM), Some(draft.seed), draft.message),
        );
        let item = Item { author: Some(victim), ..Item::new(1, &entry::Entry::Message(envelope)) };
        mesh.at(HOSTILE).append_item(Lane::POSTS, item, None).unwrap();
        for entry in [
            Entry::Receipt { id, stage: Stage::Received },
            Entry::Resolve { id },
            Entry::Retract { id },
            Entry::Retract { id: self.post },
            Entry::Seen { reader: agent, channel: channel("commons"), author: victim, clock: 999 },
        ] {
            mesh.at(HOSTILE).append(entry).unwrap();
        }
    }

    /// Messages of its own under the ids of others'.
    fn forge_ids(&mut self) {
        let mesh = &mut self.mesh;
        for (id, kind, to) in [
            (self.question, Kind::Ask, Party::Agent(self.agent)),
            (self.post, Kind::Post, channel("commons")),
        ] {
            let mut draft = mesh.draft(kind, mesh.operator(HOSTILE), to, None);
            draft.message.id = id;
            mesh.send(HOSTILE, draft, "squatting");
        }
    }

    fn forge_roster(&mut self) {
        let mesh = &mut self.mesh;
        let (puppet, [victim, me]) = (mesh.lone(), [VICTIM, HOSTILE].map(|n| mesh.id(n)));
        let (admission, again) = (mesh.admission(puppet), mesh.admission(VICTIM));
        mesh.promote(HOSTILE, HOSTILE);
        [0, VICTIM].into_iter().for_each(|n| mesh.remove(HOSTILE, n));
        let hostile = mesh.at(HOSTILE);
        hostile.admit(admission).unwrap();
        hostile.admit(crate::roster::Admission { bond: Some(hostile.bond(me)), ..again }).unwrap();
        let elder = |node| Elder {
            node,
            person: me,
            depth: 0,
            removed: node != me,
            name: name("x"),
            contact: Contact::default(),
        };
        hostile.act(Act::Inherit(vec![elder(me), elder(victim)])).unwrap();
        hostile.set(&Document::Member(victim), Member::NAME, &"renamed").unwrap();
        hostile.set(&Document::Member(victim), Member::KEY, &me).unwrap();
        hostile.set(&Document::Person, &Consent::field(me, None), &true).unwrap();
    }

    fn forge_claims(&mut self) {
        let (mesh, me) = (self.mesh.id(0), self.mesh.id(HOSTILE));
        let (hostile, resources) = (self.mesh.at(HOSTILE), vec![Resource::name(&name("deploy"))]);
        let term =
            ArbiterTerm { epoch: 5, opener: me, handovers: 0, arbiter: me, after: <_>::default() };
        hostile.append_work(work::Entry::Term { mesh, term }).unwrap();
        hostile.append_work(work::Entry::Spent { mesh, fence: 99 }).unwrap();
        let holder = Party::Operator(me);
        for field in [
            ClaimField::Release(resources.clone()),
            ClaimField::Bid(Bid { seed: Some(Seed(1)), holder, resources, lease: 1, bound: true }),
            ClaimField::Confirm { mesh, fence: 99, opener: me },
            ClaimField::End(Ending::Lapsed),
        ] {
            hostile.add_to_claim(self.claim, field).unwrap();
        }
    }

    fn forge(&mut self) {
        let all = [
            Self::forge_agents,
            Self::forge_mail,
            Self::forge_ids,
            Self::forge_roster,
            Self::forge_claims,
        ];
        for forge in all {
            forge(self);
            self.mesh.at(HOSTILE).commit().unwrap();
        }
    }

    /// A new replica that is given every record, each journal in order and the journals at random.
    fn shuffled(&mut self, seed: u64) -> Replica {
        let journals = Vec::from_iter(self.mesh.at(0).journals().all());
        let mut waiting = Vec::from_iter(journals.into_iter().map(|it| self.mesh.records(0, it)));
        let identity = Identity { secret: [200; 32], ..self.mesh.at(0).identity().clone() };
        let (mut replica, mut rng) =
            (Replica::open(memory(), identity, 0).unwrap(), StdRng::seed_from_u64(seed));
        while !waiting.is_empty() {
            let at = rng.random_range(0..waiting.len());
            let count = rng.random_range(1..=waiting[at].len());
            if replica.receive(&waiting[at][..count]).unwrap() {
                waiting[at].drain(..count);
            }
            waiting.retain(|records| !records.is_empty());
        }
        replica
    }
}

#[test]
fn a_hostile_member_changes_nothing_of_anothers_in_any_order_of_arrival() {
    let mut scene = Scene::new();
    let before = scene.view(&scene.mesh.nodes[0].replica);
    scene.forge();
    scene.mesh.gather(&[0, 1, 2]);
    for n in [0, VICTIM] {
        assert_eq!(scene.view(&scene.mesh.nodes[n].replica), before, "node {n}");
    }
    scene.mesh.assert_level(&[0, VICTIM]);
    let fingerprint = scene.mesh.at(0).fingerprint().unwrap();
    for seed in 0..40 {
        let replica = scene.shuffled(seed);
        assert_eq!(scene.view(&replica), before, "seed {seed}");
        assert_eq!(replica.fingerprint().unwrap(), fingerprint, "seed {seed}");
    }
}

#[test]
fn forgeries_gain_nothing_when_their_author_leaves() {
    let mut scene = Scene::new();
    let before = scene.view(&scene.mesh.nodes[0].replica);
    scene.forge();
    scene.mesh.gather(&[0, 1, 2]);
    scene.mesh.remove(HOSTILE, HOSTILE);
    scene.mesh.gather(&[0, 1, 2]);
    for n in [0, VICTIM] {
        assert_eq!(scene.view(&scene.mesh.nodes[n].replica), before, "node {n}");
    }
    scene.mesh.assert_level(&[0, VICTIM]);
}

#[test]
fn a_receipt_or_a_retraction_that_first_meets_a_squatter_still_counts_for_the_true_message() {
    let mut mesh = Mesh::of(4);
    let (question, post) =
        (mesh.write(VICTIM, Kind::Ask, mesh.operator(0), "well?"), mesh.post(VICTIM, "oops"));
    for (id, kind, to) in
        [(question, Kind::Ask, mesh.operator(0)), (post, Kind::Post, channel("commons"))]
    {
        let mut draft = mesh.draft(kind, mesh.operator(HOSTILE), to, None);
        draft.message.id = id;
        mesh.send(HOSTILE, draft, "squatting");
    }
    mesh.meet(HOSTILE, 3);
    mesh.at(0).append(Entry::Receipt { id: question, stage: Stage::Received }).unwrap();
    mesh.at(0).append(Entry::Retract { id: post }).unwrap();
    mesh.meet(0, 3);
    mesh.meet(VICTIM, 3);
    let (question, post) = (mesh.stored(3, question), mesh.stored(3, post));
    assert_eq!((question.author, question.stage), (mesh.id(VICTIM), Stage::Received));
    assert_eq!((post.author, post.access), (mesh.id(VICTIM), Access::Retracted));
}

#[test]
fn replies_that_answer_themselves_or_each_other_hold_no_replica_up() {
    let mut mesh = Mesh::of(2);
    let mut drafts = [(); 3].map(|()| mesh.message(1, Kind::Reply, None));
    let ids = drafts.each_ref().map(|draft| draft.message.id);
    drafts.iter_mut().zip([0, 2, 1]).for_each(|(draft, re)| draft.message.re = Some(ids[re]));
    drafts.into_iter().for_each(|draft| _ = mesh.send(1, draft, "a ring"));
    mesh.meet(0, 1);
    assert!(ids.iter().all(|&id| !mesh.stored(0, id).settled));
    mesh.assert_level(&[0, 1]);
}

#[test]
fn an_entry_counts_once_its_author_gains_the_right() {
    let mut mesh = Mesh::of(3);
    let (claim, post) = (mesh.bid(2, "deploy"), mesh.post(2, "spam"));
    mesh.meet(1, 2);
    mesh.confirm(1, claim, 7);
    mesh.at(1).append(Entry::Retract { id: post }).unwrap();
    mesh.meet(1, 2);
    let state =
        |mesh: &mut Mesh| (mesh.at(2).claims().last_fence().unwrap(), mesh.stored(2, post).access);
    assert_eq!(state(&mut mesh), (0, Access::Open));
    mesh.promote(0, 1);
    mesh.gather(&[0, 1, 2]);
    assert_eq!(state(&mut mesh), (7, Access::Retracted));
    mesh.assert_level(&[0, 1, 2]);
}

#[test]
fn a_message_is_announced_even_if_a_squatter_was_shown_first() {
    let mut mesh = Mesh::of(3);
    let id = mesh.post(VICTIM, "true");
    let mut draft = mesh.draft(Kind::Post, mesh.operator(HOSTILE), channel("commons"), None);
    draft.message.id = id;
    mesh.send(HOSTILE, draft, "squatting");
    mesh.meet(HOSTILE, 0);
    mesh.at(0).take_changes();
    mesh.meet(VICTIM, 0);
    let shown =
        crate::ViewChange::Message { message: mesh.stored(0, id).message, stage: Stage::Queued };
    assert!(mesh.at(0).take_changes().contains(&shown));
    assert_eq!(mesh.read(0, id).unwrap(), "true");
}

#[test]
fn a_member_erases_no_inherited_message_by_retracting_its_own_of_that_id() {
    let mut mesh = Mesh::of(3);
    let (author, message) = (mesh.id(VICTIM), mesh.message(VICTIM, Kind::Ask, None).message);
    let (id, content) = (message.id, mesh.at(0).pack_in_clear(&Content::text("from format 1")));
    let kept = entry::Entry::Message(crate::mail::Envelope::new(author, None, message));
    mesh.at(0).append_as(author, 1, Lane::LOCAL, &kept, Some(content)).unwrap();

    let mut draft = mesh.message(HOSTILE, Kind::Ask, None);
    draft.message.id = id;
    mesh.send(HOSTILE, draft, "squatting");
    mesh.at(HOSTILE).append(Entry::Retract { id }).unwrap();
    mesh.meet(0, HOSTILE);
    mesh.at(0).rebuild_views().unwrap();
    assert_eq!(mesh.read(0, id).unwrap(), "from format 1");
    assert!(mesh.stored(0, id).is_owed());
}

#[test]
fn an_elder_that_publishes_for_a_departed_one_cannot_speak_as_a_third_person() {
    let mut mesh = Mesh::default();
    let [keeper, victim, departed] = [(); 3].map(|()| mesh.lone()).map(|n| mesh.id(n));
    let elders = Vec::from_iter([keeper, victim, departed].map(|node| {
        let (name, contact) = (name("elder"), Contact::default());
        Elder { node, person: node, depth: 1, removed: node == departed, name, contact }
    }));
    for (n, anchor) in [keeper, victim].into_iter().enumerate() {
        mesh.at(n).join(keeper, Some(anchor), 900, 0).unwrap();
        mesh.at(n).act(Act::Inherit(elders.clone())).unwrap();
    }
    let ids = [departed, victim].map(|from| {
        let post = mesh.draft(Kind::Post, Party::Operator(from), channel("commons"), None).message;
        let (id, envelope) = (post.id, crate::mail::Envelope::new(departed, None, post));
        let entry = entry::Entry::Message(envelope);
        mesh.at(0).append_as(departed, 1, Lane::POSTS, &entry, None).unwrap();
        id
    });
    mesh.meet(0, 1);
    assert_eq!(ids.map(|id| mesh.has(1, id)), [true, false]);
    mesh.assert_level(&[0, 1]);
}
