//! What 100,000 waiting runs cost a host in memory, and an answer or a page of the list in time.

use crate::measure::{Times, host, output, report, resident_mib, wait};
use anyhow::{Result, ensure};
use serde_json::json;
use witfold::{Answer, Host, Request, RunFilter, RunState, Wait};

const POLICY: &str = "plugins.expenses.workspace = 'write'\nruns.open_per_tenant = 200000";

pub async fn run() -> Result<()> {
    let ((few, _few), (many, _many)) =
        (host(POLICY, &["examples/expenses"]).await?, host(POLICY, &["examples/expenses"]).await?);
    for _ in 0..100 {
        submit(&few).await?;
        submit(&many).await?;
    }
    let (before, mut spread) = (resident_mib(std::process::id())?, Vec::new());
    for count in 100..100_000 {
        let wait = submit(&many).await?;
        spread.extend((count % 200 == 0).then_some(wait.id));
    }
    println!("100,000 waiting runs add {:.1} MiB", resident_mib(std::process::id())? - before);
    let (mut answers, mut pages) = (<[Times; 2]>::default(), <[Times; 2]>::default());
    let waiting = RunFilter { state: Some(RunState::Waiting), ..RunFilter::default() };
    for old in spread {
        for (index, (host, id)) in [(&many, old), (&few, submit(&few).await?.id)].into_iter().enumerate() {
            output(answers[index].time(host.answer(&id, Answer::Resume(json!({"approved": true})))).await?)?;
            ensure!(pages[index].time(host.runs(&waiting)).await?.len() == 50);
        }
    }
    report("an answer among 100,000 runs", answers[0].median_micros(), "among 100", answers[1].median_micros());
    report("a page among 100,000 runs", pages[0].median_micros(), "among 100", pages[1].median_micros());
    Ok(())
}

async fn submit(host: &Host) -> Result<Wait> {
    wait(host.call(Request::new("expenses_submit", json!({"item": "pen", "amount": 3}))).await)
}
