use tabmesh_protocol::limits;

use super::*;

fn command(line: &str, agent: Option<&str>) -> Value {
    json!({ "op": "run_command", "line": line, "agent": agent })
}

#[test]
fn a_command_is_read_as_people_type_it() {
    let mut rig = Rig::loaded();
    for line in ["greet you  all", " :GREET\tyou  all \r\n", "\u{feff}/ Greet you  all"] {
        let mut wait = wait(rig.as_person(command(line, None)));
        let (name, argument) = ("greet".into(), "you  all".into());
        assert_eq!(rig.answer(json!("hi\x1b[2J")), Work::Command { name, argument, agent: None });
        assert_eq!(reply::<String>(rig.poll(&mut wait, false)), "hi[2J");
    }
    assert!(error(rig.as_person(command("gret", None))).hint.contains("mean \"greet\""));
    assert_eq!(refusal(rig.as_person(command(" : ", None))), Code::Usage);
    assert_eq!(refusal(rig.as_person(command("plan", None))), Code::Usage);
}

#[test]
fn an_agent_runs_only_commands_for_agents_and_only_on_itself() {
    let mut rig = Rig::loaded();
    let mut tabs = Tabs::load(&rig.cx).unwrap();
    start_agent(&mut rig.cx, &mut tabs, &run("bob"));
    assert_eq!(refusal(rig.as_ann(command("greet", None))), Code::Denied);
    assert_eq!(refusal(rig.as_ann(command("plan", Some("bob")))), Code::Denied);
    assert!(
        error(rig.as_host(command("plan", Some("ann")))).message.starts_with("a plugin cannot")
    );
    for agent in [None, Some("@Ann")] {
        wait(rig.as_ann(command("plan", agent)));
        assert!(
            matches!(rig.answer(Value::Null), Work::Command { agent: Some(it), .. } if it == "ann")
        );
    }
}

#[test]
fn work_that_nobody_waits_for_is_called_off() {
    let mut rig = Rig::loaded();
    let tool = json!({ "op": "call_tool", "name": "count" });
    wait(rig.as_person(tool.clone()));
    rig.plugins.handle_request_ended(&mut rig.cx, rig.person.client);
    assert_eq!(rig.work(), []);

    for is_late in [false, true] {
        let mut wait = wait(rig.as_person(tool.clone()));
        let id = rig.work()[0].id;
        if is_late {
            assert_eq!(refusal(rig.poll(&mut wait, true)), Code::TimedOut);
        }
        rig.plugins.handle_request_ended(&mut rig.cx, rig.person.client);
        assert!(matches!(&rig.work()[..], [it] if it.id == id && it.work == Work::Cancel));
    }
}

#[test]
fn a_plan_is_cleaned_and_a_bad_one_names_its_view() {
    let mut rig = Rig::loaded();
    let mut render = |items: Value| {
        let request = json!({ "op": "render", "view": "Todo", "size": { "cols": 10, "rows": 2 } });
        rig.exchange(request, json!({ "items": items }))
    };
    let gauge = |x: u16, ratio: Value, label: &str| {
        let rect = json!({ "x": x, "y": 1, "width": 8, "height": 1 });
        json!({ "rect": rect, "kind": "gauge", "ratio": ratio, "label": label, "tone": "plain" })
    };
    let plan: Value = reply(render(json!([gauge(2, json!(7), "a\x1b\u{202e}\nb")])));
    assert_eq!(plan["items"], json!([gauge(2, json!(1.0), "a b")]));
    for bad in [
        json!([gauge(3, json!(0), "")]),
        json!([gauge(u16::MAX, json!(0), "")]),
        json!([gauge(0, Value::Null, "")]),
        json!([gauge(0, json!(0), &"x".repeat(limits::PLAN))]),
        json!(vec![gauge(0, json!(0), ""); limits::PLAN_ITEMS + 1]),
        json!("text"),
    ] {
        let message = error(render(bad)).message;
        assert!(message.starts_with("the view todo of the plugin p gave a bad"), "{message}");
    }
}

#[test]
fn a_bad_item_is_left_out_of_the_offering_and_the_rest_stays() {
    let (mut rig, mut offer) = (Rig::starting(), offer());
    let tool = |name| json!({ "plugin": "p", "name": name, "description": "", "parameters": {} });
    offer["tools"] = json!([tool("two words"), tool("count"), tool("Count")]);
    offer["views"][0]["title"] = "To\x07do".into();
    let colours = json!({ "text": "#aBc123", "bad": "red;x" });
    offer["theme"] = json!({ "name": "t", "dark": true, "colours": colours });
    rig.load(offer);
    assert_eq!(rig.at_last::<Value>(json!({ "op": "plugin_tools" })), json!([tool("count")]));
    let listed: Vec<Plugin> = rig.at_last(json!({ "op": "plugin_list" }));
    assert!(listed[0].error.as_ref().unwrap().contains("tool \"two words\" is left out"));
    let shown = rig.plugins.next_extensions(&mut None).unwrap();
    assert_eq!(shown.views[0].title, "Todo");
    assert_eq!(Vec::from_iter(shown.theme.unwrap().colours.into_values()), ["#aBc123"]);
}

#[test]
fn known_tools_are_answered_only_once_they_differ() {
    let mut rig = Rig::loaded();
    let mut wait = wait(rig.as_person(json!({ "op": "plugin_tools", "known": offer()["tools"] })));
    for _ in 0..2 {
        assert!(matches!(rig.poll(&mut wait, false), Ok(Outcome::Pending)));
        rig.load(offer());
    }
    rig.load(json!({}));
    assert_eq!(reply::<Vec<Tool>>(rig.poll(&mut wait, false)), []);
}

#[test]
fn redraws_are_coalesced_and_write_nothing() {
    let (mut rig, mut seen) = (Rig::loaded(), None);
    let written = rig.cx.store().connection().total_changes();
    assert!(rig.plugins.next_extensions(&mut seen).is_some());
    for _ in 0..100 {
        rig.as_host(json!({ "op": "host_redraw" })).unwrap();
        rig.plugins.poll(&mut rig.cx).unwrap();
    }
    assert!(rig.plugins.next_extensions(&mut seen).is_none());
    assert_eq!(rig.wake(), FRAME);
    assert!(rig.plugins.next_extensions(&mut seen).is_some());
    assert_eq!(rig.cx.store().connection().total_changes(), written);
}
