//! Tunnels through this node, between the other members and a machine that it has added.
//!
//! Each is a stream on the link to either end, and this node copies between the two. So it works
//! however those links go, and opens no port.

use std::{collections::BTreeSet, io, sync::Arc, time::Duration};

use tabmesh_net::Stream;
use tabmesh_protocol::{Envelope, reply::Tunnelled, request::Tunnel};
use tabmesh_sync::NodeId;
use tokio::{io::BufReader, task::JoinSet, time::sleep};

use super::{Shared, entrance::Carrier};
use crate::{driver::jsonl, mutex::lock};

/// Half of the streams that a link allows. Mail reaches any further members too, as this node
/// passes records on.
const MAX_BRIDGES: usize = 32;
/// An end refuses until it has heard of the other's admission, and for ever if it is an older version.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Runs until it is dropped.
pub async fn keep_all(shared: &Arc<Shared>, far: NodeId) {
    let (mut links, mut bridges, mut bridged) =
        (shared.links.subscribe(), JoinSet::new(), BTreeSet::new());
    loop {
        let linked = links.borrow_and_update().clone();
        let is_needed = linked.contains(&far) && is_needed(shared, far);
        for &member in linked.iter().filter(|_| is_needed) {
            // If both were added here, each has this loop.
            let is_ours_to_make = member < far || !lock(&shared.added).contains(&member);
            if is_ours_to_make && bridged.len() < MAX_BRIDGES && bridged.insert(member) {
                bridges.spawn(keep(shared.clone(), far, member));
            }
        }
        tokio::select! {
            _ = links.changed() => {}
            Some(Ok(member)) = bridges.join_next() => drop(bridged.remove(&member)),
        }
    }
}

/// Where UDP passes from here, it may still not from the others. A relay serves them better, if there is one.
fn is_needed(shared: &Shared, far: NodeId) -> bool {
    let contact = shared.peers.net().map(|net| net.contact()).unwrap_or_default();
    match shared.carrier(far) {
        Some(Carrier::Ssh | Carrier::Sshd) => true,
        Some(Carrier::Member(_)) => false,
        None => contact.relays.is_empty() && contact.serves.is_empty(),
    }
}

/// Returns `member` once either end has no link.
async fn keep(shared: Arc<Shared>, far: NodeId, member: NodeId) -> NodeId {
    let mut links = shared.links.subscribe();
    let bridge = async {
        let mut pause = FIRST_PAUSE;
        loop {
            let ends = tokio::try_join!(open(&shared, far, member), open(&shared, member, far));
            if let Ok((mut one, mut other)) = ends {
                let _ = tokio::io::copy_bidirectional(&mut one, &mut other).await;
                pause = FIRST_PAUSE;
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    };
    let unlinked = async {
        let _ = links.wait_for(|linked| !linked.contains(&far) || !linked.contains(&member)).await;
    };
    tokio::select! {
        () = bridge => {}
        () = unlinked => {}
    }
    member
}

async fn open(shared: &Shared, end: NodeId, peer: NodeId) -> io::Result<BufReader<Stream>> {
    let request = Envelope::new(Tunnel { peer: peer.to_string() });
    let mut stream = shared.peers.request(end, &request).await?;
    jsonl::read::<Tunnelled>(&mut stream).await?;
    Ok(stream)
}
