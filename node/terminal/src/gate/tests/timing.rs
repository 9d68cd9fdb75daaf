//! Each pause of the gate, at its boundary.

use super::*;

/// In how many milliseconds the gate next types, by its own deadlines.
fn time_to_type(world: &mut World) -> Option<u64> {
    let typed = |world: &World| (world.unread.len() + world.input_box.len(), world.enters);
    let before = typed(world);
    (1..=20_000).find(|_| {
        world.wait(1);
        typed(world) != before
    })
}

#[test]
fn the_screen_is_believed_two_seconds_after_text_and_half_a_second_after_another_key() {
    for (key, pause) in [(Key::Text, 2_000), (Key::Paste, 2_000), (Key::Other, 500)] {
        let mut world = World::described();
        world.gate.key(key, &world.facts);
        world.send([message(1, "hello")]);
        assert_eq!(time_to_type(&mut world), Some(pause), "{key:?}");
    }
}

#[test]
fn after_a_turn_a_menu_has_time_to_be_drawn_and_a_returned_prompt_has_more() {
    for (is_stopped, pause) in [(true, 150), (false, 500)] {
        let mut world = World::described();
        world.hook(HookEvent::Prompt { text: "go".into() });
        world.says("state=working");
        world.send([message(1, "hello")]);
        if is_stopped {
            world.hook(HookEvent::Stop);
        }
        world.says("state=idle");
        assert_eq!(time_to_type(&mut world), Some(pause));
    }
}

#[test]
fn a_box_that_is_hidden_counts_as_covered_after_half_a_second() {
    let mut world = World { shows_box: false, ..World::described() };
    world.facts.input_box = InputBox::Other;
    world.send([message(1, "hello")]);
    assert_eq!(world.gate.deadline(&world.facts), Some(world.facts.now + 2 * RECHECK));
    world.wait(499);
    assert_eq!(world.hold(), None);
    world.wait(1);
    assert_eq!((world.hold(), world.gate.deadline(&world.facts)), (Some(Hold::Covered), None));
}

#[test]
fn its_persons_mail_takes_the_door_one_second_after_a_stop_that_a_subagent_outlasts() {
    let mut world = World::described();
    world.gate.open_door(AGENT);
    world.says("state=working");
    world.hook(HookEvent::Stop);
    world.send([OfferedMessage { from: "operator".into(), ..message(1, "mine") }]);
    world.wait(999);
    assert!(world.posted.is_empty());
    world.wait(1);
    assert_eq!(world.posted.len(), 1);
}

#[test]
fn enter_waits_out_a_whole_pause_after_a_persons_last_key() {
    let mut world = World::program();
    world.send([message(1, "hello")]);
    world.wait(100);
    world.person_types("x\x7f");
    assert_eq!(time_to_type(&mut world), Some(200));
}

#[test]
fn drawing_prolongs_a_warm_up_only_while_it_lasts() {
    for (drawn_after, pause) in [(999, Some(1_000)), (1_000, None)] {
        let mut world = World::undeclared();
        world.hook(HookEvent::SessionStart);
        world.declare(Reader::Harness);
        world.gate.warm_up(world.facts.now);
        world.wait(drawn_after);
        world.gate.drew(world.facts.now);
        world.send([message(1, "hello")]);
        assert_eq!(world.is_untouched().then(|| time_to_type(&mut world).unwrap()), pause);
    }
}

#[test]
fn an_empty_box_says_nothing_of_keys_that_lie_unread() {
    let mut world = World { reading: false, shows_box: false, ..World::described() };
    world.person_types("half");
    world.wait(5_000);
    world.send([message(1, "hello")]);
    world.reading = true;
    world.read();
    world.wait(499);
    assert_eq!((&*world.input_box, &*world.unread), ("half", ""));
}

#[test]
fn keys_wait_behind_a_harnesss_mail_until_its_receipt_a_dialog_or_two_seconds() {
    let endings: [fn(&mut World); 3] =
        [|it| it.finish_turn(), |it| it.says("state=blocked"), |it| it.wait(1)];
    for end in endings {
        let mut world = World::described();
        world.send([message(1, "hello")]);
        world.wait(1_999);
        assert!(world.gate.keys_wait_until(&world.facts).is_some());
        end(&mut world);
        assert_eq!(world.gate.keys_wait_until(&world.facts), None);
    }
    let mut world = World::program();
    world.send([message(1, "hello")]);
    assert_eq!(world.gate.keys_wait_until(&world.facts), None);
}
