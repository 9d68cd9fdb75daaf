use tabmesh_protocol::reply::Kind;
use tabmesh_sync::{
    mail::{ChannelId, Message, Party},
    roster::Term,
};
use tabmesh_terminal::wire::{Activity, MAX_OFFERED, Outcome, Report};

use super::*;
use crate::hub::testing::*;

/// One agent in a tab, whose keeper is the test.
struct Rig {
    cx: Context,
    tabs: Tabs,
    delivery: Delivery,
    tab: TabId,
    agent: Agent,
    /// The last offer.
    number: u64,
    offer: Vec<OfferedMessage>,
    forgotten: Vec<MessageId>,
}

impl Rig {
    fn new() -> Self {
        let mut cx = context();
        let mut tabs = Tabs::load(&cx).unwrap();
        let (tab, agent) = start_agent(&mut cx, &mut tabs, &run("ann"));
        let (delivery, number, offer, forgotten) = Default::default();
        let mut rig = Self { cx, tabs, delivery, tab, agent, number, offer, forgotten };
        rig.report(true, &[]);
        rig
    }

    fn report(&mut self, is_first: bool, ledger: &[(MessageId, Outcome)]) {
        let ledger = ledger.iter().map(|&(id, outcome)| Given { id, outcome, turn: 1 }).collect();
        let report = Report { ledger, offer: self.number, ..report(Activity::Idle) };
        let Self { cx, tabs, delivery, tab, .. } = self;
        tabs.handle_report(cx, *tab, is_first, report.clone()).unwrap();
        delivery.handle_report(cx, tabs, *tab, is_first, &report).unwrap();
        self.offered();
    }

    fn write(&mut self, change: impl FnOnce(&mut Message)) -> MessageId {
        write(&mut self.cx, &self.agent, change)
    }

    /// From another agent, at this depth.
    fn write_deep(&mut self, sender: u64, depth: u32) -> MessageId {
        let from = add_agent(&mut self.cx, sender);
        self.write(|it| (it.from, it.depth) = (from, depth))
    }

    fn offered(&mut self) -> Vec<MessageId> {
        self.delivery
            .refresh(&mut self.cx, &Peers::default(), &mut self.tabs, &self.agent)
            .unwrap();
        for effect in self.cx.take_effects() {
            match effect {
                Effect::Order(_, Order::Offer { number, messages }) => {
                    (self.number, self.offer) = (number, messages)
                }
                Effect::Order(_, Order::Forget(ids)) => self.forgotten.extend(ids),
                _ => {}
            }
        }
        self.offer.iter().map(|message| message.id).collect()
    }

    fn stage(&self, id: MessageId) -> Stage {
        self.cx.replica.mail().stage(id, self.cx.me()).unwrap()
    }

    fn next_depth(&self) -> u32 {
        self.delivery.next_depth(&self.cx, &self.tabs, &Party::Agent(self.agent.id)).unwrap()
    }
}

#[test]
fn a_message_is_offered_until_it_is_in_the_ledger_and_stays_there_until_it_is_confirmed() {
    let mut rig = Rig::new();
    let id = rig.write(|_| {});
    assert_eq!((rig.offered(), rig.stage(id)), (vec![id], Stage::Arrived));
    let number = rig.number;
    assert_eq!((rig.offered(), rig.number), (vec![id], number));
    rig.report(false, &[(id, Outcome::Unconfirmed)]);
    assert_eq!(
        (rig.offered(), rig.stage(id), rig.forgotten.len()),
        (vec![], Stage::Unconfirmed, 0)
    );
    rig.report(false, &[(id, Outcome::Received)]);
    assert_eq!((rig.offered(), rig.stage(id), rig.forgotten), (vec![], Stage::Received, vec![id]));
}

#[test]
fn a_new_connection_gets_an_offer_even_if_it_is_empty() {
    let mut rig = Rig::new();
    let number = rig.number;
    rig.report(true, &[]);
    assert!(rig.number > number + 1);
}

#[test]
fn what_a_killed_keeper_was_offered_may_have_been_typed_also_across_a_restart() {
    let mut rig = Rig::new();
    let offered = rig.write(|_| {});
    rig.offered();
    let later = rig.write(|_| {});
    let Rig { cx, tabs, tab, .. } = &mut rig;
    Delivery::load(cx, tabs).unwrap().handle_end(cx, tabs, *tab, None).unwrap();
    assert_eq!([offered, later].map(|id| rig.stage(id)), [Stage::Doubtful, Stage::Queued]);
    rig.offered();
    assert_eq!(Vec::from_iter(rig.offer.iter().map(|it| it.again)), [true, false]);
}

#[test]
fn a_message_that_is_being_read_holds_its_senders_later_ones_until_the_reading_fails() {
    let mut rig = Rig::new();
    let ids = [rig.write(|_| {}), rig.write(|it| it.kind = Kind::Fyi), rig.write_deep(1, 1)];
    rig.delivery.handle_reading(&ids[..1]);
    assert_eq!((rig.offered(), rig.delivery.hold(rig.tab)), (vec![ids[2]], None));
    rig.delivery.handle_read(&mut rig.cx, &ids[..1], false).unwrap();
    assert_eq!(rig.offered(), ids);
}

#[test]
fn a_message_of_a_term_that_this_node_has_not_seen_waits_and_is_then_a_possible_repeat() {
    let mut rig = Rig::new();
    let id = rig.write(|it| it.term = Term(it.term.0 + 1));
    assert!(rig.offered().is_empty() && rig.delivery.hold(rig.tab).unwrap().contains("move"));
    rig.delivery.handle_release(&mut rig.cx, rig.agent.id, Some(rig.tab)).unwrap();
    assert!(rig.cx.take_effects().is_empty() && rig.offered() == [id] && rig.offer[0].again);
    rig.delivery.handle_release(&mut rig.cx, rig.agent.id, Some(rig.tab)).unwrap();
    assert!(matches!(rig.cx.take_effects()[..], [Effect::Order(_, Order::Deliver)]));
}

#[test]
fn fyis_that_fill_an_offer_wake_the_agent_if_mail_waits_behind_them() {
    let mut rig = Rig::new();
    (0..MAX_OFFERED).for_each(|_| _ = rig.write(|it| it.kind = Kind::Fyi));
    assert!(rig.offered().len() == MAX_OFFERED && rig.offer.iter().all(|it| !it.wakes));
    rig.write(|_| {});
    assert!(rig.offered().len() == MAX_OFFERED && rig.offer.iter().all(|it| it.wakes));
}

#[test]
fn a_release_frees_what_had_arrived_and_no_more_also_after_a_rebuild() {
    let mut rig = Rig::new();
    let limit = rig.cx.config.max_depth;
    let [allowed, released] =
        [(1, limit), (2, limit + 1)].map(|(from, depth)| rig.write_deep(from, depth));
    assert_eq!((rig.offered(), rig.next_depth()), (vec![allowed], limit + 1));
    assert_eq!(notices(&rig.cx, &Party::Operator(rig.cx.me())).len(), 1);
    // Posts are in another journal, so a rebuild reads them after the message below.
    for _ in 0..5 {
        let commons = Party::Channel(ChannelId::public("commons".parse().unwrap()));
        rig.write(|it| (it.kind, it.to) = (Kind::Post, commons));
    }
    rig.delivery.handle_release(&mut rig.cx, rig.agent.id, None).unwrap();
    rig.write_deep(3, limit + 1);
    assert_eq!((rig.offered(), rig.next_depth()), (vec![allowed, released], 1));
    rig.cx.replica.rebuild_views().unwrap();
    assert_eq!(rig.offered(), [allowed, released]);
}

#[test]
fn depth_is_that_of_the_deepest_message_of_the_present_turn() {
    let mut rig = Rig::new();
    let [deep, shallow, last] = [9, 4, 2].map(|depth| rig.write_deep(1, depth));
    let count = |id, turn, human_turn| {
        let ledger = [Given { id, outcome: Outcome::Received, turn }];
        count_turns(&rig.cx, rig.agent.id, &ledger, human_turn).unwrap();
        rig.next_depth()
    };
    assert_eq!([count(deep, 1, 0), count(shallow, 1, 0)], [10, 10]);
    assert_eq!([count(last, 2, 0), count(deep, 1, 0), count(last, 2, 3)], [3, 3, 1]);
    assert_eq!(count(shallow, 3, 3), 5);

    handle_task_taken(&rig.cx, rig.agent.id).unwrap();
    assert_eq!(rig.next_depth(), 1);
    let read = [rig.cx.replica.mail().get(deep).unwrap().unwrap()];
    count_reading(&rig.cx, &rig.tabs, &Party::Agent(rig.agent.id), &read).unwrap();
    assert_eq!(rig.next_depth(), 10);
    handle_tab_started(&rig.cx, rig.agent.id).unwrap();
    assert_eq!(rig.next_depth(), 1);
}

#[test]
fn an_offer_is_put_on_record_only_if_it_adds_a_message() {
    let mut rig = Rig::new();
    let [first, second] = [(); 2].map(|()| rig.write(|_| {}));
    rig.offered();
    let record = EXPOSED.of(rig.tab);
    assert_eq!(record.get(rig.cx.store()).unwrap(), Some([first, second].into()));
    record.remove(rig.cx.store()).unwrap();
    rig.delivery.handle_reading(&[second]);
    assert_eq!((rig.offered(), record.get(rig.cx.store()).unwrap()), (vec![first], None));
}

#[test]
fn a_retracted_fyi_is_taken_back_from_the_keeper() {
    let mut rig = Rig::new();
    let id = rig.write(|it| it.kind = Kind::Fyi);
    assert!(rig.offered() == [id] && rig.offer[0].opening == "hello");
    rig.cx.replica.append(sync::mail::Entry::Retract { id }).unwrap();
    assert!(rig.offered() == [id] && rig.offer[0].opening == "(retracted)");
}
