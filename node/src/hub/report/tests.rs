use tabmesh_protocol::reply::{Kind, Stretch};
use tabmesh_sync::{
    AgentId,
    mail::Entry,
    roster::Term,
    timesheet::Mark,
    usage::{self, Spend},
};
use tabmesh_terminal::wire::Activity;

use super::*;
use crate::hub::{presence::Monitor, tabs::Tabs, testing::*};

/// A node with the agent ann, which starts when the clock reads a minute.
struct Desk {
    cx: Context,
    tabs: Tabs,
    keeper: Timekeeper,
    ann: Agent,
}

impl Desk {
    fn new() -> Self {
        let mut cx = context();
        let mut tabs = Tabs::load(&cx).unwrap();
        let (_, ann) = start_agent(&mut cx, &mut tabs, &run("ann"));
        Self { cx, tabs, keeper: Timekeeper::default(), ann }
    }

    fn be(&mut self, activity: Activity, seconds: u32) {
        let Self { cx, tabs, keeper, ann } = self;
        let (tab, parts, monitor) =
            (tabs.of(ann.id).unwrap().id, IdleParts::default(), Monitor::default());
        tabs.handle_report(cx, tab, true, report(activity)).unwrap();
        keeper.poll(cx).unwrap();
        keeper.refresh(cx, monitor.view(parts.beside(tabs)), ann).unwrap();
        for _ in 0..seconds {
            pass(cx, SECOND);
            keeper.poll(cx).unwrap();
        }
    }

    /// In seconds.
    fn time(&self, since: u64, is_in_reach: bool) -> Vec<(String, u64)> {
        let marks = self.keeper.marks(&self.cx, self.ann.id, since * 1_000).unwrap();
        let timeline =
            timeline::of(&self.cx, marks, &(since * 1_000..self.cx.now.wall), is_in_reach);
        timeline::sums(&timeline).into_iter().map(|it| (it.label, it.millis / 1_000)).collect()
    }
}

fn spent<const N: usize>(times: [(&str, u64); N]) -> Vec<(String, u64)> {
    times.map(|(label, seconds)| (label.into(), seconds)).into()
}

#[test]
fn time_goes_to_each_state_and_to_whoever_owes_an_answer() {
    let mut desk = Desk::new();
    desk.be(Activity::Working, 100);
    desk.be(Activity::Blocked, 40);
    let (_, bob) = start_agent(&mut desk.cx, &mut desk.tabs, &run("bob"));
    let ann = Party::Agent(desk.ann.id);
    let id = write(&mut desk.cx, &bob, |it| (it.kind, it.from) = (Kind::Ask, ann));
    desk.be(Activity::Idle, 30);
    desk.cx.replica.append(Entry::Resolve { id }).unwrap();
    desk.be(Activity::Idle, 1);
    let (you, bob, idle) = (("blocked on you", 40), ("blocked on bob", 30), ("idle", 1));
    assert_eq!(desk.time(0, true), spent([("working", 100), you, bob, idle]));
    assert_eq!(desk.time(155, true), spent([you, bob, ("working", 5), idle]));
}

#[test]
fn a_change_writes_nothing_and_a_flurry_is_few_marks() {
    let mut desk = Desk::new();
    for activity in [Activity::Working, Activity::Idle].into_iter().cycle().take(1_000) {
        desk.be(activity, 0);
        pass(&mut desk.cx, Duration::from_millis(1));
    }
    let published = |desk: &Desk| desk.cx.replica.timesheet().since(desk.ann.id, 0).unwrap().len();
    assert_eq!(published(&desk), 0);
    desk.be(Activity::Idle, 600);
    // The first spell of work, and then one for each quarter of a second.
    assert_eq!(published(&desk), 1 + 4);
}

#[test]
fn a_spell_of_work_or_waiting_shows_however_short_it_is() {
    let mut desk = Desk::new();
    for activity in [Activity::Blocked, Activity::Working] {
        desk.be(activity, 0);
        pass(&mut desk.cx, Duration::from_millis(5));
    }
    desk.be(Activity::Idle, 60);
    assert_eq!(desk.time(0, true), spent([("idle", 60), ("working", 0), ("blocked on you", 0)]));
}

#[test]
fn a_crash_a_stop_and_a_sleep_are_not_known_from_the_last_sign_of_life() {
    let mut desk = Desk::new();
    // It is alive at 2 s, and each minute after that.
    desk.be(Activity::Working, 150);
    desk.keeper = Timekeeper::default();
    pass(&mut desk.cx, 50 * SECOND);
    desk.be(Activity::Idle, 10);
    assert_eq!(desk.time(0, true), spent([("working", 122), ("not known", 78), ("idle", 10)]));

    desk.keeper.handle_down(&mut desk.cx).unwrap();
    desk.keeper = Timekeeper::default();
    pass(&mut desk.cx, 100 * SECOND);
    desk.be(Activity::Idle, 10);
    pass(&mut desk.cx, 1_000 * SECOND);
    desk.be(Activity::Idle, 10);
    assert_eq!(desk.time(0, true), spent([("not known", 1_178), ("working", 122), ("idle", 30)]));
}

#[test]
fn a_host_that_is_out_of_reach_is_known_until_it_last_repeated_itself() {
    let mut desk = Desk::new();
    desk.be(Activity::Blocked, 2_000);
    assert_eq!(desk.time(0, false), spent([("blocked on you", 1_802), ("not known", 198)]));
}

#[test]
fn a_host_that_has_lost_the_agent_is_not_heard() {
    let mark = |at, term, doing| Mark::new(at, AgentId(1), Term(term), doing, None);
    let marks =
        vec![mark(0, 1, Doing::Idle), mark(10, 2, Doing::Working), mark(15, 1, Doing::Stopped)];
    let timeline = timeline::of(&context(), marks, &(0..30), true);
    let seen = Vec::from_iter(timeline.iter().map(|it| (it.doing, it.until)));
    assert_eq!(seen, [(Doing::Idle, 10), (Doing::Working, 30)]);
}

#[test]
fn a_long_timeline_is_thinned_without_a_gap() {
    let stretch = |n: u64| {
        let doing = [Doing::Working, Doing::Idle, Doing::Paused][n as usize % 3];
        Stretch { since: n * n, until: (n + 1) * (n + 1), doing, on: None }
    };
    let thinned = timeline::thinned((0..10_000).map(stretch).collect());
    assert!((100..=400).contains(&thinned.len()), "{}", thinned.len());
    assert!(thinned.windows(2).all(|pair| pair[0].until == pair[1].since));
    assert_eq!((thinned[0].since, thinned[thinned.len() - 1].until), (0, 100_000_000));
}

#[test]
fn tokens_fall_into_steps_and_what_is_unknown_is_not_zero() {
    let Desk { mut cx, mut tabs, ann, .. } = Desk::new();
    let (_, bob) = start_agent(&mut cx, &mut tabs, &run("bob"));
    let spend = |at, cost| {
        let (agent, model, task) = (ann.id, None, None);
        Spend { at, agent, model, task, input: 10, cached: 5, output: 1, cost }
    };
    let spends = vec![spend(0, None), spend(60_000, Some(500_000_000)), spend(200_000, Some(0))];
    cx.replica.report_usage(&usage::Report { spends, ..<_>::default() }).unwrap();
    let mut tokens = Tokens::read(&cx, &(60_000..240_000)).unwrap();
    let used = tokens.take(&cx, &ann).unwrap();
    assert_eq!((used.input, used.cost, used.series), (Some(20), Some(0.5), vec![11, 0, 11]));
    assert_eq!(tokens.take(&cx, &bob).unwrap().input, None);
    assert_eq!(Tokens::read(&cx, &(0..240_000)).unwrap().total.cost, None);
}
