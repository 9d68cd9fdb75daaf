//! People, and their consent.

use tabmesh_protocol::reply::Person;

use super::{inline, table};

pub fn people(people: &[Person]) -> String {
    table(people.iter().map(|person| {
        let Person { name, you, owner, accepts_you, held, .. } = person;
        let consent = match (you, person.accepted, &person.accepted_for[..]) {
            (true, ..) => "you".into(),
            (_, true, _) => "accepted".into(),
            (_, _, []) => "not accepted".into(),
            (_, _, some) => format!("accepted for {}", some.join(", ")),
        };
        [
            name.clone(),
            if *owner { "owner" } else { "" }.into(),
            consent,
            if *accepts_you && !you { "accepts you" } else { "" }.into(),
            if *held > 0 { format!("{held} held") } else { String::new() },
            format!("on {}", person.machines.join(", ")),
        ]
    }))
}

pub fn person(person: &Person) -> String {
    people(std::slice::from_ref(person))
}

/// Follows the name of whatever is another person's.
pub(super) fn whose(person: &Option<String>) -> String {
    person.as_ref().map(|name| inline(&format!(" (another person: {name})"))).unwrap_or_default()
}
