use tabmesh_protocol::{
    Code,
    reply::{Delivery as Stage, Needs, Sent},
};
use tabmesh_sync::roster::Agent;

use super::*;
use crate::hub::{notices, presence::Monitor, tabs::Tabs, testing::*};

fn with_mail(test: impl FnOnce(&mut Mail, Caller, Agent)) {
    let mut cx = context();
    let mut tabs = Tabs::load(&cx).unwrap();
    let (_, agent) = start_agent(&mut cx, &mut tabs, &run("ann"));
    let idle = IdleParts::default();
    let parts = idle.beside(&tabs);
    let caller = operator(&cx);
    test(&mut Mail::new(&mut cx, Monitor::default().view(parts)), caller, agent);
}

#[test]
fn a_message_to_an_agent_of_this_node_has_arrived_and_a_key_writes_it_once() {
    with_mail(|mail, caller, _| {
        let call = request::Send {
            to: " @Ann".into(),
            text: "hi".into(),
            key: Some("k".into()),
            ..Default::default()
        };
        let [first, again] = [(); 2].map(|()| reply::<Sent>(mail.send(&caller, &call)));
        assert_eq!((first.delivery, first.id), (Stage::Arrived, again.id));
        let other = request::Send { text: "ho".into(), ..call };
        assert_eq!(refusal(mail.send(&caller, &other)), Code::Conflict);
    });
}

#[test]
fn a_person_is_needed_for_questions_and_notices_and_not_for_other_mail() {
    with_mail(|mail, caller, agent| {
        let (to, text) = ("operator".to_owned(), "?".to_owned());
        notices::tell_operator(mail.cx, &0, "news".into()).unwrap();
        let send = request::Send { to: to.clone(), text: text.clone(), ..Default::default() };
        mail.send(&as_agent(&agent), &send).unwrap();
        mail.ask(&as_agent(&agent), &request::Ask { to, text, ..Default::default() }).unwrap();
        let needs: Needs = reply(mail.needs(&caller));
        assert_eq!((needs.count, &*needs.mail[0].body, &*needs.mail[1].body), (2, "?", "news"));
    });
}

#[test]
fn a_plugin_neither_passes_for_its_person_nor_reads_or_takes_back_what_is_theirs() {
    with_mail(|mail, person, agent| {
        let plugin = Caller::plugin(person.client, mail.cx.me(), None);
        let ask = |to: &str| request::Ask { to: to.into(), text: "?".into(), ..Default::default() };
        let theirs = reply::<Sent>(mail.ask(&person, &ask("ann"))).id.to_string();
        let for_them = reply::<Sent>(mail.ask(&as_agent(&agent), &ask("operator"))).id.to_string();

        mail.cx.is_for_plugin = true;
        let own = reply::<Sent>(mail.ask(&plugin, &ask("ann"))).id.to_string();
        let mut show = |id: &String| {
            let shown = mail.show(&plugin, &request::Show { id: id.clone(), peek: false });
            reply::<tabmesh_protocol::reply::Message>(shown)
        };
        assert_eq!([show(&theirs).from, show(&own).from], ["operator", "plugin"]);
        assert_ne!(show(&for_them).delivery, Stage::Received);
        for id in [&theirs, &for_them] {
            assert_eq!(refusal(mail.retract(&plugin, id)), Code::Denied);
            assert_eq!(refusal(mail.resolve(&plugin, id)), Code::Denied);
        }

        mail.cx.is_for_plugin = false;
        let call = request::Reassign { id: own, to: "operator".into() };
        let passed = reply::<Sent>(mail.reassign(&as_agent(&agent), &call)).id;
        assert!(mail.cx.replica.mail().get(passed).unwrap().unwrap().message.is_from_a_plugin());
        mail.retract(&plugin, &passed.to_string()).unwrap();
    });
}
