//! Who settles a permission request. The strictest word wins, and between two alike, that of
//! `config.toml`.

use tabmesh_protocol::{
    reply::{RuleAnswer, RuleVerdict},
    request::{Dialog, Permit, Ruling},
};

use crate::hub::plugins::Opinion;

pub enum Judgement {
    Rule { allow: bool, by: String, reason: Option<String> },
    Routine,
    Person,
}

pub fn judge(call: &Permit, opinion: Opinion) -> Judgement {
    use RuleVerdict::{Ask, Deny};
    match (&call.ruling, opinion) {
        _ if call.dialog == Dialog::Only => Judgement::Person,
        (Some(ruling), _) if !ruling.allow => by_config(ruling),
        (_, Opinion::Given(answer)) if answer.verdict == Deny => by_plugin(answer),
        _ if call.must_ask => Judgement::Person,
        (_, Opinion::Unknown | Opinion::Given(RuleAnswer { verdict: Ask, .. })) => {
            Judgement::Person
        }
        (Some(ruling), _) => by_config(ruling),
        (None, Opinion::Given(answer)) => by_plugin(answer),
        (None, Opinion::None) if call.is_routine => Judgement::Routine,
        (None, Opinion::None) => Judgement::Person,
    }
}

fn by_config(Ruling { allow, rule }: &Ruling) -> Judgement {
    Judgement::Rule { allow: *allow, by: format!("the rule {rule}"), reason: None }
}

fn by_plugin(RuleAnswer { plugin, verdict, reason }: RuleAnswer) -> Judgement {
    let allow = verdict == RuleVerdict::Allow;
    Judgement::Rule { allow, by: format!("the plugin {plugin}"), reason }
}
