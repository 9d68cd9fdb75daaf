//! A member that signs whatever it likes changes nothing that is not its own.

use tabmesh_protocol::{MessageId, Name, reply::Kind};
use tabmesh_sync::{
    Document, NodeId, Replica, Result, Seed,
    mail::{self, Access, ChannelId, Content, Message, Party, Stage, Stored},
    roster::{Admission, Agent, Contact, Placement, Tenure},
    untrusted,
    work::{self, ArbiterTerm, ClaimField, Ending},
};

use super::Feature;
use crate::world::{Dice, Host, World};

const FORGED: &str = "forged";
const EPOCH: u32 = 1_000;
const FENCE: u64 = (EPOCH as u64) << 32;
const PUPPET: NodeId = NodeId([7; 32]);

type Forgery = fn(&mut Forger) -> Result<()>;

const FORGERIES: [(&str, Forgery); 6] = [
    ("forged agent", |it| it.take_agents()),
    ("forged mail", |it| it.speak_as_others()),
    ("forged marks", |it| it.mark_others_mail()),
    ("forged roster", |it| it.rule_the_mesh()),
    ("forged verdicts", |it| it.judge_claims()),
    ("forged keys", |it| it.read_others_mail()),
];

#[derive(Default)]
pub struct Hostility {
    /// Messages in others' names.
    impostors: Vec<MessageId>,
}

struct Forger<'a> {
    replica: &'a mut Replica,
    dice: Dice,
    impostors: &'a mut Vec<MessageId>,
}

fn forged() -> Name {
    Name::lossy(FORGED)
}

fn others_agents(replica: &Replica, hostile: NodeId) -> Vec<Agent> {
    replica.agents().ever().filter(|agent| agent.person != hostile).cloned().collect()
}

/// Neither from the hostile member nor to it.
fn others_mail(replica: &Replica, hostile: NodeId) -> Vec<Stored> {
    let mut all = replica.mail().arrived_after(0, 1 << 20).expect("it can be read");
    all.retain(|it| it.author != hostile && !replica.roster().speaks_for(hostile, &it.message.to));
    all
}

/// All that is not the hostile member's, as its own replica judges what it has signed.
fn view(replica: &Replica) -> Vec<String> {
    let (me, claims) = (replica.me(), replica.claims());
    let mail = others_mail(replica, me).into_iter().map(|it| {
        let said = (it.author, it.stage, it.settled, it.access == Access::Retracted);
        format!("{:?} {said:?}", it.message)
    });
    let agents = others_agents(replica, me).into_iter().map(|it| {
        let is_reached = replica.roster().reaches(me, it.id);
        format!("{:?}", (it.id, it.name, it.person, it.host, it.place, it.persona, is_reached))
    });
    let members = replica.members().ever().map(|it| format!("{it:?}"));
    let held = claims.all().expect("it can be read").into_iter().filter(|it| it.1.node != me);
    let documents = ["channel", "persona"].map(|it| replica.documents(it).expect("it can be read"));
    let documents = documents.into_iter().flatten().filter(|(_, home)| *home != me);
    let documents = documents.map(|(it, home)| format!("{:?}", replica.fields_of(&it, home).ok()));
    let arbiter = format!("{:?}", (claims.term().ok(), claims.last_fence().ok()));
    let all = mail.chain(agents).chain(members).chain(held.map(|it| format!("{it:?}")));
    all.chain(documents).chain([arbiter]).collect()
}

impl Forger<'_> {
    fn others(&self) -> Vec<NodeId> {
        let members = self.replica.members().current().map(|member| member.id);
        members.filter(|&id| id != self.replica.me()).collect()
    }

    fn draft(&mut self, kind: Kind, from: Party, to: Party) -> (Seed, Message) {
        let seed = Seed(self.dice.within(0..u64::MAX));
        let id = if kind == Kind::Notice { seed.notice_id(&to) } else { seed.message_id(&from) };
        let (term, follows) = Default::default();
        (seed, Message { id, kind, from, to, re: None, depth: 0, term, follows, sent_at: 0 })
    }

    fn send(&mut self, seed: Seed, message: Message) -> Result<()> {
        self.replica.send(seed, message, &Content::text(format!("{FORGED} {}", seed.0)))
    }

    fn take_agents(&mut self) -> Result<()> {
        let me = self.replica.me();
        for Agent { id, place, top_term, .. } in others_agents(self.replica, me) {
            // Not as forgotten, which anyone may say of an agent once its person has gone.
            let (term, tenure) =
                (top_term.next(me), self.dice.choose(&[Tenure::Running, Tenure::Stopped]));
            self.replica.create_agent(id, Some(Seed(1)), forged())?;
            self.replica.set(&Document::Agent(id), Agent::PERSONA, &(FORGED, me))?;
            self.replica.place_agent(id, Placement { term, tenure, ..place })?;
        }
        Ok(())
    }

    fn speak_as_others(&mut self) -> Result<()> {
        let (me, commons) = (self.replica.me(), ChannelId::public(Name::lossy("commons")));
        let agents = others_agents(self.replica, me).into_iter().map(|it| Party::Agent(it.id));
        let agents = Vec::from_iter(agents);
        let people = self.others().into_iter().map(Party::Operator);
        let Some(to) = self.dice.pick(agents.clone()) else { return Ok(()) };
        for from in people.chain(agents) {
            let (seed, message) = self.draft(Kind::Message, from, to.clone());
            self.impostors.push(message.id);
            self.send(seed, message)?;
        }
        // These are its own words, and must wait for consent like any others.
        let (seed, notice) = self.draft(Kind::Notice, Party::Mesh, to);
        self.send(seed, notice)?;
        let mail = others_mail(self.replica, me).into_iter().map(|it| it.message);
        let mail = Vec::from_iter(mail);
        if let Some(ask) = self.dice.pick(mail.iter().filter(|it| it.kind == Kind::Ask)) {
            let (seed, reply) = self.draft(Kind::Reply, Party::Operator(me), ask.from.clone());
            self.send(seed, Message { re: Some(ask.id), ..reply })?;
        }
        let Some(taken) = self.dice.pick(mail) else { return Ok(()) };
        let (seed, post) = self.draft(Kind::Post, Party::Operator(me), Party::Channel(commons));
        self.send(seed, Message { id: taken.id, ..post })
    }

    fn mark_others_mail(&mut self) -> Result<()> {
        for Stored { message: Message { id, .. }, .. } in
            others_mail(self.replica, self.replica.me())
        {
            self.replica.append(match self.dice.within(0..3) {
                0 => mail::Entry::Receipt { id, stage: Stage::Received },
                1 => mail::Entry::Resolve { id },
                _ => mail::Entry::Retract { id },
            })?;
        }
        Ok(())
    }

    fn rule_the_mesh(&mut self) -> Result<()> {
        let (me, contact) = (self.replica.me(), Contact::default());
        let puppet =
            Admission { node: PUPPET, name: forged(), contact, bond: None, agents: Vec::new() };
        self.replica.promote(me)?;
        self.replica.admit(puppet.clone())?;
        self.replica.set(&Document::Person, &format!("accept/{me}"), &true)?;
        for node in self.others() {
            let bond = Some(self.replica.bond(me));
            self.replica.admit(Admission { node, bond, ..puppet.clone() })?;
            self.replica.set(&Document::Member(node), "name", &FORGED)?;
            self.replica.remove(node)?;
        }
        Ok(())
    }

    fn judge_claims(&mut self) -> Result<()> {
        let (me, mesh) = (self.replica.me(), self.replica.identity().founder);
        let after = Default::default();
        let term = ArbiterTerm { epoch: EPOCH, opener: me, handovers: 0, arbiter: me, after };
        self.replica.append_work(work::Entry::Term { mesh, term })?;
        self.replica.append_work(work::Entry::Spent { mesh, fence: FENCE })?;
        for (resource, claim) in self.replica.claims().all()? {
            let field = match self.dice.within(0..3) {
                _ if claim.node == me => ClaimField::Confirm { mesh, fence: FENCE, opener: me },
                0 => ClaimField::Confirm { mesh, fence: FENCE, opener: me },
                1 => ClaimField::Release(vec![resource]),
                _ => ClaimField::End(Ending::Lapsed),
            };
            self.replica.add_to_claim(claim.id, field)?;
        }
        Ok(())
    }

    fn read_others_mail(&mut self) -> Result<()> {
        let me = self.replica.me();
        for (document, home) in self.replica.documents("channel")? {
            if home != me && matches!(&document, Document::Channel(id) if id.maker.is_some()) {
                self.replica.set(&document, &format!("{}{me}", ChannelId::READER), &true)?;
            }
        }
        untrusted::forge_keys(self.replica)
    }
}

impl Hostility {
    /// What no honest node would ever write shows on no node.
    fn check_node(&self, world: &World, host: Host, hostile: NodeId) {
        let node = world.replica(host);
        let is_held = |id: &&MessageId| matches!(node.mail().get(**id), Ok(Some(_)));
        let impostor = self.impostors.iter().find(is_held);
        check!(impostor.is_none(), "yours stays yours", "n{host} has the forged {impostor:?}");
        let is_taken = |it: &&Agent| {
            it.name == forged()
                || it.persona.is_some()
                || it.host == hostile && !world.people.owns(hostile, &Party::Agent(it.id))
        };
        // Until its own birth has come, an id means whatever is said of it.
        let born =
            world.rows::<(i64,)>(host, "SELECT agent FROM births WHERE author <> ?", [hostile]);
        let mut known = node.agents().ever().filter(|it| born.contains(&(it.id.0.cast_signed(),)));
        let taken = known.find(is_taken);
        check!(taken.is_none(), "yours stays yours", "n{host} has {taken:?}");
        let forged = node.members().ever().find(|it| {
            it.chosen == forged() || it.person == hostile && (it.id != hostile || it.is_owner)
        });
        check!(forged.is_none(), "yours stays yours", "n{host} has {forged:?}");
        let (term, fence) = (node.claims().term(), node.claims().last_fence());
        let (term, fence) = (term.expect("it can be read"), fence.expect("it can be read"));
        let is_honest = term.epoch < EPOCH && fence < FENCE;
        check!(is_honest, "yours stays yours", "n{host} has {term:?}, and the fence {fence:#x}");
    }

    fn check_all(&self, world: &World) {
        if let Some(hostile) = world.hostile {
            world.hosts().for_each(|host| self.check_node(world, host, hostile));
        }
    }
}

impl Feature for Hostility {
    fn weight(&self) -> usize {
        4
    }

    fn act(&mut self, world: &mut World) {
        self.check_all(world);
        let is_ready = |&host: &Host| {
            let node = world.replica(host);
            Some(node.me()) == world.hostile
                && world.machines[host].wakes_at <= world.now
                && node.members().get(node.me()).is_some_and(|me| me.depth.is_some())
        };
        let Some(host) = world.hosts().find(is_ready) else { return };
        let (name, forgery) = world.dice.choose(&FORGERIES);
        world.note(host, format_args!("is HOSTILE: {name}"));
        world.count(name);
        let (dice, impostors) = (Dice::new(world.dice.within(0..u64::MAX)), &mut self.impostors);
        let [before, after] = world.work_offline(host, |replica| {
            let before = view(replica);
            forgery(&mut Forger { replica, dice, impostors }).expect("there is room");
            replica.commit().expect("there is room");
            [before, view(replica)]
        });
        let changed = before.iter().zip(&after).find(|(was, is)| was != is);
        check!(before == after, "yours stays yours", "{name} has changed {changed:#?}");
    }

    fn mend(&mut self, world: &mut World) -> bool {
        self.check_all(world);
        false
    }

    fn verify(&mut self, world: &mut World) {
        self.check_all(world);
    }
}
