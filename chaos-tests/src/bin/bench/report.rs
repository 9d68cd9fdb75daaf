//! What a row finds, and the table of it.

use std::{env, fmt, fs, process::Command, thread, time::Duration};

#[derive(Debug, Clone, Copy)]
pub struct Figure {
    pub value: f64,
    /// Of samples, if there were enough.
    pub p99: Option<f64>,
    pub unit: &'static str,
}

impl Figure {
    pub const fn new(value: f64, unit: &'static str) -> Self {
        Self { value, p99: None, unit }
    }

    pub fn seconds(time: Duration) -> Self {
        Self::new(time.as_secs_f64(), " s")
    }

    /// In megabytes of a million bytes.
    pub fn memory(kib: u64) -> Self {
        Self::new(kib as f64 * 1024e-6, " MB")
    }
}

/// A bound on the ratio of tabmesh's figure to the baseline's.
#[derive(Debug, Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

/// One line of the table.
pub struct Finding {
    pub measure: String,
    pub ours: Figure,
    pub baseline: String,
    pub theirs: Figure,
    /// A line without one is there for comparison.
    pub goal: Option<Goal>,
}

impl Finding {
    pub fn new(measure: &str, ours: Figure, baseline: &str, theirs: Figure) -> Self {
        assert_eq!(ours.unit, theirs.unit, "{measure}");
        Self { measure: measure.into(), ours, baseline: baseline.into(), theirs, goal: None }
    }

    /// For a goal that is a figure, in the unit of ours.
    pub fn limited(measure: &str, ours: Figure, limit: f64) -> Self {
        Self::new(measure, ours, "the limit", Figure::new(limit, ours.unit)).at_most(1.0)
    }

    pub fn at_most(self, ratio: f64) -> Self {
        Self { goal: Some(Goal::AtMost(ratio)), ..self }
    }

    pub fn at_least(self, ratio: f64) -> Self {
        Self { goal: Some(Goal::AtLeast(ratio)), ..self }
    }

    pub fn ratio(&self) -> f64 {
        self.ours.value / self.theirs.value
    }

    /// How many times better than its goal it is. From 1 up, the goal is met.
    pub fn margin(&self) -> Option<f64> {
        Some(match self.goal? {
            Goal::AtMost(bound) => bound / self.ratio(),
            Goal::AtLeast(bound) => self.ratio() / bound,
        })
    }
}

/// To three digits, or as a whole number with commas.
pub fn number(value: f64) -> String {
    match value {
        ..0.1 => format!("{value:.3}"),
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => count(value.round() as usize),
    }
}

pub fn count(whole: usize) -> String {
    match whole {
        ..1_000 => whole.to_string(),
        _ => format!("{},{:03}", count(whole / 1_000), whole % 1_000),
    }
}

pub fn heading() -> String {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(env::consts::ARCH, |(_, model)| model);
    let disk = Command::new("findmnt").args(["-fno", "FSTYPE", "-T"]).arg(env::temp_dir()).output();
    let disk = disk.expect("`findmnt`, from util-linux").stdout;
    format!(
        "On {cores} cores of {model}, with homes on {}. Times are medians.\n\n{}\n{}",
        String::from_utf8_lossy(&disk).trim(),
        line(["Measure", "tabmesh", "Baseline", "Ratio", "Goal", "Met"]),
        line(["---", "---", "---", "--:", "---", "---"]),
    )
}

pub fn summary(findings: &[Finding]) -> String {
    let margins = || findings.iter().filter_map(Finding::margin);
    let met = margins().filter(|&margin| margin >= 1.0).count();
    format!("{met} of {} goals are met.", margins().count())
}

fn line([measure, ours, theirs, ratio, goal, met]: [&str; 6]) -> String {
    format!("| {measure:<54} | {ours:<19} | {theirs:<39} | {ratio:>6} | {goal:<7} | {met:<6} |")
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&line([
            &self.measure,
            &self.ours.to_string(),
            &format!("{}: {}", self.baseline, self.theirs),
            &format!("{}×", number(self.ratio())),
            &self.goal.map(|goal| goal.to_string()).unwrap_or_default(),
            self.margin().map_or("", |margin| if margin >= 1.0 { "yes" } else { "**no**" }),
        ]))
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", number(self.value), self.unit)?;
        self.p99.map_or(Ok(()), |p99| write!(f, " (p99 {})", number(p99)))
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(bound) => write!(f, "≤ {bound}×"),
            Self::AtLeast(bound) => write!(f, "≥ {bound}×"),
        }
    }
}
