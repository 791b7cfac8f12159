//! A journal gives back exactly what it took, and no departure from it or damage to it has an effect.

use super::any_json;
use crate::harness::*;
use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use std::sync::Arc;
use witfold::Answer::Resume;
use witfold::{Call, ErrorKind, Host, NativeTool, Object};

#[derive(Default)]
struct Script {
    /// The name of each step before the wait, and what it gives if it runs.
    steps: Vec<(String, Value)>,
    steps_run: usize,
}

async fn scripted_host(project: &Project, script: &Arc<Mutex<Script>>) -> Host {
    let script = script.clone();
    let tool = NativeTool::new("scripted", "Follows the script.", move |_: Object, mut call: Call| {
        let script = script.clone();
        async move {
            let (steps, mut results) = (script.lock().steps.clone(), Vec::new());
            let run = async |result: Value| {
                script.lock().steps_run += 1;
                result
            };
            for (name, result) in steps {
                results.push(call.step(&name, run(result)).await?);
            }
            let answer = call.suspend("Go on?", Value::Null, None).await?;
            results.push(call.step("last", run(answer)).await?);
            Ok(results)
        }
    });
    Host::builder(project.dir()).short_lived().tool(tool.with(|options| options.suspends = true)).open().await.unwrap()
}

fn steps() -> impl Strategy<Value = Vec<(String, Value)>> {
    prop::collection::vec(("[ab]".prop_map(String::from), any_json()), 0..4)
}

#[test]
fn the_same_steps_get_their_old_results_and_any_others_end_the_run_without_running() {
    let (project, runtime, script) = (Project::empty(), tokio::runtime::Runtime::new().unwrap(), Arc::default());
    let [first, second] = [(); 2].map(|()| runtime.block_on(scripted_host(&project, &script)));
    type Steps = Vec<(String, Value)>;
    let check = |(steps, mut later, repeats, answer): (Steps, Steps, bool, Value)| {
        *script.lock() = Script { steps: steps.clone(), steps_run: 0 };
        let wait = runtime.block_on(first.try_call("scripted", json!({}))).waiting();
        if repeats {
            later = steps.iter().map(|(name, _)| (name.clone(), json!("ran again"))).collect();
        }
        let is_faithful = steps.iter().map(|step| &step.0).eq(later.iter().map(|step| &step.0));
        *script.lock() = Script { steps: later, steps_run: 0 };
        let outcome = runtime.block_on(second.reply(&wait, Resume(answer.clone())));
        if is_faithful {
            prop_assert_eq!(outcome.done(), steps.into_iter().map(|step| step.1).chain([answer]).collect::<Value>());
        } else {
            outcome.failed(ErrorKind::Crashed, &["did not repeat"]);
        }
        prop_assert_eq!(script.lock().steps_run, usize::from(is_faithful));
        Ok(())
    };
    seeded(rounds(100, 2000)).run(&(steps(), steps(), any::<bool>(), any_json()), check).unwrap();
}

#[test]
fn a_damaged_journal_is_named_and_its_run_goes_on_once_it_is_restored() {
    let (project, runtime) = (Project::empty(), tokio::runtime::Runtime::new().unwrap());
    let script = Arc::new(Mutex::new(Script { steps: vec![("a".into(), json!("kept"))], steps_run: 0 }));
    let host = runtime.block_on(scripted_host(&project, &script));
    let wait = runtime.block_on(host.try_call("scripted", json!({}))).waiting();
    let database = rusqlite::Connection::open(project.path(".witfold/witfold.db")).unwrap();
    let sound: Vec<u8> = database.query_row("SELECT sealed FROM checkpoints", [], |row| row.get(0)).unwrap();
    let resume_with = |stored: &[u8]| {
        database.execute("UPDATE checkpoints SET sealed = ?1", [stored]).unwrap();
        runtime.block_on(host.reply(&wait, Resume(json!(1))))
    };
    let check = |(place, bit, is_cut): (Index, u8, bool)| {
        let (mut damaged, place) = (sound.clone(), place.index(sound.len()));
        damaged[place] ^= 1 << bit;
        resume_with(if is_cut { &damaged[..place] } else { &damaged })
            .failed(ErrorKind::HostError, &["damaged", "backup"]);
        Ok(())
    };
    seeded(rounds(30, 2000)).run(&(any::<Index>(), 0..8u8, any::<bool>()), check).unwrap();
    assert_eq!(resume_with(&sound).done(), json!(["kept", 1]));
    assert_eq!(script.lock().steps_run, 2);
}
