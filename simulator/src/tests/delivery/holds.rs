//! Why the node keeps mail back, what it says of that, and what ends the hold.

use tabmesh_protocol::{MessageId, TabId, request};
use tabmesh_sync::Lane;
use tabmesh_terminal::wire::{MAX_OFFERED, Outcome};

use super::{NOTHING, deliver, fyi, given, message};
use crate::tests::story::{MOMENT, SECOND, Simulation, assert_says, story};

/// A person writes to ann from n1 and then from n2, and her node lacks the first message.
fn overtaken(s: &mut Simulation) -> (TabId, [MessageId; 2]) {
    let ann = s.tab(0, "ann");
    s.world.withhold(0, 1, Lane::MAIL);
    (ann, [1, 2].map(|host| s.send(host, "ann")))
}

#[test]
fn a_message_waits_for_the_one_that_its_sender_wrote_before_on_another_machine() {
    story(3, |s| {
        let (ann, ids) = overtaken(s);
        assert_eq!(s.offered(ann), NOTHING);
        let why = "an earlier message from operator is on its way from n1; `tabmesh deliver ann`";
        assert_says(s.hold(0, "ann"), &[why]);
        s.heal();
        assert_eq!(s.offered(ann), ids);
        assert_eq!(s.hold(0, "ann"), None);
    });
}

#[test]
fn a_person_can_let_a_message_go_on_without_the_one_before_it_but_no_later_message() {
    story(3, |s| {
        let (ann, [_, second]) = overtaken(s);
        s.spread(0, deliver("ann"));
        assert_eq!(s.repeats(ann), [(second, false)]);
        s.send(1, "ann");
        s.send(2, "ann");
        assert_eq!(s.offered(ann), [second]);
    });
}

#[test]
fn a_hold_ends_when_the_awaited_record_comes_even_if_it_is_for_someone_else() {
    story(3, |s| {
        let (ann, _) = (s.tab(0, "ann"), s.tab(1, "bob"));
        let first = s.send(1, "ann");
        s.world.withhold(0, 1, Lane::MAIL);
        s.send(1, "bob");
        let second = s.send(2, "ann");
        assert_eq!(s.offered(ann), [first]);
        s.heal();
        assert_eq!(s.offered(ann), [first, second]);
    });
}

#[test]
fn a_hold_keeps_back_all_that_its_person_sends_later_and_nobody_elses_mail() {
    story(3, |s| {
        let (ann, bob) = (s.tab(0, "ann"), s.tab(0, "bob"));
        let earlier = s.spread(0, fyi("ann")).id;
        s.world.withhold(0, 1, Lane::MAIL);
        s.send(1, "ann");
        s.spread(2, fyi("ann"));
        // Enough to fill the offer, were they free. They are on another list than the FYI.
        (0..MAX_OFFERED).for_each(|_| _ = s.ok(0, message("ann")));
        let anothers = s.send(bob, "ann");
        assert_eq!(s.offered(ann), [earlier, anothers]);
    });
}

#[test]
fn a_message_that_its_agent_is_reading_is_not_offered_and_nor_are_later_ones() {
    story(1, |s| {
        let ann = s.tab(0, "ann");
        let [first, second, third] = [(); 3].map(|()| s.send(0, "ann"));
        // A reader in this world is sometimes gone before its reply is written.
        let was_seen =
            s.attempt(ann, request::Show { id: second.to_string(), peek: false }).is_ok();
        assert_eq!(s.offered(ann), [first]);
        s.run_for(3 * SECOND);
        let left = if was_seen { vec![first, third] } else { vec![first, second, third] };
        assert_eq!(s.offered(ann), left);
    });
}

#[test]
fn mail_whose_sender_has_seen_the_agent_move_is_not_typed_here_unless_a_person_says_so() {
    story(2, |s| {
        let old = s.tab(0, "ann");
        s.world.withhold(0, 1, Lane::AGENTS);
        s.tab(1, "ann");
        let id = s.send(1, "ann");
        assert_eq!(s.offered(old), NOTHING);
        assert_says(s.hold(0, "ann"), &["operator has seen ann move to another node"]);
        s.spread(0, deliver("ann"));
        assert_eq!(s.repeats(old), [(id, true)]);
    });
}

/// Ann moves away and back, while her first tab has yet to say what it did with a message.
/// Returns that tab, her new one and the message.
fn back_beside_the_old_tab(s: &mut Simulation) -> (TabId, TabId, MessageId) {
    let old = s.tab(0, "ann");
    let id = s.send(0, "ann");
    let away = s.tab(1, "ann");
    s.exit(away, &[]);
    let new = s.tab(0, "ann");
    assert_eq!(s.offered(new), NOTHING);
    (old, new, id)
}

#[test]
fn a_message_that_the_agents_old_tab_may_be_typing_is_not_offered_to_its_new_one() {
    story(2, |s| {
        let (old, new, id) = back_beside_the_old_tab(s);
        assert_says(s.hold(0, "ann"), &["the tab that ann had before is typing a message"]);
        s.report(old, &[given(id, Outcome::Unconfirmed)]);
        let next = s.send(0, "ann");
        assert_eq!(s.offered(new), [next]);
    });
}

#[test]
fn a_message_that_the_old_tab_gives_back_is_no_repeat_in_the_new_one() {
    story(2, |s| {
        let (old, new, id) = back_beside_the_old_tab(s);
        s.report(old, &[]);
        assert_eq!(s.repeats(new), [(id, false)]);
    });
}

#[test]
fn a_message_that_a_person_takes_from_the_old_tab_may_be_a_repeat() {
    story(2, |s| {
        let (_, new, id) = back_beside_the_old_tab(s);
        s.spread(0, deliver("ann"));
        assert_eq!(s.repeats(new), [(id, true)]);
    });
}

#[test]
fn a_restored_node_offers_nothing_until_it_has_its_own_receipts_back() {
    story(2, |s| {
        let ann = s.tab(0, "ann");
        let [typed, waiting] = [(); 2].map(|()| s.send(1, "ann"));
        s.world.back_up(0);
        s.report(ann, &[given(typed, Outcome::Received)]);
        s.world.withhold(0, 0, Lane::MAIL);
        s.world.replace_store(0, false);
        s.run_for(2 * SECOND + MOMENT);
        s.connect(ann);
        assert_eq!(s.offered(ann), NOTHING);
        assert_says(s.hold(0, "ann"), &["this node is fetching its own history"]);
        s.heal();
        assert_eq!(s.offered(ann), [waiting]);
    });
}
