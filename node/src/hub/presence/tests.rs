use tabmesh_terminal::wire::{Activity, Report};

use super::*;
use crate::hub::testing::*;

#[test]
fn held_mail_is_a_stall_after_a_minute_and_each_change_is_one_event() {
    let (mut cx, mut monitor) = (context(), Monitor::default());
    let idle = IdleParts::default();
    let mut tabs = Tabs::load(&cx).unwrap();
    let (tab, agent) = start_agent(&mut cx, &mut tabs, &run("ann"));
    let report = Report { hold: Some("a draft".into()), ..report(Activity::Idle) };
    tabs.handle_report(&mut cx, tab, true, report).unwrap();
    let parts = idle.beside(&tabs);
    let mut look_after = |cx: &mut Context, seconds| {
        pass(cx, SECOND * seconds);
        monitor.poll(cx);
        monitor.refresh(cx, parts, &agent).unwrap();
        (
            monitor.view(parts).list(cx, |_, agent| Ok(agent)).unwrap()[0].needs_you,
            cx.store().events().last().unwrap(),
        )
    };
    assert_eq!([look_after(&mut cx, 0), look_after(&mut cx, 600)], [(false, 1); 2]);
    write(&mut cx, &agent, |_| {});
    assert_eq!(
        [0, 59, 1].map(|seconds| look_after(&mut cx, seconds)),
        [(false, 2), (false, 2), (true, 3)]
    );
}

#[test]
fn what_a_peer_reports_is_bounded_and_ends_with_its_link() {
    let (mut cx, mut monitor, peer) = (context(), Monitor::default(), NodeId([1; 32]));
    let hold = Some("x".repeat(2 * MAX_TEXT));
    let presence = Presence::new(AgentState::Idle, hold);
    for agent in 0..=MAX_REPORTED as u32 {
        monitor.handle_frame(&mut cx, peer, AgentId(agent.into()), Some(presence.clone()));
    }
    let reported = &monitor.reported[&peer];
    assert_eq!(
        (reported.len(), reported[&AgentId(0)].hold.as_ref().unwrap().len()),
        (MAX_REPORTED, MAX_TEXT)
    );
    monitor.handle_link(&mut cx, peer, false);
    assert!(monitor.reported.is_empty());
}
