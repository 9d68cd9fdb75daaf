//! The judge of one agent's terminal.

use std::collections::HashMap;

use super::{Attempt, Told};
use crate::agent::Letter;

/// All that is wrong with `typed`, given the `attempts`, which are in each sender's order.
/// No tab ends and no agent moves during a run, so nothing may be typed twice.
pub fn compare(attempts: &[Attempt], agent: &str, typed: &[Letter]) -> Vec<String> {
    let sent = attempts.iter().enumerate().filter(|(_, attempt)| attempt.to == agent);
    let mut awaited: HashMap<_, _> = sent.map(|(at, it)| (it.body.as_str(), (at, it))).collect();
    let (mut latest, mut wrongs) = (HashMap::new(), Vec::new());
    let mut wrong = |body: &str, what| wrongs.push(format!("{agent}: {body:?} {what}"));
    for Letter { id, body, repeat, .. } in typed {
        let Some((at, attempt)) = awaited.remove(body.as_str()) else {
            wrong(body, "was typed twice, or never sent");
            continue;
        };
        match attempt.told {
            Told::Refused => wrong(body, "was refused, and yet typed"),
            Told::Accepted(promised) if promised != *id => wrong(body, "came under another id"),
            _ if *repeat => wrong(body, "claims to be a repeat"),
            _ => {}
        }
        if latest.insert(&attempt.from, at).is_some_and(|before| before > at) {
            wrong(body, "was overtaken");
        }
    }
    for (body, _) in awaited.iter().filter(|(_, (_, it))| it.told.accepted().is_some()) {
        wrong(body, "was accepted, and never typed");
    }
    wrongs
}

#[cfg(test)]
mod tests {
    use tabmesh_protocol::MessageId;

    use super::*;

    /// Messages 0 and 1 were accepted, 2 was refused, and 3 got no answer.
    fn verdict(typed: &[u64]) -> String {
        let accepted = |n| Told::Accepted(MessageId::from_bits(n));
        let told = [accepted(0), accepted(1), Told::Refused, Told::Nothing];
        let attempt = |(n, told): (usize, _)| Attempt {
            from: "desk".into(),
            to: "a".into(),
            body: n.to_string(),
            told,
        };
        let letter = |&n: &u64| {
            let id = MessageId::from_bits(n);
            Letter::all_in(&format!("(tabmesh) message from desk, id {id}, 0s ago:\n| {n}"))
        };
        let attempts = Vec::from_iter(told.into_iter().enumerate().map(attempt));
        compare(&attempts, "a", &Vec::from_iter(typed.iter().flat_map(letter))).concat()
    }

    #[test]
    fn a_message_whose_sender_heard_nothing_may_come_or_not() {
        assert_eq!([verdict(&[0, 1]), verdict(&[0, 1, 3])], ["", ""]);
    }

    #[test]
    fn a_loss_a_repeat_a_swap_and_a_refused_message_are_each_caught() {
        assert_eq!(verdict(&[0]), r#"a: "1" was accepted, and never typed"#);
        assert_eq!(verdict(&[0, 1, 1]), r#"a: "1" was typed twice, or never sent"#);
        assert_eq!(verdict(&[1, 0]), r#"a: "0" was overtaken"#);
        assert_eq!(verdict(&[0, 1, 2]), r#"a: "2" was refused, and yet typed"#);
    }
}
