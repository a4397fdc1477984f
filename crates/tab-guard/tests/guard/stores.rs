//! The stores that take a clock, and what only the file store must survive.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use pollster::block_on;
use proptest::prelude::*;
use tab_guard::*;

use crate::*;

fn stores(folder: &Path, clock: &Arc<TestClock>) -> [Arc<dyn SpendStore>; 2] {
    let log = FileRecorder::new(folder.join("log"));
    [
        Arc::new(MemorySpendStore::new().clock(clock.clone())),
        Arc::new(FileSpendStore::new(folder.join("ledger")).backed_by(log).clock(clock.clone())),
    ]
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_window_rolls_as_it_does_over_a_plain_list(
        steps in prop::collection::vec((0..20_i64, 0..3_usize, 0..6_i64, prop::bool::weighted(0.2)), 1..60),
    ) {
        let (folder, clock, window) = (tempfile::tempdir().unwrap(), TestClock::new(), Duration::from_millis(100));
        let (stores, mut list, mut now) = (stores(folder.path(), &clock), Vec::<(i64, &str, i64)>::new(), 0);
        for (wait, agent, amount, release) in steps {
            clock.shift(wait);
            now += wait;
            let agent = ["a", "b", "c"][agent];
            let sum = |list: &[(i64, &str, i64)]| {
                list.iter().filter(|row| row.1 == agent && row.0 + 100 > now).map(|row| row.2).sum::<i64>()
            };
            if release {
                list.iter().rposition(|row| (row.1, row.2) == (agent, amount)).map(|at| list.remove(at));
                stores.iter().for_each(|store| block_on(store.release(agent, micro(amount))).unwrap());
            } else {
                let fits = sum(&list) + amount <= 8;
                list.extend(fits.then_some((now, agent, amount)));
                for store in &stores {
                    prop_assert_eq!(block_on(store.reserve(agent, micro(amount), window, micro(8))).unwrap(), fits);
                }
            }
            for store in &stores {
                prop_assert_eq!(block_on(store.spent(agent, window)).unwrap(), micro(sum(&list)));
                let lately = list.iter().filter(|row| row.1 == agent && row.0 + 25 > now).map(|row| row.2).sum();
                prop_assert_eq!(block_on(store.spent(agent, window / 4)).unwrap(), micro(lately));
            }
        }
    }
}

#[test]
fn a_payment_made_while_the_clock_is_set_back_does_not_expire_early() {
    let (folder, clock) = (tempfile::tempdir().unwrap(), TestClock::new());
    for store in stores(folder.path(), &clock) {
        assert!(block_on(store.reserve("a", micro(3), HOUR, micro(5))).unwrap());
        clock.shift(-86_400_000);
        assert!(!block_on(store.reserve("a", micro(3), HOUR, micro(5))).unwrap());
        assert!(block_on(store.reserve("a", micro(2), HOUR, micro(5))).unwrap());
        clock.shift(86_400_000);
        assert_eq!(block_on(store.spent("a", HOUR)).unwrap(), micro(5));
    }
}

#[test]
fn the_header_has_room_for_any_number_of_agents() {
    let folder = tempfile::tempdir().unwrap();
    let log = FileRecorder::new(folder.path().join("log"));
    let (most, forever) = (micro(i64::MAX), Duration::MAX);
    for agent in 0..20 {
        let guard = Guard::new(agent.to_string()).without_inner().with_recorder(Arc::new(log.clone()));
        assert_eq!(
            answer(&guard.with_budget(BudgetPolicy::new(most).window(forever)), &payment(SELLER, i64::MAX)),
            "allow"
        );
    }
    assert!((0..20).all(|agent| log.spent(&agent.to_string(), forever).unwrap() == most));
}

#[test]
fn a_damaged_ledger_with_no_log_behind_it_refuses() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ledger");
    let guard = guard(BudgetPolicy::new(micro(10)).store(Arc::new(FileSpendStore::new(&path))));
    assert_eq!(answer(&guard, &payment(SELLER, 6)), "allow");
    let sound = fs::read(&path).unwrap();
    for damaged in [&sound[..sound.len() - 1], &sound[..100], &[b"x", &sound[1..]].concat()] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(answer(&guard, &payment(SELLER, 1)), "deny GUARD_ERROR");
    }
}

#[test]
fn a_lost_damaged_or_stale_ledger_is_never_a_fresh_budget() {
    let folder = tempfile::tempdir().unwrap();
    let (ledger, index) = (folder.path().join("ledger"), folder.path().join("log.index"));
    let log = FileRecorder::new(folder.path().join("log"));
    let store = Arc::new(FileSpendStore::new(&ledger).backed_by(log.clone()));
    let guard = guard(BudgetPolicy::new(micro(10)).store(store.clone())).with_recorder(Arc::new(log));
    assert_eq!(answer(&guard, &payment(SELLER, 1)), "allow");
    let stale = [&ledger, &index].map(|path| fs::read(path).unwrap());
    let released = block_on(guard.hook(&payment(SELLER, 3)));
    assert_eq!(answer(&guard, &payment(SELLER, 6)), "allow");
    block_on(guard.release(released)).unwrap();

    for harm in [None, Some([vec![], vec![]]), Some([vec![7; 5000], vec![7; 5000]]), Some(stale.clone())] {
        for (at, path) in [&ledger, &index].into_iter().enumerate() {
            harm.as_ref().map_or_else(|| fs::remove_file(path), |bytes| fs::write(path, &bytes[at])).unwrap();
        }
        assert_eq!(answer(&guard, &payment(SELLER, 4)), "deny BUDGET_EXCEEDED");
        if harm.as_ref() != Some(&stale) {
            assert_eq!(block_on(store.spent("agent", HOUR)).unwrap(), micro(7));
        }
    }
    assert_eq!(answer(&guard, &payment(SELLER, 3)), "allow");
}
