//! `key`.

use super::call::show_refusal;
use super::{Exit, Invocation};
use crate::store::Rotated;
use clap::Subcommand;

#[derive(Subcommand)]
pub(super) enum Action {
    /// Encrypt the store with a new key. Stop all hosts first. With WITFOLD_KEY, give the new key in WITFOLD_NEW_KEY
    Rotate {
        /// Leave records that are damaged as they are, and go on
        #[arg(long)]
        skip_damaged: bool,
    },
}

pub(super) async fn run(invocation: &Invocation, Action::Rotate { skip_damaged }: Action) -> anyhow::Result<Exit> {
    Ok(match invocation.host().await?.rotate_key(skip_damaged) {
        Ok(rotated) => {
            invocation.terminal.show(&rotated, || describe(&rotated));
            Exit::Done
        }
        Err(error) => show_refusal(invocation, &error),
    })
}

fn describe(&Rotated { records, damaged, key_is_in_file }: &Rotated) -> String {
    let skipped = if damaged > 0 { format!(" Damaged, and left as they were: {damaged}.") } else { String::new() };
    let next = if key_is_in_file {
        "The new key is in .witfold/key: back it up."
    } else {
        "Set WITFOLD_KEY to the new key on every host."
    };
    format!("Records encrypted anew: {records}.{skipped}\n{next} Earlier backups of the store need the old key.")
}
