//! Channels and personas, which several nodes make and edit at once.

use std::collections::BTreeSet;

use tabmesh_protocol::{Request, request};
use tabmesh_sync::{Lane, NodeId};

use super::Feature;
use crate::world::{Call, Observation, World, Written};

const CHANNEL: &str = "plans";
const PERSONA: &str = "critic";

#[derive(Default)]
pub struct Channels {
    /// All that anybody tried to set.
    written: BTreeSet<String>,
    /// The records of each time that one was set.
    topics: Vec<Written>,
    /// With the key that set it, since each person has their own.
    personas: Vec<(NodeId, Written)>,
}

impl Feature for Channels {
    fn weight(&self) -> usize {
        3
    }

    fn act(&mut self, world: &mut World) {
        let Some((host, tab)) = world.any_caller() else { return };
        let (channel, name, text) =
            (CHANNEL.into(), PERSONA.into(), format!("t{}", world.serial()));
        self.written.insert(text.clone());
        let request: Request = match world.dice.within(0..8) {
            0..2 => request::ChannelCreate { channel, topic: Some(text), private: false }.into(),
            2 => {
                let joined = Some(world.dice.one_in(2));
                request::ChannelSet { channel, joined, topic: Some(text), ..Default::default() }
                    .into()
            }
            3..5 => {
                let mention = world.any_agent(host).unwrap_or_default();
                let channel = world.dice.choose(&[CHANNEL, "commons"]).into();
                request::Post { channel, texts: vec![format!("{text} @{mention}")] }.into()
            }
            5 => request::Log { channel: "commons".into(), unread: true, ..Default::default() }
                .into(),
            _ => {
                let (description, instructions) = (Some(text.clone()), Some(text));
                request::PersonaSet { name, description, instructions, ..Default::default() }.into()
            }
        };
        world.call(Call { tab, ..world.as_operator(host, request) });
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        let Observation::Answered { call, reply: Ok(_) } = observation else { return };
        match call.request {
            Request::Channels(request::Channels::ChannelCreate(ref it)) if !it.private => {
                self.topics.push(world.written(call.host, Lane::SHARED))
            }
            Request::Shared(request::Shared::PersonaSet(_)) => {
                let record = world.written(call.host, Lane::SHARED);
                self.personas.push((world.replica(call.host).me(), record))
            }
            _ => {}
        }
    }

    fn verify(&mut self, world: &mut World) {
        let Some(host) = world.any_host() else { return };
        if !self.topics.iter().all(|&record| world.may_be_lost(record)) {
            let channels = world.look(host, request::ChannelList {});
            let topic = channels.iter().find(|it| it.name == CHANNEL).map(|it| &it.topic);
            let is_kept = topic.is_some_and(|topic| self.written.contains(topic));
            check!(is_kept, "nothing accepted is lost", "n{host} has the topic {topic:?}");
        }
        for host in world.hosts() {
            let is_own = |node| world.replica(host).roster().is_own(node);
            if self.personas.iter().all(|&(by, record)| !is_own(by) || world.may_be_lost(record)) {
                continue;
            }
            let persona = world.look(host, request::PersonaGet { name: PERSONA.into() });
            let is_kept = self.written.contains(&persona.description);
            check!(is_kept, "nothing accepted is lost", "n{host} has {persona:?}");
        }
    }
}
