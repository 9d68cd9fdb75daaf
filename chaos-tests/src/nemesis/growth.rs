//! Whether a process's memory and descriptors stay flat.

use std::fmt;

use crate::{Footprint, Host};

/// What caches and the allocator may still add after the first quarter of a run.
const HEAP_SLACK_KIB: u64 = 2 << 10;
const DESCRIPTOR_SLACK: u64 = 2;

pub struct Growth {
    name: &'static str,
    pid: u32,
    samples: Vec<Footprint>,
}

impl Growth {
    pub(super) fn of(name: &'static str, pid: u32) -> Self {
        Self { name, pid, samples: Vec::new() }
    }

    pub(super) fn sample(&mut self, host: &Host) {
        let sample = host.footprint(self.pid);
        self.samples.push(sample.unwrap_or_else(|| panic!("the {} has died", self.name)));
    }

    /// Compares the last quarter of the run with the second.
    pub fn is_flat(&self) -> bool {
        let [_, heap_before, _, heap] = self.quarters(|it| it.heap_kib);
        let [_, descriptors_before, _, descriptors] = self.quarters(|it| it.descriptors);
        heap <= heap_before + HEAP_SLACK_KIB && descriptors <= descriptors_before + DESCRIPTOR_SLACK
    }

    /// The median of each quarter.
    fn quarters(&self, measure: fn(&Footprint) -> u64) -> [u64; 4] {
        let count = self.samples.len();
        [0, 1, 2, 3].map(|quarter| {
            let samples = &self.samples[count * quarter / 4..(count * (quarter + 1)).div_ceil(4)];
            let mut values: Vec<_> = samples.iter().map(measure).collect();
            values.sort_unstable();
            values[values.len() / 2]
        })
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (heap, open) = (self.quarters(|it| it.heap_kib), self.quarters(|it| it.descriptors));
        write!(f, "{}, by quarter: heap {heap:?} KiB, descriptors {open:?}", self.name)
    }
}
