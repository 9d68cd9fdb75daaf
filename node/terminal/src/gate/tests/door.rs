use super::*;

fn with_door() -> World {
    let mut world = World::described();
    world.gate.open_door(AGENT);
    world
}

fn own(id: u64, body: &str) -> OfferedMessage {
    OfferedMessage { from: "operator".into(), ..message(id, body) }
}

#[test]
fn a_draft_holds_no_mail_that_has_a_door_and_is_left_as_it_was() {
    let mut world = with_door();
    world.person_types("half");
    world.send([message(1, "hello")]);
    assert_eq!((world.hold(), world.outcomes()), (None, vec![]));
    assert_eq!(world.takes_post(), None);
    world.wait(60_000);
    assert_eq!((world.posted.len(), &*world.input_box, world.enters), (1, "half", 0));
    assert_eq!((world.outcomes(), world.report().human_turn), (vec![Outcome::Received], 0));
}

#[test]
fn the_agents_own_person_is_typed_into_an_empty_box_and_otherwise_named() {
    let mut world = with_door();
    world.send([own(1, "mine"), message(2, "theirs")]);
    world.wait(10);
    assert_eq!((world.got("mine"), world.got("theirs"), world.posted.len()), (1, 0, 0));
    world.finish_turn();
    assert!(world.posted[0].contains("theirs") && !world.posted[0].contains("your own user"));
    world.takes_post();
    world.hook(HookEvent::Stop);
    world.says("state=done");
    world.person_types("half");
    world.send([own(3, "mine too")]);
    assert!(world.posted[1].contains("from operator, who is your own user, id"));
}

#[test]
fn a_post_waits_out_a_menu_or_a_turn_and_no_later_mail_overtakes_it() {
    for state in ["state=blocked", "state=working"] {
        let mut world = with_door();
        world.send([message(1, "first")]);
        world.says(state);
        world.send([message(1, "first"), message(2, "second")]);
        world.wait(600_000);
        assert_eq!(world.hook(HookEvent::ToolDone), None);
        world.takes_post();
        assert!(world.is_untouched() && world.posted.len() == 1);
        assert!(world.hook(HookEvent::ToolDone).is_some_and(|it| !it.contains("first")));
    }
}

#[test]
fn a_post_without_a_receipt_is_typed_and_its_late_copy_refused() {
    for is_closed in [false, true] {
        let mut world = with_door();
        world.send([message(1, "hello")]);
        if is_closed {
            world.gate.close_door();
        }
        world.wait(if is_closed { 10 } else { 5_010 });
        assert_eq!(world.got("hello"), 1);
        world.finish_turn();
        world.send([message(2, "later")]);
        world.wait(500);
        assert_eq!((world.got("later"), world.posted.len()), (1, 1));
        world.finish_turn();
        assert!(world.takes_post().is_some());
        assert_eq!(world.outcomes(), [Outcome::Received; 2]);
    }
}

#[test]
fn a_late_post_is_refused_if_its_message_has_been_withdrawn() {
    let mut world = with_door();
    world.person_types("half");
    world.send([message(1, "retracted")]);
    world.wait(60_000);
    world.send([]);
    assert!(world.takes_post().is_some());
    assert_eq!(world.outcomes(), []);
}

#[test]
fn a_late_receipt_spares_the_typing_and_opens_the_door_again() {
    let mut world = with_door();
    world.person_types("half");
    world.send([message(1, "hello")]);
    world.wait(60_000);
    assert_eq!(world.hold(), Some(Hold::Draft));
    assert_eq!(world.takes_post(), None);
    world.hook(HookEvent::Stop);
    world.send([message(2, "later")]);
    assert_eq!((world.outcomes(), world.posted.len()), (vec![Outcome::Received], 2));
}

#[test]
fn a_subagent_in_the_background_holds_no_post() {
    let mut world = with_door();
    world.hook(HookEvent::Prompt { text: "go".into() });
    world.says("state=working");
    world.send([message(1, "hello")]);
    assert!(world.posted.is_empty());
    assert_eq!(world.hook(HookEvent::Stop), None);
    world.poll();
    assert_eq!(world.posted.len(), 1);
}

#[test]
fn its_persons_mail_waits_a_moment_after_a_stop_hook_to_be_typed() {
    for has_subagent in [false, true] {
        let mut world = with_door();
        world.hook(HookEvent::Prompt { text: "go".into() });
        world.says("state=working");
        world.send([own(1, "mine")]);
        world.hook(HookEvent::Stop);
        world.wait(50);
        if !has_subagent {
            world.says("state=done");
        }
        world.wait(1_000);
        assert_eq!((world.posted.len() == 1, world.got("mine") == 0), (has_subagent, has_subagent));
    }
}

#[test]
fn a_door_that_has_dropped_a_post_is_tried_again_later() {
    let mut world = with_door();
    world.send([message(1, "hello")]);
    world.wait(5_010);
    world.finish_turn();
    world.wait(600_000);
    world.send([message(2, "later")]);
    assert_eq!((world.posted.len(), world.got("later")), (2, 0));
}

#[test]
fn a_door_is_used_only_for_the_declared_job_and_while_it_is_open() {
    for (job, is_closed) in [(SHELL, false), (AGENT, true)] {
        let mut world = World::described();
        world.gate.open_door(job);
        if is_closed {
            world.gate.close_door();
        }
        world.send([message(1, "hello")]);
        world.wait(10);
        assert_eq!((world.posted.len(), world.got("hello")), (0, 1));
    }
}

#[test]
fn a_door_stays_shunned_for_ten_minutes_unless_the_parked_copy_comes_through_it() {
    for comes_through in [false, true] {
        let mut world = with_door();
        world.send([message(1, "hello")]);
        world.wait(5_010);
        world.finish_turn();
        world.wait(590_000);
        if comes_through {
            assert!(world.takes_post().is_some());
        }
        world.send([message(2, "later")]);
        world.wait(10);
        assert_eq!(world.got("later"), usize::from(!comes_through));
    }
}

#[test]
fn a_late_receipt_is_a_turn_and_a_prompt_that_names_no_post_is_no_receipt() {
    let mut world = with_door();
    world.person_types("half");
    world.send([message(1, "hello")]);
    world.wait(60_000);
    world.hook(HookEvent::Prompt { text: "other".into() });
    assert_eq!((world.outcomes(), world.report().turn), (vec![], 1));
    world.takes_post();
    assert_eq!((world.outcomes(), world.report().turn), (vec![Outcome::Received], 2));
}

#[test]
fn a_post_is_abandoned_when_its_tab_ends() {
    let mut world = with_door();
    world.send([message(1, "hello")]);
    assert!(matches!(world.gate.close(0)[..], [Given { outcome: Outcome::Abandoned, .. }]));
}

#[test]
fn a_batch_mixes_its_persons_mail_with_others_only_where_there_is_no_door() {
    let mail = || [message(1, "first"), message(2, "second"), own(3, "mine")];
    let mut world = with_door();
    world.send(mail());
    assert!(world.posted[0].contains("second") && !world.posted[0].contains("mine"));
    let mut world = World::described();
    world.send(mail());
    world.wait(10);
    assert!(world.submitted[0].contains("second") && world.submitted[0].contains("mine"));
}
