use super::*;

#[test]
fn a_host_that_keeps_ending_is_restarted_ever_later_and_the_person_is_told_once() {
    let mut rig = Rig::loaded();
    let pauses = [(); 11].map(|()| {
        rig.kill();
        let pause = rig.wake();
        assert!(rig.has_started_a_host());
        pause.as_millis()
    });
    assert_eq!(pauses, [100, 200, 400, 800, 1_600, 3_200, 6_400, 12_800, 25_600, 30_000, 30_000]);
    assert_eq!(rig.notices().len(), 1);

    rig.load(offer());
    pass(&mut rig.cx, 30 * SECOND);
    rig.kill();
    assert_eq!(rig.wake().as_millis(), 100);
}

#[test]
fn the_end_of_a_host_fails_its_work_and_shows_in_the_list() {
    let mut rig = Rig::loaded();
    let mut tool = wait(rig.as_person(json!({ "op": "call_tool", "name": "count" })));
    rig.kill();
    assert_eq!(
        error(rig.poll(&mut tool, false)).message,
        "the tool count of the plugin p did not finish: the plugin host has ended"
    );
    assert!(rig.plugins.next_invocations(rig.host).is_none());
    let state = |rig: &mut Rig| rig.at_last::<Vec<Plugin>>(json!({ "op": "plugin_list" }))[0].state;
    assert_eq!(state(&mut rig), PluginState::Failed);
    rig.wake();
    assert_eq!(state(&mut rig), PluginState::Loading);
}

#[test]
fn a_host_that_answers_no_ping_or_never_loads_is_killed() {
    let until_killed = |rig: &mut Rig| {
        let mut time = Duration::ZERO;
        while !rig.cx.take_effects().iter().any(|effect| matches!(effect, Effect::EndHost)) {
            time += rig.wake();
        }
        time
    };
    let mut rig = Rig::loaded();
    for _ in 0..10 {
        assert_eq!(rig.wake(), 60 * SECOND);
        assert_eq!(rig.answer(Value::Null), Work::Ping);
    }
    wait(rig.as_person(json!({ "op": "call_tool", "name": "count" })));
    assert_eq!(until_killed(&mut rig), 12 * SECOND);
    assert!(rig.notices()[0].contains("answered nothing for 10 s"));

    let mut rig = Rig::starting();
    rig.tell(HostNews::Started);
    assert_eq!(until_killed(&mut rig), 30 * SECOND);
}

#[test]
fn a_machine_that_sleeps_on_a_ping_keeps_its_host() {
    let mut rig = Rig::loaded();
    rig.wake();
    pass(&mut rig.cx, 3_600 * SECOND);
    rig.wake();
    assert_eq!(rig.answer(Value::Null), Work::Ping);
}

#[test]
fn a_reload_waits_for_the_new_host_and_the_old_one_no_longer_counts() {
    let mut rig = Rig::loaded();
    let mut reload = wait(rig.as_person(json!({ "op": "plugin_reload" })));
    assert_eq!(refusal(rig.as_host(json!({ "op": "host_offer" }))), Code::Denied);
    rig.kill();
    assert!(rig.has_started_a_host() && rig.notices().is_empty());
    assert!(matches!(rig.poll(&mut reload, false), Ok(Outcome::Pending)));
    rig.load(offer());
    assert_eq!(reply::<Vec<Plugin>>(rig.poll(&mut reload, false)).len(), 1);

    let mut reload = wait(rig.as_person(json!({ "op": "plugin_reload" })));
    assert!(rig.has_started_a_host());
    rig.tell(HostNews::NoLua);
    assert_eq!(reply::<Vec<Plugin>>(rig.poll(&mut reload, false)), []);
    assert_eq!(rig.plugins.next_wake(), None);
}

#[test]
fn only_the_host_itself_serves() {
    let mut rig = Rig::loaded();
    let child = Caller::plugin(ClientId(3), rig.cx.me(), None);
    for caller in [child, rig.person.clone(), rig.ann.clone()] {
        for op in ["host_serve", "host_offer", "host_answer", "dialog_open", "stream_read"] {
            assert_eq!(refusal(rig.serve(&caller, json!({ "op": op }))), Code::Denied);
        }
    }
}

#[test]
fn rules_are_waited_for_and_are_unknown_if_they_cannot_be_had() {
    let consult = |rig: &mut Rig, it: &mut _, is_late| rig.plugins.consult(&rig.cx, it, is_late);
    let (mut rig, unknown) = (Rig::starting(), Progress::Done(Opinion::Unknown));
    let mut it = rig.consultation();
    assert_eq!(consult(&mut rig, &mut it, false), Progress::Wait(LOADING));
    assert_eq!(consult(&mut rig, &mut it, false), Progress::Pending);
    assert_eq!(consult(&mut rig, &mut it.clone(), true), unknown);

    rig.load(offer());
    assert!(matches!(consult(&mut rig, &mut it, false), Progress::Wait(_)));
    rig.answer(Value::Null);
    assert_eq!(consult(&mut rig, &mut it, false), Progress::Done(Opinion::None));

    for fault in ["nonsense", "late", "killed"] {
        let mut it = rig.consultation();
        consult(&mut rig, &mut it, false);
        match fault {
            "nonsense" => drop(rig.answer(json!({ "verdict": "perhaps" }))),
            "killed" => rig.kill(),
            _ => {}
        }
        assert_eq!(consult(&mut rig, &mut it, fault == "late"), unknown, "{fault}");
    }

    rig.wake();
    assert!(rig.has_started_a_host());
    rig.load(json!({}));
    let mut it = rig.consultation();
    assert_eq!(consult(&mut rig, &mut it, false), Progress::Done(Opinion::None));
    assert_eq!(rig.work(), []);
}

#[test]
fn a_plugin_that_keeps_failing_sends_few_notices_and_silences_no_other() {
    let mut rig = Rig::loaded();
    let warnings = (0..100).map(|number| ("noisy", number / 2)).chain([("quiet", 0)]);
    for (plugin, number) in warnings {
        let text = format!("error {number}");
        rig.as_host(json!({ "op": "host_warn", "plugin": plugin, "text": text })).unwrap();
    }
    let count = |name| rig.notices().iter().filter(|notice| notice.contains(name)).count();
    assert_eq!(["noisy", "quiet"].map(count), [5, 1]);
}
