use super::*;

/// The harness reports its last submission, and fails on it in both ways.
fn fail(world: &mut World) {
    world.hook(HookEvent::Prompt { text: world.submitted.last().unwrap().clone() });
    world.says("state=working");
    world.says("state=error");
    world.gate.fail(AGENT, "API Error:\n 400");
    world.hook(HookEvent::Halt);
    // As Codex does at the next key.
    world.says("state=idle");
}

/// In how many seconds the next prompt is submitted.
fn seconds_to_prompt(world: &mut World) -> Option<u64> {
    let before = world.submitted.len();
    (0..3_600).find(|_| {
        world.wait(1_000);
        world.submitted.len() > before
    })
}

#[test]
fn no_mail_is_spent_until_a_retry_has_worked() {
    let mut world = World::described();
    world.send([message(1, "first")]);
    world.wait(10);
    fail(&mut world);
    world.send([message(2, "second")]);
    for pause in [5, 10, 20, 40, 80, 160, 320, 600, 600] {
        assert_eq!(world.report().trouble.error.as_deref(), Some("API Error: 400"));
        assert_eq!(world.hold(), Some(Hold::Failed));
        assert_eq!(seconds_to_prompt(&mut world), Some(pause));
        assert_eq!(world.report().unfinished, [MessageId::from_bits(1)]);
        assert!(world.submitted.last().unwrap().contains("It held the mail 000000000001."));
        fail(&mut world);
    }
    assert_eq!((world.got("second"), world.outcomes().len()), (0, 1));
    world.gate.deliver(&world.facts);
    world.wait(1_000);
    world.finish_turn();
    world.wait(500);
    assert_eq!((world.report().trouble.error, world.got("second")), (None, 1));
    world.finish_turn();
    assert_eq!(seconds_to_prompt(&mut world), None);
}

#[test]
fn a_persons_own_failed_turn_is_retried_only_once_mail_waits() {
    let mut world = World::described();
    world.person_types("mine\r");
    fail(&mut world);
    assert_eq!(seconds_to_prompt(&mut world), None);
    world.send([message(1, "hello")]);
    assert_eq!(seconds_to_prompt(&mut world), Some(0));
    assert!(world.submitted[1].contains("Mail waits") && world.got("hello") == 0);
}

#[test]
fn an_interrupted_turn_does_not_show_that_turns_work() {
    let mut world = World::described();
    world.person_types("mine\r");
    fail(&mut world);
    world.hook(HookEvent::Prompt { text: "again".into() });
    world.says("state=working");
    world.hook(HookEvent::Halt);
    world.says("state=idle");
    assert!(world.report().trouble.error.is_some());
}

#[test]
fn a_program_that_reports_an_error_shows_it_and_goes_on_getting_mail() {
    let mut world = World::program();
    world.says("state=error:msg=ZnVsbA==");
    world.send([message(1, "hello")]);
    world.wait(500);
    assert_eq!((world.report().trouble.error.as_deref(), world.got("hello")), (Some("full"), 1));
}

#[test]
fn asking_for_a_retry_gives_up_no_draft() {
    let mut world = World::described();
    world.gate.open_door(AGENT);
    world.person_types("mine\r");
    fail(&mut world);
    world.person_types("half");
    world.send([OfferedMessage { from: "operator".into(), ..message(1, "hello") }]);
    world.gate.deliver(&world.facts);
    world.poll();
    world.takes_post();
    world.hook(HookEvent::Stop);
    world.says("state=done");
    world.wait(3_000);
    assert!(world.posted[1].contains("hello") && world.input_box == "half");
}

#[test]
fn mail_that_is_typed_and_starts_no_turn_is_a_failure_and_is_named_by_a_retry() {
    let mut world = World::described();
    world.send([message(1, "hello")]);
    world.wait(4_500);
    assert!(world.report().trouble.error.is_some_and(|error| error.contains("no receipt")));
    for _ in 0..2 {
        assert!(seconds_to_prompt(&mut world).is_some());
        assert!(world.submitted.last().unwrap().contains("It held the mail 000000000001."));
    }
    world.finish_turn();
    let Report { trouble, unfinished, .. } = world.report();
    assert_eq!((trouble.error, unfinished, world.got("hello")), (None, vec![], 1));
}

#[test]
fn a_retry_that_a_draft_holds_sets_no_timer() {
    let mut world = World::described();
    world.send([message(1, "hello")]);
    world.wait(10);
    fail(&mut world);
    world.person_types("half");
    world.wait(60_000);
    assert_eq!((world.gate.deadline(&world.facts), world.submitted.len()), (None, 1));
}

#[test]
fn a_persons_enter_brings_the_next_retry_forward() {
    let mut world = World::described();
    world.send([message(1, "hello")]);
    world.wait(10);
    for pause in [5, 10, 20] {
        fail(&mut world);
        assert_eq!(seconds_to_prompt(&mut world), Some(pause));
    }
    fail(&mut world);
    world.person_types("\r");
    assert_eq!(seconds_to_prompt(&mut world), Some(5));
}

#[test]
fn the_mail_of_a_turn_that_worked_is_not_unfinished_when_a_later_one_fails() {
    let mut world = World::described();
    world.send([message(1, "hello")]);
    world.wait(10);
    world.finish_turn();
    world.submitted.push("a turn that the harness began".into());
    fail(&mut world);
    assert_eq!(world.report().unfinished, []);
}

#[test]
fn a_failure_is_unexplained_until_it_has_a_reason() {
    let mut world = World::harness();
    assert_eq!(world.gate.unexplained_failure(), None);
    world.says("state=working");
    world.says("state=error");
    assert_eq!(world.gate.unexplained_failure(), Some(AGENT));
    world.gate.fail(AGENT, "overloaded");
    assert_eq!(world.gate.unexplained_failure(), None);
}

/// Its one message has gone into a turn that failed, and then the node has said this.
fn failed_and(waking: Waking) -> World {
    let mut world = World::described();
    world.send([message(1, "first")]);
    world.wait(10);
    fail(&mut world);
    world.gate.set_waking(waking);
    world
}

#[test]
fn while_waking_is_suspended_nothing_is_retried_or_handed_over() {
    let mut world = failed_and(Waking::Suspended);
    world.send([message(2, "second")]);
    world.gate.deliver(&world.facts);
    assert_eq!(seconds_to_prompt(&mut world), None);
    world.person_types("mine\r");
    world.hook(HookEvent::Prompt { text: "mine".into() });
    assert_eq!([HookEvent::ToolDone, HookEvent::Stop].map(|it| world.hook(it)), [None, None]);
    world.says("state=done");
    assert_eq!(seconds_to_prompt(&mut world), None);

    world.gate.set_waking(Waking::Allowed);
    assert_eq!(seconds_to_prompt(&mut world), Some(0));
    assert!(world.submitted.last().unwrap().contains("It held the mail 000000000001."));
}

#[test]
fn a_harness_that_goes_on_by_itself_is_not_prompted_too_and_one_that_does_not_is() {
    for goes_on in [true, false] {
        let mut world = failed_and(Waking::LeftToHarness);
        assert_eq!(seconds_to_prompt(&mut world), None);
        if goes_on {
            world.says("state=working");
            world.says("state=done");
        }
        world.gate.set_waking(Waking::Allowed);
        assert_eq!(seconds_to_prompt(&mut world).is_none(), goes_on);
    }
}
