//! Homes and a backup that the last binary of format 1 wrote. `format-1/make.sh` says what is in them.

mod answers;
mod faults;
mod homes;
mod opening;
mod reunion;
