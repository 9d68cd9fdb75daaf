//! The product as its users meet it: real binaries, on hosts that fail.

mod rig;
mod scene;
