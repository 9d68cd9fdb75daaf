//! `status`.

use tabmesh_node::hub::Input;
use tabmesh_protocol::{
    Code,
    request::{Send, StoreSet},
};
use tabmesh_sync::Lane;

use super::remove;
use crate::tests::story::{MOMENT, SECOND, assert_says, story};

fn write() -> StoreSet {
    StoreSet { key: "key".into(), ..Default::default() }
}

#[test]
fn status_shows_this_node_and_its_peers_by_name() {
    story(4, |s| {
        s.world.set_skew(1, 60_000);
        s.isolate(1);
        s.heal();
        s.isolate(3);
        let status = s.status(2);
        assert_eq!((&*status.node, &status.id), ("n2", &s.id(2).to_string()));
        assert_eq!((status.behind, &*status.version), (0, env!("CARGO_PKG_VERSION")));
        assert!(status.cursor > 0 && status.warnings.is_empty());
        let peers = status.peers.iter().map(|peer| {
            assert_eq!(peer.version.as_ref(), Some(&status.version));
            (&*peer.name, peer.online, peer.clock_skew_ms.map(|skew| (skew + 500) / 1_000))
        });
        let expected = [("n0", true, Some(0)), ("n1", true, Some(60)), ("n3", false, None)];
        assert_eq!(Vec::from_iter(peers), expected);
    });
}

#[test]
fn each_peers_backlog_counts_the_records_that_it_lacks_across_a_restart() {
    story(3, |s| {
        s.spread(0, write());
        s.isolate(1);
        s.spread(0, write());
        s.spread(0, write());
        s.spread(0, Send { to: "operator".into(), text: "hello".into(), ..Default::default() });
        s.isolate(2);
        s.restart(0);
        assert_eq!(Vec::from_iter(s.status(0).peers.iter().map(|it| it.backlog)), [3, 0]);
        s.heal();
        assert_eq!(s.status(0).peers[0].backlog, 0);
    });
}

#[test]
fn behind_counts_the_records_that_peers_hold_and_this_node_lacks() {
    story(2, |s| {
        s.isolate(1);
        (0..3).for_each(|_| _ = s.ok(0, write()));
        s.world.withhold(1, 0, Lane::WORK);
        s.world.reconnect();
        s.run_for(MOMENT);
        assert_eq!(s.status(1).behind, 3);
    });
}

#[test]
fn a_peer_of_another_version_or_one_that_disowns_this_node_is_named_until_it_links() {
    story(3, |s| {
        s.isolate(0);
        s.input(0, Input::Disowned(s.id(1)));
        s.input(0, Input::Incompatible { peer: s.id(2), is_behind: false });
        let warnings =
            ["n1 does not count this node as a member", "n0 runs an older tabmesh than n2"];
        assert_says(s.status(0).warnings, &warnings);
        s.heal();
        assert!(s.status(0).warnings.is_empty());
    });
}

#[test]
fn being_disowned_is_no_news_once_either_node_is_known_to_be_removed() {
    story(2, |s| {
        s.spread(0, remove("n1"));
        s.input(0, Input::Disowned(s.id(1)));
        s.input(1, Input::Disowned(s.id(0)));
        assert!(s.status(0).warnings.is_empty());
        assert_says(s.status(1).warnings, &["no longer a member"]);
    });
}

#[test]
fn a_node_whose_store_fails_says_so_keeps_its_address_and_links_again_by_itself() {
    story(2, |s| {
        s.world.fail_commits(0, 1);
        s.refused(0, write(), Code::Storage, "cannot write to its store");
        let status = s.status(0);
        assert_says(status.warnings, &["cannot write to its store"]);
        assert!(status.addresses.len() == 1 && !status.peers[0].online);
        s.run_for(3 * SECOND);
        let status = s.status(0);
        assert!(status.warnings.is_empty() && status.peers[0].online);
    });
}
