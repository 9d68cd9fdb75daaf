//! How deep a message is: how many have passed between agents since a person's input.

use tabmesh_protocol::{MessageId, TabId, request};
use tabmesh_terminal::wire::{Given, Outcome, Report};

use super::{NOTHING, deliver, fyi};
use crate::tests::story::{Caller, SECOND, Simulation, assert_says, story};

/// A keeper reports that its agent is at work, on messages that it got in these turns.
fn work(s: &mut Simulation, tab: TabId, messages: &[(MessageId, u64)], human_turn: u64) {
    let ledger = messages.iter().map(|&(id, turn)| Given { id, outcome: Outcome::Typed, turn });
    let hold = Some("it is working".into());
    s.tell(tab, Report { ledger: ledger.collect(), hold, human_turn, ..s.idle(tab) });
}

/// The depth of what a sender would write now.
fn depth(s: &mut Simulation, sender: impl Caller) -> u32 {
    let id = s.send(sender, "operator");
    s.stored(0, id).message.depth
}

/// Plays a story with ann at work, and with three agents whose messages have depths 1, 2 and 3.
fn with_senders(script: impl Fn(&mut Simulation, TabId, [TabId; 3])) {
    story(1, |s| {
        let [ann, one, two, three] = ["ann", "one", "two", "three"].map(|name| s.tab(0, name));
        for (from, to, name) in [(one, two, "two"), (two, three, "three")] {
            let id = s.send(from, name);
            work(s, to, &[(id, 1)], 0);
        }
        work(s, ann, &[], 0);
        script(s, ann, [one, two, three])
    });
}

fn read(s: &mut Simulation, reader: impl Caller, id: MessageId) {
    // It counts even if the reader is gone before the reply is written.
    _ = s.attempt(reader, request::Show { id: id.to_string(), peek: false });
    s.run_for(2 * SECOND);
}

#[test]
fn a_message_is_one_deeper_than_the_deepest_that_its_agent_got_in_this_turn() {
    with_senders(|s, ann, senders| {
        assert_eq!((depth(s, 0), senders.map(|tab| depth(s, tab))), (0, [1, 2, 3]));
        let [one, two, three] = senders.map(|tab| s.send(tab, "ann"));
        work(s, ann, &[(one, 1), (three, 1), (two, 1)], 0);
        assert_eq!(depth(s, ann), 4);
        work(s, ann, &[(one, 2), (three, 1)], 0);
        assert_eq!(depth(s, ann), 2);
    });
}

#[test]
fn a_persons_prompt_starts_the_count_again() {
    with_senders(|s, _, [.., three]| {
        work(s, three, &[], 2);
        assert_eq!(depth(s, three), 1);
    });
}

#[test]
fn a_new_tab_and_a_new_task_each_start_the_count_again() {
    with_senders(|s, _, [one, two, three]| {
        s.exit(three, &[]);
        let three = s.tab(0, "three");
        assert_eq!(depth(s, three), 1);
        let id = s.send(one, "three");
        work(s, three, &[(id, 1)], 0);
        assert_eq!(depth(s, three), 2);

        s.ok(0, request::TaskAdd { title: "work".into(), ..Default::default() });
        s.ok(two, request::TaskNext::default());
        assert_eq!(depth(s, two), 1);
    });
}

#[test]
fn a_message_that_the_keeper_was_free_to_type_counts_before_it_is_reported_unless_an_fyi() {
    with_senders(|s, ann, [one, two, three]| {
        s.ok(three, fyi("ann"));
        [two, one].into_iter().for_each(|tab| _ = s.send(tab, "ann"));
        assert_eq!(depth(s, ann), 1);
        s.report(ann, &[]);
        assert_eq!(depth(s, ann), 3);
    });
}

#[test]
fn what_an_agent_reads_for_itself_counts_in_its_turn() {
    with_senders(|s, ann, [one, _, three]| {
        for sender in [three, one] {
            let id = s.send(sender, "ann");
            read(s, ann, id);
            assert_eq!(depth(s, ann), 4);
        }
    });
}

#[test]
fn reading_a_message_that_was_typed_in_an_earlier_turn_does_not_count_it_again() {
    with_senders(|s, ann, [.., three]| {
        for (turn, outcome) in [(1, Outcome::Unconfirmed), (3, Outcome::Typed)] {
            let id = s.send(three, "ann");
            let ledger = vec![Given { id, outcome, turn }];
            s.tell(ann, Report { ledger, human_turn: turn + 1, ..s.idle(ann) });
            read(s, ann, id);
            assert_eq!(depth(s, ann), 1);
        }
    });
}

#[test]
fn for_an_agent_without_a_tab_each_reading_is_a_turn() {
    with_senders(|s, ann, [one, _, three]| {
        s.exit(ann, &[]);
        for (sender, expected) in [(three, 4), (one, 2)] {
            let id = s.send(sender, "ann");
            read(s, (0, "ann"), id);
            assert_eq!(depth(s, (0, "ann")), expected);
        }
    });
}

fn limit_depth_to_two(s: &mut Simulation) {
    s.world.machines[0].config.max_depth = 2;
    s.restart(0);
    for tab in Vec::from_iter(s.world.keepers.keys().copied()) {
        s.connect(tab);
        work(s, tab, &[], 0);
    }
}

#[test]
fn a_message_past_the_limit_is_held_and_the_operator_told_once_but_an_fyi_is_not() {
    with_senders(|s, ann, [_, two, three]| {
        limit_depth_to_two(s);
        let free = [s.send(two, "ann"), s.ok(three, fyi("ann")).id];
        let held = s.send(three, "ann");
        s.send(three, "ann");
        assert_eq!(s.offered(ann), free);
        let why = "more than 2 messages with no person taking part; `tabmesh deliver ann`";
        assert_says(s.hold(0, "ann"), &[why]);
        assert_says(s.notices_to_operator(0), &[&format!("{held} from three to ann is held")]);
    });
}

#[test]
fn deliver_frees_the_mail_so_far_which_then_has_no_depth() {
    with_senders(|s, ann, [_, two, three]| {
        limit_depth_to_two(s);
        let (earlier, held) = (s.send(two, "ann"), s.send(three, "ann"));
        work(s, ann, &[(earlier, 1)], 0);
        assert_eq!(s.offered(ann), NOTHING);
        s.spread(0, deliver("ann"));
        s.send(three, "ann");
        assert_eq!((s.offered(ann), depth(s, ann)), (vec![held], 1));
        work(s, ann, &[(held, 2)], 0);
        assert_eq!(depth(s, ann), 1);
    });
}
