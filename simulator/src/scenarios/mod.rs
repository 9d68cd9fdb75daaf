//! What the simulator can be asked to play.

pub mod crowd;
pub(crate) mod storm;
