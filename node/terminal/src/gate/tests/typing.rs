use super::*;

#[test]
fn an_open_gate_types_at_once_and_an_idle_one_sets_no_timer() {
    let mut world = World::program();
    assert_eq!(world.gate.deadline(&world.facts), None);
    world.send([message(1, "first"), message(2, "second")]);
    assert_eq!(world.unread.matches("\x1b[200~").count(), 1);
    assert!(world.unread.ends_with("| second\n(tabmesh) end.\x1b[201~"));
    world.wait(1_000);
    assert_eq!((world.submitted.len(), world.outcomes()), (1, vec![Outcome::Typed; 2]));
    assert_eq!(world.gate.deadline(&world.facts), None);
}

#[test]
fn enter_follows_the_read_by_a_pause_even_when_reads_stall() {
    for (stall, bracketed_paste) in [(0, true), (1_000, true), (0, false), (1_000, false)] {
        let mut world = World::program();
        world.facts.bracketed_paste = bracketed_paste;
        (world.paste_window, world.reading) = (Duration::from_millis(120), false);
        world.send([message(1, "hello")]);
        world.wait(stall);
        world.reading = true;
        world.wait(60_000);
        assert_eq!((world.got("hello"), world.enters), (1, 1));
    }
}

#[test]
fn without_a_receipt_only_enter_is_repeated() {
    let mut world = World::harness();
    world.paste_window = Duration::from_millis(500);
    world.send([message(1, "hello")]);
    world.wait(1_500);
    assert_eq!((world.got("hello"), world.enters), (1, 2));
    assert_eq!(world.outcomes(), [Outcome::Unconfirmed]);
    world.finish_turn();
    world.wait(60_000);
    assert_eq!((world.enters, world.outcomes()), (2, vec![Outcome::Received]));
}

#[test]
fn enter_is_repeated_a_few_times_for_a_harness_and_never_for_a_program() {
    for (mut world, enters) in [(World::harness(), 4), (World::program(), 1)] {
        world.paste_window = Duration::from_secs(3_600);
        world.send([message(1, "hello")]);
        world.wait(600_000);
        assert_eq!((world.enters, world.input_box.matches("hello").count()), (enters, 1));
    }
}

#[test]
fn a_receipt_counts_after_the_node_has_forgotten_the_message() {
    let mut world = World::harness();
    world.send([message(1, "hello")]);
    world.wait(60_000);
    world.gate.forget(&[MessageId::from_bits(1)]);
    world.hook(HookEvent::Prompt { text: world.submitted[0].clone() });
    assert_eq!(world.outcomes(), [Outcome::Received]);
}

#[test]
fn a_prompt_that_only_mentions_a_message_is_no_receipt_for_it() {
    let mut world = World::harness();
    world.send([message(1, "hello")]);
    world.wait(60_000);
    world.hook(HookEvent::Prompt { text: format!("Did you see {}?", MessageId::from_bits(1)) });
    assert!(!world.outcomes().contains(&Outcome::Received));
}

#[test]
fn a_harness_that_never_confirms_leaves_a_bounded_number_of_messages_open() {
    // It has no hooks. With them, a missing receipt is a failure, and holds further mail.
    let mut world = World::undeclared();
    world.says("state=idle");
    world.declare(Reader::Harness);
    for id in 0..MAX_UNCONFIRMED as u64 + 2 {
        world.send([message(id, "hello")]);
        world.wait(10_000);
    }
    assert_eq!(world.outcomes()[..3], [Outcome::Typed, Outcome::Typed, Outcome::Unconfirmed]);
}

#[test]
fn a_restarted_node_neither_repeats_nor_skips() {
    let mut world = World::program();
    world.send([message(1, "first")]);
    world.gate.withdraw();
    world.send([message(1, "first"), message(2, "second")]);
    world.wait(1_000);
    world.gate.withdraw();
    world.send([message(1, "first"), message(2, "second")]);
    world.wait(1_000);
    assert_eq!((world.got("first"), world.got("second")), (1, 1));
}

#[test]
fn an_offer_is_not_acknowledged_while_a_withdrawn_message_is_on_its_way() {
    let mut world = World::program();
    world.send([message(1, "hello")]);
    assert_eq!(world.report().offer, 1);
    world.send([]);
    assert_eq!(world.report().offer, 1);
    world.wait(1_000);
    assert_eq!((world.report().offer, world.outcomes()), (2, vec![Outcome::Typed]));
}

#[test]
fn an_fyi_waits_for_a_message_that_wakes_and_rides_along_in_order() {
    for line_mode in [false, true] {
        let mut world = World::program();
        world.facts.line_mode = line_mode;
        let fyi = |id, body| OfferedMessage { wakes: false, ..message(id, body) };
        world.send([fyi(1, "one")]);
        world.wait(60_000);
        assert!(world.is_untouched());
        world.send([fyi(1, "one"), message(2, "two"), fyi(3, "three")]);
        world.wait(1_000);
        let places =
            ["one", "two", "three"].map(|body| world.submitted.concat().find(body).unwrap());
        assert!(places.is_sorted());
    }
}

#[test]
fn a_queue_of_lines_goes_without_pauses() {
    for line_mode in [false, true] {
        let mut world = World::program();
        (world.facts.line_mode, world.facts.bracketed_paste) = (line_mode, false);
        world.send((0..32).map(|id| message(id, "two\nlines")));
        world.wait(250);
        assert_eq!((world.submitted.len(), world.got("two | lines")), (32, 32));
    }
}

#[test]
fn a_dialog_between_paste_and_enter_gets_no_enter_and_loses_nothing() {
    for mut world in [World::program(), World::harness()] {
        world.send([message(1, "hello")]);
        world.wait(50);
        world.says("state=blocked:kind=permission");
        world.wait(60_000);
        assert_eq!((world.enters, world.outcomes()), (0, vec![]));
        world.says("state=idle");
        world.wait(500);
        assert_eq!((world.got("hello"), world.enters), (1, 1));
    }
}

#[test]
fn a_paste_that_a_dialog_swallowed_is_typed_again_and_says_so() {
    let mut world = World::harness();
    world.send([message(1, "hello")]);
    world.wait(50);
    world.says("state=blocked");
    world.input_box.clear();
    world.says("state=idle");
    world.wait(5_000);
    assert_eq!((world.got("hello"), world.got("may be a repeat")), (1, 1));
}

#[test]
fn a_dialog_reads_neither_a_paste_nor_an_enter_that_lay_unread() {
    for read_for in [0, 100] {
        let mut world = World::program();
        world.reading = read_for > 0;
        world.send([message(1, "hello")]);
        world.wait(read_for);
        world.reading = false;
        world.wait(1_000);
        assert!(!world.unread.is_empty());
        world.says("state=blocked");
        assert_eq!(world.unread, "");
        world.reading = true;
        world.says("state=idle");
        world.wait(1_000);
        assert_eq!((world.got("hello"), world.got("repeat"), world.enters), (1, 0, 1));
    }
}

#[test]
fn keys_between_paste_and_enter_get_no_enter_and_lose_nothing() {
    for (then, repeats) in [("\x7f", 0), ("\r", 0), ("\x03", 1)] {
        let mut world = World::program();
        world.send([message(1, "hello")]);
        world.wait(50);
        world.person_types("x");
        world.wait(60_000);
        assert_eq!((world.enters, world.hold()), (0, Some(Hold::Draft)));
        world.person_types(then);
        world.wait(1_000);
        assert_eq!((world.got("hello"), world.got("repeat"), world.enters), (1, repeats, 1));
        assert_eq!(world.outcomes(), [Outcome::Typed]);
    }
}

#[test]
fn a_paste_that_a_person_replaced_follows_their_prompt() {
    let mut world = World::harness();
    world.send([message(1, "hello")]);
    world.wait(50);
    world.person_types("\x03mine\r");
    world.finish_turn();
    world.wait(500);
    assert_eq!((world.submitted[0].as_str(), world.got("hello")), ("mine", 1));
}

#[test]
fn unread_input_is_taken_back_when_its_reader_ends_or_pauses() {
    for presence in [Presence::Gone, Presence::Stopped, Presence::Background] {
        for line_mode in [false, true] {
            let mut world = World::program();
            (world.reading, world.facts.line_mode) = (false, line_mode);
            world.send([message(1, "hello")]);
            world.wait(1_000);
            assert_eq!(world.hold(), Some(Hold::NotReading));
            world.facts.presence = presence;
            world.wait(60_000);
            assert!(world.is_untouched() && world.outcomes().is_empty());
            world.reading = true;
            world.declare(Reader::Program);
            world.wait(1_000);
            assert_eq!((world.got("hello"), world.got("repeat")), (1, 0));
        }
    }
}

#[test]
fn a_tab_that_ends_says_how_far_each_message_got() {
    for (lived, outcome) in [(100, Outcome::Abandoned), (300, Outcome::Unconfirmed)] {
        let mut world = World::harness();
        world.send([message(1, "hello")]);
        world.wait(lived);
        let id = MessageId::from_bits(1);
        assert_eq!(world.gate.close(0), [Given { id, outcome, turn: 1 }]);
    }
}

#[test]
fn a_hook_takes_mail_past_a_draft_and_only_its_acknowledgement_counts() {
    let mut world = World::harness();
    world.says("state=working");
    world.person_types("half");
    world.send([OfferedMessage { wakes: false, ..message(1, "aside") }]);
    assert_eq!(world.hook(HookEvent::ToolDone), None);
    world.send([OfferedMessage { wakes: false, ..message(1, "aside") }, message(2, "urgent")]);
    let mail = world.hook(HookEvent::ToolDone).unwrap();
    assert!(mail.contains("| aside") && mail.contains("| urgent"));
    assert_eq!(world.hook(HookEvent::ToolDone), None);
    world.gate.handed_over(false);
    assert_eq!(world.outcomes(), []);
    assert_eq!(world.hook(HookEvent::Stop), Some(mail));
    world.gate.handed_over(true);
    assert_eq!((world.outcomes(), world.input_box.as_str()), (vec![Outcome::Received; 2], "half"));
}

#[test]
fn an_fyi_that_is_left_over_from_a_batch_follows_it_unless_an_offer_has_withdrawn_it() {
    for is_withdrawn in [false, true] {
        let mut world = World::program();
        world.facts.bracketed_paste = false;
        let fyi = || OfferedMessage { wakes: false, ..message(2, "aside") };
        world.send([message(1, "hello"), fyi()]);
        if is_withdrawn {
            world.send([message(1, "hello")]);
        }
        world.send([fyi()]);
        world.wait(1_000);
        assert_eq!(world.got("aside"), usize::from(!is_withdrawn));
    }
}

#[test]
fn nothing_is_typed_while_a_hook_has_yet_to_acknowledge_its_mail() {
    let mut world = World::harness();
    world.says("state=working");
    world.send([message(1, "hello")]);
    assert!(world.hook(HookEvent::Stop).is_some());
    world.says("state=done");
    world.wait(1_000);
    assert!(world.is_untouched() && world.hold() == Some(Hold::Working));
    world.gate.handed_over(false);
    world.wait(500);
    assert_eq!(world.got("hello"), 1);
}

#[test]
fn a_full_ledger_stops_the_typing_until_the_node_has_stored_some() {
    let mut world = World::program();
    let id = |bits| MessageId::from_bits(bits as u64 + 10);
    let given = |bits| Given { id: id(bits), outcome: Outcome::Typed, turn: 1 };
    world.gate.ledger = (0..MAX_LEDGER).map(given).collect();
    for stored in 0..2 {
        world.gate.forget(&Vec::from_iter((0..stored).map(id)));
        world.send([message(1, "first"), message(2, "second")]);
        world.wait(1_000);
        assert_eq!((world.got("first"), world.got("second")), (stored, 0));
    }
}

#[test]
fn a_message_that_a_person_cuts_from_a_paste_is_typed_again_and_says_so() {
    let mut world = World::harness();
    world.send([message(1, "kept"), message(2, "cut")]);
    world.wait(10);
    world.input_box.clear();
    world.hook(HookEvent::Prompt { text: batch(&[&message(1, "kept")], 0).0 });
    assert_eq!(world.outcomes(), [Outcome::Received]);
    world.hook(HookEvent::Stop);
    world.gate.handed_over(false);
    world.says("state=done");
    world.wait(500);
    assert_eq!(["kept", "cut", "may be a repeat"].map(|text| world.got(text)), [0, 1, 1]);
}

#[test]
fn input_that_lies_unread_is_a_stall_after_a_quarter_of_a_second_and_is_looked_at_ever_less() {
    let mut world = World { reading: false, ..World::program() };
    world.send([message(1, "hello")]);
    let pause = |world: &World| world.gate.deadline(&world.facts).unwrap() - world.facts.now;
    assert_eq!(pause(&world), Duration::from_micros(500));
    world.wait(20);
    assert_eq!(pause(&world), Duration::from_millis(10));
    world.wait(229);
    assert_eq!((world.hold(), pause(&world)), (None, Duration::from_millis(25)));
    world.wait(1);
    assert_eq!(world.hold(), Some(Hold::NotReading));
}

#[test]
fn the_gate_is_at_rest_only_with_no_mail_waiting_or_on_its_way() {
    let mut world = World::harness();
    world.says("state=working");
    assert!(world.gate.is_at_rest());
    world.send([message(1, "hello")]);
    assert!(!world.gate.is_at_rest());
    world.says("state=idle");
    world.wait(500);
    assert!(!world.gate.is_at_rest());
    world.finish_turn();
    assert!(world.gate.is_at_rest());
}

#[test]
fn each_turn_has_the_next_number_and_a_persons_is_marked() {
    let mut world = World::described();
    let turns = |world: &mut World| {
        world.finish_turn();
        world.wait(1_000);
        let Report { turn, human_turn, .. } = world.report();
        (turn, human_turn)
    };
    world.send([message(1, "hello")]);
    world.wait(10);
    assert_eq!(turns(&mut world), (1, 0));
    world.person_types("mine\r");
    assert_eq!(turns(&mut world), (2, 2));
    world.send([message(2, "again")]);
    world.wait(10);
    assert_eq!(turns(&mut world), (3, 2));
}
