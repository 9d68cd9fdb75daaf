use std::time::Duration;

use tabmesh_chaos_tests::nemesis::{self, Plan};

#[test]
#[ignore = "needs root"]
fn under_every_kind_of_fault_what_was_accepted_is_typed_once_and_in_order() {
    let plan = Plan { seed: 1, length: Duration::from_secs(45), pause: Duration::from_millis(250) };
    let report = nemesis::run(&plan);
    assert_eq!(report.violations, [""; 0]);
    let accepted = report.attempts.iter().filter_map(|attempt| attempt.told.accepted()).count();
    assert!(accepted * 2 > report.attempts.len(), "only {accepted} sends were accepted");
}
