//! A shared file: no edit is lost, and no line is woven from two.

use std::collections::BTreeSet;

use tabmesh_protocol::{
    Code, Request,
    request::{self, Shared},
};
use tabmesh_sync::Lane;

use super::Feature;
use crate::world::{Host, Observation, World, Written};

const NAME: &str = "notes";
const LINES: usize = 7;

#[derive(Default)]
pub struct Files {
    /// Each operator makes one edit at a time, which adds a word to a line.
    editing: BTreeSet<Host>,
    /// The words of each text that was accepted.
    puts: Vec<(Vec<String>, Written)>,
    /// Every line that anybody has put.
    lines: BTreeSet<String>,
}

impl Files {
    fn edit(&mut self, world: &mut World, host: Host, text: &str) {
        let mut lines = Vec::from_iter(text.lines().map(String::from));
        let plain = lines.iter_mut().filter(|line| line.starts_with("line"));
        if let Some(line) = world.dice.pick(plain) {
            *line += &format!(" w{}", world.serial());
        }
        let put = request::FilePut { name: NAME.into(), text: lines.join("\n") + "\n", base: None };
        self.lines.extend(lines);
        let delay = world.dice.any_scale(10_000);
        world.call_after(delay, world.as_operator(host, put));
    }
}

impl Feature for Files {
    fn weight(&self) -> usize {
        3
    }

    fn act(&mut self, world: &mut World) {
        if let Some(host) = world.any_host().filter(|&host| self.editing.insert(host)) {
            world.call(
                world.as_operator(
                    host,
                    request::FileGet { name: NAME.into(), ..Default::default() },
                ),
            );
        }
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        let Observation::Answered { call, reply } = observation else { return };
        let Request::Shared(request @ (Shared::FileGet(_) | Shared::FilePut(_))) = &call.request
        else {
            return;
        };
        match (request, reply) {
            (Shared::FileGet(_), Ok(file)) => {
                return self.edit(world, call.host, file["text"].as_str().unwrap_or_default());
            }
            (Shared::FileGet(_), Err(error)) if error.code == Code::NotFound => {
                let text = String::from_iter((0..LINES).map(|n| format!("line{n}\n")));
                return self.edit(world, call.host, &text);
            }
            (Shared::FilePut(put), Ok(_)) => {
                let words = put.text.split_whitespace().filter(|word| word.starts_with('w'));
                let record = world.written(call.host, Lane::TEXTS);
                self.puts.push((words.map(String::from).collect(), record));
            }
            _ => {}
        }
        self.editing.remove(&call.host);
    }

    fn verify(&mut self, world: &mut World) {
        self.puts.retain(|(_, record)| !world.may_be_lost(*record));
        if self.puts.is_empty() {
            return;
        }
        let get = || request::FileGet { name: NAME.into(), ..Default::default() };
        let file = world.look(world.anchor, get());
        if file.versions.len() > 1 {
            world.count(if file.conflicts > 0 { "file with a conflict" } else { "file merged" });
        }
        for host in world.hosts() {
            check!(
                world.look(host, get()) == file,
                "all replicas converge",
                "n{host} merges another text"
            );
        }
        let kept = BTreeSet::from_iter(file.text.split_whitespace().map(String::from));
        let lost = self.puts.iter().flat_map(|(words, _)| words).find(|it| !kept.contains(*it));
        check!(lost.is_none(), "nothing accepted is lost", "{lost:?} is not in {:?}", file.text);
        let woven = file
            .text
            .lines()
            .find(|line| !self.lines.contains(*line) && !line.starts_with(['<', '=', '>']));
        check!(woven.is_none(), "edits are never interleaved", "nobody wrote {woven:?}");
    }
}
