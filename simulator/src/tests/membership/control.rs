//! Who may change the mesh, and who may control a node's tabs.

use tabmesh_protocol::{
    Code,
    request::{Allow, Deliver, Disallow, Invite, Join, Leave, Person},
};

use super::{join, remove};
use crate::{
    tests::story::{SECOND, Simulation, story},
    world::Host,
};

/// For each peer, whether it is the same person's and whether it may control this node.
fn rights(s: &mut Simulation, host: Host) -> Vec<(bool, bool)> {
    s.status(host).peers.iter().map(|peer| (peer.mine, peer.allowed)).collect()
}

#[test]
fn an_agent_changes_nothing_of_the_mesh() {
    story(2, |s| {
        let (ann, ticket) = (s.agent(0, "ann"), s.ticket(1));
        let (node, denied) = (|| "n1".to_string(), Code::Denied);
        s.refused(ann, Invite::default(), denied, "an agent cannot invite");
        s.refused(ann, join(&ticket), denied, "an agent cannot join");
        s.refused(ann, remove("n1"), denied, "an agent cannot remove");
        s.refused(ann, Leave { force: true, copy: false }, denied, "an agent cannot leave");
        s.refused(ann, Allow { node: node() }, denied, "an agent cannot grant");
        s.refused(ann, Disallow { node: node() }, denied, "an agent cannot grant");
        s.refused(ann, Person { action: "approve".into() }, denied, "an agent cannot approve");
        s.ok(0, Person { action: "approve".into() });
    });
}

#[test]
fn a_persons_own_machines_control_each_other_and_a_colleagues_does_not() {
    story(2, |s| {
        let colleague = s.colleague(0);
        assert_eq!(rights(s, 0), [(true, true), (false, false)]);
        assert_eq!(rights(s, colleague), [(false, false); 2]);
        s.agent(0, "ann");
        s.ok(1, Deliver { name: "ann".into() });
        s.refused(colleague, Deliver { name: "ann".into() }, Code::Denied, "`tabmesh allow n2`");
    });
}

#[test]
fn allow_and_disallow_overrule_that_in_one_direction_and_outlast_a_restart() {
    story(2, |s| {
        let colleague = s.colleague(0);
        s.refused(0, Allow { node: "n0".into() }, Code::Invalid, "n0 is this node");
        s.ok(0, Allow { node: "n2".into() });
        s.ok(0, Disallow { node: "n1".into() });
        assert!(s.has_revoked(0, 1) && !s.has_revoked(0, colleague));
        s.restart(0);
        assert_eq!(rights(s, 0), [(true, false), (false, true)]);
        assert_eq!(rights(s, 1), [(true, true), (false, false)]);
    });
}

#[test]
fn after_a_restore_on_a_new_machine_only_a_new_bond_gives_control() {
    story(2, |s| {
        s.world.back_up(0);
        s.world.replace_store(0, true);
        s.run_for(3 * SECOND);
        let (new, ticket) =
            (s.machine(), s.ok(0, Invite { mine: true, expires: None, accept: false }).ticket);
        s.ok(new, Join { ticket, mine: true, accept: false });
        assert_eq!(rights(s, 0), [(true, false), (true, true)]);
    });
}
