//! Whatever the configuration, the guard only tightens, and only an allow uses budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pollster::block_on;
use proptest::prelude::*;
use serde_json::json;
use tab_guard::*;

use crate::*;

#[derive(Clone, Copy, Debug)]
enum Behaviour {
    Says(Verdict),
    Fails,
    Panics,
}

impl Behaviour {
    fn act(self) -> BoxFuture<'static, Result<Decision>> {
        Box::pin(std::future::ready(match self {
            Self::Says(Verdict::Allow) => Ok(Decision::Allow),
            Self::Says(Verdict::Ask) => Ok(Decision::ask("OWN")),
            Self::Says(Verdict::Deny) => Ok(Decision::deny("OWN")),
            Self::Fails => Err(Error::other("broken")),
            Self::Panics => std::panic::resume_unwind(Box::new(())),
        }))
    }

    fn least(self) -> Verdict {
        if let Self::Says(verdict) = self { verdict } else { Verdict::Deny }
    }
}

impl Policy for Behaviour {
    fn name(&self) -> &str {
        "behaviour"
    }

    fn evaluate<'a>(&'a self, _: &'a str, _: &'a PaymentIntent) -> BoxFuture<'a, Result<Decision>> {
        self.act()
    }
}

impl InnerHook for Behaviour {
    fn decide<'a>(&'a self, _: &'a ToolCall) -> BoxFuture<'a, Result<Option<Decision>>> {
        let decision = self.act();
        Box::pin(async { decision.await.map(Some) })
    }
}

#[derive(Default)]
struct Flaky {
    log: MemoryRecorder,
    down: AtomicBool,
}

impl Recorder for Flaky {
    fn record(&self, entry: Entry) -> BoxFuture<'_, Result<Record>> {
        if self.down.load(Ordering::SeqCst) {
            Box::pin(async { Err(Error::other("full")) })
        } else {
            self.log.record(entry)
        }
    }

    fn head(&self) -> BoxFuture<'_, Result<Head>> {
        self.log.head()
    }
}

fn behaviour() -> impl Strategy<Value = Behaviour> {
    prop_oneof![
        8 => Just(Behaviour::Says(Verdict::Allow)),
        2 => Just(Behaviour::Says(Verdict::Ask)),
        2 => Just(Behaviour::Says(Verdict::Deny)),
        1 => Just(Behaviour::Fails),
        1 => Just(Behaviour::Panics),
    ]
}

fn call() -> impl Strategy<Value = ToolCall> {
    prop_oneof![
        8 => (0..40).prop_map(|amount| payment(SELLER, amount)),
        1 => Just(payment(STRANGER, 1)),
        1 => Just(payment("unreadable", 1)),
        1 => Just(payment(SELLER, "1.5")),
        1 => Just(ToolCall::new("mcp__keeperhub__call_workflow", &json!({}))),
        1 => Just(ToolCall::new("Bash", &json!({ "command": "ls" }))),
    ]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_setup_loosens_the_inner_hook_and_a_refusal_uses_no_budget(
        cap in 0..100_i64,
        list in prop::option::of(prop::sample::select(&[OnUnknown::Deny, OnUnknown::Ask][..])),
        steps in prop::collection::vec(
            (call(), behaviour(), prop::collection::vec(behaviour(), 0..3), prop::array::uniform5(prop::bool::weighted(0.15))),
            1..20,
        ),
    ) {
        let (store, recorder) = (Arc::new(MemorySpendStore::new()), Arc::new(Flaky::default()));
        let mut allowed = 0;
        for (call, inner, extras, [paused, down, refuse_asks, uncounted, unpriced]) in steps {
            let mut guard = Guard::new("agent")
                .with_inner(inner)
                .with_budget(BudgetPolicy::new(micro(cap)).store(store.clone()))
                .with_recorder(recorder.clone())
                .paused(paused);
            if let Some(on_unknown) = list {
                guard = guard.with_counterparty(CounterpartyPolicy::allow([SELLER]).unwrap().on_unknown(on_unknown));
            }
            let guard = extras.iter().fold(guard, |guard, extra| guard.with_policy(Arc::new(*extra)));
            recorder.down.store(down, Ordering::SeqCst);

            let mode = Mode::default().refuse_asks(refuse_asks).uncounted(uncounted).ask_if_unpriced(unpriced);
            let ruling = block_on(guard.rule(&call, mode));
            let verdict = ruling.decision.verdict();
            prop_assert!(verdict >= inner.least());
            if let Behaviour::Says(Verdict::Deny) = inner {
                prop_assert_eq!((&ruling.decision, ruling.by), (&Decision::deny("OWN"), By::KeeperHub));
            }
            if let Some(intent) = ruling.intent {
                prop_assert!(extras.iter().all(|extra| verdict >= extra.least()));
                prop_assert!(verdict == Verdict::Deny || !(paused || down));
                if verdict == Verdict::Allow && !uncounted {
                    allowed += intent.amount.unwrap().to_usdc().unwrap().micro();
                }
            }
            prop_assert!(allowed <= cap);
            prop_assert_eq!(block_on(store.spent("agent", HOUR)).unwrap(), micro(allowed));
        }
        prop_assert_eq!(fault_in(&recorder.log.records()), None);
    }
}
