//! Posts a second, from the first being made until a second host shows the last. agorahub has
//! only to store them, on one host.

use std::time::SystemTime;

use tabmesh_chaos_tests::Lan;

use crate::{
    baselines::agorahub::Hub,
    commons::{self, bodies},
    report::Finding,
    roles::crowd,
    timing::in_turns,
};

const CLIENTS: usize = 32;
const ROUNDS: usize = 3;

pub fn measure(posts: usize) -> Vec<Finding> {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let hub = Hub::start(&laptop);
    let keys = hub.enrol(CLIENTS);
    // Where the goals are just met, each sample takes about as long.
    let [few, many, most] = [200, 10, 3].map(|part| (posts / part).next_multiple_of(CLIENTS));
    let until_visible = |count, post: &dyn Fn(&[String]) -> SystemTime| {
        let bodies = bodies(count);
        let began = post(&bodies);
        let took = commons::caught_up(&desk, &laptop).duration_since(began);
        commons::check(&desk, &bodies);
        took.expect("a steady clock")
    };
    let [agorahub, clients, lines] = in_turns(
        ROUNDS,
        [
            &mut |_| hub.post(&keys, &bodies(few)),
            &mut |_| {
                until_visible(many, &|bodies| crowd::send(&laptop, CLIENTS, "#commons", bodies))
            },
            &mut |_| until_visible(most, &|bodies| commons::post_lines(&laptop, bodies).0),
        ],
    );
    let against_agorahub = |measure: &str, ours| {
        Finding::new(measure, ours, "agorahub on one host", agorahub.rate(few, "/s"))
    };
    vec![
        against_agorahub(
            &format!("Durable posts by {CLIENTS} clients, seen on a second host"),
            clients.rate(many, "/s"),
        )
        .at_least(20.0),
        against_agorahub("The same by `post --lines`", lines.rate(most, "/s")).at_least(60.0),
    ]
}
