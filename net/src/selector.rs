//! Which of a connection's paths carries its packets.
//!
//! iroh's own choice goes by round-trip time, and would keep a link in a tunnel that is about as quick
//! as a direct path. But a tunnel depends on an SSH session, and perhaps on a third machine.

use std::time::Duration;

use iroh::endpoint::transports::{FourTuple, PathSelection, PathSelectionContext, PathSelector};

/// A path of the same kind must be this much quicker to replace the one in use.
const MARGIN: Duration = Duration::from_millis(5);

/// Best first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Direct,
    Tunnel,
    Relay,
}

#[derive(Debug)]
pub(crate) struct Selector;

impl PathSelector for Selector {
    fn select(&self, context: &PathSelectionContext<'_>) -> PathSelection {
        let ranked = context.paths().filter_map(|path| {
            let is_current = context.current() == Some(path.network_path());
            let rtt = path.stats()?.rtt + if is_current { Duration::ZERO } else { MARGIN };
            Some(((kind(path.network_path()), rtt), path))
        });
        let mut selection = PathSelection::none();
        if let Some((_, best)) = ranked.min_by(|(one, _), (other, _)| one.cmp(other)) {
            selection.set(&best);
        }
        selection
    }
}

fn kind(path: &FourTuple) -> Kind {
    match path {
        FourTuple::Ip { .. } => Kind::Direct,
        FourTuple::Custom { .. } => Kind::Tunnel,
        _ => Kind::Relay,
    }
}
