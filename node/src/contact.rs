//! Between the network layer's types and the node's. Neither it nor the replicated state
//! knows the other.

use tabmesh_protocol::{Code, Error};
use tabmesh_sync::roster::Contact;

pub fn to_net(Contact { addresses, relays, serves }: Contact) -> tabmesh_net::Contact {
    tabmesh_net::Contact { addresses, relays, serves }
}

pub fn from_net(
    tabmesh_net::Contact { addresses, relays, serves }: tabmesh_net::Contact,
) -> Contact {
    Contact { addresses, relays, serves }
}

pub fn error(code: Code, error: &tabmesh_net::Error) -> Error {
    Error::new(code, error.to_string(), error.hint())
}
