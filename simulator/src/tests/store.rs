//! The store's limits.

use std::time::Duration;

use serde_json::json;
use tabmesh_protocol::{
    Code,
    request::{StoreGet, StoreSet},
};

use crate::{Detail, simulation::Simulation};

#[test]
fn a_value_nested_100_deep_reaches_a_peer_and_a_deeper_one_is_refused() {
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!([inner]));
    let set = |levels| StoreSet { key: "deep".into(), value: nested(levels), ..Default::default() };
    let script = |simulation: &mut Simulation| {
        (0..2).for_each(|_| _ = simulation.add_member(true, false));
        simulation.ask(0, set(100));
        let refusal = simulation.finish::<StoreSet>(simulation.world.as_operator(0, set(101)));
        assert_eq!(refusal.unwrap_err().code, Code::Invalid);
        simulation.run_for(Duration::from_secs(1));
        assert_eq!(simulation.ask(1, StoreGet { key: "deep".into() }).value, nested(100));
    };
    Simulation::play(0, Detail::Story, script).unwrap();
}
