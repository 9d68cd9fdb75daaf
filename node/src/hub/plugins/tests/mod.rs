mod state;
mod supervision;
mod work;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tabmesh_protocol::request::{Dialog, Permit};
use tabmesh_sync::mail::Party;

use super::*;
use crate::hub::{error::Fault, tabs::Tabs, testing::*};

/// The part, with the test as its driver and its host.
struct Rig {
    cx: Context,
    plugins: Plugins,
    host: HostId,
    person: Caller,
    ann: Caller,
}

fn offer() -> Value {
    json!({
        "plugins": [{ "name": "p", "state": "loaded", "source": "here" }],
        "tools": [{ "plugin": "p", "name": "count", "description": "", "parameters": {} }],
        "commands": [
            { "plugin": "p", "name": "greet", "description": "", "for_agent": false },
            { "plugin": "p", "name": "plan", "description": "", "for_agent": true },
        ],
        "views": [{ "plugin": "p", "name": "todo", "title": "Todo", "slot": "panel" }],
        "has_rules": true,
    })
}

impl Rig {
    fn starting() -> Self {
        let mut cx = context();
        let mut tabs = Tabs::load(&cx).unwrap();
        let ann = as_agent(&start_agent(&mut cx, &mut tabs, &run("ann")).1);
        let (mut plugins, person) = (Plugins::load(&cx).unwrap(), operator(&cx));
        plugins.connect(&mut cx);
        let mut rig = Self { cx, plugins, host: HostId(0), person, ann };
        assert!(rig.has_started_a_host());
        rig
    }

    fn loaded() -> Self {
        let mut rig = Self::starting();
        rig.load(offer());
        rig
    }

    fn load(&mut self, offer: Value) {
        self.tell(HostNews::Started);
        self.as_host(json!({ "op": "host_offer", "offer": offer })).unwrap();
    }

    fn has_started_a_host(&mut self) -> bool {
        let started = self.cx.take_effects().into_iter().find_map(|effect| match effect {
            Effect::StartHost { id, .. } => Some(id),
            _ => None,
        });
        started.inspect(|id| self.host = *id).is_some()
    }

    fn tell(&mut self, news: HostNews) {
        self.plugins.handle_news(&mut self.cx, self.host, news).unwrap();
    }

    fn kill(&mut self) {
        self.tell(HostNews::Ended("has ended".into()));
    }

    /// Goes to the part's next wake, and returns how far off that was.
    fn wake(&mut self) -> Duration {
        let time = self.plugins.next_wake().unwrap().saturating_sub(self.cx.now.steady);
        pass(&mut self.cx, time);
        self.plugins.poll(&mut self.cx).unwrap();
        time
    }

    fn serve(&mut self, caller: &Caller, request: Value) -> Result<Outcome<Wait>> {
        self.plugins.serve(&mut self.cx, &Peers::default(), caller, &call(request))
    }

    fn as_person(&mut self, request: Value) -> Result<Outcome<Wait>> {
        self.serve(&self.person.clone(), request)
    }

    fn as_ann(&mut self, request: Value) -> Result<Outcome<Wait>> {
        self.serve(&self.ann.clone(), request)
    }

    fn as_host(&mut self, request: Value) -> Result<Outcome<Wait>> {
        self.serve(&Caller::plugin(ClientId(9), self.cx.me(), Some(self.host)), request)
    }

    /// Polls a request of the person's.
    fn poll(&mut self, wait: &mut Wait, is_late: bool) -> Result<Outcome<Wait>> {
        self.plugins.poll_wait(&self.cx, self.person.client, wait, is_late)
    }

    fn work(&mut self) -> Vec<Invocation> {
        self.plugins.next_invocations(self.host).unwrap()
    }

    /// Answers the one invocation that there is, and returns what that asked.
    fn answer(&mut self, value: Value) -> Work {
        let [Invocation { id, work, .. }] = self.work().try_into().unwrap();
        self.as_host(json!({ "op": "host_answer", "id": id, "value": value })).unwrap();
        work
    }

    /// What the person gets for a request that the host answers with this.
    fn exchange(&mut self, request: Value, value: Value) -> Result<Outcome<Wait>> {
        let mut wait = wait(self.as_person(request));
        self.answer(value);
        self.poll(&mut wait, false)
    }

    /// What the person gets for a request that has waited as long as it may.
    fn at_last<R: DeserializeOwned>(&mut self, request: Value) -> R {
        let mut wait = wait(self.as_person(request));
        reply(self.poll(&mut wait, true))
    }

    fn consultation(&self) -> Consultation {
        Consultation::new(&self.ann, &Permit { dialog: Dialog::BesideHook, ..Permit::default() })
    }

    fn notices(&self) -> Vec<String> {
        notices(&self.cx, &Party::Operator(self.cx.me()))
    }
}

#[track_caller]
fn error(result: Result<Outcome<Wait>>) -> Error {
    match result {
        Err(Fault::Refused(error)) => error,
        other => panic!("no refusal: {other:?}"),
    }
}
