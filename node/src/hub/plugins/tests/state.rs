use tabmesh_protocol::{
    limits,
    reply::{StreamEntry, TrustedLua},
};

use super::*;
use crate::hub::event::Event;

#[test]
fn a_dialog_takes_one_answer_from_among_its_choices_or_goes_with_its_request() {
    let mut rig = Rig::loaded();
    let shown = |rig: &Rig| rig.plugins.next_extensions(&mut None).unwrap().dialogs;
    let open = json!({ "op": "dialog_open", "plugin": "p", "choices": ["Yes", "No"] });
    wait(rig.as_host(open.clone()));
    let id = shown(&rig)[0].id;
    let answer = |text| json!({ "op": "dialog_answer", "id": id, "answer": text });
    assert_eq!(refusal(rig.as_person(answer("maybe"))), Code::Invalid);
    events(&mut rig.cx);
    rig.as_person(answer(" yes\n")).unwrap();
    assert!(matches!(
        &events(&mut rig.cx)[..],
        [Event::Answer(ClientId(9), Response::Reply(Ok(choice)))] if choice == "Yes"
    ));
    assert_eq!(refusal(rig.as_person(answer("no"))), Code::NotFound);

    wait(rig.as_host(open));
    assert_ne!(shown(&rig)[0].id, id);
    rig.plugins.handle_request_ended(&mut rig.cx, ClientId(9));
    assert_eq!(shown(&rig), []);
}

fn append(rig: &mut Rig, (plugin, stream): (&str, &str), value: Value) -> Result<Outcome<Wait>> {
    rig.as_host(
        json!({ "op": "stream_append", "plugin": plugin, "stream": stream, "value": value }),
    )
}

fn cursors(rig: &mut Rig, mut range: Value) -> Vec<u64> {
    (range["op"], range["plugin"], range["stream"]) =
        ("stream_read".into(), "a".into(), "b/c".into());
    reply::<Vec<StreamEntry>>(rig.as_host(range)).iter().map(|entry| entry.cursor).collect()
}

#[test]
fn a_stream_is_its_plugins_own_and_keeps_its_latest_entries() {
    let (mut rig, most) = (Rig::loaded(), limits::STREAM_ENTRIES);
    for number in 1..=most + 2 {
        assert_eq!(reply::<u64>(append(&mut rig, ("a", "b/c"), json!(number))), number);
    }
    assert_eq!(reply::<u64>(append(&mut rig, ("a/b", "c"), json!(0))), 1);
    assert_eq!(cursors(&mut rig, json!({})), Vec::from_iter(3..1_003));
    assert_eq!(cursors(&mut rig, json!({ "last": 2 })), [most + 1, most + 2]);
    assert_eq!(cursors(&mut rig, json!({ "after": most + 1 })), [most + 2]);
    assert_eq!(cursors(&mut rig, json!({ "after": u64::MAX })), [0; 0]);
}

#[test]
fn a_stream_is_bounded_in_bytes_too() {
    let mut rig = Rig::loaded();
    let mut add = |value| append(&mut rig, ("a", "b/c"), value);
    assert_eq!(refusal(add(json!("x".repeat(limits::VALUE)))), Code::TooLarge);
    assert_eq!(refusal(add((0..101).fold(Value::Null, |it, _| json!([it])))), Code::Invalid);
    for _ in 0..17 {
        add(json!("x".repeat(limits::VALUE - 2))).unwrap();
    }
    assert_eq!(cursors(&mut rig, json!({})), [2, 3, 4, 5, 6]);
}

#[test]
fn trust_is_kept_until_it_is_withdrawn_and_is_a_reason_for_a_host() {
    let mut rig = Rig::loaded();
    let trust = |files| json!({ "op": "trust_lua", "folder": "/p/.tabmesh", "files": files });
    let hash = "a".repeat(64);
    for files in [json!({ "../init.lua": hash }), json!({ "init.lua": "abc" })] {
        assert_eq!(refusal(rig.as_person(trust(files))), Code::Invalid);
    }
    for (files, is_trusted) in [(json!({ "init.lua": hash }), true), (json!({}), false)] {
        wait(rig.as_person(trust(files)));
        assert!(rig.has_started_a_host());
        let trusted: Vec<TrustedLua> = reply(rig.as_host(json!({ "op": "host_trusted" })));
        assert_eq!(trusted.len(), usize::from(is_trusted));

        Plugins::load(&rig.cx).unwrap().connect(&mut rig.cx);
        assert!(matches!(
            rig.cx.take_effects()[..],
            [Effect::StartHost { has_trusted_lua, .. }] if has_trusted_lua == is_trusted
        ));
    }
}
