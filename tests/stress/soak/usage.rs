//! What a process holds.

use std::fs;

#[derive(Default)]
pub struct Usage(Vec<[u64; 4]>);

/// Each with how far it may rise without a leak: allocators and thread pools keep some slack.
const KINDS: [(&str, u64); 4] =
    [("KiB of memory", 12 << 10), ("descriptors", 4), ("threads", 7), ("plugins mapped", 1)];

impl Usage {
    pub fn sample(&mut self, pid: u32) {
        let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap();
        let (status, maps) = (read("status"), read("maps"));
        let field = |name| status.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        let code = maps.lines().filter(|line| line.contains(".code") && line.contains(" r-xp ")).count();
        self.0.push([field("RssAnon:"), descriptors as u64, field("Threads:"), code as u64]);
    }

    /// A leak lifts even the lowest of the last samples above the highest of the first.
    pub fn assert_flat(&self) {
        let third = self.0.len() / 3;
        for (index, (kind, slack)) in KINDS.into_iter().enumerate() {
            let samples: Vec<_> = self.0.iter().map(|sample| sample[index]).collect();
            println!("{kind}: {samples:?}");
            let (early, late) = (samples[..third].iter().max(), samples[samples.len() - third..].iter().min());
            assert!(*late.unwrap() <= early.unwrap() + slack, "{kind} keep rising: {samples:?}");
        }
    }
}
