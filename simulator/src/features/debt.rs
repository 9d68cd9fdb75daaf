//! Questions that go unanswered: the debtor is reminded twice, and then the asker is told.

use tabmesh_protocol::{
    MessageId, Request,
    request::{self, Mail},
};
use tabmesh_sync::{
    Lane, NodeId,
    mail::{List, Party},
};

use super::{Feature, is_disowned, is_for_a_former_person, notices_to};
use crate::world::{Call, Observation, World, Written};

const REMINDERS: usize = 2;

#[derive(Default)]
pub struct Debt {
    asked: Vec<(Call, String)>,
    /// Answered, resolved or reassigned.
    settled: Vec<(MessageId, NodeId, Written)>,
}

impl Feature for Debt {
    fn weight(&self) -> usize {
        1
    }

    fn act(&mut self, world: &mut World) {
        let Some((ask, id)) = world.dice.pick(self.asked.iter().rev().take(3)).cloned() else {
            return;
        };
        let request: Request = match world.any_agent(ask.host).filter(|_| world.dice.one_in(2)) {
            Some(to) => request::Reassign { id, to }.into(),
            None => request::Resolve { id }.into(),
        };
        world.call_after(std::time::Duration::ZERO, Call { request, ..ask });
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        let Observation::Answered { call, reply: Ok(reply) } = observation else { return };
        let by = world.replica(call.host).me();
        match &call.request {
            Request::Mail(Mail::Ask(_)) => {
                self.asked.extend(reply["id"].as_str().map(|id| (call.clone(), id.into())))
            }
            Request::Mail(
                Mail::Reply(request::Reply { id, .. })
                | Mail::Reassign(request::Reassign { id, .. }),
            ) => self
                .settled
                .extend(id.parse().map(|id| (id, by, world.written(call.host, Lane::MAIL)))),
            // It writes nothing if another node has settled the question already.
            Request::Mail(Mail::Resolve(request::Resolve { id })) => {
                let records = world.known(call.host, |journal| journal.lane == Lane::MAIL);
                self.settled.extend(id.parse().map(|id| (id, by, records)))
            }
            _ => {}
        }
    }

    fn verify(&mut self, world: &mut World) {
        let mut unheeded = 0;
        for host in world.hosts() {
            let node = world.replica(host);
            for agent in node.agents().current().filter(|agent| agent.host == node.me()) {
                let debtor = Party::Agent(agent.id);
                for question in node.mail().first(List::Owed, &debtor, 99).expect("it can be read")
                {
                    if is_for_a_former_person(world, &question) {
                        continue;
                    }
                    let (id, name) = (question.message.id, &agent.label);
                    let is_settled = self.settled.iter().any(|&(it, by, records)| {
                        it == id
                            && ![&debtor, &question.message.from]
                                .iter()
                                .any(|party| is_disowned(world, party, by))
                            && !world.may_be_lost(records)
                    });
                    check!(!is_settled, "an answer settles a debt", "{name} still owes {id}");
                    let count = |to, words| {
                        let notices = notices_to(world, host, to).into_iter();
                        notices
                            .filter(|it| it.contains(words) && it.contains(&id.to_string()))
                            .count()
                    };
                    let (reminders, told) =
                        (count(&debtor, "still owe "), count(&question.message.from, "reminders"));
                    check!(
                        (reminders, told) == (REMINDERS, 1),
                        "a debtor is reminded, then the asker told",
                        "{name} had {reminders} reminders of {id}, and its asker {told} notices"
                    );
                    unheeded += 1;
                }
            }
        }
        (0..unheeded).for_each(|_| world.count("question unheeded"));
    }
}
