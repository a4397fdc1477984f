//! Hooks that race, die, or lose their files.

use crate::*;

fn start_payment(user: &User, micro: u64) -> Child {
    start(user.command(BINARY, &["hook"]), &payment(SELLER, micro).to_string())
}

#[test]
fn fifty_hooks_at_once_get_exactly_ten_allows_and_leave_one_chain() {
    let user = User::with_cap("5");
    let answers = race([&user; 50].into_iter(), &payment(SELLER, 500_000));
    let count = |expected: &str| answers.iter().filter(|answer| *answer == expected).count();
    assert_eq!((count("allow"), count("deny BUDGET_EXCEEDED")), (10, 40));
    let verified = user.ok(&["verify", "--json"]).json();
    assert_eq!([&verified["allowed"], &verified["denied"]], [10, 40]);
    assert_eq!(user.spent(), "5.000000");
}

#[test]
fn killed_hooks_never_pass_the_cap_or_wedge_the_next() {
    let user = User::with_cap("0.000060");
    let (mut allowed, mut killed, mut random) = (0, 0, Seeded(402));
    for _ in 0..100 {
        let started = Instant::now();
        let next = Ran::of(start_payment(&user, 1)).answer();
        assert!(["allow", "deny BUDGET_EXCEEDED"].contains(&&*next), "{next}");
        allowed += u64::from(next == "allow");

        // The kills fall anywhere within the time that a whole hook has just taken.
        let (life, mut victims) = (started.elapsed(), [(); 2].map(|()| start_payment(&user, 1)));
        for victim in &mut victims {
            std::thread::sleep(life * random.below(256) as u32 / 512);
            victim.kill().unwrap();
        }
        for ran in victims.map(Ran::of) {
            killed += u64::from(ran.code.is_none());
            allowed += u64::from(ran.out.contains("\"allow\""));
        }
    }
    let recorded = user.ok(&["verify", "--json"]).json()["allowed"].as_u64().unwrap();
    assert!(killed > 0 && allowed > 0 && allowed <= recorded && recorded <= 60, "{killed} {allowed} {recorded}");
    assert_eq!(user.spent(), "0.000060");
}

#[test]
fn a_disk_with_no_room_denies_and_uses_no_budget() {
    let user = User::with_cap("5");
    // The log outgrows the other files, so that it alone meets the limit, partway through a record.
    while user.read(LOG).len() < 8192 || user.read(LOG).len() % 512 < 256 {
        user.answer(&payment(STRANGER, 1));
    }
    let before = user.read(LOG);
    for blocks in [before.len() / 512 + 1, 0] {
        let limited = user.command("/bin/sh", &["-c", &format!("ulimit -f {blocks}; exec \"$0\" hook"), BINARY]);
        assert_eq!(Ran::of(start(limited, &payment(SELLER, 5_000_000).to_string())).answer(), "deny GUARD_ERROR");
        assert_eq!(user.read(LOG), before);
    }
    assert_eq!(user.answer(&payment(SELLER, 5_000_000)), "allow");
    user.ok(&["verify"]);
}

#[test]
fn stuck_locks_deny_before_claude_code_would_time_out() {
    let user = User::with_cap("5");
    let locks = [LOG, ".tab/spend.ledger"].map(|name| fs::File::open(user.path(name)).unwrap());
    locks.iter().for_each(|file| file.lock().unwrap());
    assert_eq!(user.answer(&payment(SELLER, 1)), "deny GUARD_ERROR");
    assert_eq!(user.answer(&shell("ls")), "silent");
    drop(locks);
    assert_eq!(user.answer(&payment(SELLER, 5_000_000)), "allow");
}

#[test]
fn losing_a_file_is_never_a_fresh_budget() {
    let user = User::with_cap("5");
    let (ledger, index) = (".tab/spend.ledger", ".tab/decisions.ndjson.index");
    assert_eq!(user.answer(&payment(SELLER, 4_000_000)), "allow");
    let refusal_without = |lost: &[&str]| {
        lost.iter().for_each(|name| fs::remove_file(user.path(name)).unwrap());
        user.answer(&payment(SELLER, 2_000_000))
    };
    assert_eq!(refusal_without(&[ledger, index]), "deny BUDGET_EXCEEDED");
    assert_eq!(refusal_without(&[LOG]), "deny GUARD_ERROR");
    user.ok(&["init"]);
    assert_eq!(refusal_without(&[]), "deny BUDGET_EXCEEDED");
    assert_eq!(refusal_without(&[LOG, ledger, index]), "deny GUARD_ERROR");
}
