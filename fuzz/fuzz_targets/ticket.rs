//! A ticket is refused, or else is within the limits and reads back as itself.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tabmesh_net::{Ticket, untrusted};

fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    // Anyone can compute the checksum, so it is no defence for the body.
    for text in [text.to_string(), format!("tabmesh1{text}"), untrusted::sealed_ticket(data)] {
        if let Ok(ticket) = text.parse::<Ticket>() {
            assert_eq!(ticket.contact, ticket.contact.clone().bounded());
            let again: Ticket = ticket.to_string().parse().unwrap();
            assert_eq!(again.to_string(), ticket.to_string());
        }
    }
});
