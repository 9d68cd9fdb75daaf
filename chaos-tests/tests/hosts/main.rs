//! The product as its users meet it: real binaries, on hosts that fail.

mod nemesis;
mod rig;
mod scene;
