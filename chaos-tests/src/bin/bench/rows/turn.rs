//! What a person waits for: from the start of a send until a real harness's request reaches its
//! model. The baseline is the same harness with no tabmesh in it, in tmux on the sender's host.

use std::{process::Command, thread, time::Duration};

use tabmesh_chaos_tests::{
    Host, Lan,
    clis::{CLAUDE, CODEX, Cli, DEAF_AT_FIRST, Project},
    until_true,
};
use tabmesh_protocol::reply::AgentState;

use crate::{
    baselines::tmux::Tmux,
    report::Finding,
    timing::{in_turns, run},
};

const ROUNDS: usize = 40;
/// Time for a harness to end its turn and draw its prompt.
const REST: Duration = Duration::from_secs(1);

pub fn measure(samples: usize) -> Vec<Finding> {
    let harnesses = [(&CLAUDE, "Claude Code"), (&CODEX, "Codex")];
    let rounds = samples.min(ROUNDS);
    harnesses.into_iter().flat_map(|(cli, name)| one(cli, name, rounds)).collect()
}

/// A person's mail and an agent's may take different ways in. Each goes to a harness of its own,
/// so that the three conversations grow alike.
fn one(cli: &Cli, name: &str, rounds: usize) -> [Finding; 2] {
    let [desk, server, laptop] = Lan::mesh(["desk", "server", "laptop"]);
    laptop.ok(&["run", "colleague", "--detach", "--", "cat"]);
    let [first, second] = [(&desk, "first"), (&server, "second")].map(|(host, agent)| {
        let project = host.project(cli);
        project.run(agent, &["--harness", cli.name]);
        laptop.await_agent(agent, AgentState::Idle);
        project
    });
    let plain = laptop.project(cli);
    let tmux = Tmux::start_like(&laptop, "tmux", &plain.program());
    until_true("the harness's prompt in tmux", || tmux.screen().contains(cli.habits.input_box));
    thread::sleep(DEAF_AT_FIRST);

    let send = |args: &[&str]| laptop.verb(&[&["send"], args].concat());
    let [person, agent, pasted] = in_turns(
        rounds,
        [
            &mut |text| to_model(&laptop, send(&["first", text]), &first, text),
            &mut |text| to_model(&laptop, send(&["second", text, "--as=colleague"]), &second, text),
            &mut |text| to_model(&laptop, tmux.paste_and_enter(text), &plain, text),
        ],
    );
    [("A person's", person), ("An agent's", agent)].map(|(sender, ours)| {
        let measure = format!("{sender} `send` to the model of {name} on another host");
        Finding::new(&measure, ours.median(), "a paste in local tmux", pasted.median())
            .at_most(1.25)
    })
}

pub fn to_model(sender: &Host, mut command: Command, project: &Project, text: &str) -> Duration {
    let began = run(sender, &mut command).0;
    let turn = project.model.hears(text);
    let waited = turn.at.duration_since(began).expect("a request that came after its cause");
    turn.says("Done.");
    thread::sleep(REST);
    waited
}
