use tabmesh_protocol::{
    reply::{Resolution, RuleAnswer, RuleVerdict},
    request::Ruling,
};

use super::*;
use crate::hub::testing::*;

fn asking() -> (Context, Approvals, TabId, Caller) {
    let (mut cx, mut approvals) = (context(), Approvals::default());
    let mut tabs = Tabs::load(&cx).unwrap();
    let (tab, agent) = start_agent(&mut cx, &mut tabs, &run("ann"));
    let call = Permit { dialog: Dialog::BesideHook, ..Permit::default() };
    wait(approvals.permit(&mut cx, &tabs, &as_agent(&agent), &call, Opinion::None));
    events(&mut cx);
    (cx, approvals, tab, as_agent(&agent))
}

#[test]
fn an_answer_goes_to_the_waiting_hook_and_is_taken_once() {
    let (mut cx, mut approvals, tab, hook) = asking();
    assert!(approvals.hold(tab).is_some());
    let (caller, peers) = (operator(&cx), Peers::default());
    let call = Decide {
        always: false,
        id: approvals.list(&cx)[0].id.to_string(),
        allow: true,
        reason: None,
    };
    let decision: Decision = reply(approvals.decide(&mut cx, &peers, &caller, &call));
    assert_eq!((decision.resolution, &*decision.by), (Resolution::Allowed, "operator@desk"));
    assert!(
        matches!(events(&mut cx)[..], [Event::Answer(to, _), Event::PermissionAnswered(_)] if to == hook.client)
    );
    assert_eq!(refusal(approvals.decide(&mut cx, &peers, &caller, &call)), Code::NotFound);
}

#[test]
fn a_request_closes_when_its_dialog_is_left_or_its_hook_or_tab_has_gone() {
    for way in 0..3 {
        let (mut cx, mut approvals, tab, hook) = asking();
        for activity in [Activity::Working, Activity::Blocked, Activity::Blocked] {
            approvals.handle_report(&mut cx, tab, activity).unwrap();
        }
        assert_eq!(approvals.list(&cx).len(), 1);
        match way {
            0 => approvals.handle_report(&mut cx, tab, Activity::Working).unwrap(),
            1 => approvals.handle_request_ended(&mut cx, hook.client).unwrap(),
            _ => approvals.handle_end(&mut cx, tab).unwrap(),
        }
        assert!(approvals.list(&cx).is_empty());
        assert_eq!(decisions(&cx, None).unwrap()[0].resolution, Resolution::Closed);
    }
}

#[test]
fn the_strictest_of_the_config_and_plugins_settles_a_request_and_missing_rules_allow_nothing() {
    use RuleVerdict::{Allow, Ask, Deny};
    let says = |verdict| Opinion::Given(RuleAnswer { plugin: "p".into(), verdict, reason: None });
    for (config, opinion, is_routine, expected) in [
        (Some(Deny), says(Allow), true, Some("Denied by the rule r")),
        (Some(Allow), says(Deny), true, Some("Denied by the plugin p")),
        (Some(Ask), says(Deny), true, Some("Denied by the plugin p")),
        (Some(Ask), says(Allow), true, None),
        (Some(Allow), says(Ask), true, None),
        (Some(Allow), Opinion::Unknown, true, None),
        (Some(Allow), says(Allow), false, Some("Allowed by the rule r")),
        (None, says(Allow), false, Some("Allowed by the plugin p")),
        (None, Opinion::Unknown, true, None),
        (None, Opinion::None, true, Some("Allowed by its mode")),
        (None, Opinion::None, false, None),
    ] {
        let (mut cx, mut approvals) = (context(), Approvals::default());
        let mut tabs = Tabs::load(&cx).unwrap();
        let caller = as_agent(&start_agent(&mut cx, &mut tabs, &run("ann")).1);
        let ruling = config.filter(|it| *it != Ask);
        let call = Permit {
            dialog: Dialog::BesideHook,
            ruling: ruling.map(|it| Ruling { allow: it == Allow, rule: "r".into() }),
            must_ask: config == Some(Ask),
            is_routine,
            rules_only: true,
            ..Permit::default()
        };
        let verdict: Option<Verdict> =
            reply(approvals.permit(&mut cx, &tabs, &caller, &call, opinion));
        assert_eq!(verdict.map(|it| it.reason).as_deref(), expected);
        assert!(approvals.list(&cx).is_empty());
        let by = expected.and_then(|it| it.split_once(" by ")).map(|(_, by)| by);
        let logged = decisions(&cx, None).unwrap().pop().map(|it| it.by);
        assert_eq!(logged.as_deref(), by.filter(|by| *by != "its mode"));
    }
}

#[test]
fn an_answer_in_the_dialog_is_logged_and_gives_the_hook_no_verdict() {
    let (mut cx, mut approvals, _, hook) = asking();
    let person = operator(&cx);
    approvals.answered(&mut cx, &person, true).unwrap();
    assert_eq!(approvals.list(&cx).len(), 1);
    approvals.answered(&mut cx, &hook, false).unwrap();
    let [decision] = &decisions(&cx, None).unwrap()[..] else { panic!() };
    assert_eq!((decision.resolution, &*decision.by), (Resolution::Denied, "the dialog in its tab"));
    assert!(
        matches!(&events(&mut cx)[0], Event::Answer(_, Response::Reply(Ok(it))) if it.is_null())
    );
}
