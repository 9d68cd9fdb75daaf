//! A node that was down while many posts were written, from `up` until it shows the last.

use std::thread;

use tabmesh_chaos_tests::Lan;

use super::latency::remote_agent;
use crate::{
    commons,
    report::{Figure, Finding, count},
    timing::{await_turn, run, to_terminal, until_read},
};

/// Mail that waited behind the posts would take about as long as they do.
const SHARE_FOR_MAIL: f64 = 0.1;

pub fn measure(posts: usize) -> Vec<Finding> {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let [first, second] = ["first", "second"].map(|name| remote_agent(name, &desk, &laptop));
    let bodies = commons::bodies(posts);
    desk.ok(&["down"]);
    let (_, writing) = commons::post_lines(&laptop, &bodies);
    laptop.send("first", "behind the posts");

    let (began, _) = run(&desk, &mut desk.verb(&["up"]));
    let (ended, queued, meanwhile) = thread::scope(|scope| {
        let watcher = scope.spawn(|| commons::caught_up(&desk, &laptop));
        let queued = until_read(&first, "behind the posts", began);
        let mut meanwhile = Vec::new();
        while meanwhile.is_empty() || !watcher.is_finished() {
            let text = format!("meanwhile {}.", meanwhile.len());
            let mut send = laptop.verb(&["send", "second", &text]);
            meanwhile.push(to_terminal(&laptop, &mut send, &second, &text));
            await_turn(&second, &text);
        }
        (watcher.join().expect("the posts"), queued, meanwhile.into_iter().max())
    });
    commons::check(&desk, &bodies);

    let whole = Figure::seconds(ended.duration_since(began).expect("a steady clock"));
    let mail = |measure, took| {
        Finding::new(measure, Figure::seconds(took), "catching up", whole).at_most(SHARE_FOR_MAIL)
    };
    let measure = format!("Catching up on {} posts", count(posts));
    vec![
        Finding::new(&measure, whole, "writing them", Figure::seconds(writing)).at_most(1.0),
        mail("Direct mail queued behind them, from `up`", queued),
        mail("Direct mail sent meanwhile, at worst", meanwhile.unwrap_or_default()),
    ]
}
