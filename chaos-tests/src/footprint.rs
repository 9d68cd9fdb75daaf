//! What a process costs. Linux only.

use std::{fs, time::Duration};

use crate::Host;

/// The unit of the times in `/proc`, on every architecture in use.
const TICK: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, Copy)]
pub struct Footprint {
    /// Code included.
    pub resident_kib: u64,
    /// Resident, and not backed by a file.
    pub heap_kib: u64,
    /// Resident, and mapped by no other process.
    pub private_kib: u64,
    /// The most that was ever resident.
    pub peak_kib: u64,
    pub descriptors: u64,
    /// Since it started, in all its threads.
    pub cpu: Duration,
}

impl Host {
    pub fn footprint(&self, pid: u32) -> Option<Footprint> {
        self.enter(|| {
            let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).ok();
            let (memory, stat) = (read("status")? + &read("smaps_rollup")?, read("stat")?);
            let kib = |name| -> Option<u64> {
                let value = memory.lines().find_map(|line| line.strip_prefix(name))?;
                value.trim_end_matches("kB").trim().parse().ok()
            };
            // `utime` and `stime`, counted from the end of the name.
            let times = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
            let ticks: u32 = times.map(|it| it.parse::<u32>().ok()).sum::<Option<_>>()?;
            Some(Footprint {
                resident_kib: kib("Rss:")?,
                heap_kib: kib("RssAnon:")?,
                private_kib: kib("Private_Clean:")? + kib("Private_Dirty:")?,
                peak_kib: kib("VmHWM:")?,
                descriptors: fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count() as u64,
                cpu: TICK * ticks,
            })
        })
    }

    /// A process and all its descendants, each with its command line.
    pub fn family(&self, pid: u32) -> Vec<(u32, String)> {
        let all = self.sh("ps -eo pid=,ppid=,args=");
        let mut family = Vec::new();
        let rows = Vec::from_iter(all.lines().filter_map(|row| {
            let mut words = row.split_whitespace();
            let (pid, parent): (u32, u32) =
                (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            Some((pid, parent, Vec::from_iter(words).join(" ")))
        }));
        let mut unseen = vec![pid];
        while let Some(next) = unseen.pop() {
            family.extend(rows.iter().filter(|row| row.0 == next).map(|row| (next, row.2.clone())));
            unseen.extend(rows.iter().filter(|row| row.1 == next).map(|row| row.0));
        }
        family
    }

    #[track_caller]
    pub fn node_footprint(&self) -> Footprint {
        self.footprint(self.status().pid).expect("a running node")
    }
}
